"""Decides which files hold one network: by their weights and layers, with names as a hint."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import median_high

from msgspec.structs import replace

from edge.config.bundle import is_bundle
from edge.config.model_files import telling_folders, without_precision
from edge.records.model import Fingerprint, LayerSketch, Model

# Distances between sketches, in hundredths of a typical weight. Rounding to 8 bits moves a layer
# by 1 or 2, and layers that were trained apart differ by 100 or more.
_ROUNDED = 15
# Quantisation-aware training moves the last layer most. Only a large one can still be recognised.
_RETRAINED_BODY, _RETRAINED_HEAD = 30, 70
_LARGE_OUTPUTS, _LARGE_FAN_IN = 5, 16

Family = list[Model]  # FP32 first


def in_families(models: Sequence[Model]) -> list[Model]:
    """With `family` the same for the files of one network, and for no others."""
    families: list[Family] = []
    readable = [model for model in models if model.sha256]
    for model in sorted(readable, key=lambda m: (not _bundle(m), m.precision != "fp32", m.file)):
        fits = [(fit, family) for family in families if (fit := _fit(model, family))]
        if fits:
            max(fits, key=lambda pair: pair[0])[1].append(model)
        else:
            families.append([model])
    names = {
        model.file: name
        for name, family in zip(_names(families), families, strict=True)
        for model in family
    }
    return [replace(model, family=names.get(model.file, model.family)) for model in models]


def interface(model: Model) -> tuple[int, ...]:
    return model.class_count, model.input.height, model.input.width, model.input.channels


def _bundle(model: Model) -> Path | None:
    folder = Path(model.file).parent
    return folder if is_bundle(folder) else None


def _fit(model: Model, family: Family) -> tuple[bool, bool, float] | None:
    """None if it does not belong. Weights count first, then names, then how close the weights."""
    first = family[0]
    if _bundle(model):
        return (True, True, 0) if _bundle(model) == _bundle(first) else None
    if interface(model) != interface(first):
        return None
    # Copies under other names stay apart, so that each is the reference of its own INT8 file.
    variant = model.runtime, model.precision
    if variant == (first.runtime, first.precision) and model.family != first.family:
        return None
    return max(filter(None, (_evidence(model, other) for other in family)), default=None)


def _evidence(model: Model, other: Model) -> tuple[bool, bool, float] | None:
    is_named_alike = _place_and_name(model) == _place_and_name(other)
    ours, theirs = model.fingerprint, other.fingerprint
    if not (ours.layers and theirs.layers):
        is_unlike = len({ours.structure, theirs.structure} - {""}) > 1
        return (False, True, 0) if is_named_alike and not is_unlike else None
    body, head = _distances(ours, theirs)
    is_reduced = model.precision != other.precision
    last = ours.layers[-1]
    may_drift = is_reduced and last.outputs >= _LARGE_OUTPUTS and last.fan_in >= _LARGE_FAN_IN
    most_body, most_head = (_RETRAINED_BODY, _RETRAINED_HEAD) if may_drift else (_ROUNDED, _ROUNDED)
    if body <= most_body and head <= most_head:
        return True, is_named_alike, -body - head
    # net_int8 beside net claims to be its copy, and must fail if its weights are ruined.
    is_marked = Path(model.file).with_suffix("") != Path(other.file).with_suffix("")
    if is_reduced and is_named_alike and is_marked and ours.structure == theirs.structure:
        return False, True, 0
    return None


def _place_and_name(model: Model) -> tuple[Path, str, str]:
    """The same for fp32/net.onnx, int8/net.onnx and quantized/net_int8.tflite."""
    file = Path(model.file)
    folder = without_precision(file.parent.name)
    return file.parent.parent, folder.casefold(), without_precision(file.stem).casefold()


def _distances(ours: Fingerprint, theirs: Fingerprint) -> tuple[float, float]:
    """The distance between the bodies, over the layers that both have, and between the heads."""
    nearest = [
        min(_distance(layer, other) for other in theirs.layers) for layer in ours.layers[:-1]
    ]
    shared = [distance for distance in nearest if distance < math.inf]
    body = median_high(shared) if shared else math.inf if nearest else 0
    return body, _distance(ours.layers[-1], theirs.layers[-1])


def _distance(layer: LayerSketch, other: LayerSketch) -> float:
    """The median over channels, since a few may be dead or rounded to nothing."""
    if (layer.outputs, layer.fan_in) != (other.outputs, other.fan_in):
        return math.inf
    return median_high(
        max(abs(a - b) for a, b in zip(ours, theirs, strict=True))
        for ours, theirs in zip(layer.channels, other.channels, strict=True)
    )


def _names(families: list[Family]) -> list[str]:
    """Where several would have one name, each gets its folder, or else its first file's name."""
    names = list(map(_name, families))
    sharing = defaultdict(list)
    for index, name in enumerate(names):
        sharing[name].append(index)
    for name, indices in sharing.items():
        if len(indices) > 1:
            files = [Path(families[index][0].file) for index in indices]
            folders = telling_folders({file.parent for file in files})
            for index, file in zip(indices, files, strict=True):
                is_alone = sum(other.parent == file.parent for other in files) == 1
                own = name if is_alone else file.name
                names[index] = f"{folders[file.parent]}/{own}" if len(folders) > 1 else own
    return names


def _name(family: Family) -> str:
    """`model` for model_unquant and quantized_model. Otherwise the first file's."""
    first = family[0]
    if _bundle(first) or all(model.family == first.family for model in family):
        return first.family
    common = {without_precision(model.family) for model in family}
    return (common.pop() if len(common) == 1 else "") or first.family
