"""From a network's name to a bundle, with no training."""

from pathlib import Path

import torch
from msgspec.structs import replace

from edge.errors import InputError
from edge.models.labels import read_labels
from edge.workshop.bundling import Order, write_bundle
from edge.workshop.int8.quantize import Evidence
from edge.workshop.network import Network
from edge.workshop.networks import open_network
from edge.workshop.outcomes import BundleOutcome
from edge.workshop.photos import any_photos, synthetic_pixels
from edge.workshop.recipe import Design


def build(
    design: Design, order: Order, data: Path | None, class_map: Path | None, labels: Path | None
) -> BundleOutcome:
    if data and design.untrained:
        raise InputError("an untrained network has no accuracy to keep. Drop --data.")
    if class_map and not data:
        raise InputError("--classes merges the classes of a labelled set. Give --data too.")
    evidence = Evidence.among(any_photos(data, class_map)) if data else None
    names = read_labels(labels) if labels else None
    torch.manual_seed(0)
    network = open_network(design, names if design.untrained else None)
    if names and len(names) != network.card.class_count:
        raise InputError(
            f"{labels} has {len(names):,} labels, and the network {network.card.class_count:,} "
            "classes. Give the labels that it was trained with, or use `edge model train`."
        )
    network.card = replace(network.card, labels=names or network.card.labels)
    if design.untrained:
        _bring_to_life(network)
    return write_bundle(network, order, evidence)


@torch.no_grad()
def _bring_to_life(network: Network) -> None:
    """Random layers shrink their input to nothing, which would leave the export's check blind."""
    for name, weight in network.named_parameters():
        if name.endswith("weight") and not weight.any():
            weight.fill_(0.5)  # a ResNet's branches start at 0, and a converter would drop them
    norms = [layer for layer in network.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
    frames = synthetic_pixels(network.card.view(), 2)
    momenta = [norm.momentum for norm in norms]
    for norm in norms:
        norm.train().momentum = 1.0
    network(torch.stack([torch.from_numpy(frame) for frame in frames]).float())
    for norm, momentum in zip(norms, momenta, strict=True):
        norm.eval().momentum = momentum
        norm.running_var += norm.running_var.mean() / 10  # two images leave some near 0
