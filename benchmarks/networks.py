"""ONNX classifiers and detectors of any cost, size and class count, with random weights."""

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
    return _save(path, nodes, weights, side, [1, classes])


def detector_net(path, side, classes):
    """With YOLOv8's output. Many cells pass the threshold, which is NMS's hard case."""
    rng = np.random.default_rng(0)
    nodes, weights, strides = [], {"shape": np.array([1, 4 + classes, -1])}, (8, 16, 32)
    weights["head"] = rng.normal(0, 1, (4 + classes, 3, 1, 1))
    weights["bias"] = np.r_[0, 0, -2, -2, np.full(classes, -4.0)]
    weights["to_pixels"] = np.r_[np.full(4, side), np.ones(classes)].reshape(1, -1, 1)
    for n in strides:
        nodes += [
            helper.make_node("Conv", ["image", "head", "bias"], [f"c{n}"], strides=[n, n]),
            helper.make_node("Reshape", [f"c{n}", "shape"], [f"r{n}"]),
        ]
    nodes += [
        helper.make_node("Concat", [f"r{n}" for n in strides], ["cells"], axis=2),
        helper.make_node("Sigmoid", ["cells"], ["shares"]),
        helper.make_node("Mul", ["shares", "to_pixels"], ["scores"]),
    ]
    cells = sum((side // n) ** 2 for n in strides)
    return _save(path, nodes, weights, side, [1, 4 + classes, cells])


def _save(path, nodes, weights, side, output_shape):
    graph = helper.make_graph(
        nodes,
        path.stem,
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, side, side])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, output_shape)],
        [
            numpy_helper.from_array(array.astype("f4") if array.dtype == float else array, name)
            for name, array in weights.items()
        ],
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path
