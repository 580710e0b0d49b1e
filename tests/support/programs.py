"""Programs from outside the project that some tests need."""

import os
import shutil

import pytest


def program(name):
    """Its path. Without it the test is skipped, except in CI."""
    if path := shutil.which(name):
        return path
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs `{name}` on the PATH")
