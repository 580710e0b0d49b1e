"""A fixed piece of work that uses no runtime, so its time shows the board's own speed.

A baseline holds its times, so changing it needs a new method version.
"""

from collections.abc import Callable
from time import monotonic

import numpy as np


def control_unit() -> Callable[[], float]:
    """A function that does the work once, and returns its milliseconds."""
    # Like a network's layers: a product that fits the caches, then a pass over a larger buffer.
    weights = np.full((128, 128), 0.5, np.float32)
    product = np.empty_like(weights)
    activations = np.ones(2**18, np.float32)

    def unit_ms() -> float:
        start_s = monotonic()
        for _ in range(8):
            np.matmul(weights, weights, product)
        np.maximum(activations, 0, out=activations)
        return 1000 * (monotonic() - start_s)

    return unit_ms
