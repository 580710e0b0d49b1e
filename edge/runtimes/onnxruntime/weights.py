"""The real values of an ONNX layer's weights, read only when they are asked for."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edge.runtimes.graph import dequantized
from edge.runtimes.session import Array

_FUSED = ("QLinearConv", "QLinearMatMul", "QGemm")  # input 3 is the weights, then scale and zero


class Weights:
    def __init__(
        self, path: Path, graph: onnx.GraphProto, load: Callable[[], dict[str, onnx.TensorProto]]
    ) -> None:
        """`load` reads the constants afresh, since those in `graph` have been emptied."""
        self._folder = str(path.parent)
        self._load = load
        self._producers = {name: node for node in graph.node for name in node.output}

    def of(self, layer: onnx.NodeProto, is_conv: bool) -> Array:
        """Output channel first."""
        is_fused = layer.op_type in _FUSED
        name = layer.input[3 if is_fused else 1]
        values = self._values(name)
        if not is_conv and not _attribute(layer, "transB", 0):
            values = np.moveaxis(values, -1, 0)
        if is_fused:
            return self._dequantized(values, *layer.input[4:6])
        if layer.op_type.endswith("Integer"):
            # Its scale is applied further on. ONNX Runtime's quantiser names it after the weights.
            scale = name.removesuffix("_quantized") + "_scale"
            return self._dequantized(
                values, scale if scale in self._constants else "", *layer.input[3:4]
            )
        return values.astype(np.float32, copy=False)

    @cached_property
    def _constants(self) -> dict[str, onnx.TensorProto]:
        return self._load()

    def _values(self, name: str) -> Array:
        if name in self._constants:
            tensor = onnx.TensorProto()
            tensor.CopyFrom(self._constants[name])  # or external weights would stay in memory
            return numpy_helper.to_array(tensor, self._folder)
        node = self._producers[name]
        source = self._producers.get(node.input[0])
        if node.op_type == "DequantizeLinear" and source and source.op_type == "QuantizeLinear":
            return self._values(source.input[0])
        values = self._values(node.input[0])
        if node.op_type == "DequantizeLinear":
            return self._dequantized(values, *node.input[1:3], axis=_attribute(node, "axis", 1))
        if node.op_type == "Transpose":
            return values.transpose(_attribute(node, "perm", None))
        if node.op_type == "Reshape":
            shape = self._values(node.input[1])
            return values.reshape([n or values.shape[axis] for axis, n in enumerate(shape)])
        return values

    def _dequantized(
        self, values: Array, scale: str, zero_point: str = "", *, axis: int = 0
    ) -> Array:
        scales = self._values(scale) if scale else np.ones(1)
        zero_points = self._values(zero_point) if zero_point else np.zeros(1)
        return dequantized(values, scales, zero_points, axis)


def _attribute(node: onnx.NodeProto, name: str, default: object) -> Any:
    given = (helper.get_attribute_value(each) for each in node.attribute if each.name == name)
    return next(given, default)
