"""The smallest useful classifier: it names the strongest colour in a frame."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

BRIEF = ("--rounds", 1, "--seconds", 0.1, "--threads", 1)


def tiny_model(path, ballast_mb=0):
    """`ballast_mb` adds a hidden layer whose weights take that much memory."""
    hidden = max(3, ballast_mb * 1_000_000 // (2 * 3 * 4))
    weights = {"widen": np.eye(3, hidden, dtype="f4"), "narrow": np.eye(hidden, 3, dtype="f4")}
    graph = helper.make_graph(
        [
            helper.make_node("GlobalAveragePool", ["image"], ["pooled"]),
            helper.make_node("Flatten", ["pooled"], ["colour"]),
            helper.make_node("MatMul", ["colour", "widen"], ["wide"]),
            helper.make_node("Relu", ["wide"], ["active"]),
            helper.make_node("MatMul", ["active", "narrow"], ["scores"]),
        ],
        "tiny",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, 32, 32])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, [1, 3])],
        [numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path
