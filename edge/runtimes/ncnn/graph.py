"""Reads a .param file. It holds no shapes, so the network is run once, a layer at a time."""

import math
from functools import partial
from pathlib import Path
from typing import NamedTuple

from edge.chatter import silenced_stderr
from edge.errors import InputError, OutOfScopeError
from edge.parsing.metadata import ultralytics_beside
from edge.records.model import Size
from edge.runtimes import litert, onnxruntime
from edge.runtimes.files import read_graph as read_other_graph
from edge.runtimes.graph import Graph, Kind, Node, Tensor
from edge.runtimes.image_input import image_input
from edge.runtimes.ncnn import RUNTIME
from edge.runtimes.ncnn.session import ncnn, new_mat, open_net, output_blobs, with_batch_axis
from edge.runtimes.ncnn.weights import Block, blocks_by_layer
from edge.runtimes.runtime import require_bin
from edge.runtimes.session import Array
from edge.wording import some_of

Shape = tuple[int, ...]

_KINDS: dict[Kind, str] = {
    "conv": "Convolution ConvolutionDepthWise",
    "dense": "InnerProduct Gemm MatMul",
    "move": "Reshape Flatten Permute Squeeze ExpandDims Split Dropout Noop",
    "pool": "Pooling Reduction",
    "softmax": "Softmax",
    "sigmoid": "Sigmoid",
    "uncounted": "LSTM GRU RNN Einsum MultiHeadAttention SDPA Deconvolution "
    "DeconvolutionDepthWise Convolution1D ConvolutionDepthWise1D Convolution3D DeformableConv2D",
}
_KIND_OF = {operator: kind for kind, names in _KINDS.items() for operator in names.split()}
_FUSED_SIGMOID = 4


class _Layer(NamedTuple):
    operator: str
    name: str
    inputs: list[str]
    outputs: list[str]
    settings: dict[str, str]  # by the numbers in ncnn's operators.md

    def number(self, key: int, default: int = 0) -> int:
        return int(self.settings.get(str(key), default))


class _WrongShapeError(Exception):
    """The input does not suit a layer."""


def read_graph(path: Path, size: Size | None) -> Graph:
    layers = _layers(path)
    weights = require_bin(path)
    if unknown := unknown_layers(path):
        raise OutOfScopeError(
            f"{path} has layers that ncnn lacks ({some_of(unknown)}). "
            "Export it without them, or give the .onnx file that it was made from."
        )
    metadata = ultralytics_beside(path)
    sources = [layer for layer in layers if layer.operator == "Input"]
    if len(sources) != 1:
        raise OutOfScopeError(f"{path} takes {len(sources)} inputs, and edge feeds one image.")
    with silenced_stderr():
        blocks = blocks_by_layer(path, weights)
        image, shapes, outputs = _run(path, layers, sources[0], size or metadata.size)
    tensors = {name: Tensor(name, "float32", shape) for name, shape in shapes.items()}
    tensors[image.name] = image
    nodes = [
        node
        for layer, own in zip(layers, blocks, strict=True)
        for node in _nodes(layer, tensors, own, weights)
    ]
    results = [tensors[name] for name in outputs]
    return Graph(RUNTIME.name, [image], results, nodes, metadata, weight_files=[weights.name])


def _layers(path: Path) -> list[_Layer]:
    _, counts, *lines = filter(None, map(str.split, path.read_text().splitlines()))
    layers = []
    for operator, name, inputs, outputs, *rest in lines:
        first, last = int(inputs), int(inputs) + int(outputs)
        settings = dict(word.partition("=")[::2] for word in rest[last:])
        layers.append(_Layer(operator, name, rest[:first], rest[first:last], settings))
    made = [blob for layer in layers for blob in layer.outputs]
    used = {blob for layer in layers for blob in layer.inputs}
    # ncnn sizes its tables by these counts, and writes past their ends if they are too low.
    if len(layers) != int(counts[0]) or len(made) > int(counts[1]) or not used <= set(made):
        raise ValueError("the layers are not those that it declares")
    return layers


def unknown_layers(path: Path) -> list[str]:
    operators = {layer.operator for layer in _layers(path)}
    return sorted(name for name in operators if ncnn.layer_to_index(name) < 0)


def _run(
    path: Path, layers: list[_Layer], source: _Layer, size: Size | None
) -> tuple[Tensor, dict[str, Shape], list[str]]:
    """The input, the shape of every blob, and the outputs' names."""
    faults = []
    for declared in _possible_inputs(path, source, size):
        image = Tensor(source.outputs[0], "float32", declared)
        spec = image_input(path, image, size or (0, 0))
        try:
            return image, *_shapes(path, layers, spec.shape)
        except _WrongShapeError as fault:
            faults.append(f"{spec.width}x{spec.height} does not suit its layer '{fault}'")
    raise InputError(f"{path}: an input of {faults[0]}. Give the size of its export with --size.")


def _possible_inputs(path: Path, source: _Layer, size: Size | None) -> list[tuple[int | None, ...]]:
    """The weights rule out all but one order of the axes. They seldom rule out a wrong size."""
    width, height, channels = map(source.number, range(3))
    if width and height:
        return [(1, channels, height, width) if channels else (1, height, width)]
    if size:
        return [(1, 3, None, None), (1, 1, None, None), (1, None, None, 3), (1, None, None, 1)]
    if sides := _sibling_size(path):
        width, height = sides
        return [(1, 3, height, width), (1, 1, height, width), (1, height, width, 3)]
    raise OutOfScopeError(
        f"{path} does not say how large its input is, and ncnn gives wrong answers at a wrong "
        "size. Give --size, or put the .onnx file that it was made from beside it."
    )


def _sibling_size(path: Path) -> Size | None:
    for runtime in (onnxruntime.RUNTIME, litert.RUNTIME):
        sibling = path.with_name(path.stem.removesuffix(".ncnn") + runtime.suffixes[0])
        try:
            image = read_other_graph(sibling).inputs[0]
            if image.shape and None not in image.shape[1:]:
                spec = image_input(sibling, image, (0, 0))
                return spec.width, spec.height
        except InputError:
            continue
    return None


def _shapes(path: Path, layers: list[_Layer], shape: Shape) -> tuple[dict[str, Shape], list[str]]:
    net = open_net(path, threads=1, fp16=False)
    image = new_mat(shape)
    shapes: dict[str, Shape] = {}
    with net.create_extractor() as extractor:
        extractor.set_light_mode(False)  # it keeps every blob, so each layer runs once
        extractor.input(net.input_indexes()[0], image)
        for layer in layers:
            if not _suits(layer, [shapes[name] for name in layer.inputs]):
                raise _WrongShapeError(layer.name)
            for name in layer.outputs:
                status, blob = extractor.extract(name)
                if status or blob.empty():
                    raise _WrongShapeError(layer.name)
                shapes[name] = with_batch_axis(blob).shape
    names = [blob.name for blob in net.blobs()]
    return shapes, [names[index] for index in output_blobs(net)]


def _suits(layer: _Layer, shapes: list[Shape]) -> bool:
    """ncnn checks none of these, and reads past the end of a blob or of the weights."""
    first = shapes[0] if shapes else ()
    is_alike = len({len(shape) for shape in shapes}) == 1
    if _KIND_OF.get(layer.operator) == "conv" and len(shapes) == 1 and len(first) == 4:
        return first[1] == _weight_shape(layer)[1] * layer.number(7, 1)
    if layer.operator == "InnerProduct":
        return _weight_shape(layer)[1] in (math.prod(first), first[-1] if len(first) == 3 else 0)
    if layer.operator == "BinaryOp" and is_alike:
        return all(len(set(lengths) - {1}) <= 1 for lengths in zip(*shapes, strict=True))
    if layer.operator == "Concat" and is_alike:
        return sum(len(set(lengths)) > 1 for lengths in zip(*shapes, strict=True)) <= 1
    return layer.operator != "Eltwise" or len(set(shapes)) == 1


def _weight_shape(layer: _Layer) -> Shape:
    """Outputs first."""
    if layer.operator == "Gemm":
        return layer.number(8), layer.number(9)
    outputs = layer.number(0) or 1
    if layer.operator == "InnerProduct":
        return outputs, layer.number(2) // outputs
    width = layer.number(1) or 1
    height = layer.number(11, width) or 1
    return outputs, layer.number(6) // (outputs * height * width), height, width


def _nodes(
    layer: _Layer, tensors: dict[str, Tensor], blocks: list[Block], weights: Path
) -> list[Node]:
    kind = _KIND_OF.get(layer.operator, "other")
    inputs, outputs = ([tensors[name] for name in side] for side in (layer.inputs, layer.outputs))
    constants = [
        Tensor(layer.name, block.dtype, (block.length,), constant=True) for block in blocks
    ]
    if kind not in ("conv", "dense"):
        return [Node(layer.operator, kind, inputs + constants, outputs)]
    if len(inputs) > 1 and kind == "dense" and inputs[0].shape and not layer.number(2):
        return [Node(layer.operator, kind, inputs, outputs, fan_in=inputs[0].shape[-1])]
    is_gemm = layer.operator == "Gemm"
    if not blocks or (is_gemm and (layer.number(4) or not layer.number(5))):
        return [Node(layer.operator, "uncounted", inputs + constants, outputs)]
    constants[0].shape = shape = _weight_shape(layer)
    nodes = []
    if blocks[0].dtype == "int8":  # the layer quantises its own input, by a stored scale
        levels = Tensor(layer.name, "int8", inputs[0].shape)
        nodes.append(Node("Quantize", "quantize", inputs, [levels]))
        inputs = [levels]
    has_sigmoid = not is_gemm and layer.number(9) == _FUSED_SIGMOID
    results = [Tensor(layer.name, "float32", outputs[0].shape)] if has_sigmoid else outputs
    node = Node(layer.operator, kind, inputs + constants, results, fan_in=math.prod(shape[1:]))
    node.weights = partial(_weights, weights, blocks[0], shape, is_gemm and not layer.number(3))
    return [*nodes, node, *([Node("Sigmoid", "sigmoid", results, outputs)] if has_sigmoid else [])]


def _weights(file: Path, block: Block, shape: Shape, is_transposed: bool) -> Array:
    return block.read(file, shape[::-1]).T if is_transposed else block.read(file, shape)
