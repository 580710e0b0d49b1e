"""From PyTorch to an FP32 file for each runtime, checked against PyTorch's outputs."""

from pathlib import Path

import numpy as np
import torch

from edge.config.model_files import ModelFile
from edge.config.suite import Options
from edge.errors import EdgeError
from edge.frames.stream import Frame
from edge.records.model import Model
from edge.runtimes import runtime_by_suffix
from edge.tasks.classify.classifier import Classifier
from edge.tasks.inspect import inspect_model
from edge.wording import reason_of
from edge.workshop.formats import FORMATS
from edge.workshop.network import Network
from edge.workshop.progress import hushed, say

# Of the spread between an image's logits. Their mean can be far from 0 and would hide an error.
TOLERANCE = 0.01
FLOAT_NOISE = 1e-5


def export(network: Network, path: Path, frames: list[Frame]) -> None:
    say(f"Exporting {path.name}")
    network.cpu().to(memory_format=torch.contiguous_format).eval()
    try:
        with hushed(), torch.no_grad():
            FORMATS[runtime_by_suffix(path).name].export(network, path)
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
