"""Gathers all that is needed to run a model file, without importing a runtime."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from edge.config.bundle import BUNDLE_FILE, Bundle, Preprocessing
from edge.config.model_files import ModelFile
from edge.config.suite import Options
from edge.models import counts, signature
from edge.models.conventions import CONVENTIONS, convention_of_range, in_bgr
from edge.models.files import checksum, read_graph
from edge.models.graph import EIGHT_BIT, Graph, Tensor
from edge.models.label_choice import fit_labels, labels_beside, require_fit
from edge.models.labels import read_labels
from edge.records.model import Model, Normalization

_RANGE = "the input's quantisation range"
_EMBEDDED = "the model's metadata"


def inspect_model(file: ModelFile, options: Options) -> Model:
    """Each fact comes from the flags, else the bundle, else the file itself."""
    bundle = file.bundle or Bundle()
    graph = read_graph(file.path, options.size or bundle.preprocessing.size)
    signature.refuse_other_tasks(file.path, graph)
    model = _from_graph(file, graph, options.size or bundle.preprocessing.size)
    model = replace(
        model,
        class_sources=bundle.classes,
        parameters=bundle.parameters or model.parameters,
        macs=model.macs or bundle.macs,
        untrained=bundle.untrained,
        training=bundle.training,
        notes=[*model.notes, *filter(None, [bundle.cautions.get(file.path.name)])],
    )
    model = _with_size(model, graph, options, bundle.preprocessing)
    model = _with_resize(model, graph, options, bundle.preprocessing)
    model = _with_normalization(model, graph, options, bundle.preprocessing)
    return _with_labels(model, graph, options, file)


def _from_graph(file: ModelFile, graph: Graph, size: int | None) -> Model:
    path = file.path
    side = size or graph.metadata.size or signature.DEFAULT_SIZE
    image = signature.image_input(path, graph.inputs[0], side)
    output_index = signature.score_output(path, graph)
    scores = graph.outputs[output_index]
    score_count = signature.score_count(scores)
    is_probability = signature.ending(scores) in ("softmax", "sigmoid")
    paths = [path, *(path.parent / name for name in graph.weight_files)]
    return Model(
        name=file.name,
        family=file.family,
        file=str(path.absolute()),
        sha256=checksum(paths),
        size_bytes=sum(part.stat().st_size for part in paths),
        runtime=graph.runtime,
        precision=counts.precision(graph),
        input=image,
        output_index=output_index,
        output_kind="probabilities" if is_probability else "logits",
        output_scale=scores.scale,
        output_zero_point=scores.zero_point,
        stateful=graph.stateful,
        class_count=max(2, score_count) if score_count else 0,
        parameters=counts.parameters(graph),
        macs=counts.macs(graph),
        notes=signature.doubts(image, scores),
    )


def _with_size(model: Model, graph: Graph, options: Options, bundled: Preprocessing) -> Model:
    shape = graph.inputs[0].shape or ()
    dynamic = any(
        declared is None and length not in (1, 3)
        for declared, length in zip(shape, model.input.shape, strict=True)
    )
    if not dynamic:
        if options.size and options.size != model.input.width:
            note = f"--size does not apply: its input is fixed at {graph.inputs[0].describe()}."
            model = replace(model, notes=[*model.notes, note])
        return _found(model, "size", "the graph")
    sizes = {"--size": options.size, BUNDLE_FILE: bundled.size, _EMBEDDED: graph.metadata.size}
    if origin := next((origin for origin, size in sizes.items() if size), None):
        return _found(model, "size", origin)
    note = f"Its input size is dynamic, so {signature.DEFAULT_SIZE} is used. Set it with --size."
    return _found(replace(model, notes=[*model.notes, note]), "size", "the default")


def _with_resize(model: Model, graph: Graph, options: Options, bundled: Preprocessing) -> Model:
    model = replace(model, crop_fraction=bundled.crop_fraction)
    ways = {
        "--resize": options.resize,
        BUNDLE_FILE: bundled.resize,
        _EMBEDDED: graph.metadata.resize,
    }
    for origin, resize in ways.items():
        if resize:
            return _found(replace(model, resize=resize), "resize", origin)
    return model


def _with_normalization(
    model: Model, graph: Graph, options: Options, bundled: Preprocessing
) -> Model:
    embedded = graph.metadata.normalization
    bgr = options.bgr or bundled.bgr or bool(embedded and embedded.bgr)
    for origin, found in _normalizations(graph, options, bundled, bgr):
        if found:
            chosen = in_bgr(found) if bgr else found
            model = replace(model, normalization=chosen, normalization_inferred=origin == _RANGE)
            return _found(model, "normalization", origin)
    return model


def _normalizations(
    graph: Graph, options: Options, bundled: Preprocessing, bgr: bool
) -> Iterator[tuple[str, Normalization | None]]:
    yield "--normalize" if options.normalize else "--mean and --std", _stated(options, bgr)
    yield BUNDLE_FILE, _stated(bundled, bgr)
    image = graph.inputs[0]
    # Metadata is often copied from the float model, while an 8-bit input's range is its own.
    if image.dtype in EIGHT_BIT:
        if image.scale is None:
            yield "the input's type", CONVENTIONS["raw"]
        yield _RANGE, _of_range(image)
    yield _EMBEDDED, graph.metadata.normalization
    for node in graph.nodes:
        if node.kind == "quantize" and node.inputs[0].origin() is image:
            yield _RANGE, _of_range(node.outputs[0])
            break


def _stated(given: Options | Preprocessing, bgr: bool) -> Normalization | None:
    if given.mean and given.std:
        return Normalization(given.mean, given.std, bgr)
    return CONVENTIONS[given.normalize] if given.normalize else None


def _of_range(tensor: Tensor) -> Normalization | None:
    if tensor.scale is None or tensor.dtype not in EIGHT_BIT:
        return None
    return convention_of_range(tensor.dtype, tensor.scale, tensor.zero_point)


def _with_labels(model: Model, graph: Graph, options: Options, file: ModelFile) -> Model:
    count, own = model.class_count, graph.metadata.labels
    if named := _named_labels(options, file):
        names, source = named
        labels = require_fit(names, str(source), file.path, count, own) if count else names
        return _found(replace(model, labels=labels), "labels", source.name)
    if own and (fitted := fit_labels(own, count)):
        return _found(replace(model, labels=fitted), "labels", _EMBEDDED)
    if beside := labels_beside(file.path, file.family, count):
        return _found(replace(model, labels=beside[0]), "labels", f"{beside[1].name}, beside it")
    return model


def _named_labels(options: Options, file: ModelFile) -> tuple[list[str], Path] | None:
    if options.labels:
        return read_labels(options.labels), options.labels
    if file.bundle and file.bundle.labels:
        return file.bundle.labels, file.path.parent / BUNDLE_FILE
    return None


def _found(model: Model, fact: str, origin: str) -> Model:
    return replace(model, origins=model.origins | {fact: origin})
