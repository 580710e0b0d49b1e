import json
import subprocess
import sys
import textwrap

import pytest
from support.colours import COLOURS, colour_model


@pytest.fixture
def here(edge, monkeypatch):
    """This process, with the `edge` fixture's home and /sys."""
    for name in ("EDGE_HOME", "EDGE_SYSFS"):
        monkeypatch.setenv(name, edge.env[name])
    return edge


@pytest.fixture
def bundle(tmp_path):
    folder = tmp_path / "ship"
    folder.mkdir()
    colour_model(folder / "colours.onnx")
    facts = f"labels: {json.dumps(list(COLOURS))}\npreprocessing: {{normalize: unit}}\n"
    (folder / "model.yaml").write_text(facts)
    return folder


@pytest.fixture
def program(edge):
    """Runs a user's program, which must leave stderr empty. Returns the JSON that it prints."""

    def run(source, *args, stderr=""):
        source = "import edge, json, os, sys, time\n" + textwrap.dedent(source)
        command = [sys.executable, "-P", "-c", source, *map(str, args)]
        done = subprocess.run(command, env=edge.env, capture_output=True, text=True, timeout=90)
        assert (done.returncode, done.stderr) == (0, stderr)
        return json.loads(done.stdout)

    return run
