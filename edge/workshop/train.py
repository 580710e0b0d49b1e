"""From a folder of photos to a trained bundle."""

import hashlib
from pathlib import Path

import msgspec
import numpy as np
import torch
from msgspec.structs import replace

from edge.photos import Photos, Splits
from edge.progress import say
from edge.workshop.batches import Features, best_device, logits_for
from edge.workshop.build import write_bundle
from edge.workshop.distil import Lessons
from edge.workshop.fit import Fit
from edge.workshop.network import Network
from edge.workshop.networks import open_network
from edge.workshop.outcomes import BundleOutcome, Holdout
from edge.workshop.recipe import Order, Recipe
from edge.workshop.speed import reuse_freed_memory


def start_network(recipe: Recipe, splits: Splits) -> Network:
    reuse_freed_memory()
    torch.manual_seed(recipe.seed)
    network = open_network(recipe.design(), splits.train.classes)
    network.card = replace(network.card, resize="stretch", crop_fraction=1.0)
    return network


def train(
    network: Network,
    recipe: Recipe,
    splits: Splits,
    order: Order,
    features: Features | None = None,
    lessons: Lessons | None = None,
    arm: str | None = None,
) -> BundleOutcome:
    """A study's arms share their `features` and `lessons`, and a folder that names the study."""
    photos = splits.train
    lessons = lessons or (Lessons(recipe.teacher) if recipe.teacher else None)
    how = "head fitted" if recipe.frozen else "trained"
    taught = f", taught by {Path(recipe.teacher).name}" if recipe.teacher else ""
    network.card = replace(
        network.card,
        classes=_merges(photos),
        resize="stretch",
        crop_fraction=1.0,
        untrained=False,
        origin=f"{network.card.origin}; {how} on {len(photos.files):,} photos{taught}",
    )
    say(
        f"Training on {len(photos.files):,} photos, with {len(splits.validation.files):,} to "
        f"validate and {len(splits.test.files):,} to test ({best_device()})"
    )
    order.staging.mkdir(exist_ok=True)
    state_file = order.staging / f"{_fingerprint(network, recipe, photos)}.pt"
    loop = Fit(network, recipe, photos, splits.validation, features or Features(), lessons)
    training = replace(loop.run(state_file), study=arm and order.folder.parent.name, arm=arm)
    holdout = None if arm else held_out_score(logits_for(network, splits.test), splits.test)
    del loop, lessons  # the converters need the memory
    return replace(write_bundle(network, order, splits, training), holdout=holdout)


def held_out_score(logits: torch.Tensor, photos: Photos) -> Holdout:
    truth = np.array(photos.truth)
    right = logits.argmax(1).cpu().numpy() == truth
    recalls = [right[truth == target].mean() for target in np.unique(truth)]
    return Holdout(len(truth), float(right.mean()), float(np.mean(recalls)))


def _merges(photos: Photos) -> dict[str, list[str]]:
    """The classes that each label was merged from, so that `edge run --data` can do the same."""
    others = {
        label: [source for source in photos.sources.get(label, []) if source != label]
        for label in photos.classes
    }
    return {label: sources for label, sources in others.items() if sources}


def _fingerprint(network: Network, recipe: Recipe, photos: Photos) -> str:
    """Only the same job may resume from a saved state."""
    digest = hashlib.sha256(msgspec.json.encode((recipe, photos.truth, photos.classes)))
    digest.update(
        ascii(
            [(path, path.stat().st_mtime_ns) for path in map(Path.resolve, photos.paths)]
        ).encode()
    )
    for parameter in network.parameters():
        digest.update(parameter.detach().cpu().numpy().tobytes())
    return digest.hexdigest()[:16]
