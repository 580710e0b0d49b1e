"""A loaded model, as each runtime's adapter presents it."""

import contextlib
import importlib
import os
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from numpy.typing import NDArray

from edge.errors import DeviceError, InputError
from edge.records.model import Model

Array = NDArray[Any]
_ADAPTERS = {"litert": "edge.models.litert", "onnxruntime": "edge.models.onnx_runtime"}


class Session(NamedTuple):
    """`input` and `output` give views of the runtime's buffers. Drop them before `invoke`."""

    input: Callable[[], Array]
    invoke: Callable[[], object]
    output: Callable[[], Array]


def open_session(model: Model, threads: int, spinning: bool) -> Session:
    with silenced_stderr():
        adapter = importlib.import_module(_ADAPTERS[model.runtime])
        session: Session = adapter.load(model, threads, spinning)
    return session


def import_litert(module: str) -> Any:
    """A module of LiteRT's, or one of ours that needs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise DeviceError(
            f"LiteRT cannot be imported: {error}. Run `pip install ai-edge-litert`."
        ) from None


def refusal(model: Model, runtime_name: str, error: Exception) -> InputError:
    reason = " ".join(str(error).split())[:400].rstrip(".")
    return InputError(
        f"{runtime_name} cannot run {model.file}: {reason}. "
        "Export it again with standard operators, or upgrade the runtime."
    )


@contextlib.contextmanager
def silenced_stderr() -> Iterator[None]:
    """Runtimes announce themselves on descriptor 2, which would make cron send mail."""
    saved = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
