"""Seeded networks of the usual blocks, in either format, with channels of very unequal strength."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from support.networks import node, onnx_file

SIDE, WIDTH, CLASSES = 16, 8, 12


class Onnx:
    def __init__(self):
        self.nodes, self.constants, self.input = [], {}, "x"

    def op(self, name, *inputs, **settings):
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self.nodes.append(node(name, names, [f"t{len(self.nodes)}"], **settings))
        return self.nodes[-1].output[0]

    def _constant(self, values):
        self.constants[name := f"c{len(self.constants)}"] = np.float32(values)
        return name

    def conv(self, x, weights, bias, groups=1, relu=False):
        y = self.op("Conv", x, weights, bias, group=groups, pads=[weights.shape[2] // 2] * 4)
        return self.op("Relu", y) if relu else y

    def add(self, x, y):
        return self.op("Add", x, y)

    def multiply(self, x, y):
        return self.op("Mul", x, y)

    def sigmoid(self, x):
        return self.op("Sigmoid", x)

    def hard_swish(self, x):
        return self.multiply(x, self.op("HardSigmoid", x, alpha=1 / 6))

    def mean(self, x):
        return self.op("ReduceMean", x, axes=[2, 3])

    def pool(self, x):
        return self.op("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4)

    def concat(self, x, y):
        return self.op("Concat", x, y, axis=1)

    def finish(self, path, x, weights, bias):
        scores = self.op("Gemm", self.op("Flatten", self.mean(x)), weights, bias, transB=1)
        shapes = {"x": [1, 3, SIDE, SIDE]}, {scores: [1, CLASSES]}
        return onnx_file(path, self.nodes, *shapes, self.constants)


class Tflite:
    def __init__(self):
        self.model, self.graph = schema.ModelT(), schema.SubGraphT()
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []
        self.graph.tensors, self.graph.operators = [], []
        self.input = self._tensor([1, SIDE, SIDE, 3])

    def _tensor(self, shape, values=None):
        made = schema.TensorT()
        made.name, made.shape = f"t{len(self.graph.tensors)}", list(shape)
        if values is not None:
            is_index = values.dtype.kind == "i"
            made.type = schema.TensorType.INT32 if is_index else schema.TensorType.FLOAT32
            made.buffer = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT())
            content = values.astype("i4" if is_index else "f4").tobytes()
            self.model.buffers[-1].data = np.frombuffer(content, np.uint8)
        self.graph.tensors.append(made)
        return len(self.graph.tensors) - 1

    def op(self, name, inputs, options=None, shape=None, **settings):
        code, made = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = code.deprecatedBuiltinCode = getattr(schema.BuiltinOperator, name)
        made.opcodeIndex = len(self.graph.operators)
        made.inputs = [i if isinstance(i, int) else self._tensor(i.shape, i) for i in inputs]
        made.outputs = [self._tensor(shape or self._shape(inputs[0]))]
        if options:
            made.builtinOptionsType = getattr(schema.BuiltinOptions, options)
            made.builtinOptions = getattr(schema, f"{options}T")()
            vars(made.builtinOptions).update(settings)
        self.model.operatorCodes.append(code)
        self.graph.operators.append(made)
        return made.outputs[0]

    def _shape(self, x, channels=None):
        *places, own = self.graph.tensors[x].shape
        return [*places, channels or own]

    def conv(self, x, weights, bias, groups=1, relu=False):
        settings = {"strideH": 1, "strideW": 1, "fusedActivationFunction": int(relu)}
        settings["shape"] = self._shape(x, len(bias))
        if groups == 1:
            inputs = [x, weights.transpose(0, 2, 3, 1), bias]
            return self.op("CONV_2D", inputs, "Conv2DOptions", **settings)
        inputs, options = [x, weights.transpose(1, 2, 3, 0), bias], "DepthwiseConv2DOptions"
        return self.op("DEPTHWISE_CONV_2D", inputs, options, depthMultiplier=1, **settings)

    def add(self, x, y):
        return self.op("ADD", [x, y], "AddOptions")

    def multiply(self, x, y):
        return self.op("MUL", [x, y], "MulOptions")

    def sigmoid(self, x):
        return self.op("LOGISTIC", [x])

    def hard_swish(self, x):
        return self.op("HARD_SWISH", [x])

    def mean(self, x):
        shape = [1, 1, 1, self._shape(x)[-1]]
        return self.op("MEAN", [x, np.array([1, 2])], "ReducerOptions", shape, keepDims=True)

    def pool(self, x):
        window = {"strideH": 1, "strideW": 1, "filterHeight": 3, "filterWidth": 3}
        return self.op("MAX_POOL_2D", [x], "Pool2DOptions", **window)

    def concat(self, x, y):
        shape = self._shape(x, 2 * WIDTH)
        return self.op("CONCATENATION", [x, y], "ConcatenationOptions", shape, axis=3)

    def finish(self, path, x, weights, bias):
        inputs = [self.mean(x), weights, bias]
        scores = self.op("FULLY_CONNECTED", inputs, "FullyConnectedOptions", [1, CLASSES])
        self.graph.inputs, self.graph.outputs = [self.input], [scores]
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        path.write_bytes(builder.Output())
        return path


def builder_for(path):
    return Onnx() if path.suffix == ".onnx" else Tflite()


def random_network(path, seed):
    """Takes pixels on -1 to 1."""
    rng, net = np.random.default_rng(seed), builder_for(path)

    def conv(x, inputs=WIDTH, side=1, groups=1, relu=False):
        weights = rng.normal(0, 1.2 / np.sqrt(inputs) / side, (WIDTH, inputs, side, side))
        strengths = rng.uniform(0.3, 1.5, WIDTH)
        bias = rng.normal(0, 0.2, WIDTH) * strengths
        return net.conv(x, weights * strengths.reshape(-1, 1, 1, 1), bias, groups, relu)

    def silu(x):
        return net.multiply(x, net.sigmoid(x))

    blocks = [
        lambda x: conv(conv(x, relu=True), 1, 3, groups=WIDTH),
        lambda x: net.add(x, conv(conv(x, side=3, relu=True))),
        lambda x: silu(conv(x)),
        lambda x: net.hard_swish(conv(x)),
        lambda x: net.multiply(x, net.sigmoid(conv(net.mean(x)))),
        lambda x: conv(net.concat(x, conv(x, relu=True)), 2 * WIDTH),
        lambda x: net.pool(conv(x)),
    ]
    maps = conv(net.input, 3, 3)
    for choice in rng.permutation(len(blocks)):
        maps = blocks[choice](maps)
    return net.finish(path, conv(maps), rng.normal(0, 1, (CLASSES, WIDTH)), np.zeros(CLASSES))
