import pytest
from support.board import build_sysfs
from support.colours import colour_model


@pytest.fixture
def pi(edge):
    build_sysfs(edge.sysfs)
    return edge


@pytest.fixture
def model(tmp_path):
    return colour_model(tmp_path / "colours.onnx")


@pytest.fixture
def run(model):
    """The arguments of a short run."""
    return ("run", model, "--source", "pattern", "--threads", 1, "--rounds", 1, "--seconds", 0.6)
