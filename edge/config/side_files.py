"""Finds the files beside a model that bear on its answers."""

import contextlib
import re
from functools import lru_cache
from pathlib import Path

from edge.config.user_file import is_hidden
from edge.runtimes import MODEL_SUFFIXES, runtime_by_suffix

TRANSFORMERS_FILE = "preprocessor_config.json"
TIMM_FILE = "config.json"
ULTRALYTICS_FILE = "metadata.yaml"

_LABEL_SUFFIXES = (".txt", ".json", ".yaml", ".yml", ".csv", ".names", ".labels")
_LABELS = r"labels?(_?map)?|class(es|_?names|_indices|_index)|synset(_words)?"
_USUAL_NAME = (
    rf"{_LABELS}|dict|metadata|vocab|categories|config|signature|id2label|class_to_idx|idx_to_class"
)


def label_files(model: Path, family: str) -> tuple[list[Path], list[Path]]:
    """Those named as this model's labels, the likeliest first, and those that only might be."""
    beside = _beside(model)
    files = [path for path in beside if path.suffix.lower() in _LABEL_SUFFIXES]
    files.sort(key=lambda path: _LABEL_SUFFIXES.index(path.suffix.lower()))

    def named(pattern: str) -> list[Path]:
        return [p for p in files if re.fullmatch(pattern, p.stem, re.IGNORECASE) and p.is_file()]

    own = [rf"{re.escape(name)}([._-]({_USUAL_NAME}))?" for name in (model.stem, family)]
    sure = [path for pattern in (*own, _USUAL_NAME, r"imagenet\w*") for path in named(pattern)]
    models = [path for path in beside if path.suffix.lower() in MODEL_SUFFIXES]
    possible = [
        path
        for path in named(rf".+[._ -]({_LABELS})([._ -].+)?|({_LABELS})[._ -].+")
        if all(_shared_words(path, other) <= _shared_words(path, model) for other in models)
    ]
    return list(dict.fromkeys(sure)), possible


def preprocessing_files(model: Path) -> list[Path]:
    names = (TRANSFORMERS_FILE, TIMM_FILE, ULTRALYTICS_FILE)
    paths = (folder / name for name in names for folder in _folders(model))
    return [path for path in paths if path.is_file()]


@lru_cache(maxsize=1024)
def weight_files(model: Path, stamp: tuple[int, int] | None) -> list[Path]:
    """`stamp` is the model's size and time, so that a changed file is searched again."""
    return runtime_by_suffix(model).weight_files(model)


def _folders(model: Path) -> list[Path]:
    """Transformers.js keeps its models in `onnx`, and all that describes them one folder up."""
    return [model.parent, model.parent.parent] if model.parent.name == "onnx" else [model.parent]


def _beside(model: Path) -> list[Path]:
    paths: list[Path] = []
    for folder in _folders(model):
        with contextlib.suppress(OSError):
            paths += sorted(path for path in folder.iterdir() if not is_hidden(path.name))
    return paths


def _shared_words(first: Path, second: Path) -> int:
    ours, theirs = (set(re.split(r"[\W_]+", path.stem.lower())) for path in (first, second))
    return len(ours & theirs)
