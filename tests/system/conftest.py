import pytest
from support.tiny import tiny_model
from system import images
from system.boards import Container


@pytest.fixture
def new_board(tmp_path):
    """Makes Bookworm containers on which install.sh has yet to run."""
    boards = []

    def make(name="board"):
        boards.append(Container(tmp_path / name, images.ssh_key(), images.layers("bookworm")))
        return boards[-1]

    yield make
    for board in boards:
        board.stop()


@pytest.fixture
def board(new_board):
    return new_board()


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The bytes of a classifier that costs an emulator next to nothing."""
    return tiny_model(tmp_path_factory.mktemp("models") / "tiny.onnx").read_bytes()
