"""Finds the model files under a path, names them, and finds the files beside each one."""

import contextlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path

from msgspec import Struct, structs

from edge.config.bundle import Bundle, is_bundle, load_bundle
from edge.parsing.user_file import TIMM_FILE, TRANSFORMERS_FILE, ULTRALYTICS_FILE, is_hidden
from edge.runtimes import MODEL_SUFFIXES, runtime_by_suffix

SEARCH_DEPTH = 3

_PRECISION_WORD = (
    r"(^|[-_. ])((fp|f|bf|float)(16|32)|float|half|(u?int|i|u|q)(4|8|16)|quant|quanti[sz]ed"
    r"|qdq|qat|ptq|full|integer|dynamic|static|range{})"
)
_PRECISION = f"(?i)({_PRECISION_WORD.format('')})+$"
# Looser, since it gives only a hint, and no row takes its name from it.
_LOOSE_WORD = _PRECISION_WORD.format("|q|unquant(i[sz]ed)?|only|weights?|w(4|8)a(8|16|32)")
_ANY_PRECISION = f"(?i){_LOOSE_WORD}(?=$|[-_. ])"

_LABEL_SUFFIXES = (".txt", ".json", ".yaml", ".yml", ".csv", ".names", ".labels")
_LABEL_WORDS = {
    "label",
    "labels",
    "labelmap",
    "labelsmap",
    "class",
    "classes",
    "classnames",
    "synset",
}
_USUAL_NAMES = _LABEL_WORDS | {
    *("label_map", "labels_map", "class_names", "class_indices", "class_index", "synset_words"),
    *("dict", "metadata", "vocab", "categories", "config", "signature", "id2label"),
    *("class_to_idx", "idx_to_class"),
}


class ModelFile(Struct, frozen=True):
    path: Path
    name: str
    family: str
    bundle: Bundle | None = None


class FoundFile(ModelFile, frozen=True, kw_only=True):
    """A file that was not named but found, so that a fault in it need not stop the rest."""

    target: Path  # the folder that was searched
    problem: str | None = None  # its bundle's model.yaml cannot be read


def models_under(folder: Path, depth: int = SEARCH_DEPTH) -> Iterator[Path]:
    entries = sorted(entry for entry in folder.iterdir() if not is_hidden(entry.name))
    yield from filter(_is_model, entries)
    if depth > 1 and not is_bundle(folder):
        for entry in entries:
            if entry.is_dir():
                yield from models_under(entry, depth - 1)


def _is_model(path: Path) -> bool:
    is_named_so = path.suffix.lower() in MODEL_SUFFIXES and not path.is_dir()
    return is_named_so and runtime_by_suffix(path).is_model(path)


def name_files(paths: Sequence[Path]) -> list[ModelFile]:
    """Names under which no two rows of a run look the same."""
    bundle_in = cache(lambda folder: load_bundle(folder) if is_bundle(folder) else None)
    files = []
    for path in paths:
        bundle = bundle_in(path.parent)
        name = bundle.name if bundle else runtime_by_suffix(path).model_name(path)
        family = name if bundle else re.sub(_PRECISION, "", name) or path.parent.name
        files.append(ModelFile(path, name, family, bundle))
    return _with_stems(_with_folders(files))


def without_precision(name: str) -> str:
    """`model` for model_unquant, quantized_model or model_integer_only_quant."""
    return re.sub(_ANY_PRECISION, "", name).lstrip("-_. ")


def telling_folders(folders: set[Path]) -> dict[Path, str]:
    """As much of the end of each path as tells them apart."""
    depth = 1
    while len({folder.parts[-depth:] for folder in folders}) < len(folders):
        depth += 1
    return {folder: "/".join(folder.parts[-depth:]) for folder in folders}


def _with_folders(files: list[ModelFile]) -> list[ModelFile]:
    """Where two folders use one name, each of that family's files gets its folder too."""
    homes = defaultdict(set)
    folders = defaultdict(set)
    for file in files:
        homes[file.family, file.name, file.path.suffix.lower()].add(file.path.parent)
        folders[file.family].add(file.path.parent)
    clashing = {family for (family, _, _), parents in homes.items() if len(parents) > 1}
    told = {family: telling_folders(folders[family]) for family in clashing}
    return [_in_folder(f, told[f.family][f.path.parent]) if f.family in told else f for f in files]


def _in_folder(file: ModelFile, folder: str) -> ModelFile:
    if file.bundle:
        name = folder if file.path.parent.name == file.name else f"{folder}/{file.name}"
        return structs.replace(file, name=name, family=name)
    # fp32/m.onnx and int8/m.onnx are still one network.
    family = f"{re.sub(_PRECISION, '', folder)}/{file.family}".lstrip("/")
    return structs.replace(file, name=f"{folder}/{file.name}", family=family)


def _with_stems(files: list[ModelFile]) -> list[ModelFile]:
    """A bundle with two files that seem to be one variant names them apart."""

    def variant(file: ModelFile) -> tuple[str, str, str]:
        bits = re.findall(r"(?:int|fp|float)(8|16)|(quant)", file.path.stem.lower())
        return file.name, file.path.suffix.lower(), (bits[0][0] or "8") if bits else "32"

    counts = Counter(variant(file) for file in files if file.bundle)
    return [
        structs.replace(file, name=f"{file.name}/{file.path.stem}")
        if file.bundle and counts[variant(file)] > 1
        else file
        for file in files
    ]


def label_files(model: Path, family: str) -> tuple[list[Path], list[Path]]:
    """Those named as this model's labels, the likeliest first, and those that only might be."""
    beside = _beside(model)
    files = [path for path in beside if path.suffix.lower() in _LABEL_SUFFIXES and path.is_file()]
    files.sort(key=lambda path: _LABEL_SUFFIXES.index(path.suffix.lower()))

    own = [
        {name, *(name + mark + usual for mark in "._-" for usual in _USUAL_NAMES)}
        for name in (model.stem.lower(), family.lower())
    ]
    sure = [path for names in (*own, _USUAL_NAMES) for path in files if path.stem.lower() in names]
    sure += [path for path in files if re.fullmatch(r"imagenet\w*", path.stem.lower())]
    models = list(filter(_is_model, beside))
    possible = [
        path
        for path in files
        if len(_words(path)) > 1 and _words(path) & _LABEL_WORDS
        if all(_shared_words(path, other) <= _shared_words(path, model) for other in models)
    ]
    return list(dict.fromkeys(sure)), possible


def preprocessing_files(model: Path) -> list[Path]:
    names = (TRANSFORMERS_FILE, TIMM_FILE, ULTRALYTICS_FILE)
    paths = (folder / name for name in names for folder in _folders(model))
    return [path for path in paths if path.is_file()]


def file_stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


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
    return len(_words(first) & _words(second))


def _words(path: Path) -> set[str]:
    return set(re.split(r"[\W_]+", path.stem.lower()))
