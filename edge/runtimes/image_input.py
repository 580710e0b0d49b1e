"""Finds how a graph takes an image, or says what else it takes."""

from pathlib import Path

from edge.errors import InputError, OutOfScopeError
from edge.records.model import InputSpec, Size
from edge.runtimes.graph import Tensor
from edge.wording import some_of

DEFAULT_SIZE = (224, 224)
MAX_INPUT_VALUES = 3 * 4096 * 4096
_IMAGE_DTYPES = ("float32", "float16", "float64", "uint8", "int8", "int16")
_COLOURS = (1, 3)
SCOPE = "edge profiles models that take one image."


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
