"""Runtimes that are missing, broken, noisy or would phone home."""

import importlib.metadata
import os
import pickle
import subprocess
import sys

import pytest
from support.networks import best, channel_onnx, channel_tflite, plain_image

from edge.config.model_files import ModelFile
from edge.config.suite import Options
from edge.tasks.inspect import inspect_model

UNIT = ("--normalize", "unit")
MISSING = "raise ImportError('not installed')"


@pytest.fixture
def stub(edge, tmp_path):
    def write(file, code):
        path = tmp_path / "stubs" / file
        path.parent.mkdir(parents=True, exist_ok=True)
        (path.parent / "__init__.py").touch()
        path.write_text(code)

    edge.env["PYTHONPATH"] += f"{os.pathsep}{tmp_path / 'stubs'}"
    return write


@pytest.fixture
def red(tmp_path):
    return plain_image(tmp_path / "red.png", (255, 0, 0))


def test_a_missing_litert_is_named(edge, stub, tmp_path, red):
    model = channel_tflite(tmp_path / "m.tflite")
    stub("ai_edge_litert/__init__.py", MISSING)
    assert "pip install ai-edge-litert" in edge("classify", model, red, *UNIT, code=1).stderr


def test_a_timed_model_runs_without_the_schema(tmp_path):
    """It would count towards the worker's memory."""
    model = inspect_model(ModelFile(channel_tflite(tmp_path / "m.tflite"), "m", "m"), Options())
    script = (
        "import pickle, sys, edge.bench.window, edge.tasks.pipeline as c;"
        "c.warmed_up(pickle.load(sys.stdin.buffer), 1); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps(model))
    assert b"ai_edge_litert.interpreter" in loaded
    assert b"schema_py_generated" not in loaded


def test_a_missing_runtime_is_named_and_the_graph_is_still_shown(edge, stub, tmp_path, red):
    model = channel_onnx(tmp_path / "m.onnx")
    stub("onnxruntime/__init__.py", MISSING)
    assert "pip install onnxruntime" in edge("classify", model, red, *UNIT, code=1).stderr
    (found,) = edge.json("model", "inspect", model)
    assert (found["class_count"], "onnxruntime" in found["failure"]) == (3, True)


def test_help_and_litert_never_import_onnxruntime(edge, stub, tmp_path, red):
    stub("onnxruntime/__init__.py", "import os, signal; os.kill(os.getpid(), signal.SIGILL)")
    model = channel_tflite(tmp_path / "m.tflite")
    for command in (
        ["--help"],
        ["classify", "--help"],
        ["model", "inspect", model],
        ["layers", model],
    ):
        assert edge(*command).stdout
    assert best(edge, model, red, *UNIT)["index"] == 0


def test_the_release_that_dies_on_a_pi_4_is_excluded():
    requirements = importlib.metadata.requires("edge-profiler")
    assert any(line.startswith("onnxruntime") and "!=1.21.0" in line for line in requirements)


@pytest.mark.parametrize("command", ["classify", "layers", "run"])
def test_telemetry_is_off_before_the_import(edge, stub, tmp_path, red, command):
    edge.env["ORT_DISABLE_TELEMETRY"] = "0"
    seen = tmp_path / "seen"
    noting = f"import os; print(os.environ['ORT_DISABLE_TELEMETRY'], file=open({str(seen)!r}, 'a'))"
    stub("onnxruntime/__init__.py", f"{noting}\n{MISSING}")
    rest = {"classify": [red], "layers": [], "run": ["--source", "pattern"]}[command]
    edge(command, channel_onnx(tmp_path / "m.onnx"), *rest, code=1)
    assert set(seen.read_text().split()) == {"1"}


def test_a_runtime_s_chatter_reaches_neither_stream(edge, stub, tmp_path, red):
    stub(
        "onnxruntime/__init__.py",
        "import os, sys\n"
        "os.write(2, b'GPU device discovery failed')\n"
        f"sys.path.remove({str(tmp_path / 'stubs')!r})\n"
        "del sys.modules['onnxruntime']\n"
        "import onnxruntime\n",
    )
    for model in (channel_onnx(tmp_path / "m.onnx"), channel_tflite(tmp_path / "m.tflite")):
        result = edge("classify", model, red, *UNIT, "--json")
        assert result.stdout.startswith('[{"image"')
        assert not result.stderr
