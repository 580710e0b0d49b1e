"""Reads an .onnx file."""

import contextlib
import dataclasses
import math
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import inliner, numpy_helper

from edge.errors import InputError, OutOfScopeError
from edge.parsing.labels import parse_labels
from edge.parsing.metadata import Metadata, ultralytics_metadata
from edge.records.conventions import CONVENTIONS
from edge.records.model import Size
from edge.runtimes.graph import Graph, Kind, Node, Tensor
from edge.runtimes.image_input import DEFAULT_SIZE, image_input
from edge.runtimes.onnxruntime import RUNTIME
from edge.runtimes.onnxruntime.weights import Weights

_KINDS: dict[Kind, str] = {
    "conv": "Conv FusedConv QLinearConv ConvInteger",
    "dense": "Gemm FusedGemm QGemm MatMul FusedMatMul QLinearMatMul MatMulInteger",
    "quantize": "QuantizeLinear",
    "dequantize": "DequantizeLinear",
    "move": "Reshape Flatten Squeeze Unsqueeze Transpose Identity Cast Dropout",
    "pool": "GlobalAveragePool AveragePool GlobalMaxPool ReduceMean LpNormalization",
    "uncounted": "LSTM GRU RNN Einsum Attention MultiHeadAttention ConvTranspose MatMulNBits Loop",
    "softmax": "Softmax QLinearSoftmax",
    "sigmoid": "Sigmoid QLinearSigmoid",
}
_KIND_OF = {operator: kind for kind, names in _KINDS.items() for operator in names.split()}
# The inputs that are data or weights, where the others are scales, zero points or statistics.
_OPERANDS = {
    "QuantizeLinear": (0,),
    "DequantizeLinear": (0,),
    "QLinearConv": (0, 3, 8),
    "QLinearMatMul": (0, 3),
    "QGemm": (0, 3, 6),
    "ConvInteger": (0, 1),
    "MatMulInteger": (0, 1),
    "BatchNormalization": (0, 1, 2),
}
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
_WINDOWS_RANGES = {
    "nominalrange_0_255": "raw",
    "normalized_0_1": "unit",
    "normalized_1_1": "signed",
}
_DTYPE_NAMES = {"float": "float32", "double": "float64"}


def read_graph(path: Path, size: Size | None) -> Graph:
    model = _load(path)
    metadata = _metadata(path, {entry.key: entry.value for entry in model.metadata_props})
    constants = _constants(model.graph)
    weight_files = _weight_files(path, constants)
    # Older exporters list the weights as inputs too.
    fed = [value for value in model.graph.input if value.name not in constants]
    inputs = [_value(value) for value in fed]
    if len(inputs) == 1:
        shape = image_input(path, inputs[0], size or metadata.size or DEFAULT_SIZE).shape
        for axis, length in zip(fed[0].type.tensor_type.shape.dim, shape, strict=True):
            axis.dim_value = length
    graph = model.graph
    tensors = {value.name: _value(value) for value in _infer_values(model, constants.values())}
    tensors |= {tensor.name: tensor for tensor in inputs}
    tensors |= {
        name: Tensor(name, _dtype(constant.data_type), tuple(constant.dims), constant=True)
        for name, constant in constants.items()
    }
    weights = Weights(path, graph, lambda: _constants(_load(path).graph))
    nodes = [_node(n, tensors, constants, weights) for n in graph.node if n.op_type != "Constant"]
    maps = {node.output[0]: node for node in graph.node if node.op_type == "ZipMap"}
    outputs = [
        _mapped_scores(maps[value.name], tensors) if value.name in maps else tensors[value.name]
        for value in graph.output
    ]
    names = [key for output in outputs for key in output.keys if isinstance(key, str)]
    metadata.labels = names or metadata.labels
    if any(node.operator == "NonMaxSuppression" for node in nodes):
        metadata.task = "detect"
    return Graph(RUNTIME.name, inputs, outputs, nodes, metadata, weight_files=weight_files)


def _metadata(path: Path, properties: Mapping[str, str]) -> Metadata:
    if "ultralytics" in (properties.get("author", "") + properties.get("description", "")).lower():
        return ultralytics_metadata(properties)
    # YOLOv5's own exporter writes just these two.
    found = Metadata(family="yolov5" if {"stride", "names"} <= properties.keys() else None)
    for key in ("names", "labels", "classes", "class_names", "id2label", "character"):
        if key in properties and found.labels is None:
            with contextlib.suppress(InputError):
                found.labels = parse_labels(properties[key], str(path))
    if name := _WINDOWS_RANGES.get(properties.get("Image.NominalPixelRange", "").lower()):
        found.normalization = CONVENTIONS[name]
    if pixel_format := properties.get("Image.BitmapPixelFormat"):
        found.bgr = pixel_format.lower().startswith("bgr")
    return found


def _mapped_scores(zip_map: onnx.NodeProto, tensors: dict[str, Tensor]) -> Tensor:
    """Custom Vision and Core ML's converter pair each score with its class's name."""
    keys: list[str | int] = []
    for attribute in zip_map.attribute:
        keys += [*(name.decode() for name in attribute.strings), *attribute.ints]
    scores = tensors[zip_map.input[0]]
    return dataclasses.replace(scores, dtype="float32", shape=(1, len(keys)), keys=keys)


def _load(path: Path) -> onnx.ModelProto:
    with path.open("rb") as file:
        if file.read(8)[4:] == b"ORTM":
            raise OutOfScopeError(
                f"{path} is in the ORT format, for ONNX Runtime's reduced builds, which edge does "
                "not read. Give the .onnx file that it was converted from."
            )
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError as error:
        raise ValueError("not a protocol buffer") from error
    # The operator sets come after the graph, so a file cut between them still parses.
    if not (model.graph.output and model.opset_import):
        raise ValueError("no graph")
    return inliner.inline_local_functions(model) if model.functions else model


def _constants(graph: onnx.GraphProto) -> dict[str, onnx.TensorProto]:
    return {tensor.name: tensor for tensor in graph.initializer} | {
        node.output[0]: attribute.t
        for node in graph.node
        if node.op_type == "Constant" and node.output
        for attribute in node.attribute
        if attribute.name == "value"
    }


def _weight_files(path: Path, constants: dict[str, onnx.TensorProto]) -> list[str]:
    ends: dict[str, int] = {}
    for constant in constants.values():
        place = {entry.key: entry.value for entry in constant.external_data}
        if name := place.get("location"):
            end = sum(int(place[k]) for k in ("offset", "length") if place.get(k, "").isdecimal())
            ends[name] = max(ends.get(name, 0), end)
    for name, end in ends.items():
        file = path.parent / name
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise InputError(
                f"{path} keeps its weights outside its own folder, in {name}. "
                "Export it again with the weights beside it."
            )
        if not file.is_file() or file.stat().st_size < end:
            raise InputError(
                f"{path} keeps its weights in {name}, which is missing or cut short. "
                "Copy that file beside the model."
            )
    return sorted(ends)


def _infer_values(
    model: onnx.ModelProto, constants: Iterable[onnx.TensorProto]
) -> list[onnx.ValueInfoProto]:
    """Every tensor's shape. Empties the weights first, since shape inference copies the model."""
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


def _dtype(element_type: int) -> str:
    known = element_type in onnx.TensorProto.DataType.values()
    name = onnx.TensorProto.DataType.Name(element_type).lower() if known else "undefined"
    return _DTYPE_NAMES.get(name, name)


def _value(value: onnx.ValueInfoProto) -> Tensor:
    kind = value.type.tensor_type
    shape = tuple(axis.dim_value if axis.dim_value > 0 else None for axis in kind.shape.dim)
    return Tensor(value.name, _dtype(kind.elem_type), shape if kind.HasField("shape") else None)


def _node(
    proto: onnx.NodeProto,
    tensors: dict[str, Tensor],
    constants: dict[str, onnx.TensorProto],
    weights: Weights,
) -> Node:
    def find(name: str) -> Tensor:
        return tensors.setdefault(name, Tensor(name, "undefined", None))

    kept = _OPERANDS.get(proto.op_type, range(len(proto.input)))
    inputs = [find(name) for index, name in enumerate(proto.input) if name and index in kept]
    outputs = [find(name) for name in proto.output if name]
    kind = _KIND_OF.get(proto.op_type, "other") if inputs and outputs else "other"
    if kind in ("conv", "dense") and len(inputs) < 2:
        kind = "other"
    node = Node(proto.op_type, kind, inputs, outputs, is_fused=proto.op_type == "DequantizeLinear")
    if kind in ("conv", "dense"):
        node.fan_in = _fan_in(proto, node)
        node.quantizes_on_the_fly = proto.op_type.endswith("Integer")
        if inputs[1].origin().constant:
            node.weights = partial(weights.of, proto, kind == "conv")
    if kind == "quantize":
        _note_quantization(outputs[0], proto, constants)
    elif kind == "dequantize" or proto.op_type.startswith(("QLinear", "QGemm")):
        _note_quantization(inputs[0], proto, constants)
    return node


def _fan_in(proto: onnx.NodeProto, node: Node) -> int | None:
    shape = node.inputs[1].shape
    if not shape:
        return None
    if node.kind == "conv":
        return math.prod(axis or 0 for axis in shape[1:]) or None
    transposed = any(attribute.name == "transB" and attribute.i for attribute in proto.attribute)
    return shape[-1] if transposed or len(shape) == 1 else shape[-2]


def _note_quantization(
    tensor: Tensor, proto: onnx.NodeProto, constants: dict[str, onnx.TensorProto]
) -> None:
    """Inputs 1 and 2 are the scale and zero point. Per-channel ones are of no use here."""
    given = [constants.get(name) for name in proto.input[1:3] if name]
    scalars = [c for c in given if c and math.prod(c.dims) == 1 and not c.external_data]
    if not scalars or len(scalars) < len(given):
        return
    with contextlib.suppress(ValueError, TypeError, KeyError):
        scale, *zero_point = (numpy_helper.to_array(scalar).item() for scalar in scalars)
        if 0 < scale < math.inf:
            tensor.scale, tensor.zero_point = float(scale), int(sum(zero_point))
        if tensor.dtype == "undefined":
            tensor.dtype = _dtype(scalars[1].data_type) if zero_point else "uint8"
