"""An .onnx file from PyTorch's exporter, and under ONNX Runtime's quantiser."""

from collections import Counter
from collections.abc import Iterable, Iterator, Set
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization
from onnxruntime.quantization import calibrate

from edge.int8.graph import Array, Biases, Layer, Node, Ranges

PER_CHANNEL_OPSET = 13
PIXEL_RANGE = (0.0, 255.0)


class OnnxGraph:
    channel_axis = 1

    @staticmethod
    def export(network: Any, path: Path) -> None:
        import torch

        program = torch.onnx.export(
            network,
            (network.example(),),
            input_names=["pixels"],
            output_names=["logits"],
            opset_version=18,
            dynamo=True,
            verbose=False,
        )
        assert program
        # The exporter notes each node's source file, which is the builder's own business.
        for node in program.model.graph.all_nodes():
            node.metadata_props.clear()
        program.model.graph.metadata_props.clear()
        program.save(path, external_data=False)

    def __init__(self, path: Path, scratch: Path):
        self._scratch = scratch
        self._path = scratch / "prepared.onnx"
        onnx.save(_modernised(onnx.load(path)), self._path)
        quantization.quant_pre_process(self._path, self._path, skip_symbolic_shape=True)
        model = onnx.load(self._path)
        for index, node in enumerate(model.graph.node):
            node.name = f"n{index}"  # the quantiser picks nodes by name, and names are optional
        onnx.save(model, self._path)
        sizes = {tensor.name: int(np.prod(tensor.dims)) for tensor in model.graph.initializer}
        self.nodes = [
            Node(
                node.op_type,
                tuple(node.input),
                tuple(node.output),
                sizes.get(node.input[1], 0) if node.op_type in ("Conv", "Gemm", "MatMul") else 0,
            )
            for node in model.graph.node
        ]
        self.input = model.graph.input[0].name
        self.outputs = [output.name for output in model.graph.output]

    def activations(self, inputs: Iterable[Array]) -> Iterator[tuple[str, Array]]:
        model = onnx.load(self._path)
        names = [name for node in self.nodes for name in node.outputs if name]
        del model.graph.output[:]
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
        session = onnxruntime.InferenceSession(model.SerializeToString())
        for tensor in inputs:
            yield self.input, tensor
            yield from zip(names, session.run(names, {self.input: tensor}), strict=True)

    def layers(self) -> Iterator[tuple[int, Layer]]:
        graph = onnx.load(self._path).graph
        constants = {tensor.name: tensor for tensor in graph.initializer}
        readers = Counter(name for node in graph.node for name in node.input)
        for index, node in enumerate(graph.node):
            names = node.input[1:]
            if not self.nodes[index].weights or [name in constants for name in names] != [True] * 2:
                continue
            weights, bias = (onnx.numpy_helper.to_array(constants[name]) for name in names)
            if node.op_type == "Gemm" and not any(
                a.i for a in node.attribute if a.name == "transB"
            ):
                weights = weights.T
            if readers[names[1]] == 1 and bias.shape == weights.shape[:1]:
                yield index, Layer(weights.reshape(*weights.shape[:2], -1).swapaxes(1, 2), bias)

    def write(self, path: Path, ranges: Ranges, biases: Biases, in_float: Set[int]) -> None:
        model = onnx.load(self._path)
        wanted = {self.nodes[index].inputs[2]: biases[index] for index in biases.keys() - in_float}
        for tensor in model.graph.initializer:
            if tensor.name in wanted:
                tensor.CopyFrom(onnx.numpy_helper.from_array(wanted[tensor.name], tensor.name))
        onnx.save(model, corrected := self._scratch / "corrected.onnx")
        del model  # the quantiser loads a copy of its own
        cache = self._scratch / "ranges.json"
        bounds = {name: tuple(np.array([b], np.float32) for b in e) for name, e in ranges.items()}
        method = quantization.CalibrationMethod.MinMax
        calibrate.save_tensors_data(calibrate.TensorsData(method, bounds), cache)
        quantization.quantize_static(
            corrected,
            path,
            None,
            calibration_cache_path=cache,
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,  # up to 3x faster than signed ones
            nodes_to_exclude=[f"n{index}" for index in in_float],
        )
        model = onnx.load(path)
        if ranges[self.input] == PIXEL_RANGE:
            _take_bytes(model.graph)
        onnx.save(model, path)

    def write_default(self, path: Path, inputs: Iterable[Array]) -> None:
        feeds = ({self.input: tensor} for tensor in inputs)
        reader = SimpleNamespace(get_next=lambda: next(feeds, None))
        quantization.quantize_static(self._path, path, reader)


def _modernised(model: onnx.ModelProto) -> onnx.ModelProto:
    """Old files list their weights as inputs, and predate per-channel scales."""
    opset = next(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    if opset < PER_CHANNEL_OPSET:
        model = onnx.version_converter.convert_version(model, PER_CHANNEL_OPSET)
    weights = {tensor.name for tensor in model.graph.initializer}
    for entry in [entry for entry in model.graph.input if entry.name in weights]:
        model.graph.input.remove(entry)
    model.ir_version = max(model.ir_version, 7)
    return model


def _take_bytes(graph: onnx.GraphProto) -> None:
    """Raw pixels need no float pass: the input becomes uint8."""
    name = graph.input[0].name
    graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.UINT8
    readers = [node for node in graph.node if name in node.input]
    if [node.op_type for node in readers] == ["QuantizeLinear"]:
        graph.node.remove(readers[0])
        _rename_inputs(graph, readers[0].output[0], name)
    else:
        _rename_inputs(graph, name, f"{name}_float")
        cast = onnx.helper.make_node("Cast", [name], [f"{name}_float"], to=onnx.TensorProto.FLOAT)
        graph.node.insert(0, cast)


def _rename_inputs(graph: onnx.GraphProto, old: str, new: str) -> None:
    for node in graph.node:
        node.input[:] = [new if name == old else name for name in node.input]
