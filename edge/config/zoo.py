"""The networks that `edge model build` knows by name: one YAML file each."""

import re
from typing import Literal

from msgspec import Struct

from edge.config.places import shipped_dir
from edge.config.yaml_file import load_yaml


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
    files = sorted((shipped_dir("profiles") / "models").glob("*.yaml"), key=lambda f: _key(f.stem))
    return {file.stem: load_yaml(file, ZooEntry) for file in files}


def _key(name: str) -> str:
    """Puts resnet-50 before resnet-152."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(4), name)
