"""Builds a bundle: variants checked against PyTorch, in a folder that appears only when whole."""

import re
import shutil
import tempfile
from pathlib import Path

import torch
from msgspec.structs import replace

from edge.config.bundle import BUNDLE_FILE, Bundle, Preprocessing
from edge.errors import InputError
from edge.int8.outcome import cautions
from edge.int8.quantize import REJECTED_SUFFIX, quantize
from edge.parsing.labels import read_labels
from edge.photos import Splits, any_photos, synthetic_pixels
from edge.records.model import Training
from edge.runtimes import RUNTIMES
from edge.store.bundle import write_description
from edge.store.files import write_files
from edge.workshop.export import EXPORTERS, export, raw_pixel_model
from edge.workshop.network import CHECKPOINT_FILE, Network
from edge.workshop.networks import open_network
from edge.workshop.outcomes import BundleOutcome
from edge.workshop.recipe import Design, Order

CHECKED_IMAGES = 2


def build(
    design: Design, order: Order, data: Path | None, class_map: Path | None, labels: Path | None
) -> BundleOutcome:
    """From a network's name, with no training."""
    if data and design.untrained:
        raise InputError("an untrained network has no accuracy to keep. Drop --data.")
    if class_map and not data:
        raise InputError("--classes merges the classes of a labelled set. Give --data too.")
    splits = Splits.for_quantising(any_photos(data, class_map)) if data else None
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
    return write_bundle(network, order, splits)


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


def write_bundle(
    network: Network, order: Order, splits: Splits | None, training: Training | None = None
) -> BundleOutcome:
    order.staging.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=order.staging) as fresh:
        outcome = _fill(Path(fresh), network, order, splits, training)
        _move_in(Path(fresh), order.folder)
    shutil.rmtree(order.staging)
    return outcome


def _fill(
    fresh: Path, network: Network, order: Order, splits: Splits | None, training: Training | None
) -> BundleOutcome:
    card, name = network.card, order.folder.name
    outcomes = []
    macs: int | None = None
    for runtime in order.runtimes or EXPORTERS:
        path = fresh / f"{name}_fp32{RUNTIMES[runtime].suffixes[0]}"
        export(network, path, synthetic_pixels(card.view(), CHECKED_IMAGES))
        model = replace(
            raw_pixel_model(path),
            labels=card.labels,
            class_sources=card.classes,
            resize=card.resize,
            crop_fraction=card.crop_fraction,
        )
        macs = min(filter(None, (macs, model.macs)), default=None)  # a converter may add some
        if order.int8:
            outcomes.append(quantize(model, path.with_stem(f"{name}_int8"), splits, order.keep))
    if order.checkpoint:
        network.save(fresh)
    parameters = network.parameter_count()
    bundle = Bundle(
        name=name,
        labels=card.labels,
        classes=card.classes,
        preprocessing=Preprocessing(
            normalize="raw", resize=card.resize, crop_fraction=card.crop_fraction
        ),
        parameters=parameters,
        macs=macs,
        licence=card.licence,
        origin=card.origin,
        command=order.command,
        untrained=card.untrained,
        cautions={} if card.untrained else cautions(outcomes),
        training=training,
    )
    write_description(fresh, bundle)
    return BundleOutcome(
        name=name,
        folder=str(order.folder),
        files=sorted(path.name for path in fresh.iterdir()),
        parameters=parameters,
        macs=macs,
        int8=outcomes,
        training=training,
    )


def _move_in(fresh: Path, folder: Path) -> None:
    """An older build's variants go, lest they pass for this one's. Other files stay."""
    folder.mkdir(exist_ok=True)
    names = sorted((path.name for path in fresh.iterdir()), key=lambda name: name != BUNDLE_FILE)
    write_files((folder / name, (fresh / name).read_bytes()) for name in names)
    suffixes = "|".join(re.escape(RUNTIMES[runtime].suffixes[0]) for runtime in EXPORTERS)
    variant = rf"{re.escape(folder.name)}_(fp32|int8)({suffixes})({REJECTED_SUFFIX})?"
    for old in folder.iterdir():
        is_built = re.fullmatch(variant, old.name) or old.name == CHECKPOINT_FILE
        if is_built and old.name not in names:
            old.unlink()
