"""A .tflite file under ai-edge-quantizer."""

import re
from collections.abc import Iterable, Iterator, Set
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.schema_py_generated import BuiltinOperator
from ai_edge_quantizer import Quantizer, recipe
from ai_edge_quantizer.utils import tfl_flatbuffer_utils as flatbuffer

from edge.workshop.int8.graph import Array, Node, Ranges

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
    def __init__(self, path: Path, scratch: Path):
        self._path = path
        model = flatbuffer.read_model(str(path))
        graph = model.subgraphs[0]
        self._names = [flatbuffer.get_tensor_name(tensor) for tensor in graph.tensors]
        self._scopes = [flatbuffer.get_op_scope(op, graph.tensors) for op in graph.operators]
        self._computed = [*graph.inputs, *(i for op in graph.operators for i in op.outputs)]
        codes = [max(code.builtinCode, code.deprecatedBuiltinCode) for code in model.operatorCodes]
        self.nodes = [self._node(graph, op, codes[op.opcodeIndex]) for op in graph.operators]
        self.input = self._names[graph.inputs[0]]
        self.outputs = [self._names[index] for index in graph.outputs]

    def _node(self, graph: Any, op: Any, code: int) -> Node:
        inputs, outputs = ([self._names[i] for i in e if i >= 0] for e in (op.inputs, op.outputs))
        weights = int(np.prod(graph.tensors[op.inputs[1]].shape)) if code in _WEIGHTED else 0
        return Node(_KINDS.get(code, ""), tuple(inputs), tuple(outputs), weights)

    def activations(self, inputs: Iterable[Array]) -> Iterator[dict[str, Array]]:
        interpreter = Interpreter(str(self._path), experimental_preserve_all_tensors=True)
        interpreter.allocate_tensors()
        for tensor in inputs:
            interpreter.set_tensor(self._computed[0], tensor)
            interpreter.invoke()
            found = {self._names[i]: interpreter.get_tensor(int(i)) for i in self._computed}
            yield {name: values for name, values in found.items() if values.dtype == np.float32}

    def write(self, path: Path, ranges: Ranges, in_float: Set[int]) -> None:
        quantizer = Quantizer(str(self._path), recipe.static_wi8_ai8())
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
