"""Opens a model file: reads its graph, or says what else it is."""

import struct
from pathlib import Path

from edge.errors import InputError, explained
from edge.records.model import Size
from edge.runtimes import MODEL_SUFFIXES, RUNTIMES, USUAL_SUFFIXES, runtime_by_content
from edge.runtimes.graph import Graph

MAX_MODEL_BYTES = 2**31  # the most that LiteRT and ONNX can address
_EXPORT = f"Export the model to {USUAL_SUFFIXES}."
_PHOTO = "a photo, not a model. Name the model first."
_OTHER_FILES = {
    b"version https://git-lfs": "a Git LFS pointer, not the model itself. Run `git lfs pull`.",
    b"PK\x03\x04": f"a zip archive, such as a PyTorch or Keras checkpoint. {_EXPORT}",
    b"\x89HDF": f"a Keras HDF5 file. {_EXPORT}",
    b"\xff\xd8\xff": _PHOTO,
    b"\x89PNG": _PHOTO,
    b"\x1f\x8b": "a gzip archive. Unpack it.",
    b"<?xml": "an XML file, but not an OpenVINO model. Give the .xml that has a .bin beside it.",
    b"<": "a web page, not the model itself. Download the raw file.",
}


def read_graph(path: Path, size: Size | None = None) -> Graph:
    start = _first_bytes(path)
    runtime = runtime_by_content(start)
    if path.suffix.lower() == ".bin" and not runtime.magic and (graph := _graph_beside(path)):
        raise InputError(f"{path} holds only weights. Give {graph.name}, which is beside it.")
    for magic, what in _OTHER_FILES.items():
        if start.lstrip().startswith(magic) and not runtime.magic:
            raise InputError(f"{path} is {what}")
    try:
        return runtime.read_graph(path, size)
    except (struct.error, LookupError, TypeError, ValueError, RuntimeError):
        if not runtime.magic and path.suffix.lower() not in ("", *MODEL_SUFFIXES):
            raise InputError(f"{path} is not a model. Give a {USUAL_SUFFIXES} file.") from None
        if runtime.magic:
            what = f"a model for {runtime.title} that"
        else:
            *others, last = (each.format_name for each in RUNTIMES.values() if each.magic)
            what = f"not an {runtime.format_name}, {', '.join(others)} or {last} model, or it"
        raise InputError(
            f"{path} is {what} is cut short or damaged. "
            f"Copy it again, or export it to {USUAL_SUFFIXES}."
        ) from None


def _graph_beside(weights: Path) -> Path | None:
    graphs = {weights.with_suffix(each.suffixes[0]): each for each in RUNTIMES.values()}
    return next(
        (g for g, its in graphs.items() if g.exists() and weights in its.weight_files(g)), None
    )


def _first_bytes(path: Path) -> bytes:
    try:
        size_bytes = path.stat().st_size
        if not path.is_file():
            raise InputError(f"{path} is not a file. Give a {USUAL_SUFFIXES} model.")
        if not size_bytes:
            raise InputError(f"{path} is empty. Copy or export the model again.")
        if size_bytes > MAX_MODEL_BYTES:
            raise InputError(f"{path} is over 2 GB, the limit for a model file. Use a smaller one.")
        with path.open("rb") as file:
            return file.read(128)
    except OSError as error:
        raise InputError(explained(error, "read", path)) from None
