"""The labels and preprocessing that exporters write into a model file, or beside it."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from edge.errors import InputError
from edge.parsing.labels import MAX_LABELS_MB, labels_in, parse_structure
from edge.parsing.user_file import (
    TIMM_FILE,
    TRANSFORMERS_FILE,
    ULTRALYTICS_FILE,
    as_text,
    read_bounded,
)
from edge.records.conventions import CONVENTIONS
from edge.records.model import BoxUnits, Channels, Family, Normalization, Resize, Size

_Side = Annotated[int, Meta(ge=1, le=4096)]
_Mean = Annotated[float, Meta(ge=-65535, le=65535)]
_Positive = Annotated[float, Meta(ge=1e-6, le=65535)]
_Means = _Mean | Annotated[list[_Mean], Meta(min_length=1, max_length=3)]
_Deviations = _Positive | Annotated[list[_Positive], Meta(min_length=1, max_length=3)]
# Height and width. A tuple in these unions makes msgspec crash the garbage collector.
_Pair = Annotated[list[_Side], Meta(min_length=2, max_length=2)]
_Fraction = Annotated[float, Meta(ge=0.1, le=2)]
_WARPED_FROM = 384  # ConvNeXt's processor, which ResNets share, crops only below this size


@dataclass(kw_only=True)
class Metadata:
    """What one source says about a model's use. None where it says nothing."""

    labels: list[str] | None = None
    normalization: Normalization | None = None
    bgr: bool | None = None
    resize: Resize | None = None
    crop_fraction: float | None = None
    size: Size | None = None
    task: str | None = None
    family: Family | None = None  # these two are a detector's
    box_units: BoxUnits | None = None


class _Sides(Struct):
    height: _Side | None = None
    width: _Side | None = None
    shortest_edge: _Side | None = None


class _ImageProcessor(Struct):
    """The settings of a Transformers image processor."""

    image_processor_type: str = ""
    feature_extractor_type: str = ""
    do_rescale: bool | None = None
    rescale_factor: _Positive = 1 / 255
    rescale_offset: bool | None = None
    do_normalize: bool | None = None
    image_mean: _Means | None = None
    image_std: _Deviations | None = None
    include_top: bool | None = None  # EfficientNet's, which divides by the deviation again
    do_flip_channel_order: bool | None = None
    size: _Side | _Pair | _Sides | None = None
    do_center_crop: bool | None = None
    crop_size: _Side | _Pair | _Sides | None = None
    crop_pct: _Fraction | None = None


class _TimmSettings(Struct):
    input_size: Annotated[list[_Side], Meta(min_length=3, max_length=3)]
    mean: _Means
    std: _Deviations
    crop_pct: _Fraction = 0.875
    crop_mode: str = "center"


def read_settings(path: Path) -> Metadata:
    fields = read_structure(path)
    if not isinstance(fields, dict):
        return Metadata()
    try:
        if path.name == TRANSFORMERS_FILE:
            return _transformers(msgspec.convert(fields, _ImageProcessor))
        if path.name == TIMM_FILE and "pretrained_cfg" in fields:
            return _timm(msgspec.convert(fields["pretrained_cfg"], _TimmSettings))
    except msgspec.ValidationError as error:
        raise InputError(
            f"{path} is not used, as one of its settings is wrong ({error}). Export it again."
        ) from None
    if path.name == ULTRALYTICS_FILE and "task" in fields:
        return ultralytics_metadata(fields)
    return Metadata()


def ultralytics_beside(model: Path) -> Metadata:
    """Empty if that file is faulty, since inspection reads it too, and names the fault."""
    beside = model.with_name(ULTRALYTICS_FILE)
    with contextlib.suppress(InputError):
        if beside.is_file():
            return read_settings(beside)
    return Metadata()


def _transformers(given: _ImageProcessor) -> Metadata:
    # MobileViT's processor never normalises, and puts blue first unless it is told not to.
    is_mobilevit = "MobileViT" in given.image_processor_type + given.feature_extractor_type
    found = Metadata(normalization=_processor_scaling(given, is_mobilevit))
    if found.normalization:
        flips = given.do_flip_channel_order
        found.bgr = is_mobilevit if flips is None else flips
    size, crop = _size(given.size), _size(given.crop_size)
    if size and given.crop_pct and (crop or min(size) < _WARPED_FROM):
        found.size, found.resize, found.crop_fraction = crop or size, "crop", min(1, given.crop_pct)
    elif size and crop and given.do_center_crop is not False:
        found.size, found.resize, found.crop_fraction = crop, "crop", min(1, min(crop) / min(size))
    elif size:
        found.size, found.resize = size, "stretch"
    return found


def _processor_scaling(given: _ImageProcessor, is_mobilevit: bool) -> Normalization | None:
    factor = 1 if given.do_rescale is False else given.rescale_factor
    offset = 1 if given.rescale_offset else 0
    if is_mobilevit or given.do_normalize is False:
        mean, std = _channels(0), _channels(1)
    elif given.image_mean is None or given.image_std is None:
        return None  # each kind of processor has defaults of its own
    else:
        mean, std = _channels(given.image_mean), _channels(given.image_std)
    again = _channels(given.image_std if given.include_top and given.image_std else 1)
    return Normalization(
        _channels([(value + offset) / factor for value in mean]),
        _channels([value * more / factor for value, more in zip(std, again, strict=True)]),
    )


def _timm(given: _TimmSettings) -> Metadata:
    mean, std = (_channels([255 * v for v in _channels(row)]) for row in (given.mean, given.std))
    return Metadata(
        normalization=Normalization(mean, std),
        bgr=False,
        resize="crop" if given.crop_mode == "center" else "stretch",
        crop_fraction=min(1, given.crop_pct),
        size=(given.input_size[2], given.input_size[1]),
    )


def _channels(values: float | list[float]) -> Channels:
    """Rounded, so that the usual conventions are recognised."""
    listed = values if isinstance(values, list) else [values]
    red, green, blue = (float(f"{value:.7g}") for value in (listed * 3)[:3])
    return red, green, blue


def _size(given: int | list[int] | _Sides | None) -> Size | None:
    if isinstance(given, _Sides):
        return (
            (given.width, given.height)
            if given.width and given.height
            else _size(given.shortest_edge)
        )
    if isinstance(given, list):
        return given[1], given[0]
    return (given, given) if given else None


def read_structure(path: Path) -> object:
    """The JSON or YAML that an exporter wrote beside a model."""
    return parse_structure(as_text(read_bounded(path, MAX_LABELS_MB)), str(path))


def ultralytics_metadata(fields: Mapping[str, object]) -> Metadata:
    """Its models take RGB on 0-1. ONNX holds each field as text."""
    task = fields.get("task")
    found = Metadata(
        normalization=CONVENTIONS["unit"],
        bgr=False,
        task=str(task) if task else None,
    )
    if found.task == "detect":
        found.family = _ultralytics_family(fields)
    else:
        found.resize = "crop" if found.task in ("classify", None) else "letterbox"
    with contextlib.suppress(InputError):
        found.labels = labels_in(_field(fields, "names"), "names")
    with contextlib.suppress(InputError, msgspec.ValidationError, IndexError):
        size = msgspec.convert(_field(fields, "imgsz"), list[_Side], strict=False)
        found.size = (size[-1], size[0])
    return found


def _ultralytics_family(fields: Mapping[str, object]) -> Family:
    if fields.get("head") == "RTDETRDecoder":
        return "rt-detr"
    switches = [fields.get("end2end")]
    with contextlib.suppress(InputError):
        arguments = _field(fields, "args")
        switches += [arguments.get("nms")] if isinstance(arguments, dict) else []
    return "end-to-end" if any(str(each).lower() == "true" for each in switches) else "yolov8"


def _field(fields: Mapping[str, object], key: str) -> object:
    value = fields.get(key)
    return parse_structure(value, key) if isinstance(value, str) else value
