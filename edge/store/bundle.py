"""Writes a measured variant as a bundle that answers as it did in the run."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from edge.config.bundle import BUNDLE_FILE, Bundle, Decoding, Preprocessing, load_bundle
from edge.config.model_files import models_under, name_files
from edge.config.suite import Options
from edge.errors import InputError
from edge.models.artifact import checksum, copy_model
from edge.models.execution import is_fp16_variant
from edge.models.label_choice import BACKGROUND
from edge.parsing.yaml_file import as_yaml
from edge.records.conventions import convention_name
from edge.records.model import Model
from edge.records.raw import Evaluation
from edge.records.results import Document, Row
from edge.runtimes import MODEL_SUFFIXES
from edge.store.files import write_file
from edge.store.folder import check_replaceable, foreign_file_error, own_files, replacing
from edge.tasks import quality_of, why_withheld
from edge.tasks.detect.readings import is_settled
from edge.tasks.inspect import inspect_model
from edge.wording import counted

_UNCHECKED_SCALING = (
    "Its pixel scaling was inferred from a quantisation range, and no photos have checked it: "
    "run it with --data."
)
_UNLABELLED = "It has no labels, so it answers `class 0`, `class 1` and so on: give --labels."
# What decides a model's answers, besides its file.
_ANSWERING = ("input", "normalization", "resize", "crop_fraction", "output_index")


def write_pick(document: Document, row: Row, folder: Path, is_paced: bool) -> list[str]:
    """`is_paced`: the program waits between frames, where spinning would only burn power."""
    spinning = row.spinning and not is_paced
    return write_bundle(document, row, folder, f"edge pick {document.id}", spinning)


def write_bundle(
    document: Document,
    row: Row,
    folder: Path,
    command: str,
    spinning: bool,
    source: Model | None = None,
) -> list[str]:
    """Returns what to know before using it. `source` is the model that this one was made from."""
    raw, folder = document.raw, Path(os.path.realpath(folder))
    index = raw.plan.variants[document.results.index(row)].model
    evaluation = next((each for each in raw.evaluations if each.model == index), None)
    model = raw.plan.models[index]
    if why_withheld(model):
        raise InputError(
            f"{model.file} does not say how to scale pixels, so a bundle of it could give wrong "
            "answers. Run it again with --data, which finds the scaling, or with --normalize."
        )
    model = replace(model, labels=model.labels or _labels_by_order(model, evaluation))
    path = Path(model.file)
    if document.raw.plan.origin == "import" and not path.is_file():
        raise InputError(
            f"run {document.id} was measured on {document.machine.hostname}, and {path} is not "
            "on this machine. Copy the model to that path, or write the bundle on that board."
        )
    original = _original_bundle(source or model)
    is_unchecked = model.normalization_inferred and quality_of(row) is None
    cautions = [
        None if source else original.cautions.get(path.name),
        _UNCHECKED_SCALING if is_unchecked else None,
    ]
    caution = " ".join(dict.fromkeys(filter(None, cautions)))
    kept_caution = " ".join(filter(None, [caution, _undecided(row)]))
    bundle = replace(
        describe(model),
        runtime=model.runtime,
        arithmetic="fp16" if is_fp16_variant(model) else None,
        threads=row.threads,
        spinning=spinning,
        licence=original.licence,
        origin=original.origin,
        command=command,
        cautions={path.name: kept_caution} if kept_caution else {},
    )
    with replacing(folder, MODEL_SUFFIXES) as draft:
        check_folder(folder, [path])
        copy = copy_model(model, draft)
        write_description(draft, bundle)
        _check_reads_back(Path(copy.file), model)
    lacks_labels = not model.labels and (model.class_count or model.detector)
    return [*filter(None, [caution, _UNLABELLED if lacks_labels else None])]


def describe(model: Model) -> Bundle:
    """All that is known of how to feed a model and read its answers, and no guess."""
    spec = model.detector
    is_decoded = spec and not {"family", "box units"} & set(spec.unsettled)
    decoding = Decoding(family=spec.family, box_units=spec.box_units) if spec else Decoding()
    return Bundle(
        name=model.name.removesuffix(f" ({Path(model.file).suffix})"),
        labels=model.labels,
        classes=model.class_sources,
        preprocessing=_preprocessing(model),
        detector=decoding if is_decoded else Bundle().detector,  # which the file leaves out
        parameters=model.parameters,
        macs=model.macs,
        untrained=model.untrained,
    )


def write_description(folder: Path, bundle: Bundle) -> None:
    write_file(folder / BUNDLE_FILE, as_yaml(bundle))


def check_folder(folder: Path, sources: Sequence[Path]) -> None:
    """Whether a bundle of one of these files could be written there."""
    if folder.suffix.lower() in MODEL_SUFFIXES and not folder.is_dir():
        raise InputError(f"{folder} is a file's name, and a bundle is a folder. Name a folder.")
    check_replaceable(folder)
    for source in sources:
        if os.path.realpath(source.parent) == os.path.realpath(folder):
            raise InputError(f"{folder} is the folder that {source.name} came from. Name another.")
    own = {folder / name for name in own_files(folder)}
    for path in models_under(folder) if folder.is_dir() else []:
        if path not in own:
            raise foreign_file_error(folder, path, "a bundle's folder can hold no other model")


def _undecided(row: Row) -> str | None:
    if not (row.parity and row.parity.verdict == "undecided"):
        return None
    return (
        f"On {counted(row.parity.images, 'photo')}, it was undecided whether it keeps 99% of the "
        f"accuracy of {Path(row.parity.reference).name}."
    )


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
    size = None if model.origins.get("size") == "the graph" else f"{image.width}x{image.height}"
    if not (scaling and is_settled(model)):
        return Preprocessing(size=size)
    name = convention_name(scaling)
    values = {"normalize": name} if name else {"mean": scaling.mean, "std": scaling.std}
    return replace(
        Preprocessing(),
        **values,
        bgr=scaling.bgr,
        resize=model.resize,
        crop_fraction=model.crop_fraction,
        size=size,
    )


def _labels_by_order(model: Model, evaluation: Evaluation | None) -> list[str] | None:
    """For a model with no labels: the names that its outputs were scored under."""
    if model.detector or evaluation is None or not (classes := evaluation.classes):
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
