"""From a folder of photos to a trained bundle."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import torch
from msgspec.structs import replace

from edge.config.user_file import some_of
from edge.errors import InputError
from edge.frames.class_map import class_key
from edge.workshop import photos as sets
from edge.workshop.batches import best_device, logits_for
from edge.workshop.bundling import Order, write_bundle
from edge.workshop.fit import Fit
from edge.workshop.int8.quantize import Evidence
from edge.workshop.network import Network
from edge.workshop.networks import open_bundle, open_network
from edge.workshop.outcomes import BundleOutcome, Holdout
from edge.workshop.photos import Photos
from edge.workshop.progress import say
from edge.workshop.recipe import Recipe


@dataclass(frozen=True)
class Splits:
    train: Photos
    validation: Photos  # for the curves and the INT8 search
    test: Photos  # for the figures that are reported, and nothing else

    @classmethod
    def of(cls, data: Path, class_map: Path | None, test: Path | None, recipe: Recipe) -> "Splits":
        photos = sets.labelled_photos(data, class_map)
        photos = sets.readable(sets.at_most(photos, recipe.max_photos, recipe.seed))
        _check_classes(photos)
        held_out, train = sets.split(photos, recipe.holdout, recipe.seed)
        if test:
            return cls(train, held_out, _like(photos, sets.labelled_photos(test, class_map)))
        test_photos, validation = sets.split(held_out, 0.5, recipe.seed)
        if not test_photos.files:
            raise InputError(f"{data} has too few photos to hold any out. Give 10 of each class.")
        return cls(train, validation, test_photos)


def train(
    recipe: Recipe, splits: Splits, order: Order, arm: tuple[str, str] | None = None
) -> BundleOutcome:
    """`arm` names a study and its arm."""
    torch.manual_seed(recipe.seed)
    network = open_network(recipe.design(), splits.train.classes)
    return train_network(network, recipe, splits, order, arm)


def train_network(
    network: Network,
    recipe: Recipe,
    splits: Splits,
    order: Order,
    arm: tuple[str, str] | None = None,
) -> BundleOutcome:
    teacher = _teacher(recipe.teacher, splits.train) if recipe.teacher else None
    how = "head fitted" if recipe.frozen else "trained"
    network.card = replace(
        network.card,
        classes={
            label: [source for source in sources if source != label]
            for label, sources in splits.train.sources.items()
            if label in splits.train.classes and sources != [label]
        },
        resize="stretch",
        crop_fraction=1.0,
        untrained=False,
        origin=f"{network.card.origin}; {how} on {len(splits.train.files):,} photos",
    )
    counts = (len(part.files) for part in (splits.train, splits.validation, splits.test))
    say(
        "Training on {:,} photos, with {:,} to validate and {:,} to test".format(*counts)
        + f" ({best_device()})"
    )
    order.staging.mkdir(exist_ok=True)
    state_file = order.staging / f"{_fingerprint(network, recipe, splits.train)}.pt"
    training = Fit(network, recipe, splits.train, splits.validation).run(state_file, teacher)
    if arm:
        training = replace(training, study=arm[0], arm=arm[1])
    holdout = held_out_score(network, splits.test)
    evidence = Evidence(splits.train, splits.validation, splits.test)
    return replace(write_bundle(network, order, evidence, training), holdout=holdout)


def held_out_score(network: Network, photos: Photos) -> Holdout:
    truth = np.array(photos.truth)
    right = logits_for(network, photos).argmax(1).cpu().numpy() == truth
    recalls = [right[truth == target].mean() for target in np.unique(truth)]
    return Holdout(len(truth), float(right.mean()), float(np.mean(recalls)))


def _check_classes(photos: Photos) -> None:
    if len(photos.classes) < 2:
        raise InputError(f"{photos.root} has one class, and a classifier needs two. Add another.")
    if empty := [name for index, name in enumerate(photos.classes) if index not in photos.truth]:
        raise InputError(f"no photo of {some_of(empty)} can be read. Replace or remove them.")


def _like(photos: Photos, test: Photos) -> Photos:
    """`test`, with its classes numbered as those of `photos` are."""
    if test.root.resolve() == photos.root.resolve() and set(test.files) & set(photos.files):
        raise InputError("--test holds photos of --data. Give others, or leave it out.")
    position = {class_key(name): index for index, name in enumerate(photos.classes)}
    position |= {name: index for index, name in enumerate(photos.classes)}
    places = [position.get(name, position.get(class_key(name))) for name in test.classes]
    if unknown := [name for name, place in zip(test.classes, places, strict=True) if place is None]:
        raise InputError(f"--test has classes that --data lacks: {some_of(unknown)}. Remove them.")
    truth = [places[target] for target in test.truth]
    return sets.readable(replace(test, truth=truth, classes=photos.classes))


def _teacher(name: str, photos: Photos) -> Network:
    teacher = open_bundle(name)
    if teacher.card.labels != photos.classes:
        raise InputError(
            f"the teacher {name} has other classes than the photos. "
            "Train it with the same --data and --classes first."
        )
    return teacher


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
