"""What the photos showed of one tensor, and the ways to choose the range of its 256 levels."""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np

from edge.int8.graph import Range
from edge.int8.layer import Array

SAMPLED_VALUES = 2048  # for each photo
_FAINTEST = 0.01  # of the mean variance, so that a dead channel does not decide the range


class Observed:
    """One tensor's extremes and mean, channel by channel, and a sample of its values."""

    def __init__(self, shape: tuple[int, ...], channel_axis: int):
        self.shape = shape
        self._axis = channel_axis % len(shape) if len(shape) == 4 else len(shape) - 1
        self.channels = shape[self._axis]
        self.floor = -math.inf  # below it, whatever reads the tensor gives the same
        self._lows, self._highs, self._sums = np.zeros((3, self.channels), np.float32)
        self._samples: list[Array] = []

    def add(self, tensor: Array, rng: np.random.Generator) -> None:
        lows = self._reduced(np.minimum, tensor)
        if not np.isfinite(lows).all():  # the padding before a max pool
            tensor = np.nan_to_num(tensor, posinf=0, neginf=0)
            lows = self._reduced(np.minimum, tensor)
        self._lows = np.minimum(self._lows, lows)
        self._highs = np.maximum(self._highs, self._reduced(np.maximum, tensor))
        self._sums += self._reduced(np.add, tensor) * (self.channels / tensor.size)
        inner = math.prod(tensor.shape[self._axis + 1 :])
        by_place = tensor.reshape(-1, self.channels, inner)
        places = rng.integers(
            tensor.size // self.channels, size=math.ceil(SAMPLED_VALUES / self.channels)
        )
        self._samples.append(by_place[places // inner, :, places % inner])

    @property
    def means(self) -> Array:
        return np.asarray(self._sums / len(self._samples), np.float32)

    def channel_shares(self) -> Array:
        """How much of the tensor's range each channel uses, on the side where it uses more."""
        lows, highs = self._lows.clip(self.floor), self._highs
        least = max(highs.max(), -lows.min(), 1e-9) / 4  # so a shallow side does not bind
        shares: Array = np.maximum(lows / min(lows.min(), -least), highs / max(highs.max(), least))
        return shares

    def range(self, method: str, gains: Array | None) -> Range:
        factors = np.float32(1) if gains is None else gains
        low, high = (self._lows.clip(self.floor) * factors).min(), (self._highs * factors).max()
        samples = np.concatenate(self._samples).clip(self.floor) * factors
        return METHODS[method](samples, float(low), float(high))

    def _reduced(self, operation: np.ufunc, tensor: Array) -> Array:
        """One axis at a time, outermost first, which numpy does many times faster."""
        axes = (0 if axis < self._axis else 1 for axis in range(tensor.ndim) if axis != self._axis)
        return reduce(lambda values, axis: operation.reduce(values, axis), axes, tensor)


def _least_squares(values: Array, low: float, high: float) -> Range:
    """The range for which the errors of rounding and of clipping together are least.

    Each channel's errors count against its own variance, since the next layer magnifies the faint.
    """
    variances = values.var(axis=0, dtype=np.float64)
    weights = (values != 0) / (variances + _FAINTEST * variances.mean() + 1e-20)  # 0 is exact
    counts, edges = np.histogram(values.astype(float), 512, (low, high + 1e-3), weights=weights)
    centres = (edges[:-1] + edges[1:]) / 2
    shares = np.linspace(1, 0.1, 37)
    lows, highs = min(low, 0) * shares, max(high, 0) * shares
    below = np.maximum(lows[:, None] - centres, 0) ** 2 @ counts
    above = np.maximum(centres - highs[:, None], 0) ** 2 @ counts
    rounding = counts.sum() * ((highs - lows[:, None]) / 255) ** 2 / 12
    row, column = divmod(int((below[:, None] + above + rounding).argmin()), len(shares))
    return float(lows[row]), float(highs[column])


def _percentile(share: float) -> Callable[[Array, float, float], Range]:
    return lambda values, *_: tuple(np.percentile(values, (100 - share, share)).tolist())


# In the order in which the search tries them.
METHODS: dict[str, Callable[[Array, float, float], Range]] = {
    "least squares": _least_squares,
    "percentile 99.99": _percentile(99.99),
    "min-max": lambda _, low, high: (low, high),
    "percentile 99.9": _percentile(99.9),
}
