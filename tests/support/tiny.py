"""The smallest useful classifier: it names the strongest colour in a frame."""

import numpy as np
from support.networks import CHANNEL_MEANS, node, onnx_file

BRIEF = ("--rounds", 1, "--seconds", 0.1, "--threads", 1)


def tiny_model(path, ballast_mb=0):
    """`ballast_mb` adds a hidden layer whose weights take that much memory."""
    hidden = max(3, ballast_mb * 1_000_000 // (2 * 3 * 4))
    weights = {"widen": np.eye(3, hidden, dtype="f4"), "narrow": np.eye(hidden, 3, dtype="f4")}
    nodes = [
        *CHANNEL_MEANS,
        node("MatMul", ["m", "widen"], ["wide"]),
        node("Relu", ["wide"], ["active"]),
        node("MatMul", ["active", "narrow"], ["scores"]),
    ]
    return onnx_file(path, nodes, {"x": [1, 3, 32, 32]}, {"scores": [1, 3]}, weights)
