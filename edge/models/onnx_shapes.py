"""Works out the shape of every tensor in an ONNX graph."""

import math
from collections.abc import Iterable

import onnx

# ONNX knows nothing of ONNX Runtime's own operators. These are shaped alike, given these inputs.
_STAND_INS = {
    "QLinearAdd": ("Add", slice(0, 4, 3)),
    "QLinearMul": ("Mul", slice(0, 4, 3)),
    "QLinearConcat": ("Concat", slice(2, None, 3)),
    "QLinearAveragePool": ("AveragePool", slice(1)),
    "QLinearGlobalAveragePool": ("GlobalAveragePool", slice(1)),
    "QGemm": ("Gemm", slice(0, 4, 3)),
    "FusedConv": ("Conv", slice(2)),
    "FusedGemm": ("Gemm", slice(2)),
    "QuantizeLinear": ("QuantizeLinear", slice(3)),
    "DequantizeLinear": ("DequantizeLinear", slice(3)),
    **dict.fromkeys(
        ("QLinearSigmoid", "QLinearLeakyRelu", "QLinearSoftmax", "Gelu", "QuickGelu", "BiasGelu"),
        ("Identity", slice(1)),
    ),
}
_LARGEST_SHAPE_CONSTANT = 64


def infer_values(
    model: onnx.ModelProto, constants: Iterable[onnx.TensorProto]
) -> list[onnx.ValueInfoProto]:
    """Empties the weights, since inference copies the model and needs none of their values."""
    for constant in constants:
        if math.prod(constant.dims) > _LARGEST_SHAPE_CONSTANT:
            for field in ("raw_data", "float_data", "int32_data"):
                constant.ClearField(field)
    sketch = onnx.ModelProto()
    sketch.CopyFrom(model)
    del sketch.graph.value_info[:]  # they may be for another batch or size
    for node in sketch.graph.node:
        if node.domain == "com.microsoft" and node.op_type in _STAND_INS:
            node.op_type, kept = _STAND_INS[node.op_type]
            node.input[:] = node.input[kept]
            node.domain = ""
    declared = {value.name: value for value in model.graph.output}
    for value in sketch.graph.output:  # a declared shape may be wrong, or have -1 for an axis
        value.type.tensor_type.ClearField("shape")
    try:
        graph = onnx.shape_inference.infer_shapes(sketch, data_prop=True).graph
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError):
        return list(declared.values())
    outputs = [max(value, declared[value.name], key=_known_axes) for value in graph.output]
    return [*graph.value_info, *outputs]


def _known_axes(value: onnx.ValueInfoProto) -> tuple[int, int]:
    axes = value.type.tensor_type.shape.dim
    return sum(axis.dim_value > 0 for axis in axes), len(axes)
