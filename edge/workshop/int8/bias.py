"""Cancels the mean error of rounded weights in each layer's bias (Nagel et al., 2019)."""

import numpy as np

from edge.workshop.int8.graph import Array, Layer

WEIGHT_LEVELS = 127  # on each side of 0, for each output channel, in both quantisers


def corrected_bias(layer: Layer, input_means: Array) -> Array:
    """The bias with which rounded weights give the float layer's mean output."""
    weights = layer.weights
    steps = np.abs(weights).max((1, 2), keepdims=True).clip(1e-20) / WEIGHT_LEVELS
    errors = ((weights / steps).round() * steps - weights).sum(1)
    by_group = input_means.reshape(-1, errors.shape[1])
    means = by_group.repeat(len(errors) // len(by_group), axis=0)
    return np.asarray(layer.bias - (errors * means).sum(1), np.float32)
