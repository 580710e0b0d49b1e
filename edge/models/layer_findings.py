"""Says in words why a model is slower than it should be."""

from collections.abc import Iterable, Iterator, Mapping

from edge.models.layers import Layers, OperatorTime
from edge.wording import some_of

_WORTH_FIXING = 0.1  # of the time
# The two were not interleaved, so a smaller gap may be drift.
_CLEARLY_SLOWER = 1.15
_ADVICE = {
    "HARD_SWISH": "A network with ReLU or ReLU6 in place of hard-swish stays in XNNPACK.",
    "HardSigmoid": "A network with ReLU or ReLU6 in place of hard-swish stays in INT8.",
    "HardSwish": "A network with ReLU or ReLU6 in place of hard-swish stays in INT8.",
    "Conv": "Unless those convolutions were left in float on purpose, quantise with QUInt8 "
    "activations.",
}


def findings(layers: Layers, reference: Layers | None) -> list[str]:
    """`reference` is the FP32 sibling on the same runtime."""
    if layers.problem:
        return []
    return [*_against(layers, reference), *_outside_int8(layers), *_outside_xnnpack(layers)]


def _against(layers: Layers, reference: Layers | None) -> Iterator[str]:
    if reference and reference.fastest_ms and layers.fastest_ms:
        ratio = layers.fastest_ms / reference.fastest_ms
        if ratio > _CLEARLY_SLOWER:
            yield f"It is slower than its FP32 sibling: about {ratio:.1f} times the time."


def _outside_int8(layers: Layers) -> Iterator[str]:
    if layers.precision != "int8":
        if layers.precision.startswith("w"):
            yield "Its weights are quantised, but values pass between its layers in more bits."
        return
    if not layers.outside_int8:
        yield "Every operator computes in INT8."
        return
    share = _share(row for row in layers.operators if row.precision in ("fp32", "fp16"))
    conversions = _share(row for row in layers.operators if row.is_conversion)
    yield (
        f"Outside INT8: {_listing(layers.outside_int8)}. Float operators take {share:.0%} of the "
        f"time, and converting to and from them {conversions:.0%}."
    )
    yield from _advice(layers.outside_int8, share + conversions)


def _outside_xnnpack(layers: Layers) -> Iterator[str]:
    if layers.runtime != "litert":
        return
    if not layers.outside_xnnpack:
        yield "XNNPACK runs every operator."
        return
    share = _share(row for row in layers.operators if row.in_xnnpack is False)
    yield (
        f"Outside XNNPACK: {_listing(layers.outside_xnnpack)}. "
        f"LiteRT's own kernels run these, in {share:.0%} of the time."
    )
    yield from _advice(layers.outside_xnnpack, share)


def _advice(operators: Mapping[str, int], share: float) -> list[str]:
    known = [_ADVICE[name] for name in operators if name in _ADVICE]
    return known[:1] if share >= _WORTH_FIXING else []


def _share(rows: Iterable[OperatorTime]) -> float:
    return sum(row.share for row in rows)


def _listing(counts: Mapping[str, int]) -> str:
    return some_of([f"{count} {name}" for name, count in counts.items()], 8)
