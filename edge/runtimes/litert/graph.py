"""Reads a .tflite file with LiteRT's own schema."""

import math
import mmap
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from edge.errors import InputError, OutOfScopeError
from edge.records.model import Size
from edge.runtimes.graph import EIGHT_BIT, SSD_OPERATOR, Graph, Kind, Node, Tensor, dequantized
from edge.runtimes.litert import RUNTIME
from edge.runtimes.litert.metadata import read_metadata
from edge.runtimes.session import Array
from edge.wording import some_of

_KINDS: dict[Kind, str] = {
    "conv": "CONV_2D DEPTHWISE_CONV_2D",
    "dense": "FULLY_CONNECTED BATCH_MATMUL",
    "quantize": "QUANTIZE",
    "dequantize": "DEQUANTIZE",
    "move": "RESHAPE TRANSPOSE SQUEEZE CAST EXPAND_DIMS DENSIFY",
    "pool": "AVERAGE_POOL_2D MAX_POOL_2D MEAN L2_NORMALIZATION",
    "softmax": "SOFTMAX",
    "sigmoid": "LOGISTIC",
    "uncounted": "LSTM RNN SVDF UNIDIRECTIONAL_SEQUENCE_RNN UNIDIRECTIONAL_SEQUENCE_LSTM "
    "BIDIRECTIONAL_SEQUENCE_RNN BIDIRECTIONAL_SEQUENCE_LSTM TRANSPOSE_CONV IF WHILE "
    "STABLEHLO_COMPOSITE",
}
_KIND_OF = {operator: kind for kind, names in _KINDS.items() for operator in names.split()}
_OPERATORS = {n: name for name, n in vars(schema.BuiltinOperator).items() if name.isupper()}
_DTYPES = {n: name.lower() for name, n in vars(schema.TensorType).items() if name.isupper()}
_WEIGHT_DTYPES = ("float32", "float16", "int16", *EIGHT_BIT)
_ACCELERATORS = {
    "edgetpu-custom-op": ("a Coral Edge TPU", "edgetpu_compiler"),
    "ethos-u": ("an Arm Ethos-U", "vela"),
}
_TO_OIHW = {"CONV_2D": (0, 3, 1, 2), "DEPTHWISE_CONV_2D": (3, 0, 1, 2)}


def read_graph(path: Path, size: Size | None) -> Graph:
    """The shapes are those stored in the file, whatever the `size`."""
    with path.open("rb") as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    model = schema.ModelT.InitFromPackedBuf(data)  # its arrays are views of the file
    buffers = [_buffer(buffer, memoryview(data)) for buffer in model.buffers]
    operators = [_operator(code) for code in model.operatorCodes or []]
    if flex := [name.removeprefix("Flex") for name in operators if name.startswith("Flex")]:
        raise InputError(
            f"{path} needs TensorFlow's Flex operators ({some_of(flex)}), which LiteRT lacks. "
            "Convert it again with built-in ones only: "
            "converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]."
        )
    main = model.subgraphs[0]
    tensors = [_tensor(stored, buffers) for stored in main.tensors]
    # The other tensors' stored shapes hold for the input's placeholder size, not for a real one.
    if any(None in _open_shape(main.tensors[index]) for index in main.inputs):
        for tensor, stored in zip(tensors, main.tensors, strict=True):
            tensor.shape = _open_shape(stored)
    nodes = [_node(stored, operators, tensors) for stored in main.operators or []]
    stored_as = dict(zip(tensors, main.tensors, strict=True))
    for node, operator in zip(nodes, main.operators or [], strict=True):
        if node.kind in ("conv", "dense") and _has_plain_weights(node, stored_as):
            stored = stored_as[node.inputs[1].origin()]
            node.weights = partial(_weights, node, operator, stored, buffers[stored.buffer])
    named = {entry.name: buffers[entry.buffer] for entry in model.metadata or []}
    metadata = read_metadata(path, named.get(b"TFLITE_METADATA"))
    if any(node.operator == SSD_OPERATOR for node in nodes):
        metadata.task = "detect"
    _refuse_accelerators(path, nodes)
    return Graph(
        runtime=RUNTIME.name,
        inputs=[tensors[index] for index in main.inputs],
        outputs=[tensors[index] for index in main.outputs],
        nodes=nodes,
        metadata=metadata,
        stateful=any(stored.isVariable for stored in main.tensors),
    )


def _refuse_accelerators(path: Path, nodes: list[Node]) -> None:
    operators = {node.operator for node in nodes}
    for operator, (device, compiler) in _ACCELERATORS.items():
        if operator in operators:
            raise OutOfScopeError(
                f"{path} is compiled for {device}, and edge runs models on the CPU. "
                f"Give the .tflite file that went into {compiler}."
            )


def _listed(vector: Any) -> list[Any]:
    return [] if vector is None else list(vector.tolist())


def _buffer(buffer: Any, data: memoryview) -> memoryview:
    if buffer.offset <= 1:
        return memoryview(b"" if buffer.data is None else buffer.data)
    if buffer.offset + buffer.size > len(data):
        raise ValueError("a buffer runs past the end")
    return data[buffer.offset : buffer.offset + buffer.size]


def _operator(code: Any) -> str:
    number = max(code.deprecatedBuiltinCode, code.builtinCode)
    custom = str(code.customCode or b"", errors="replace")
    return custom or _OPERATORS.get(number, f"builtin {number}")


def _tensor(stored: Any, buffers: list[memoryview]) -> Tensor:
    dtype = _DTYPES.get(stored.type, "other")
    quantization = stored.quantization if "int" in dtype else None
    scales = _listed(quantization and quantization.scale)
    zero_points = _listed(quantization and quantization.zeroPoint)
    return Tensor(
        name=str(stored.name or b"", errors="replace"),
        dtype=dtype,
        shape=tuple(_listed(stored.shape)),
        scale=scales[0] if scales and 0 < scales[0] < math.inf else None,
        zero_point=zero_points[0] if zero_points else 0,
        constant=len(buffers[stored.buffer]) > 0,
    )


def _open_shape(stored: Any) -> tuple[int | None, ...]:
    """With None for the axes, batch apart, that are dynamic and hold the placeholder 1."""
    shape = _listed(stored.shape)
    signature = _listed(stored.shapeSignature) or shape
    return tuple(
        None if axis and declared == -1 and length == 1 else length
        for axis, (length, declared) in enumerate(zip(shape, signature, strict=True))
    )


def _node(stored: Any, operators: list[str], tensors: list[Tensor]) -> Node:
    operator = operators[stored.opcodeIndex]
    inputs = [tensors[index] for index in _listed(stored.inputs) if index >= 0]
    outputs = [tensors[index] for index in _listed(stored.outputs)]
    node = Node(operator, _KIND_OF.get(operator, "other"), inputs, outputs)
    if node.kind in ("conv", "dense"):
        node.fan_in = _fan_in(node)
        node.quantizes_on_the_fly = inputs[0].dtype == "float32" and inputs[1].dtype in EIGHT_BIT
    if operator == SSD_OPERATOR:
        node.options = dict(flexbuffers.Loads(bytes(_listed(stored.customOptions))))
    return node


def _has_plain_weights(node: Node, stored_as: dict[Tensor, Any]) -> bool:
    """Constant, not sparse, of a type that numpy has, and used in the shape that is stored."""
    source = node.inputs[1].origin()
    is_dense = source.constant and not stored_as[source].sparsity
    return is_dense and source.dtype in _WEIGHT_DTYPES and source.shape == node.inputs[1].shape


def _weights(node: Node, operator: Any, stored: Any, buffer: memoryview) -> Array:
    values = np.frombuffer(buffer, _DTYPES[stored.type]).reshape(stored.shape)
    if values.dtype.kind != "f" and (given := stored.quantization) and _listed(given.scale):
        zero_points = np.array(_listed(given.zeroPoint) or [0])
        values = dequantized(values, given.scale, zero_points, given.quantizedDimension)
    if node.operator == "BATCH_MATMUL":
        values = np.moveaxis(values, -2 if getattr(operator.builtinOptions, "adjY", 0) else -1, 0)
    return values.transpose(_TO_OIHW.get(node.operator, range(values.ndim))).astype(np.float32)


def _fan_in(node: Node) -> int | None:
    """The second operand's values for each output channel."""
    weights, output_shape = node.inputs[1], node.outputs[0].shape
    if not (weights.size and weights.shape and output_shape and output_shape[-1]):
        return None
    if node.operator == "BATCH_MATMUL":
        return math.prod(axis or 0 for axis in weights.shape[-2:]) // output_shape[-1]
    return weights.size // output_shape[-1]
