"""ONNX classifiers of any cost, size and class count, with random weights."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def conv_net(path, side=32, width=16, depth=2, classes=10):
    rng = np.random.default_rng(0)
    nodes, weights, tensor = [], {}, "image"
    for layer in range(depth):
        fan_in = width if layer else 3
        weights[f"w{layer}"] = rng.normal(0, (2 / 9 / fan_in) ** 0.5, (width, fan_in, 3, 3))
        nodes += [
            helper.make_node("Conv", [tensor, f"w{layer}"], [f"c{layer}"], pads=[1] * 4),
            helper.make_node("Relu", [f"c{layer}"], [tensor := f"r{layer}"]),
        ]
    weights["head"] = rng.normal(0, width**-0.5, (width, classes))
    nodes += [
        helper.make_node("GlobalAveragePool", [tensor], ["pooled"]),
        helper.make_node("Flatten", ["pooled"], ["features"]),
        helper.make_node("MatMul", ["features", "head"], ["scores"]),
    ]
    graph = helper.make_graph(
        nodes,
        path.stem,
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, side, side])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, [1, classes])],
        [numpy_helper.from_array(array.astype("f4"), name) for name, array in weights.items()],
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path
