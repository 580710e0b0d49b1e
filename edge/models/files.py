"""Opens a model file: tells its format from its content, and names what else it may be."""

import hashlib
import struct
from collections.abc import Sequence
from pathlib import Path

from edge.errors import InputError
from edge.models.graph import Graph
from edge.models.scope import OutOfScopeError
from edge.models.session import import_litert
from edge.records.model import Size

MAX_MODEL_BYTES = 2**31  # neither format can address more
_EXPORT = "Export the model to .onnx or .tflite."
_OTHER_FILES = {
    b"version https://git-lfs": "a Git LFS pointer, not the model itself. Run `git lfs pull`.",
    b"PK\x03\x04": f"a zip archive, such as a PyTorch or Keras checkpoint. {_EXPORT}",
    b"\x89HDF": f"a Keras HDF5 file. {_EXPORT}",
    b"\x1f\x8b": "a gzip archive. Unpack it.",
    b"<": "a web page, not the model itself. Download the raw file.",
}


def read_graph(path: Path, size: Size | None = None) -> Graph:
    start = _first_bytes(path)
    is_litert = start[4:8] == b"TFL3"
    if start[4:8] == b"ORTM":
        raise OutOfScopeError(
            f"{path} is in the ORT format, for ONNX Runtime's reduced builds, which edge does not "
            "read. Give the .onnx file that it was converted from."
        )
    for magic, what in _OTHER_FILES.items():
        if start.lstrip().startswith(magic) and not is_litert:
            raise InputError(f"{path} is {what}")
    try:
        return _read_tflite(path) if is_litert else _read_onnx(path, size)
    except (struct.error, LookupError, TypeError, ValueError, RuntimeError):
        what = "a LiteRT model that" if is_litert else "not an ONNX or LiteRT model, or it"
        raise InputError(
            f"{path} is {what} is cut short or damaged. "
            "Copy it again, or export it to ONNX or TFLite."
        ) from None


def _read_tflite(path: Path) -> Graph:
    graph: Graph = import_litert("edge.models.tflite_graph").read_tflite(path)
    return graph


def _read_onnx(path: Path, size: Size | None) -> Graph:
    from edge.models.onnx_graph import read_onnx  # importing onnx takes a tenth of a second

    return read_onnx(path, size)


def checksum(paths: Sequence[Path]) -> str:
    """SHA-256 of the files, end to end."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def _first_bytes(path: Path) -> bytes:
    try:
        size_bytes = path.stat().st_size
        if not path.is_file():
            raise InputError(f"{path} is not a file. Give a .tflite or .onnx model.")
        if not size_bytes:
            raise InputError(f"{path} is empty. Copy or export the model again.")
        if size_bytes > MAX_MODEL_BYTES:
            raise InputError(f"{path} is over 2 GB, the limit for a model file.")
        with path.open("rb") as file:
            return file.read(64)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}. Check the path.") from None
