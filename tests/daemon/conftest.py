import tempfile
from pathlib import Path

import pytest
from support.service import FastForward, systemd_socket


@pytest.fixture
def home(edge, monkeypatch):
    """The command line's home, for code in this process too. In memory, as fsync is slow."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        edge.home = Path(folder, "home")
        edge.home.mkdir()
        edge.env["EDGE_HOME"] = str(edge.home)
        for name in ("EDGE_HOME", "EDGE_SYSFS"):
            monkeypatch.setenv(name, edge.env[name])
        yield edge.home


@pytest.fixture
def board(home, monkeypatch):
    (home / "models").mkdir()
    (home / "models/net.onnx").write_bytes(b"weights")
    (home / "suites").mkdir()
    (home / "suites/quick.yaml").write_text("targets: [models]")
    board = FastForward(home, monkeypatch)
    yield board
    if board.service:
        board.service.stop()


@pytest.fixture
def notifications(edge, tmp_path_factory, monkeypatch):
    path = tmp_path_factory.mktemp("sd") / "s"  # a socket's path is limited to 107 bytes
    monkeypatch.setenv("NOTIFY_SOCKET", str(path))
    edge.env["NOTIFY_SOCKET"] = str(path)
    with systemd_socket(path) as received:
        yield received
