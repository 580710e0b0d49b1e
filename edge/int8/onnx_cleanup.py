"""Brings anyone's float .onnx file into the one form that the quantiser reads."""

import copy
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from edge.runtimes.onnxruntime.session import session_options

PER_CHANNEL_OPSET = 13
_STANDARD = ("", "ai.onnx")


def cleaned(source: Path, scratch: Path) -> tuple[onnx.ModelProto, dict[str, Any]]:
    """The graph, with constants and batch norms folded, and apart from it its constants."""
    path = scratch / "cleaned.onnx"
    onnx.save(_modernised(onnx.load(source)), modern := scratch / "modern.onnx")
    options = session_options(threads=1, spinning=False)
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(path)
    options.add_session_config_entry("session.disable_prepacking", "1")
    onnxruntime.InferenceSession(modern, options, ["CPUExecutionProvider"])
    modern.unlink()
    loaded = onnx.load(path)
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in loaded.graph.initializer}
    del loaded.graph.initializer[:]
    model = onnx.ModelProto.FromString(loaded.SerializeToString())  # frees the weights' first copy
    ranks = _ranks(model, constants)
    nodes = [new for node in model.graph.node for new in _replacement(node, ranks, constants)]
    del model.graph.node[:], model.graph.value_info[:]
    model.graph.node.extend(nodes)
    domains = {node.domain for node in nodes}.union(_STANDARD)
    for unused in [entry for entry in model.opset_import if entry.domain not in domains]:
        model.opset_import.remove(unused)
    return model, constants


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}


def _modernised(model: onnx.ModelProto) -> onnx.ModelProto:
    """Old files list their weights as inputs, and predate per-channel scales."""
    _widen_fp16(model.graph)
    opset = next(entry.version for entry in model.opset_import if entry.domain in _STANDARD)
    model.ir_version = max(model.ir_version, 7)
    if opset < PER_CHANNEL_OPSET:
        model = onnx.version_converter.convert_version(model, PER_CHANNEL_OPSET)
    weights = {tensor.name for tensor in model.graph.initializer}
    for entry in [entry for entry in model.graph.input if entry.name in weights]:
        model.graph.input.remove(entry)
    return model


def _widen_fp16(graph: onnx.GraphProto) -> None:
    settings = [each for node in graph.node for each in node.attribute]
    for tensor in (*graph.initializer, *(each.t for each in settings if each.HasField("t"))):
        if tensor.data_type == TensorProto.FLOAT16:
            values = numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    for value in (*graph.input, *graph.output, *graph.value_info):
        if value.type.tensor_type.elem_type == TensorProto.FLOAT16:
            value.type.tensor_type.elem_type = TensorProto.FLOAT
    for setting in settings:
        if setting.name == "to" and setting.i == TensorProto.FLOAT16:
            setting.i = TensorProto.FLOAT


def _ranks(model: onnx.ModelProto, constants: dict[str, Any]) -> dict[str, int]:
    """Shape inference copies the model, so it is given the weights' shapes alone."""
    bare = copy.deepcopy(model)
    for name, values in constants.items():
        if values.dtype == np.float32 and values.ndim > 1:
            bare.graph.input.append(
                helper.make_tensor_value_info(name, TensorProto.FLOAT, values.shape)
            )
        else:
            bare.graph.initializer.append(numpy_helper.from_array(values, name))
    graph = onnx.shape_inference.infer_shapes(bare).graph
    tensors = (*graph.input, *graph.value_info, *graph.output)
    return {each.name: len(each.type.tensor_type.shape.dim) for each in tensors}


def _replacement(
    node: onnx.NodeProto, ranks: dict[str, int], constants: dict[str, Any]
) -> list[onnx.NodeProto]:
    """The same sums, by operators that ONNX Runtime has INT8 kernels for."""
    if node.op_type not in ("ReduceMean", "BatchNormalization") or ranks.get(node.input[0]) != 4:
        return [node]
    given, source, result = attributes(node), node.input[0], node.output[0]
    operands = [constants.get(name) for name in node.input[1:]]
    if any(operand is None for operand in operands):
        return [node]
    if node.op_type == "BatchNormalization":
        gain, bias, mean, variance = map(np.asarray, operands)
        gain = gain / np.sqrt(variance + given.get("epsilon", 1e-5))
        added = {f"{result}_gain": gain.reshape(-1, 1, 1, 1), f"{result}_bias": bias - mean * gain}
        constants |= added
        return [helper.make_node("Conv", [source, *added], [result], group=len(gain))]
    axes = np.asarray(operands[0] if operands else given.get("axes", []))
    if sorted(axes % 4) != [2, 3]:
        return [node]
    if given.get("keepdims", 1):
        return [helper.make_node("GlobalAveragePool", [source], [result])]
    return [
        helper.make_node("GlobalAveragePool", [source], [f"{result}_pooled"]),
        helper.make_node("Flatten", [f"{result}_pooled"], [result]),
    ]
