"""Reads a float .tflite file, and writes its INT8 flatbuffer."""

import copy
import mmap
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from edge.chatter import silenced_stderr
from edge.int8.graph import LAYERS, MOVES, PIXELS, Kind, Node, Plan, Quantization
from edge.int8.layer import Array, Layer
from edge.records.model import Model

_Op, _Type = schema.BuiltinOperator, schema.TensorType
_Activation = schema.ActivationFunctionType

_KINDS: dict[Kind, str] = {
    "conv": "CONV_2D DEPTHWISE_CONV_2D",
    "dense": "FULLY_CONNECTED",
    "add": "ADD SUB",
    "multiply": "MUL",
    "mean": "MEAN",
    "pool": "MAX_POOL_2D AVERAGE_POOL_2D RESIZE_NEAREST_NEIGHBOR RESIZE_BILINEAR PAD",
    "move": "RESHAPE TRANSPOSE SQUEEZE EXPAND_DIMS PADV2 SLICE STRIDED_SLICE SPLIT SPLIT_V "
    "DEPTH_TO_SPACE SPACE_TO_DEPTH",
    "concat": "CONCATENATION",
    "sigmoid": "LOGISTIC",
    "hard_swish": "HARD_SWISH",
    "softmax": "SOFTMAX",
}
_KIND_OF = {getattr(_Op, name): kind for kind, names in _KINDS.items() for name in names.split()}
_WEIGHT_AXES = {_Op.CONV_2D: (0, 3), _Op.DEPTHWISE_CONV_2D: (3, 0), _Op.FULLY_CONNECTED: (0, 1)}
_DTYPES = {
    _Type.FLOAT32: "float32",
    _Type.FLOAT16: "float16",
    _Type.INT32: "int32",
    _Type.INT8: "int8",
}
_TYPES = {name: number for number, name in _DTYPES.items()}
_INT8_VERSION = 2  # the first of each added operator that knows int8


class LiteRTGraph:
    """A tensor's name is its index in the file."""

    channel_axis = -1

    def __init__(self, model: Model, scratch: Path):
        self._path, self._input_shape = Path(model.file), model.input.shape
        with self._path.open("rb") as file:
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self.stored = schema.ModelT.InitFromPackedBuf(content)  # its arrays are views of the file
        for buffer in self.stored.buffers:
            if buffer.offset > 1:  # a large file keeps its weights after the flatbuffer
                buffer.data = np.frombuffer(content, np.uint8, buffer.size, buffer.offset)
                buffer.offset = buffer.size = 0
        self.main = self.stored.subgraphs[0]
        self.main.operators = [op for op in self.main.operators if not self._fold_fp16(op)]
        self.nodes = [self._node(op) for op in self.main.operators]
        self.input = str(self.main.inputs[0])
        self.outputs = [str(index) for index in self.main.outputs]

    def constant(self, index: int) -> Any:
        """None for a tensor that is computed, or that is stored in a form of its own."""
        tensor = self.main.tensors[index]
        data = self.stored.buffers[tensor.buffer].data
        if data is None or not len(data) or tensor.sparsity or tensor.type not in _DTYPES:
            return None
        return data.view(_DTYPES[tensor.type]).reshape(() if tensor.shape is None else tensor.shape)

    def layer(self, index: int) -> Layer:
        op = self.main.operators[index]
        weights, axes = self.constant(op.inputs[1]), _WEIGHT_AXES[self._code(op)]
        biases = [self.constant(each) for each in op.inputs[2:] if each >= 0]
        return Layer(weights, biases[0] if biases else np.zeros(weights.shape[axes[0]], "f"), *axes)

    def activations(
        self, inputs: Iterable[Array], names: Sequence[str]
    ) -> Iterator[tuple[str, Array]]:
        with silenced_stderr(), warnings.catch_warnings(action="ignore"):
            interpreter = Interpreter(str(self._path), experimental_preserve_all_tensors=True)
            interpreter.resize_tensor_input(int(self.input), self._input_shape)
            interpreter.allocate_tensors()
        for tensor in inputs:
            interpreter.set_tensor(int(self.input), tensor)
            interpreter.invoke()
            yield from ((name, interpreter.get_tensor(int(name))) for name in names)

    def write(self, path: Path, plan: Plan) -> None:
        path.write_bytes(_packed(_Rewriter(self, plan).model()))
        self._append_packed_files(path)

    def write_default(self, path: Path, inputs: Iterable[Array]) -> None:
        from ai_edge_litert._pywrap_tensorflow_lite_calibration_wrapper import CalibrationWrapper

        content = bytes(_packed(self.stored))  # it reads these bytes in place, until its last call
        quantizer = CalibrationWrapper(content, [], [])
        quantizer.Prepare([list(self._input_shape)])
        for tensor in inputs:
            quantizer.FeedTensor([tensor])
        real, level, bias = (np.dtype(name).num for name in ("float32", "int8", "int32"))
        path.write_bytes(quantizer.QuantizeModel(real, real, True, level, bias, False, False))

    def _append_packed_files(self, path: Path) -> None:
        """Labels and Ultralytics' settings travel in a zip archive at the end of the file."""
        if zipfile.is_zipfile(self._path):
            with zipfile.ZipFile(self._path) as source, zipfile.ZipFile(path, "a") as target:
                for member in source.infolist():
                    target.writestr(copy.copy(member), source.read(member))

    def _code(self, op: Any) -> int:
        code = self.stored.operatorCodes[op.opcodeIndex]
        return int(max(code.builtinCode, code.deprecatedBuiltinCode))

    def _fold_fp16(self, op: Any) -> bool:
        """Whether the operator only widened FP16 weights, which are now stored as FP32."""
        values = self.constant(op.inputs[0]) if self._code(op) == _Op.DEQUANTIZE else None
        if values is None or values.dtype != np.float16:
            return False
        self.main.tensors[op.outputs[0]].buffer = _add_buffer(self.stored, values.astype("f"))
        return True

    def _node(self, op: Any) -> Node:
        code = self._code(op)
        kind = _KIND_OF.get(code, "other")
        floats = [i for i in op.inputs if i >= 0 and self.main.tensors[i].type == _Type.FLOAT32]
        computed = [i for i in floats if self.constant(i) is None]
        if kind in LAYERS and (computed != [op.inputs[0]] or op.inputs[1] not in floats):
            kind = "other"
        if getattr(op.builtinOptions, "fusedActivationFunction", 0) > _Activation.RELU6:
            kind = "other"
        return Node(
            kind,
            tuple(map(str, computed)),
            tuple(map(str, op.outputs)),
            weights=self.constant(op.inputs[1]).size if kind in LAYERS else 0,
        )


class _Rewriter:
    """Builds the INT8 model beside the float one, which it leaves as it is."""

    def __init__(self, graph: LiteRTGraph, plan: Plan):
        self._graph, self._plan = graph, plan
        self._model = copy.copy(graph.stored)
        self._model.buffers = list(graph.stored.buffers)
        self._model.operatorCodes = list(graph.stored.operatorCodes)
        self._tensors = list(graph.main.tensors)
        self._operators: list[Any] = []
        # Each tensor of the float file, in each form that it has been given; None is float.
        self._forms: dict[int, dict[Quantization | None, int]] = {}
        self._codes: dict[int, int] = {}  # an added operator -> its place in the file's list

    def model(self) -> Any:
        graph, plan = self._graph, self._plan
        image, form = int(graph.input), plan.tensors[graph.input]
        readers = {index for index, node in enumerate(graph.nodes) if graph.input in node.inputs}
        takes_bytes = form == PIXELS or readers <= plan.nodes - plan.float_results
        takes_bytes &= self._tensors[image].type == _Type.FLOAT32
        ends = {image: self._result(image, form if takes_bytes else None)}
        for index, stored in enumerate(graph.main.operators):
            op = copy.copy(stored)
            if index in plan.float_results:
                self._make_dynamic(op, index)
            # XNNPACK has no INT8 hard-swish, but makes a table of a float one between conversions.
            elif index in plan.nodes and graph.nodes[index].kind != "hard_swish":
                self._make_int8(op, index)
            else:
                op.inputs = [self._operand(each, None) for each in op.inputs]
            self._operators.append(op)
        ends |= {index: self._operand(index, None) for index in graph.main.outputs}
        return self._compacted(ends)

    def _make_int8(self, op: Any, index: int) -> None:
        node, tensors = self._graph.nodes[index], self._plan.tensors
        if node.kind in LAYERS:
            layer = self._plan.rounded(self._graph, index)
            op.inputs = [
                self._operand(op.inputs[0], tensors[node.inputs[0]]),
                self._constant(layer.weights, layer.scales, axis=layer.output_axis),
                self._constant(layer.bias_levels, layer.bias_scales),
            ]
        else:
            shared = tensors[node.outputs[0]] if node.kind in (*MOVES, "concat") else None
            op.inputs = [self._int8_operand(each, shared) for each in op.inputs]
        op.outputs = [self._result(each, tensors[str(each)]) for each in op.outputs]

    def _make_dynamic(self, op: Any, index: int) -> None:
        """XNNPACK then finds a scale for each row of the input as it runs, and gives floats."""
        layer = self._plan.rounded(self._graph, index)
        weights = self._constant(layer.weights, layer.scales)
        op.inputs = [self._operand(op.inputs[0], None), weights, self._constant(layer.bias)]
        op.builtinOptions = copy.copy(op.builtinOptions) or schema.FullyConnectedOptionsT()
        op.builtinOptionsType = schema.BuiltinOptions.FullyConnectedOptions
        op.builtinOptions.asymmetricQuantizeInputs = True

    def _int8_operand(self, index: int, shared: Quantization | None) -> int:
        if index < 0 or self._tensors[index].type != _Type.FLOAT32:
            return index
        values = self._graph.constant(index)
        if values is None:
            return self._operand(index, shared or self._plan.tensors[str(index)])
        form = shared or Quantization.of(float(values.min()), float(values.max()))
        return self._constant(form.levels(values), [form.scale], form.zero_point)

    def _operand(self, index: int, form: Quantization | None) -> int:
        """The tensor in that form, converted once however many operators read it."""
        forms = self._forms.setdefault(index, {None: index})
        if form not in forms:
            source = next(iter(forms.values()))
            forms[form] = self._in_form(index, form)
            self._emit(_Op.QUANTIZE if form else _Op.DEQUANTIZE, [source], forms[form])
        return forms[form]

    def _result(self, index: int, form: Quantization | None) -> int:
        self._forms[index] = {form: self._in_form(index, form)}
        return self._forms[index][form]

    def _in_form(self, index: int, form: Quantization | None) -> int:
        if form is None:
            return index
        tensor = copy.copy(self._tensors[index])
        tensor.type, tensor.quantization = _Type.INT8, _parameters([form.scale], form.zero_point)
        self._tensors.append(tensor)
        return len(self._tensors) - 1

    def _constant(self, values: Any, scales: Any = None, zero_point: int = 0, axis: int = 0) -> int:
        tensor = schema.TensorT()
        tensor.name = f"constant_{len(self._tensors)}"
        tensor.shape, tensor.type = list(values.shape), _TYPES[values.dtype.name]
        tensor.buffer = _add_buffer(self._model, values)
        tensor.quantization = None if scales is None else _parameters(scales, zero_point, axis)
        self._tensors.append(tensor)
        return len(self._tensors) - 1

    def _emit(self, builtin: int, inputs: list[int], output: int) -> None:
        if builtin not in self._codes:
            code = schema.OperatorCodeT()
            code.builtinCode = code.deprecatedBuiltinCode = builtin
            code.version = _INT8_VERSION
            self._codes[builtin] = len(self._model.operatorCodes)
            self._model.operatorCodes.append(code)
        op = schema.OperatorT()
        op.opcodeIndex, op.inputs, op.outputs = self._codes[builtin], inputs, [output]
        self._operators.append(op)

    def _compacted(self, ends: dict[int, int]) -> Any:
        """Without the tensors and buffers that nothing reads now."""
        model, main = self._model, copy.copy(self._graph.main)
        places: dict[int, int] = {}

        def renumbered(indices: Iterable[int]) -> list[int]:
            return [places.setdefault(i, len(places)) if i >= 0 else -1 for i in indices]

        main.inputs = renumbered(ends[index] for index in main.inputs)
        main.outputs = renumbered(ends[index] for index in main.outputs)
        for op in self._operators:
            op.inputs, op.outputs = renumbered(op.inputs), renumbered(op.outputs)
            op.intermediates = None if op.intermediates is None else renumbered(op.intermediates)
        main.operators, main.tensors = self._operators, [self._tensors[i] for i in places]
        model.subgraphs = [main, *model.subgraphs[1:]]
        model.signatureDefs = copy.deepcopy(model.signatureDefs)
        for signature in (each for each in model.signatureDefs or [] if not each.subgraphIndex):
            for end in (*signature.inputs, *signature.outputs):
                end.tensorIndex = places[ends[end.tensorIndex]]
        owners = [*(t for each in model.subgraphs for t in each.tensors), *(model.metadata or [])]
        used = {owner.buffer for owner in owners}
        model.buffers = [b if i in used else schema.BufferT() for i, b in enumerate(model.buffers)]
        return model


def _packed(model: Any) -> memoryview:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return memoryview(builder.Bytes)[builder.Head() :]


def _add_buffer(model: Any, values: Any) -> int:
    buffer: Any = schema.BufferT()
    buffer.data = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
    model.buffers.append(buffer)
    return len(model.buffers) - 1


def _parameters(scales: Any, zero_point: int, axis: int = 0) -> Any:
    parameters: Any = schema.QuantizationParametersT()
    parameters.scale = np.asarray(scales, np.float32)
    parameters.zeroPoint = np.full(len(scales), zero_point, np.int64)
    parameters.quantizedDimension = axis
    return parameters
