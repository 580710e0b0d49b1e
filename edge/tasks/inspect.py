"""Gathers all that is needed to run a model file, without loading it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from edge.config.bundle import BUNDLE_FILE, Bundle, Preprocessing
from edge.config.model_files import FoundFile, ModelFile, preprocessing_files
from edge.config.suite import Options
from edge.errors import InputError, OutOfScopeError
from edge.models import counts
from edge.models.artifact import checksum, with_file
from edge.models.execution import with_execution
from edge.models.fingerprint import fingerprint
from edge.models.label_choice import (
    LabelsError,
    fit_labels,
    labels_beside,
    read_label_file,
    reconcile,
    require_fit,
)
from edge.parsing.metadata import Metadata, read_settings
from edge.records.conventions import CONVENTIONS, convention_of_range, in_bgr, range_holds
from edge.records.model import BLANK_MODEL, Fact, Model, Normalization, Size
from edge.runtimes.files import read_graph
from edge.runtimes.graph import EIGHT_BIT, Graph, Tensor
from edge.runtimes.image_input import DEFAULT_SIZE, SCOPE, describe_tensors, image_input
from edge.tasks.detect.readings import completed, custom_of
from edge.tasks.other import Other
from edge.tasks.recognise import with_task

_RANGE = "the input's quantisation range"
_TYPE = "the input's type"
_EMBEDDED = "the model's metadata"
_CUSTOM = "its family's custom"
_DETECTOR_SIZE = (640, 640)
_LEFT_OUT = "is for the other targets: this one follows"

Sources = dict[str, Metadata]  # by origin, the most trusted first


def inspect_model(file: ModelFile, options: Options) -> Model:
    """Each fact comes from the flags, else the bundle, else the file, else the files beside it.

    Among several targets the flags come last, since they were meant for those that say nothing.
    """
    if isinstance(file, FoundFile) and file.problem:
        raise InputError(file.problem)
    bundle = file.bundle or Bundle()
    flags = _flags(options)
    own = {BUNDLE_FILE: _bundled(bundle)}
    settings, notes = _settings_beside(file.path)
    beside = {_beside(path): said for path, said in settings.items()}
    size = _first(_ranked(flags, own | beside, options), "size")
    graph = read_graph(file.path, size)
    own[_EMBEDDED] = graph.metadata
    model = _from_graph(file, graph, own | beside, size or graph.metadata.size or DEFAULT_SIZE)
    settings = {path: said for path, said in settings.items() if _describes(said, model)}
    own |= {_beside(path): said for path, said in settings.items()}
    if model.detector:
        own[_CUSTOM] = custom_of(model.detector)
    sources = _ranked(flags, own, options)
    better = _first(sources, "size") or (_DETECTOR_SIZE if model.detector else DEFAULT_SIZE)
    if image_input(file.path, graph.inputs[0], better) != model.input:
        graph = read_graph(file.path, better)
        model = _from_graph(file, graph, own, better)
    model = _with_figures(model, file.path, graph)
    model = replace(
        model,
        class_sources=bundle.classes,
        parameters=bundle.parameters or model.parameters,
        macs=model.macs or bundle.macs,
        untrained=bundle.untrained,
        training=bundle.training,
        notes=[*model.notes, *notes, *filter(None, [bundle.cautions.get(file.path.name)])],
    )
    model = with_execution(model, file, options)
    model = _with_files(model, file, graph, settings)
    model = _with_size(model, graph, sources, options.size)
    model = _with_resize(model, sources)
    model = _with_normalization(model, graph, sources)
    if model.detector:
        model = completed(model)
    if model.task != Other.name:
        model = _with_labels(model, graph, options, file)
    return _with_unused_flags(model, flags, sources)


def _flags(options: Options) -> Sources:
    given = {
        "--normalize" if options.normalize else "--mean and --std": Metadata(
            normalization=_scaling(options)
        ),
        "--bgr": Metadata(bgr=options.bgr or None),
        "--resize": Metadata(resize=options.resize),
        "--size": Metadata(size=options.size),
    }
    return {flag: said for flag, said in given.items() if said != Metadata()}


def _bundled(bundle: Bundle) -> Metadata:
    given = bundle.preprocessing
    scaling = _scaling(given)
    return Metadata(
        normalization=scaling,
        bgr=given.bgr if given.bgr or scaling else None,
        resize=given.resize,
        crop_fraction=given.crop_fraction if given.resize or given.crop_fraction < 1 else None,
        size=given.input_size(),
        family=bundle.detector.family,
        box_units=bundle.detector.box_units,
    )


def _settings_beside(model: Path) -> tuple[dict[Path, Metadata], list[str]]:
    """With a note for each file that cannot be used. Of two with one name, the nearer counts."""
    found: dict[str, tuple[Path, Metadata]] = {}
    notes = []
    for path in preprocessing_files(model):
        try:
            found.setdefault(path.name, (path, read_settings(path)))
        except InputError as error:
            notes.append(str(error))
    return dict(found.values()), notes


def _beside(path: Path) -> str:
    return f"{path.name}, beside it"


def _scaling(given: Options | Preprocessing) -> Normalization | None:
    if given.mean and given.std:
        return Normalization(given.mean, given.std, given.bgr)
    return CONVENTIONS[given.normalize] if given.normalize else None


def _ranked(flags: Sources, own: Sources, options: Options) -> Sources:
    return own | flags if options.several_targets else flags | own


def _origin(sources: Sources, field: str) -> str | None:
    return next((o for o, said in sources.items() if getattr(said, field) is not None), None)


def _first(sources: Sources, field: str) -> Any:
    origin = _origin(sources, field)
    return getattr(sources[origin], field) if origin else None


def _describes(said: Metadata, model: Model) -> bool:
    """A file of settings may have been written for another model in the same folder."""
    if model.task == Other.name:
        return said.task != BLANK_MODEL.task
    family = model.detector.family if model.detector else None
    return said.task in (None, model.task) and said.family in (None, family)


def _from_graph(file: ModelFile, graph: Graph, own: Sources, size: Size) -> Model:
    path = file.path
    if len(inputs := graph.inputs) != 1:
        raise OutOfScopeError(
            f"{path} takes {len(inputs)} inputs ({describe_tensors(inputs)}). {SCOPE}"
        )
    model = replace(
        BLANK_MODEL,
        name=file.name,
        family=file.family,
        file=str(path.absolute()),
        runtime=graph.runtime,
        input=image_input(path, inputs[0], size),
    )
    said = Metadata(**{field: _first(own, field) for field in vars(graph.metadata)})
    model = with_task(model, graph, said, own[BUNDLE_FILE].family)
    if (spec := model.detector) and "family" not in spec.unsettled:
        origin = _origin(own, "family") if said.family == spec.family else None
        model = _found(model, "family", origin or "the graph")
    return _found(model, "box units", BUNDLE_FILE) if spec and said.box_units else model


def _with_figures(model: Model, path: Path, graph: Graph) -> Model:
    paths = [path, *(path.parent / name for name in graph.weight_files)]
    return replace(
        model,
        sha256=checksum(paths),
        size_bytes=sum(part.stat().st_size for part in paths),
        precision=counts.precision(graph),
        stateful=graph.stateful,
        parameters=counts.parameters(graph),
        macs=counts.macs(graph),
        fingerprint=fingerprint(graph),
    )


def _with_files(
    model: Model, file: ModelFile, graph: Graph, settings: dict[Path, Metadata]
) -> Model:
    model = with_file(model, "model", file.path)
    for name in graph.weight_files:
        model = with_file(model, "weights", file.path.parent / name)
    if file.bundle:
        model = with_file(model, "bundle", file.path.parent / BUNDLE_FILE)
    for path, said in settings.items():
        if said != Metadata():
            model = with_file(model, "preprocessing", path)
    return model


def _with_size(model: Model, graph: Graph, sources: Sources, asked: Size | None) -> Model:
    shape = graph.inputs[0].shape or ()
    dynamic = any(
        declared is None and length not in (1, 3)
        for declared, length in zip(shape, model.input.shape, strict=True)
    )
    if not dynamic:
        if asked and asked != (model.input.width, model.input.height):
            model = _noted(
                model, f"--size does not apply: its input is fixed at {graph.inputs[0].describe()}."
            )
        return _found(model, "size", "the graph")
    if origin := _origin(sources, "size"):
        return _found(model, "size", origin)
    size = f"{model.input.width}x{model.input.height}"
    note = f"Its input size is dynamic, so {size} is used. Set it with --size."
    return _found(_noted(model, note), "size", "the default")


def _with_resize(model: Model, sources: Sources) -> Model:
    model = replace(model, crop_fraction=_first(sources, "crop_fraction") or 1.0)
    if origin := _origin(sources, "resize"):
        return _found(replace(model, resize=sources[origin].resize), "resize", origin)
    return model


def _with_normalization(model: Model, graph: Graph, sources: Sources) -> Model:
    if order_origin := _origin(sources, "bgr"):
        model = _found(model, "channel order", order_origin)
        model = model if order_origin == _CUSTOM else _stating(model, "channel order")
    bgr = bool(_first(sources, "bgr"))
    model = replace(model, stated_bgr=bgr)
    for origin, found in _normalizations(graph, sources):
        if found:
            if bgr:
                # Figures that a person typed are in the model's order already.
                is_typed = origin in ("--mean and --std", BUNDLE_FILE)
                is_typed = is_typed and found not in CONVENTIONS.values()
                found = replace(found, bgr=True) if is_typed else in_bgr(found)
            model = replace(model, normalization=found, normalization_inferred=origin == _RANGE)
            model = _stating(model, "scaling") if origin in sources.keys() - {_CUSTOM} else model
            return _found(model, "normalization", origin)
    return model


def _normalizations(graph: Graph, sources: Sources) -> Iterator[tuple[str, Normalization | None]]:
    image = graph.inputs[0]
    inferred = _inferred(graph)
    for origin, said in sources.items():
        is_exported = not origin.startswith("--") and origin != BUNDLE_FILE
        # Exporters copy the float model's figures even to an 8-bit input that cannot take them.
        if (
            is_exported
            and said.normalization
            and inferred[1]
            and not _takes(image, said.normalization)
        ):
            yield inferred
        yield origin, said.normalization
    yield inferred


def _inferred(graph: Graph) -> tuple[str, Normalization | None]:
    image = graph.inputs[0]
    if image.dtype in EIGHT_BIT:
        return (_RANGE, _of_range(image)) if image.scale else (_TYPE, CONVENTIONS["raw"])
    quantized = (
        node.outputs[0]
        for node in graph.nodes
        if node.kind == "quantize" and node.inputs[0].origin() is image
    )
    return _RANGE, _of_range(next(quantized, image))


def _takes(image: Tensor, normalization: Normalization) -> bool:
    if image.dtype not in EIGHT_BIT:
        return True
    return range_holds(normalization, image.dtype, image.scale or 1, image.zero_point)


def _of_range(tensor: Tensor) -> Normalization | None:
    if tensor.scale is None or tensor.dtype not in EIGHT_BIT:
        return None
    return convention_of_range(tensor.dtype, tensor.scale, tensor.zero_point)


def _with_labels(model: Model, graph: Graph, options: Options, file: ModelFile) -> Model:
    if options.several_targets or not options.labels:
        model = _with_own_labels(model, graph, file)
    if not options.labels:
        return model
    if model.labels:
        return _noted(model, f"--labels {_LEFT_OUT} {model.origins['labels']}.")
    try:
        names = read_label_file(options.labels)
    except InputError as error:
        raise LabelsError(str(error)) from None
    model = with_file(model, "labels", options.labels)
    return _with_required_labels(model, graph, names, options.labels)


def _with_own_labels(model: Model, graph: Graph, file: ModelFile) -> Model:
    if file.bundle and file.bundle.labels:
        return _with_required_labels(
            model, graph, file.bundle.labels, file.path.parent / BUNDLE_FILE
        )
    embedded = graph.metadata.labels and fit_labels(graph.metadata.labels, model.class_count)
    if beside := labels_beside(file.path, file.family, model.class_count):
        is_better, note = reconcile(embedded, *beside) if embedded else (True, None)
        model = _noted(model, note) if note else model
        if is_better:
            names, path = beside
            return _labelled(with_file(model, "labels", path), names, _beside(path))
    return _labelled(model, embedded, _EMBEDDED) if embedded else model


def _with_required_labels(model: Model, graph: Graph, names: list[str], source: Path) -> Model:
    if count := model.class_count:
        names = require_fit(names, str(source), Path(model.file), count, graph.metadata.labels)
    return _labelled(model, names, source.name)


def _labelled(model: Model, names: list[str], origin: str) -> Model:
    return _stating(_found(replace(model, labels=names), "labels", origin), "labels")


def _with_unused_flags(model: Model, flags: Sources, sources: Sources) -> Model:
    for flag, asked in flags.items():
        for field, value in vars(asked).items():
            if value is not None and value != _first(sources, field):
                model = _noted(model, f"{flag} {_LEFT_OUT} {_origin(sources, field)}.")
    return model


def _found(model: Model, fact: str, origin: str) -> Model:
    return replace(model, origins=model.origins | {fact: origin})


def _stating(model: Model, fact: Fact) -> Model:
    return replace(model, stated=[*model.stated, fact])


def _noted(model: Model, note: str) -> Model:
    return replace(model, notes=[*model.notes, note])
