"""Small ONNX and LiteRT files in the shapes that other people's exporters give them."""

import flatbuffers
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from onnx import helper, numpy_helper
from PIL import Image

node = helper.make_node
# An image's mean in each channel, whatever its size.
CHANNEL_MEANS = [node("GlobalAveragePool", ["x"], ["pooled"]), node("Flatten", ["pooled"], ["m"])]


def onnx_file(path, nodes, inputs, outputs, constants=None, metadata=None, **saving):
    """`inputs` and `outputs` map a name to a shape, or to a shape and a type."""

    def value(name, spec):
        shape, dtype = spec if isinstance(spec, tuple) else (spec, "float32")
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return helper.make_tensor_value_info(name, kind, shape)

    graph = helper.make_graph(
        nodes,
        "test",
        [value(*item) for item in inputs.items()],
        [value(*item) for item in outputs.items()],
        [numpy_helper.from_array(np.asarray(v), name) for name, v in (constants or {}).items()],
    )
    sets = [helper.make_opsetid("", 13), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, ir_version=8, opset_imports=sets)
    helper.set_model_props(model, metadata or {})
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path, **saving)
    return path


def channel_onnx(path, classes=3, shape=(1, 3, 16, 16), after=(), outputs=None, **rest):
    """Class k's logit is 10 times the mean of channel k. Any further classes have 0."""
    return onnx_file(
        path,
        [*CHANNEL_MEANS, node("MatMul", ["m", "w"], ["logits"]), *after],
        {"x": list(shape)},
        outputs or {"logits": [1, classes]},
        {"w": 10 * np.eye(3, classes, dtype="float32")},
        **rest,
    )


def channel_tflite(path, side=16):
    """The same on LiteRT. With `side` None, height and width are dynamic."""
    model, graph = schema.ModelT(), schema.SubGraphT()
    model.version, model.subgraphs = 3, [graph]
    model.buffers, model.operatorCodes = [schema.BufferT()], []
    graph.tensors, graph.operators = [], []

    def tensor(shape, values=None):
        made = schema.TensorT()
        made.name = f"t{len(graph.tensors)}"
        made.shape = [length or 1 for length in shape]
        made.shapeSignature = [length or -1 for length in shape]
        if values is not None:
            made.type = schema.TensorType.INT32 if values.dtype == np.int32 else 0
            made.buffer = len(model.buffers)
            model.buffers.append(schema.BufferT())
            model.buffers[-1].data = np.frombuffer(values.tobytes(), np.uint8)
        graph.tensors.append(made)
        return len(graph.tensors) - 1

    def operator(name, inputs, options):
        code, made = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = code.deprecatedBuiltinCode = getattr(schema.BuiltinOperator, name)
        made.opcodeIndex, made.inputs, made.outputs = len(graph.operators), inputs, [tensor([1, 3])]
        made.builtinOptionsType = getattr(schema.BuiltinOptions, options)
        made.builtinOptions = getattr(schema, f"{options}T")()
        model.operatorCodes.append(code)
        graph.operators.append(made)
        return made.outputs[0]

    graph.inputs = [tensor([1, side, side, 3])]
    means = operator("MEAN", [0, tensor([2], np.int32([1, 2]))], "ReducerOptions")
    weights = tensor([3, 3], 10 * np.eye(3, dtype="float32"))
    graph.outputs = [operator("FULLY_CONNECTED", [means, weights, -1], "FullyConnectedOptions")]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    return path


def plain_image(path, colour, size=(40, 30)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).save(path)
    return path


def best(edge, model, image, *flags):
    """The first prediction of `edge classify`, whatever its confidence."""
    return edge.json("classify", model, image, "--threshold", 0, *flags)[0]["predictions"][0]
