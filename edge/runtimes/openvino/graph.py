"""Reads an .xml file and its weights with OpenVINO's own reader."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import openvino

from edge.chatter import silenced_stderr
from edge.errors import InputError
from edge.parsing.metadata import Metadata, ultralytics_beside
from edge.records.model import Channels, Normalization, Size
from edge.runtimes.graph import Graph, Kind, Node, Tensor
from edge.runtimes.image_input import DEFAULT_SIZE, image_input
from edge.runtimes.openvino import RUNTIME, settings
from edge.runtimes.runtime import gist, require_bin
from edge.runtimes.session import Array

_KINDS: dict[Kind, str] = {
    "conv": "Convolution GroupConvolution",
    "dense": "MatMul",
    "move": "Reshape Squeeze Unsqueeze Transpose Convert",
    "pool": "AvgPool MaxPool AdaptiveAvgPool ReduceMean NormalizeL2",
    "softmax": "Softmax",
    "sigmoid": "Sigmoid",
    "uncounted": "LSTMSequence GRUSequence RNNSequence Einsum ScaledDotProductAttention Loop "
    "TensorIterator ConvolutionBackpropData GroupConvolutionBackpropData",
}
_KIND_OF = {operator: kind for kind, names in _KINDS.items() for operator in names.split()}
_DTYPES = {"f": "float", "bf": "bfloat", "i": "int", "u": "uint"}
_EIGHT_BIT_LEVELS = 256


def read_graph(path: Path, size: Size | None) -> Graph:
    weights = require_bin(path)
    try:
        with silenced_stderr():
            network = openvino.Core().read_model(path)
        metadata = _metadata(path, network)
        inputs = [_tensor(port) for port in network.inputs]
        if len(inputs) == 1 and network.input().partial_shape.is_dynamic:
            shape = image_input(path, inputs[0], size or metadata.size or DEFAULT_SIZE).shape
            network.reshape(list(shape))
    except RuntimeError as error:
        raise InputError(
            f"OpenVINO cannot read {path}: it or {weights.name} is damaged, or comes from a later "
            f"OpenVINO ({gist(error)}). Copy both files again from one export, or run "
            "`pip install --upgrade openvino`."
        ) from None
    tensors = dict(zip(map(_key, network.inputs), inputs, strict=True))
    nodes = [node for op in network.get_ordered_ops() for node in _nodes(op, tensors)]
    outputs = [tensors[_key(result.input_value(0))] for result in network.get_results()]
    stateful = bool(network.get_sinks())
    return Graph(RUNTIME.name, inputs, outputs, nodes, metadata, stateful, [weights.name])


def _metadata(path: Path, network: Any) -> Metadata:
    """Ultralytics' file beside it, or else the fields that OpenVINO's Model API reads."""
    if (said := ultralytics_beside(path)) != Metadata():
        return said

    def words(key: str) -> list[str]:
        place = ["model_info", key]
        return network.get_rt_info(place).astype(str).split() if network.has_rt_info(place) else []

    found = Metadata(labels=words("labels") or None)
    mean, std = _channels(words("mean_values")), _channels(words("scale_values"))
    if (mean or std) and min(std or [1]) > 0:
        found.normalization = Normalization(mean or (0, 0, 0), std or (1, 1, 1))
    if reverses := words("reverse_input_channels"):  # those of OpenCV, which has blue first
        found.bgr = reverses[0].lower() not in ("yes", "true", "1")
    return found


def _channels(words: list[str]) -> Channels | None:
    try:
        first, second, third = map(float, words * 3 if len(words) == 1 else words)
    except ValueError:
        return None
    return first, second, third


def _key(port: Any) -> tuple[str, int]:
    return port.get_node().get_name(), port.get_index()


def _tensor(port: Any) -> Tensor:
    shape, kind = port.get_partial_shape(), port.get_element_type().get_type_name()
    letters = kind.rstrip("0123456789")
    return Tensor(
        name=min(port.get_names(), default=port.get_node().get_friendly_name()),
        dtype=_DTYPES.get(letters, letters) + kind.removeprefix(letters),
        shape=None
        if shape.rank.is_dynamic
        else tuple(axis.get_length() if axis.is_static else None for axis in shape),
        constant=port.get_node().get_type_name() == "Constant",
    )


def _nodes(op: Any, tensors: dict[tuple[str, int], Tensor]) -> list[Node]:
    operator = op.get_type_name()
    outputs = [tensors.setdefault(_key(port), _tensor(port)) for port in op.outputs()]
    inputs = [tensors[_key(port)] for port in op.input_values()]
    if operator in ("Parameter", "Constant", "Result"):
        return []
    if operator == "FakeQuantize":
        is_8_bit = op.get_attributes()["levels"] <= _EIGHT_BIT_LEVELS
        levels = Tensor(outputs[0].name, "uint8" if is_8_bit else "uint16", outputs[0].shape)
        return [
            Node(operator, "quantize", inputs[:1], [levels]),
            Node(operator, "dequantize", [levels], outputs, is_fused=True),
        ]
    if operator in ("Subtract", "Multiply") and (stored := _levels_behind(inputs[0])):
        return [Node(operator, "dequantize", [stored], outputs, is_fused=True)]
    node = Node(operator, _KIND_OF.get(operator, "other"), inputs, outputs)
    if node.kind in ("conv", "dense"):
        _describe_weights(node, op)
    return [node]


def _levels_behind(tensor: Tensor) -> Tensor | None:
    """Quantised values are integers that are cast, shifted and scaled. So is a uint8 image."""
    step = tensor.producer
    if not step or step.operator not in ("Convert", "Subtract") or "float" not in tensor.dtype:
        return None
    source = step.inputs[0]
    return source if "int" in source.dtype and (source.constant or source.producer) else None


def _describe_weights(node: Node, op: Any) -> None:
    weights, result = node.inputs[1], node.outputs[0].shape
    channels = result[1 if node.kind == "conv" else -1] if result else None
    if not (weights.size and weights.shape and channels):
        return
    is_transposed = node.kind == "dense" and not op.get_attributes()["transpose_b"]
    if node.kind == "conv":
        node.fan_in = weights.size // channels
    else:
        node.fan_in = weights.shape[-2 if is_transposed and len(weights.shape) > 1 else -1]
    if weights.origin().constant:
        node.weights = partial(_weights, op.input_value(1), channels, is_transposed)


def _weights(port: Any, channels: int, is_transposed: bool) -> Array:
    """OpenVINO works them out from however they are stored."""
    try:
        constant = openvino.Core().compile_model(
            openvino.Model([port], []), "CPU", settings(1, False)
        )
        values: Array = constant()[0].astype(np.float32)
    except RuntimeError as error:
        raise ValueError("the weights cannot be worked out") from error
    if is_transposed:
        values = np.moveaxis(values, -1, 0)
    return values.reshape(channels, -1, *values.shape[-2:]) if values.ndim > 4 else values
