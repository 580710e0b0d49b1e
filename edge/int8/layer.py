"""A convolution's or dense layer's weights, and their rounding to 8 bits."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]

WEIGHT_LEVELS = 127  # on each side of 0, for each output channel
_BIAS_LEVELS = 2**30  # half of the accumulator, which leaves room for the products
_LEAST_STEP = 1e-9  # for a channel whose weights are all 0


class RoundedLayer(NamedTuple):
    weights: NDArray[np.int8]
    scales: Array  # for each output channel
    output_axis: int
    bias: Array
    bias_scales: Array

    @property
    def bias_levels(self) -> NDArray[np.int32]:
        return np.asarray(np.rint(self.bias / self.bias_scales), np.int32)


@dataclass(frozen=True)
class Layer:
    weights: Array  # laid out as in the file
    bias: Array
    output_axis: int
    input_axis: int

    @property
    def inputs_per_group(self) -> int:
        return int(self.weights.shape[self.input_axis])

    def equalised(self, input_gains: Array | None, output_gains: Array | None) -> "Layer":
        """The same layer, for tensors whose channels are multiplied by these gains."""
        weights, bias = self.weights, self.bias
        if input_gains is not None:
            weights = weights / self._by_input(input_gains)
        if output_gains is not None:
            weights, bias = (
                weights * self._by_output(output_gains),
                bias * output_gains,
            )
        return replace(self, weights=weights, bias=bias)

    def rounded(self, input_scale: float, input_means: Array) -> RoundedLayer:
        """The bias is moved to cancel the mean error of the weights (Nagel et al., 2019)."""
        others = tuple(axis for axis in range(self.weights.ndim) if axis != self.output_axis)
        largest = np.maximum(self.weights.max(others), -self.weights.min(others))
        least = np.maximum(np.abs(self.bias) / input_scale / _BIAS_LEVELS, _LEAST_STEP)
        scales = np.maximum(largest / WEIGHT_LEVELS, least).astype(np.float32)
        errors = self.weights / self._by_output(scales)
        levels = np.empty(errors.shape, np.int8)
        np.rint(errors, levels, casting="unsafe")
        bias = self.bias
        # The channels differ where a dense layer flattens its own input.
        if self._takes(len(input_means)):
            errors -= levels
            errors *= self._by_input(input_means)
            bias = bias + errors.sum(others) * scales
        return RoundedLayer(
            levels, scales, self.output_axis, bias, scales * np.float32(input_scale)
        )

    def _takes(self, channels: int) -> bool:
        groups, rest = divmod(channels, self.inputs_per_group)
        return groups > 0 and not rest and len(self.bias) % groups == 0

    def _by_output(self, values: Array) -> Array:
        return self._spread(values[:, None])

    def _by_input(self, values: Array) -> Array:
        by_group = values.reshape(-1, self.inputs_per_group)
        if len(by_group) > 1:
            by_group = by_group.repeat(len(self.bias) // len(by_group), axis=0)
        return self._spread(by_group)

    def _spread(self, matrix: Array) -> Array:
        """From output × input channels to a shape that broadcasts over the weights."""
        padded = matrix.reshape(*matrix.shape, *[1] * (self.weights.ndim - 2))
        return np.moveaxis(padded, (0, 1), (self.output_axis, self.input_axis))
