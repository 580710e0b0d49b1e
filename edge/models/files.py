"""Opens a model file: reads its graph and finds its image input, or says what else it is."""

import struct
from pathlib import Path

from edge.errors import InputError, OutOfScopeError
from edge.records.model import InputSpec, Size
from edge.runtimes import RUNTIMES, USUAL_SUFFIXES, runtime_by_content
from edge.runtimes.graph import Graph, Tensor
from edge.wording import some_of

MAX_MODEL_BYTES = 2**31  # neither format can address more
DEFAULT_SIZE = (224, 224)
MAX_INPUT_VALUES = 3 * 4096 * 4096
_IMAGE_DTYPES = ("float32", "float16", "float64", "uint8", "int8", "int16")
_COLOURS = (1, 3)
SCOPE = "edge profiles image classifiers: one image in, one score for each class out."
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


def image_input(path: Path, tensor: Tensor, size: Size) -> InputSpec:
    """How to feed an image. `size` fills a dynamic height and width."""
    declared = tensor.shape or ()
    layout = _layout(declared) if tensor.dtype in _IMAGE_DTYPES else None
    if layout is None:
        raise OutOfScopeError(f"{path} takes {tensor.describe()}, which is not an image. {SCOPE}")
    open_lengths = {"n": 1, "c": 3, "w": size[0], "h": size[1]}
    axes = {
        name: length or open_lengths[name] for name, length in zip(layout, declared, strict=True)
    }
    spec = InputSpec(
        shape=tuple(axes.values()),
        layout="nchw" if layout.endswith("chw") else "nhwc",
        height=axes["h"],
        width=axes["w"],
        channels=axes.get("c", 1),
        dtype=tensor.dtype,
        scale=tensor.scale,
        zero_point=tensor.zero_point,
    )
    if axes.get("n", 1) != 1:
        raise InputError(
            f"{path} takes batches of exactly {axes['n']} images, and edge feeds one at a time. "
            "Export it with a batch of 1, or a dynamic batch."
        )
    if min(spec.shape) < 1 or spec.height * spec.width * spec.channels > MAX_INPUT_VALUES:
        raise InputError(
            f"{path} would take images of {spec.width}x{spec.height}; the limit is 4096x4096. "
            "Export it, or set --size, for smaller ones."
        )
    return spec


def _layout(shape: tuple[int | None, ...]) -> str | None:
    """A letter for each axis."""
    if len(shape) == 4:
        if shape[3] in _COLOURS and shape[1] not in _COLOURS:
            return "nhwc"
        if shape[1] in _COLOURS or shape[1] is None:
            return "nchw"
    if len(shape) == 3:
        if shape[2] in _COLOURS:
            return "hwc"
        return {3: "chw", 1: "nhw", None: "nhw"}.get(shape[0])
    return None


def describe_tensors(tensors: list[Tensor]) -> str:
    return some_of([tensor.describe() for tensor in tensors])
