"""Reads a float .onnx file, and writes it with QuantizeLinear and DequantizeLinear pairs."""

import copy
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from edge.int8.graph import LAYERS, PIXELS, Kind, Node, Plan, Quantization
from edge.int8.layer import Array, Layer
from edge.int8.onnx_cleanup import attributes, cleaned
from edge.records.model import Model
from edge.runtimes.onnxruntime.session import session_options

_KINDS: dict[Kind, str] = {
    "conv": "Conv",
    "dense": "Gemm MatMul",
    "add": "Add",
    "multiply": "Mul",
    "mean": "GlobalAveragePool AveragePool",
    "pool": "MaxPool",
    "move": "Reshape Transpose Flatten Squeeze Unsqueeze Slice Split Gather Resize Pad "
    "DepthToSpace SpaceToDepth",
    "concat": "Concat",
    "sigmoid": "Sigmoid",
    "hard_sigmoid": "HardSigmoid",
    "hard_swish": "HardSwish",
    "softmax": "Softmax",
}
_KIND_OF = {name: kind for kind, names in _KINDS.items() for name in names.split()}
_ALL_ARE_DATA = ("add", "multiply", "concat")  # the other kinds' later inputs are settings
_UNSIGNED = 128  # ONNX Runtime is up to 3 times faster on uint8 activations than on int8


class OnnxGraph:
    channel_axis = 1

    def __init__(self, model: Model, scratch: Path):
        self._scratch = scratch
        self.stored, self.constants = cleaned(Path(model.file), scratch)
        self.input = self.stored.graph.input[0].name
        self.outputs = [output.name for output in self.stored.graph.output]
        self.operators = self._with_activations()  # one or two for each node
        self.nodes = [self._node(operators) for operators in self.operators]

    def layer(self, index: int) -> Layer:
        op = self.operators[index][0]
        weights = self.constants[op.input[1]]
        axes = (0, 1) if op.op_type == "Conv" or attributes(op).get("transB") else (1, 0)
        biases = [self.constants[name] for name in op.input[2:] if name]
        return Layer(weights, biases[0] if biases else np.zeros(weights.shape[axes[0]], "f"), *axes)

    def activations(
        self, inputs: Iterable[Array], names: Sequence[str]
    ) -> Iterator[tuple[str, Array]]:
        computed = [name for name in names if name != self.input]
        model = copy.deepcopy(self.stored)
        del model.graph.output[:]
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in computed)
        _save(model, self.constants, path := self._scratch / "observed.onnx")
        options = session_options(threads=0, spinning=False)
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        path.unlink()
        for tensor in inputs:
            yield self.input, tensor
            yield from zip(computed, session.run(computed, {self.input: tensor}), strict=True)

    def write(self, path: Path, plan: Plan) -> None:
        rewriter = _Rewriter(self, plan)
        _save(rewriter.model(), rewriter.constants, path)

    def write_default(self, path: Path, inputs: Iterable[Array]) -> None:
        from onnxruntime.quantization import quantize_static

        feeds = ({self.input: tensor} for tensor in inputs)
        reader = SimpleNamespace(get_next=lambda: next(feeds, None))
        quantize_static(self._scratch / "cleaned.onnx", path, reader)

    def _with_activations(self) -> list[list[onnx.NodeProto]]:
        """A ReLU joins the operator before it, as the runtime joins them."""
        operators = self.stored.graph.node
        reads = Counter([*self.outputs, *(name for op in operators for name in op.input)])
        groups: dict[str, list[onnx.NodeProto]] = {}
        for op in operators:
            is_clip = op.op_type in ("Relu", "Clip") and set(op.input[1:]) <= {"", *self.constants}
            before = groups.get(op.input[0]) if is_clip and reads[op.input[0]] == 1 else None
            if before and _KIND_OF.get(before[0].op_type) in (*LAYERS, "add", "multiply"):
                before.append(op)
            else:
                groups[op.output[0]] = [op]
        return list(groups.values())

    def _node(self, operators: list[onnx.NodeProto]) -> Node:
        op = operators[0]
        kind = _KIND_OF.get(op.op_type, "other") if op.domain in ("", "ai.onnx") else "other"
        has_indices = op.op_type == "MaxPool" and len(op.output) > 1
        if has_indices or (kind in LAYERS and not self._is_plain_layer(op)):
            kind = "other"
        data = op.input if kind in (*_ALL_ARE_DATA, "other") else op.input[:1]
        return Node(
            kind,
            tuple(name for name in data if name and name not in self.constants),
            tuple(operators[-1].output),
            weights=self.constants[op.input[1]].size if kind in LAYERS else 0,
        )

    def _is_plain_layer(self, op: onnx.NodeProto) -> bool:
        given, operands = attributes(op), [self.constants.get(name) for name in op.input if name]
        source, weights, *biases = operands
        if source is not None or weights is None or weights.dtype != np.float32:
            return False
        if op.op_type == "Conv":
            return all(bias is not None for bias in biases)
        is_scaled = given.get("alpha", 1) != 1 or given.get("beta", 1) != 1
        if is_scaled or given.get("transA") or weights.ndim != 2:
            return False
        outputs = weights.shape[0 if given.get("transB") else 1]
        return all(bias is not None and bias.shape == (outputs,) for bias in biases)


class _Rewriter:
    """Builds the INT8 model beside the float one, which it leaves as it is."""

    def __init__(self, graph: OnnxGraph, plan: Plan):
        self._graph, self._plan = graph, plan
        self.constants = dict(graph.constants)
        self._operators: list[onnx.NodeProto] = []
        self._levels: dict[str, str] = {}  # a tensor of the float file -> its uint8 form
        self._floats: dict[str, str] = {}  # its float form, where that has another name

    def model(self) -> onnx.ModelProto:
        graph, plan = self._graph, self._plan
        model = copy.deepcopy(graph.stored)
        image = model.graph.input[0].type.tensor_type
        if plan.tensors[graph.input] == PIXELS and image.elem_type == onnx.TensorProto.FLOAT:
            image.elem_type = onnx.TensorProto.UINT8
            self._levels[graph.input] = graph.input
            self._floats[graph.input] = self._dequantized(graph.input)
        for index, operators in enumerate(graph.operators):
            first, *rest = copied = [copy.deepcopy(op) for op in operators]
            if index in plan.nodes:
                self._read_levels(first, index)
            else:
                first.input[:] = [self._floats.get(name, name) for name in first.input]
            self._operators += [first, *rest]
            if index in plan.nodes - plan.float_results:
                self._write_levels(copied[-1])
        del model.graph.node[:]
        model.graph.node.extend(_needed(self._operators, graph.outputs))
        return model

    def _read_levels(self, op: onnx.NodeProto, index: int) -> None:
        node = self._graph.nodes[index]
        if node.kind == "hard_sigmoid":
            self._hard_sigmoid_as_sum(op)
            return
        for place in range(len(op.input) if node.kind in _ALL_ARE_DATA else 1):
            name = op.input[place]
            is_constant = name in self.constants
            op.input[place] = (
                self._rounded(self.constants[name]) if is_constant else self._dequantized(name)
            )
        if node.kind in LAYERS:
            layer = self._plan.rounded(self._graph, index)
            del op.input[1:]
            op.input.append(self._per_channel(layer.weights, layer.scales, layer.output_axis))
            if op.op_type != "MatMul":
                op.input.append(self._per_channel(layer.bias_levels, layer.bias_scales, 0))

    def _hard_sigmoid_as_sum(self, op: onnx.NodeProto) -> None:
        """It has no INT8 kernel. A scale does its product, and the levels' ends its clipping."""
        given = attributes(op)
        slope, offset = given.get("alpha", 0.2), np.array(given.get("beta", 0.5), np.float32)
        op.input[:] = [self._dequantized(op.input[0], slope), self._rounded(offset)]
        op.op_type = "Add"
        del op.attribute[:]

    def _write_levels(self, op: onnx.NodeProto) -> None:
        for place, name in enumerate(op.output):
            op.output[place] = exact = f"{name}_exact"
            form = self._parameters(self._plan.tensors[name])
            self._levels[name] = self._emit("QuantizeLinear", [exact, *form])
            self._emit("DequantizeLinear", [self._levels[name], *form], name)

    def _dequantized(self, name: str, factor: float = 1.0) -> str:
        """Each reader has a DequantizeLinear to itself, or the runtime could not fuse the two."""
        form = self._plan.tensors[name]
        if name not in self._levels:
            self._levels[name] = self._emit("QuantizeLinear", [name, *self._parameters(form)])
        scaled = form._replace(scale=form.scale * factor)
        return self._emit("DequantizeLinear", [self._levels[name], *self._parameters(scaled)])

    def _rounded(self, values: Array) -> str:
        form = Quantization.of(float(values.min()), float(values.max()))
        levels = (form.levels(values).astype(np.int16) + _UNSIGNED).astype(np.uint8)
        return self._emit("DequantizeLinear", [self._constant(levels), *self._parameters(form)])

    def _per_channel(self, levels: Any, scales: Array, axis: int) -> str:
        operands = (levels, scales, np.zeros(len(scales), levels.dtype))
        return self._emit("DequantizeLinear", list(map(self._constant, operands)), axis=axis)

    def _parameters(self, form: Quantization) -> list[str]:
        scale, zero_point = np.float32(form.scale), np.uint8(form.zero_point + _UNSIGNED)
        return [self._constant(scale), self._constant(zero_point)]

    def _constant(self, values: Any) -> str:
        name = f"int8_constant_{len(self.constants)}"
        self.constants[name] = np.asarray(values)
        return name

    def _emit(self, operator: str, inputs: list[str], output: str = "", **settings: Any) -> str:
        output = output or f"int8_{len(self._operators)}"
        self._operators.append(helper.make_node(operator, inputs, [output], **settings))
        return output


def _reads(op: onnx.NodeProto) -> Iterator[str]:
    """With what the branches of an If or the body of a Loop read."""
    yield from op.input
    for body in (each.g for each in op.attribute if each.HasField("g")):
        yield from (name for inner in body.node for name in _reads(inner))


def _needed(operators: list[onnx.NodeProto], outputs: list[str]) -> list[onnx.NodeProto]:
    wanted, needed = set(outputs), []
    for op in reversed(operators):
        if wanted.intersection(op.output):
            wanted.update(_reads(op))
            needed.append(op)
    return needed[::-1]


def _save(model: onnx.ModelProto, constants: dict[str, Any], path: Path) -> None:
    for name in dict.fromkeys(name for op in model.graph.node for name in _reads(op)):
        if name in constants:
            model.graph.initializer.append(numpy_helper.from_array(constants[name], name))
    path.write_bytes(model.SerializeToString())
