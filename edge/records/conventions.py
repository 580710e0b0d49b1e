"""The usual ways to scale pixels for a network, and telling them from a quantisation range."""

from edge.records.model import Normalization

CONVENTIONS = {
    "raw": Normalization((0.0, 0.0, 0.0), (1.0, 1.0, 1.0)),
    "unit": Normalization((0.0, 0.0, 0.0), (255.0, 255.0, 255.0)),
    "signed": Normalization((127.5, 127.5, 127.5), (127.5, 127.5, 127.5)),
    "imagenet": Normalization((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
    "caffe": Normalization((103.939, 116.779, 123.68), (1.0, 1.0, 1.0), bgr=True),
}
# How far a range may miss black and white, as a share of their distance. It may fall short by
# more, since some quantisers average each photo's extremes.
_SHORT_BY, _BEYOND_BY = 0.07, 0.02
_LEAST_UNCLIPPED, _FEWEST_LEVELS = 0.8, 16


def in_bgr(normalization: Normalization) -> Normalization:
    """The same scaling of each colour, for a model that takes blue first."""
    if normalization.bgr:
        return normalization
    return Normalization(normalization.mean[::-1], normalization.std[::-1], bgr=True)


def in_rgb(normalization: Normalization) -> Normalization:
    if not normalization.bgr:
        return normalization
    return Normalization(normalization.mean[::-1], normalization.std[::-1])


def convention_of_range(dtype: str, scale: float, zero_point: int) -> Normalization | None:
    """The convention whose black and white are the ends of this 8-bit range."""
    low, high = _ends(dtype, scale, zero_point)
    for convention in CONVENTIONS.values():
        black, white = _black_and_white(convention)
        gaps = (low - black, white - high)
        if all(-_BEYOND_BY <= gap / (white - black) <= _SHORT_BY for gap in gaps):
            return convention
    return None


def range_holds(normalization: Normalization, dtype: str, scale: float, zero_point: int) -> bool:
    """Whether pixels scaled this way survive the 8-bit range, neither clipped nor flattened."""
    low, high = _ends(dtype, scale, zero_point)
    black, white = _black_and_white(normalization)
    kept = min(white, high) - max(black, low)
    return kept >= _LEAST_UNCLIPPED * (white - black) and kept / scale >= _FEWEST_LEVELS


def _ends(dtype: str, scale: float, zero_point: int) -> tuple[float, float]:
    low = ((-128 if dtype == "int8" else 0) - zero_point) * scale
    return low, low + 255 * scale


def _black_and_white(normalization: Normalization) -> tuple[float, float]:
    channels = list(zip(normalization.mean, normalization.std, strict=True))
    return min(-mean / std for mean, std in channels), max(
        (255 - mean) / std for mean, std in channels
    )


def convention_name(normalization: Normalization) -> str | None:
    """Whatever its channel order."""
    named = (name for name, each in CONVENTIONS.items() if normalization in (each, in_bgr(each)))
    return next(named, None)


def describe_normalization(normalization: Normalization) -> str:
    scaling = convention_name(normalization) or _figures("mean {}, std {}", normalization)
    return f"{scaling}, {'BGR' if normalization.bgr else 'RGB'}"


def normalization_flags(normalization: Normalization) -> str:
    name = convention_name(normalization)
    flags = f"--normalize {name}" if name else _figures("--mean {} --std {}", normalization)
    is_implied = name and CONVENTIONS[name].bgr
    return flags + (" --bgr" if normalization.bgr and not is_implied else "")


def _figures(template: str, normalization: Normalization) -> str:
    rows = normalization.mean, normalization.std
    return template.format(*(",".join(f"{value:g}" for value in row) for row in rows))
