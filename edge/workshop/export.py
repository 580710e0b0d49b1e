"""From PyTorch to an FP32 .tflite or .onnx file that gives the same logits."""

from pathlib import Path

import numpy as np
import torch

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


def _to_litert(network: Network, path: Path) -> None:
    import litert_torch

    litert_torch.convert(network, (network.example(),)).export(str(path))


def _to_onnx(network: Network, path: Path) -> None:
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
        raise EdgeError(f"could not export {path.name}: {reason_of(error)}") from error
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
                "has changed the network. Try another network, or other versions of the extra."
            )
