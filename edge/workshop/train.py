"""From a folder of photos to a trained bundle."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import torch
from msgspec.structs import replace

from edge.errors import InputError
from edge.frames.splits import FOR_SCORING
from edge.records.model import Training
from edge.tasks.classify.labelled import class_key
from edge.wording import some_of
from edge.workshop import photos as sets
from edge.workshop.batches import Features, best_device
from edge.workshop.bundling import Order, write_bundle
from edge.workshop.fit import Fit
from edge.workshop.int8.quantize import Evidence
from edge.workshop.network import Network
from edge.workshop.networks import open_built_or_new, open_network
from edge.workshop.outcomes import BundleOutcome, Holdout
from edge.workshop.photos import Photos
from edge.workshop.progress import say
from edge.workshop.recipe import Recipe

LARGEST_TEACHER_SIZE = 224  # at its own 518 pixels, DINOv2 does eight times the work


@dataclass(frozen=True)
class Splits:
    train: Photos
    validation: Photos  # for the curves and the INT8 search
    test: Photos  # for the figures that are reported, and nothing else

    @classmethod
    def of(cls, data: Path, class_map: Path | None, test: Path | None, recipe: Recipe) -> "Splits":
        photos = sets.labelled_photos(data, class_map)
        photos = sets.readable(sets.at_most(photos, recipe.max_photos))
        _check_classes(photos)
        held_out, train = sets.split(photos, recipe.holdout, recipe.seed)
        if len(held_out.files) <= len(photos.classes):
            raise InputError(f"{data} has too few photos to hold any out. Give 10 of each class.")
        if test:
            return cls(
                train, held_out, _like(photos, sets.labelled_photos(test, class_map, FOR_SCORING))
            )
        test_photos, validation = sets.split(held_out, 0.5, recipe.seed)
        return cls(train, validation, test_photos)


def train(recipe: Recipe, splits: Splits, order: Order) -> BundleOutcome:
    network = start_network(recipe, splits)
    return bundle_trained(network, splits, order, *fit(network, recipe, splits, order, Features()))


def start_network(recipe: Recipe, splits: Splits) -> Network:
    torch.manual_seed(recipe.seed)
    return open_network(recipe.design(), splits.train.classes)


def fit(
    network: Network, recipe: Recipe, splits: Splits, order: Order, features: Features
) -> tuple[Training, Holdout]:
    photos = splits.train
    teacher = open_built_or_new(recipe.teacher, LARGEST_TEACHER_SIZE) if recipe.teacher else None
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
    loop = Fit(network, recipe, photos, splits.validation, features, teacher)
    training = loop.run(state_file)
    return training, held_out_score(loop.logits(splits.test), splits.test)


def bundle_trained(
    network: Network, splits: Splits, order: Order, training: Training, holdout: Holdout
) -> BundleOutcome:
    evidence = Evidence(splits.train, splits.validation, splits.test)
    return replace(write_bundle(network, order, evidence, training), holdout=holdout)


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


def _check_classes(photos: Photos) -> None:
    if len(photos.classes) < 2:
        raise InputError(f"{photos.root} has one class, and a classifier needs two. Add another.")
    if empty := [name for index, name in enumerate(photos.classes) if index not in photos.truth]:
        raise InputError(f"no photo of {some_of(empty)} can be read. Replace or remove them.")


def _like(photos: Photos, test: Photos) -> Photos:
    """`test`, with its classes numbered as those of `photos` are."""
    sets.check_apart(photos, test)
    position = {class_key(name): index for index, name in enumerate(photos.classes)}
    position |= {name: index for index, name in enumerate(photos.classes)}
    places = [position.get(name, position.get(class_key(name))) for name in test.classes]
    if unknown := [name for name, place in zip(test.classes, places, strict=True) if place is None]:
        raise InputError(f"--test has classes that --data lacks: {some_of(unknown)}. Remove them.")
    truth = [places[target] for target in test.truth]
    return sets.readable(replace(test, truth=truth, classes=photos.classes))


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
