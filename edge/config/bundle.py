"""Bundles, and the zoo of networks from which `edge model build` makes them.

A bundle is a folder with a model.yaml and one file per variant.
"""

import re
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct, structs

from edge.config import values
from edge.config.places import shipped_dir
from edge.config.suite import Normalize, check_scaling
from edge.errors import InputError
from edge.parsing.yaml_file import load_yaml
from edge.records.model import BoxUnits, Channels, Family, Resize, Size, Training
from edge.runtimes import RUNTIMES

BUNDLE_FILE = "model.yaml"


class Preprocessing(Struct, frozen=True, kw_only=True, omit_defaults=True):
    normalize: Normalize | None = None
    mean: Channels | None = None  # on 0-255 pixels
    std: Channels | None = None
    bgr: bool = False
    resize: Resize | None = None
    crop_fraction: Annotated[float, Meta(ge=0.1, le=1)] = 1.0
    size: int | str | None = None  # for a dynamic input: a side, or WIDTHxHEIGHT

    def input_size(self) -> Size | None:
        return None if self.size is None else values.input_size(str(self.size))


class Decoding(Struct, frozen=True, kw_only=True, omit_defaults=True):
    family: Family | None = None
    box_units: BoxUnits | None = None


class Bundle(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str = ""  # left out, it is the folder's
    labels: list[str] | None = None
    classes: dict[str, list[str]] = {}  # label -> the data set classes it was trained on
    preprocessing: Preprocessing = Preprocessing()
    detector: Decoding = Decoding()
    runtime: str | None = None  # a key of RUNTIMES; files for other runtimes are left out
    arithmetic: Literal["fp16"] | None = None  # where the CPU has it
    threads: Annotated[int, Meta(ge=1, le=256)] | None = None
    spinning: bool | None = None  # the runtime's idle threads busy-wait
    parameters: Annotated[int, Meta(ge=0)] | None = None
    macs: Annotated[int, Meta(ge=0)] | None = None
    licence: str | None = None
    origin: str | None = None
    command: str | None = None
    untrained: bool = False
    cautions: dict[str, str] = {}  # file name -> what to know before shipping it
    training: Training | None = None


def is_bundle(folder: Path) -> bool:
    return (folder / BUNDLE_FILE).is_file()


def load_bundle(folder: Path) -> Bundle:
    path = Path(folder) / BUNDLE_FILE
    bundle = load_yaml(path, Bundle)
    given = bundle.preprocessing
    check_scaling(given.normalize, given.mean, given.std, f"{path}: ")
    numbers = [*(given.mean or ()), *(given.std or ())]
    if not all(abs(n) <= 65535 for n in numbers) or min(given.std or [1]) <= 0:
        raise InputError(f"{path}: mean and std must be finite, and std above 0.")
    try:
        given.input_size()
    except ValueError as error:
        raise InputError(f"{path}: size wants {error}.") from None
    if bundle.runtime not in (None, *RUNTIMES):
        raise InputError(
            f"{path}: runtime wants one of {', '.join(RUNTIMES)}, not '{bundle.runtime}'."
        )
    return bundle if bundle.name else structs.replace(bundle, name=path.parent.resolve().name)


class Yolo(Struct, frozen=True, forbid_unknown_fields=True):
    config: str  # one of ultralytics' model files
    head: Literal["detect", "linear"]
    light_conv: bool = False


class ZooEntry(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    licence: str
    timm: str | None = None  # architecture.weights
    yolo: Yolo | None = None
    size: int = 224
    studies: list[str] = []


def zoo() -> dict[str, ZooEntry]:
    files = sorted(
        (shipped_dir("profiles") / "models").glob("*.yaml"), key=lambda f: _natural_order(f.stem)
    )
    return {file.stem: load_yaml(file, ZooEntry) for file in files}


def _natural_order(name: str) -> str:
    """Puts resnet-50 before resnet-152."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(4), name)
