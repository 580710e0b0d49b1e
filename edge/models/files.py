"""Opens a model file: reads its graph, or says what else it is."""

import struct
from pathlib import Path

from edge.errors import InputError
from edge.records.model import Size
from edge.runtimes import RUNTIMES, USUAL_SUFFIXES, runtime_by_content
from edge.runtimes.graph import Graph

MAX_MODEL_BYTES = 2**31  # neither format can address more
_EXPORT = f"Export the model to {USUAL_SUFFIXES}."
_OTHER_FILES = {
    b"version https://git-lfs": "a Git LFS pointer, not the model itself. Run `git lfs pull`.",
    b"PK\x03\x04": f"a zip archive, such as a PyTorch or Keras checkpoint. {_EXPORT}",
    b"\x89HDF": f"a Keras HDF5 file. {_EXPORT}",
    b"\x1f\x8b": "a gzip archive. Unpack it.",
    b"<": "a web page, not the model itself. Download the raw file.",
}


def read_graph(path: Path, size: Size | None = None) -> Graph:
    start = _first_bytes(path)
    runtime = runtime_by_content(start)
    for magic, what in _OTHER_FILES.items():
        if start.lstrip().startswith(magic) and not runtime.magic:
            raise InputError(f"{path} is {what}")
    try:
        return runtime.read_graph(path, size)
    except (struct.error, LookupError, TypeError, ValueError, RuntimeError):
        if runtime.magic:
            what = f"a {runtime.format_name} model that"
        else:
            others = " or ".join(each.format_name for each in RUNTIMES.values() if each.magic)
            what = f"not an {runtime.format_name} or {others} model, or it"
        raise InputError(
            f"{path} is {what} is cut short or damaged. "
            f"Copy it again, or export it to {USUAL_SUFFIXES}."
        ) from None


def _first_bytes(path: Path) -> bytes:
    try:
        size_bytes = path.stat().st_size
        if not path.is_file():
            raise InputError(f"{path} is not a file. Give a {USUAL_SUFFIXES} model.")
        if not size_bytes:
            raise InputError(f"{path} is empty. Copy or export the model again.")
        if size_bytes > MAX_MODEL_BYTES:
            raise InputError(f"{path} is over 2 GB, the limit for a model file.")
        with path.open("rb") as file:
            return file.read(64)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}. Check the path.") from None
