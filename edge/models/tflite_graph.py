"""Reads a .tflite file. Field numbers are those of TensorFlow Lite's schema.fbs."""

import math
import mmap
from pathlib import Path

from edge.models.flatbuffer import BYTE, FLOAT32, INT32, INT64, Table
from edge.models.graph import EIGHT_BIT, Graph, Kind, Node, Tensor
from edge.models.metadata import tflite_metadata

_DTYPES = {
    0: "float32", 1: "float16", 2: "int32", 3: "uint8", 4: "int64", 5: "string", 6: "bool",
    7: "int16", 9: "int8", 10: "float64", 16: "uint16", 17: "int4", 18: "bfloat16", 19: "int2",
    20: "uint4",
}  # fmt: skip
_OPERATORS: dict[int, tuple[str, Kind]] = {
    1: ("AVERAGE_POOL_2D", "pool"),
    3: ("CONV_2D", "conv"),
    4: ("DEPTHWISE_CONV_2D", "conv"),
    6: ("DEQUANTIZE", "dequantize"),
    9: ("FULLY_CONNECTED", "dense"),
    11: ("L2_NORMALIZATION", "pool"),
    14: ("LOGISTIC", "sigmoid"),
    17: ("MAX_POOL_2D", "pool"),
    22: ("RESHAPE", "move"),
    25: ("SOFTMAX", "softmax"),
    39: ("TRANSPOSE", "move"),
    40: ("MEAN", "pool"),
    43: ("SQUEEZE", "move"),
    53: ("CAST", "move"),
    70: ("EXPAND_DIMS", "move"),
    114: ("QUANTIZE", "quantize"),
    124: ("DENSIFY", "move"),
    126: ("BATCH_MATMUL", "dense"),
}
# Recurrent layers, transposed convolutions, and operators that call another subgraph.
_UNCOUNTED = (16, 24, 27, 35, 44, 46, 52, 67, 118, 119, 206)


def read_tflite(path: Path) -> Graph:
    with path.open("rb") as file:
        data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    model = Table(data)
    buffers = [_buffer(buffer, data) for buffer in model.tables(4)]
    operators = [_operator(code) for code in model.tables(1)]
    main = model.tables(2)[0]
    tables = main.tables(0)
    inputs = main.numbers(1, INT32)
    tensors = [_tensor(table, buffers) for table in tables]
    # The other tensors' stored shapes hold for the input's placeholder size, not for a real one.
    if any([_open_axes(tensors[index], tables[index]) for index in inputs]):  # noqa: C419
        for tensor, table in zip(tensors, tables, strict=True):
            _open_axes(tensor, table)
    named = {entry.text(0): buffers[entry.number(1, INT32)] for entry in model.tables(6)}
    return Graph(
        runtime="litert",
        inputs=[tensors[index] for index in inputs],
        outputs=[tensors[index] for index in main.numbers(2, INT32)],
        nodes=[_node(table, operators, tensors) for table in main.tables(3)],
        metadata=tflite_metadata(path, named.get("TFLITE_METADATA")),
        stateful=any(table.number(5, BYTE) for table in tables),
    )


def _buffer(buffer: Table, data: memoryview) -> memoryview:
    offset, size = buffer.number(1, INT64), buffer.number(2, INT64)
    if offset <= 1:
        return buffer.bytes(0)
    if offset + size > len(data):
        raise ValueError("a buffer runs past the end")
    return data[offset : offset + size]


def _operator(code: Table) -> tuple[str, Kind]:
    number = max(code.number(0, BYTE), code.number(3, INT32))
    kind: Kind = "uncounted" if number in _UNCOUNTED else "other"
    return _OPERATORS.get(number, (code.text(1) or f"builtin {number}", kind))


def _tensor(table: Table, buffers: list[memoryview]) -> Tensor:
    dtype = _DTYPES.get(table.number(1, BYTE), "other")
    quantization = table.table(4) if "int" in dtype else None
    scales = quantization.numbers(2, FLOAT32) if quantization else []
    zero_points = quantization.numbers(3, INT64) if quantization else []
    return Tensor(
        name=table.text(3),
        dtype=dtype,
        shape=tuple(table.numbers(0, INT32)),
        scale=scales[0] if scales and 0 < scales[0] < math.inf else None,
        zero_point=zero_points[0] if zero_points else 0,
        constant=len(buffers[table.number(2, INT32)]) > 0,
    )


def _open_axes(tensor: Tensor, table: Table) -> bool:
    """Marks the axes, batch apart, that are dynamic and hold the placeholder 1."""
    stored = tensor.shape or ()
    signature = table.numbers(7, INT32) or stored
    tensor.shape = tuple(
        None if axis and declared == -1 and length == 1 else length
        for axis, (length, declared) in enumerate(zip(stored, signature, strict=True))
    )
    return None in tensor.shape


def _node(table: Table, operators: list[tuple[str, Kind]], tensors: list[Tensor]) -> Node:
    operator, kind = operators[table.number(0, INT32)]
    inputs = [tensors[index] for index in table.numbers(1, INT32) if index >= 0]
    node = Node(operator, kind, inputs, [tensors[index] for index in table.numbers(2, INT32)])
    if kind in ("conv", "dense"):
        node.fan_in = _fan_in(node)
        node.quantizes_on_the_fly = inputs[0].dtype == "float32" and inputs[1].dtype in EIGHT_BIT
    return node


def _fan_in(node: Node) -> int | None:
    """The second operand's values for each output channel."""
    weights, output_shape = node.inputs[1], node.outputs[0].shape
    if not (weights.size and weights.shape and output_shape and output_shape[-1]):
        return None
    if node.operator == "BATCH_MATMUL":
        return math.prod(axis or 0 for axis in weights.shape[-2:]) // output_shape[-1]
    return weights.size // output_shape[-1]
