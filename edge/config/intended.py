"""Which series a run that cannot start was meant for, so that its night is recorded as failed."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from edge.config.suite import Options, load_suite, merge, parse_options
from edge.config.targets import DEFAULT_SUITE, SUITE_SUFFIXES, find_target, is_suite, series_name
from edge.errors import EdgeError, InputError
from edge.parsing.user_file import read_text
from edge.runtimes import MODEL_SUFFIXES

_NAMED_BY_STEM = (*SUITE_SUFFIXES, *MODEL_SUFFIXES)
_NAME_OR_CHECK = re.compile(
    r"""(?im)^([^\S\n]{0,80})["']?(name|check)["']? *[:=\s] *("[^"\n]*"|(?:(?!\s#).)*)"""
)


def intended_series(targets: Sequence[str], name: str | None) -> tuple[str, bool]:
    """For targets that cannot be resolved: their series, and whether their suite is checked."""
    found, options = [], Options()
    for target in targets or [DEFAULT_SUITE]:
        path = Path(Path(target).stem if Path(target).suffix in _NAMED_BY_STEM else target)
        with suppress(EdgeError, OSError):
            path = find_target(target)
            options = _readable_options(path) if is_suite(path) else options
        found.append(path)
    return name or options.name or series_name(found), options.check


def _readable_options(suite: Path) -> Options:
    """Of a suite that cannot be loaded, the name and the check that its lines still give."""
    with suppress(InputError):
        return load_suite(suite).options
    text = read_text(suite, 1, "")
    if text.lstrip().startswith("{"):
        text = re.sub("[{},]", "\n", text)
    options = Options()
    # The least indented line has the last word.
    for _, key, value in sorted(_NAME_OR_CHECK.findall(text), key=lambda line: -len(line[0])):
        with suppress(InputError):
            options = merge(options, parse_options({key.lower(): value.strip().strip("\"'")}))
    return options
