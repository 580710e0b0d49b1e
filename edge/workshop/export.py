"""From PyTorch to an FP32 .tflite or .onnx file that gives the same logits."""

import contextlib
import copy
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from edge.config.model_files import ModelFile
from edge.config.suite import Options
from edge.errors import EdgeError
from edge.frames.stream import Frame
from edge.progress import hushed, say
from edge.records.model import Model
from edge.runtimes import runtime_by_suffix
from edge.tasks.classify.classifier import Classifier
from edge.tasks.inspect import inspect_model
from edge.wording import reason_of
from edge.workshop.network import Network

# Of the spread between an image's logits. Their mean can be far from 0 and would hide an error.
TOLERANCE = 0.01
FLOAT_NOISE = 1e-5


class _InStripes(nn.Module):
    """A depthwise 7×7 convolution as the sum of three 3×7 ones, whose rows lie 1, 2 and 3 apart.

    XNNPACK's depthwise kernels end at 25 taps, and what it falls back on is five times slower.
    """

    @staticmethod
    def fits(layer: nn.Module) -> bool:
        return (
            type(layer) is nn.Conv2d
            and layer.groups == layer.in_channels == layer.out_channels
            and (layer.kernel_size, layer.padding, layer.padding_mode) == ((7, 7), (3, 3), "zeros")
            and layer.stride == layer.dilation == (1, 1)
        )

    def __init__(self, conv: nn.Conv2d):
        super().__init__()
        self.stripes = nn.ModuleList()
        for gap in (1, 2, 3):
            stripe = copy.deepcopy(conv)
            stripe.kernel_size, stripe.dilation, stripe.padding = (3, 7), (gap, 1), (gap, 3)
            stripe.weight.data = conv.weight.data[:, :, [3 - gap, 3, 3 + gap]]
            if gap > 1:  # the first has the middle row and the bias
                stripe.weight.data[:, :, 1], stripe.bias = 0, None
            self.stripes.append(stripe)
        self.eval()

    def forward(self, maps: Tensor) -> Tensor:
        first, second, third = (stripe(maps) for stripe in self.stripes)
        total: Tensor = first + second + third
        return total


def _to_litert(network: Network, path: Path) -> None:
    import litert_torch

    with contextlib.ExitStack() as undo:
        for name, layer in list(network.named_modules()):
            if _InStripes.fits(layer):
                network.set_submodule(name, _InStripes(layer))
                undo.callback(network.set_submodule, name, layer)
        litert_torch.convert(network, (network.example(),)).export(str(path))


def _to_onnx(network: Network, path: Path) -> None:
    # Pooling a channels-last tensor would be exported with a Reshape and a Gather that do nothing.
    with network.core.register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous()):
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


EXPORTERS = {"litert": _to_litert, "onnxruntime": _to_onnx}


def export(network: Network, path: Path, frames: list[Frame]) -> None:
    say(f"Exporting {path.name}")
    network.cpu().to(memory_format=torch.contiguous_format).eval()
    try:
        with hushed(), torch.no_grad():
            EXPORTERS[runtime_by_suffix(path).name](network, path)
    except Exception as error:  # the converters raise all kinds
        raise EdgeError(
            f"the converter cannot write this network as {path.name} ({reason_of(error)}). "
            "Export it for the other runtime alone with --runtime, or name another network."
        ) from error
    check_export(network, path, frames)


def raw_pixel_model(path: Path) -> Model:
    return inspect_model(ModelFile(path, path.stem, path.stem), Options(normalize="raw"))


def check_export(network: Network, path: Path, frames: list[Frame]) -> None:
    classifier = Classifier(raw_pixel_model(path), threads=1)
    for frame in frames:
        classifier.preprocess(frame)
        classifier.infer()
        with torch.no_grad():
            wanted = network(torch.tensor(frame[None]).float())[0].numpy()
        gap = np.abs(classifier.scores.values() - wanted).max()
        if not gap <= TOLERANCE * np.ptp(wanted) + FLOAT_NOISE * np.abs(wanted).max():
            raise EdgeError(
                f"{path.name} differs from PyTorch by {gap:.2g} in its logits, so the converter "
                "has changed the network. Export it for the other runtime alone with --runtime."
            )
