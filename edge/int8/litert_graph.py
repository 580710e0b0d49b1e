"""A .tflite file from litert-torch, and under ai-edge-quantizer."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Set
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.schema_py_generated import BuiltinOperator
from ai_edge_quantizer import Quantizer, recipe
from ai_edge_quantizer.utils import tfl_flatbuffer_utils as flatbuffer

from edge.int8.graph import Array, Biases, Layer, Node, Ranges

_KINDS = {
    BuiltinOperator.HARD_SWISH: "HardSwish",
    BuiltinOperator.LOGISTIC: "Sigmoid",
    BuiltinOperator.MUL: "Mul",
    BuiltinOperator.RESHAPE: "Reshape",
    BuiltinOperator.TRANSPOSE: "Transpose",
}
_WEIGHTED = (
    BuiltinOperator.CONV_2D,
    BuiltinOperator.DEPTHWISE_CONV_2D,
    BuiltinOperator.FULLY_CONNECTED,
)


class LiteRTGraph:
    channel_axis = -1

    @staticmethod
    def export(network: Any, path: Path) -> None:
        import litert_torch

        litert_torch.convert(network, (network.example(),)).export(str(path))

    def __init__(self, path: Path, scratch: Path):
        self._path = path
        model = flatbuffer.read_model(str(path))
        graph = model.subgraphs[0]
        self._names = [flatbuffer.get_tensor_name(tensor) for tensor in graph.tensors]
        self._scopes = [flatbuffer.get_op_scope(op, graph.tensors) for op in graph.operators]
        self._computed = [*graph.inputs, *(i for op in graph.operators for i in op.outputs)]
        codes = [max(code.builtinCode, code.deprecatedBuiltinCode) for code in model.operatorCodes]
        self._codes = [codes[op.opcodeIndex] for op in graph.operators]
        self.nodes = [
            self._node(graph, op, code)
            for op, code in zip(graph.operators, self._codes, strict=True)
        ]
        self.input = self._names[graph.inputs[0]]
        self.outputs = [self._names[index] for index in graph.outputs]

    def _node(self, graph: Any, op: Any, code: int) -> Node:
        inputs, outputs = ([self._names[i] for i in e if i >= 0] for e in (op.inputs, op.outputs))
        weights = int(np.prod(graph.tensors[op.inputs[1]].shape)) if code in _WEIGHTED else 0
        return Node(_KINDS.get(code, ""), tuple(inputs), tuple(outputs), weights)

    def activations(self, inputs: Iterable[Array]) -> Iterator[tuple[str, Array]]:
        interpreter = Interpreter(str(self._path), experimental_preserve_all_tensors=True)
        interpreter.allocate_tensors()
        for tensor in inputs:
            interpreter.set_tensor(self._computed[0], tensor)
            interpreter.invoke()
            yield from ((self._names[i], interpreter.get_tensor(int(i))) for i in self._computed)

    def layers(self) -> Iterator[tuple[int, Layer]]:
        return self._layers_in(flatbuffer.get_model_content(str(self._path)))

    def _layers_in(self, content: bytearray) -> Iterator[tuple[int, Layer]]:
        """Each bias is a view of `content`."""
        model = flatbuffer.read_model(memoryview(content))
        tensors, operators = model.subgraphs[0].tensors, model.subgraphs[0].operators
        readers = Counter(tensors[i].buffer for op in operators for i in op.inputs if i >= 0)
        for index, (op, code) in enumerate(zip(operators, self._codes, strict=True)):
            if code not in _WEIGHTED or len(self.nodes[index].inputs) != 3:
                continue
            weights, bias = (
                flatbuffer.get_tensor_data(tensors[i], model.buffers) for i in op.inputs[1:]
            )
            if weights is None or bias is None or readers[tensors[op.inputs[2]].buffer] > 1:
                continue
            if code == BuiltinOperator.DEPTHWISE_CONV_2D:
                weights = weights.swapaxes(0, 3)
            yield index, Layer(weights.reshape(len(weights), -1, weights.shape[-1]), bias)

    def write(self, path: Path, ranges: Ranges, biases: Biases, in_float: Set[int]) -> None:
        content = flatbuffer.get_model_buffer(str(self._path))
        for index, layer in self._layers_in(content):
            if index in biases and index not in in_float:
                layer.bias[:] = biases[index]
        quantizer = Quantizer(content, recipe.static_wi8_ai8())
        for index in sorted(in_float):
            scope = f"^{re.escape(self._scopes[index])}$"
            quantizer.update_quantization_recipe(scope, "*", algorithm_key="no_quantize")
        calibration = {
            name: {"min": np.array(low, np.float32), "max": np.array(high, np.float32)}
            for name, (low, high) in ranges.items()
        }
        _write(quantizer, calibration, path)

    def write_default(self, path: Path, inputs: Iterable[Array]) -> None:
        quantizer = Quantizer(str(self._path), recipe.static_wi8_ai8())
        signatures = Interpreter(str(self._path)).get_signature_list()
        key, signature = next(iter(signatures.items()))
        feeds = [{signature["inputs"][0]: tensor} for tensor in inputs]
        _write(quantizer, quantizer.calibrate({key: feeds}, num_threads=1), path)


def _write(quantizer: Any, calibration: object, path: Path) -> None:
    result = quantizer.quantize(
        calibration, enable_progress_bar=False, enable_progress_report=False
    )
    path.write_bytes(result.quantized_model)
