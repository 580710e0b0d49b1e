"""Writes a measured variant as a bundle that answers as it did in the run."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec
import yaml
from msgspec.structs import replace

from edge.config.bundle import BUNDLE_FILE, Bundle, Preprocessing, load_bundle
from edge.config.model_files import models_under, name_files
from edge.config.suite import Options
from edge.errors import InputError
from edge.models.artifact import checksum, copy_model
from edge.models.conventions import CONVENTIONS, convention_name
from edge.models.label_choice import BACKGROUND
from edge.records.model import Model
from edge.records.raw import Evaluation
from edge.records.results import Document, Row
from edge.runtimes import MODEL_SUFFIXES
from edge.store.folder import foreign_file_error, own_files, replacing
from edge.tasks.inspect import inspect_model

_UNCHECKED_SCALING = (
    "Its pixel scaling was inferred from a quantisation range, and no photos have checked it: "
    "run it with --data."
)
_UNLABELLED = "It has no labels, so it answers `class 0`, `class 1` and so on: give --labels."
# What decides a model's answers, besides its file.
_ANSWERING = ("input", "normalization", "resize", "crop_fraction", "output_index")


def write_bundle(document: Document, row: Row, folder: Path, is_paced: bool) -> list[str]:
    """Returns what to know before using it. `is_paced`: the program waits between frames."""
    raw, folder = document.raw, Path(os.path.realpath(folder))
    index = raw.plan.variants[document.results.index(row)].model
    evaluation = next((each for each in raw.evaluations if each.model == index), None)
    model = raw.plan.models[index]
    model = replace(model, labels=model.labels or _labels_by_order(model, evaluation))
    source = Path(model.file)
    _check_source(document, model, folder)
    is_unchecked = model.normalization_inferred and row.accuracy is None
    original = _original_bundle(model)
    cautions = [original.cautions.get(source.name), _UNCHECKED_SCALING if is_unchecked else None]
    caution = " ".join(dict.fromkeys(filter(None, cautions)))
    bundle = Bundle(
        name=model.name,
        labels=model.labels,
        classes=model.class_sources,
        preprocessing=_preprocessing(model),
        runtime=model.runtime,
        threads=row.threads,
        # Peak rows spin, which between paced frames would only burn power.
        spinning=row.spinning and not is_paced,
        parameters=model.parameters,
        macs=model.macs,
        licence=original.licence,
        origin=original.origin,
        command=f"edge pick {document.id}",
        untrained=model.untrained,
        cautions={source.name: caution} if caution else {},
    )
    with replacing(folder, MODEL_SUFFIXES) as draft:
        _check_no_other_model(folder)
        copy = copy_model(model, draft)
        (draft / BUNDLE_FILE).write_bytes(_as_yaml(bundle))
        _check_reads_back(Path(copy.file), model)
    return [*filter(None, [caution, None if model.labels else _UNLABELLED])]


def _check_source(document: Document, model: Model, folder: Path) -> None:
    source = Path(model.file)
    if model.normalization is None:
        raise InputError(
            f"{source} does not say how to scale pixels, so a bundle of it could give wrong "
            "labels. Run it again with --data, which finds the scaling, or with --normalize."
        )
    if document.raw.plan.origin == "import" and not source.is_file():
        raise InputError(
            f"run {document.id} was measured on {document.machine.hostname}, and {source} is not "
            "on this machine. Copy the model to that path, or write the bundle on that board."
        )
    if Path(os.path.realpath(source.parent)) == folder:
        raise InputError(f"{folder} is the folder that {source.name} came from. Name another.")


def _check_no_other_model(folder: Path) -> None:
    own = {folder / name for name in own_files(folder)}
    for path in models_under(folder) if folder.is_dir() else []:
        if path not in own:
            raise foreign_file_error(folder, path, "a bundle's folder can hold no other model")


def _check_reads_back(path: Path, measured: Model) -> None:
    """An earlier release may have read the same file in another way."""
    found = inspect_model(name_files([path])[0], Options())
    if differing := [
        each for each in _ANSWERING if getattr(found, each) != getattr(measured, each)
    ]:
        raise InputError(
            f"a bundle of {measured.file} would not run as it was measured: its "
            f"{differing[0].replace('_', ' ')} would differ. Measure it again."
        )


def _preprocessing(model: Model) -> Preprocessing:
    scaling, image = model.normalization, model.input
    assert scaling
    is_fixed = model.origins.get("size") == "the graph"
    name = convention_name(scaling)
    is_named = name and not CONVENTIONS[name].bgr  # a bundle names only the RGB conventions
    values = {"normalize": name} if is_named else {"mean": scaling.mean, "std": scaling.std}
    return replace(
        Preprocessing(),
        **values,
        bgr=scaling.bgr,
        resize=model.resize,
        crop_fraction=model.crop_fraction,
        size=None if is_fixed else f"{image.width}x{image.height}",
    )


def _labels_by_order(model: Model, evaluation: Evaluation | None) -> list[str] | None:
    """For a model with no labels: the names that its outputs were scored under."""
    if evaluation is None or not (classes := evaluation.classes):
        return None
    if len(classes) == model.class_count:
        return classes
    if not all(name.isdecimal() for name in classes) and len(classes) == model.class_count - 1:
        return [BACKGROUND, *classes]
    # The classes are output numbers, perhaps counted from another place.
    offsets = {
        output - int(classes[predicted])
        for output, predicted in zip(evaluation.outputs, evaluation.predicted, strict=False)
        if predicted >= 0 and classes[predicted].isdecimal()
    }
    if len(offsets) != 1 or not all(name.isdecimal() for name in classes):
        return None
    names, (offset,) = {int(name): name for name in classes}, offsets
    numbers = range(-offset, model.class_count - offset)
    return [names.get(number, str(number)) if number >= 0 else BACKGROUND for number in numbers]


def _original_bundle(model: Model) -> Bundle:
    """The bundle that the model came from, if it is still as it was in the run."""
    folder = Path(model.file).parent
    hashes = [file.sha256 for file in model.artifact if file.role == "bundle"]
    with suppress(OSError, InputError):
        if not model.artifact or checksum([folder / BUNDLE_FILE]) in hashes:
            return load_bundle(folder)
    return Bundle()


def _as_yaml(bundle: Bundle) -> bytes:
    values = msgspec.json.decode(msgspec.json.encode(bundle))
    return yaml.safe_dump(
        values, sort_keys=False, default_flow_style=None, allow_unicode=True, encoding="utf-8"
    )
