"""Sets of photos: listed, split by a seed, and read as the profiler reads them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np
from msgspec.structs import replace

from edge import wording
from edge.config.suite import Options
from edge.errors import InputError
from edge.frames.detection_set import is_detection_set, set_images
from edge.frames.images import UnreadableImageError, read_ahead, read_image
from edge.frames.listing import image_names
from edge.frames.splits import FOR_SCORING, FOR_TRAINING, Split
from edge.frames.stream import Frame
from edge.models.preprocess import Resizer, source_size
from edge.progress import counted, say
from edge.records.model import Model
from edge.tasks.class_names import class_key
from edge.tasks.classify.labelled import LabelledSet, load_labelled_set
from edge.tasks.task import FEWEST_INT8_PHOTOS
from edge.wording import some_of

JUDGE_PHOTOS = 1000

Photos = LabelledSet  # with no truth and no classes when they are unlabelled


class Sampling(Protocol):
    @property
    def max_photos(self) -> int | None: ...
    @property
    def holdout(self) -> float: ...
    @property
    def seed(self) -> int: ...


@dataclass(frozen=True)
class Splits:
    train: Photos  # INT8 is calibrated on these too
    validation: Photos  # for the curves and the INT8 search
    test: Photos  # for the figures that are reported, and nothing else; INT8 takes it empty
    boxes: Options | None = None  # for a detector: its `data` is the labelled set that has `test`

    @classmethod
    def of(
        cls, data: Path, class_map: Path | None, test: Path | None, recipe: Sampling
    ) -> "Splits":
        photos = labelled_photos(data, class_map)
        photos = readable(at_most(photos, recipe.max_photos))
        _check_classes(photos)
        held_out, train = split(photos, recipe.holdout, recipe.seed)
        if len(held_out.files) <= len(photos.classes):
            raise InputError(f"{data} has too few photos to hold any out. Give 10 of each class.")
        if test:
            others = labelled_photos(test, class_map, FOR_SCORING)
            return cls(train, held_out, _like(photos, others))
        test_photos, validation = split(held_out, 0.5, recipe.seed)
        return cls(train, validation, test_photos)

    @classmethod
    def for_quantising(cls, photos: Photos, test: Photos | None = None) -> "Splits":
        """With nothing to train, the search may use the photos that it was calibrated on."""
        photos = readable(at_most(photos, 2 * JUDGE_PHOTOS))
        test, search = (test, photos) if test else split(photos, 0.5, seed=0)
        if len(search.files) + len(test.files) < FEWEST_INT8_PHOTOS or not test.files:
            raise InputError(
                f"{photos.root} has too few photos to calibrate on and judge by. "
                f"Give at least {FEWEST_INT8_PHOTOS} and two of a class, better several hundred."
            )
        return cls(search, search, test)


def _check_classes(photos: Photos) -> None:
    if len(photos.classes) < 2:
        raise InputError(f"{photos.root} has one class, and a classifier needs two. Add another.")
    if empty := [name for index, name in enumerate(photos.classes) if index not in photos.truth]:
        raise InputError(f"no photo of {some_of(empty)} can be read. Replace or remove them.")


def _like(photos: Photos, test: Photos) -> Photos:
    """`test`, with its classes numbered as those of `photos` are."""
    check_apart(photos, test)
    position = {class_key(name): index for index, name in enumerate(photos.classes)}
    position |= {name: index for index, name in enumerate(photos.classes)}
    places = [position.get(name, position.get(class_key(name))) for name in test.classes]
    if unknown := [name for name, place in zip(test.classes, places, strict=True) if place is None]:
        raise InputError(f"--test has classes that --data lacks: {some_of(unknown)}. Remove them.")
    truth = [places[target] for target in test.truth]
    return readable(replace(test, truth=truth, classes=photos.classes))


def labelled_photos(
    data: Path, class_map: Path | None, splits: Sequence[Split] = FOR_TRAINING
) -> Photos:
    photos = load_labelled_set(data, class_map, splits)
    for note in photos.notes:
        say(note)
    return photos


def any_photos(
    data: Path, class_map: Path | None, splits: Sequence[Split] = FOR_TRAINING
) -> Photos:
    """Labelled if they come in class folders or a table. A detection set gives just its photos."""
    if is_detection_set(data):
        files = list(map(str, set_images(data) or []))
        return Photos(root=data, files=files, truth=[], classes=[], folders=[])
    names = image_names(data) if data.is_dir() and not class_map else []
    if names and not any("/" in name for name in names):
        return Photos(root=data, files=names, truth=[], classes=[], folders=[])
    return labelled_photos(data, class_map, splits)


def readable(photos: Photos) -> Photos:
    """Leaves out, and names, the files that would otherwise stop a long job halfway."""
    frames = counted(read_ahead(photos.paths, (1, 1)), "Reading", len(photos.files))
    broken = [isinstance(frame, UnreadableImageError) for frame in frames]
    if names := [name for name, is_broken in zip(photos.files, broken, strict=True) if is_broken]:
        say(f"Left out {wording.counted(len(names), 'unreadable photo')}: {some_of(names)}.")
    if len(names) == len(broken):
        raise InputError(f"no photo in {photos.root} can be read. Give JPEG or PNG files.")
    return photos.only(np.flatnonzero(np.logical_not(broken)))


def check_apart(photos: Photos, test: Photos) -> None:
    if not set(map(Path.resolve, test.paths)).isdisjoint(map(Path.resolve, photos.paths)):
        raise InputError("--test holds photos of --data. Give others, or leave it out.")


def split(photos: Photos, share: float, seed: int) -> tuple[Photos, Photos]:
    """`share` of each class, and the rest, both shuffled. A class's only photo is the rest's."""
    order = np.random.default_rng(seed).permutation(len(photos.files))
    truth = np.array(photos.truth or [0] * len(order))[order]
    chosen = np.zeros(len(order), bool)
    for target in np.unique(truth):
        members = np.flatnonzero(truth == target)
        chosen[members[: min(max(round(share * len(members)), 1), len(members) - 1)]] = True
    return photos.only(order[chosen]), photos.only(order[~chosen])


def at_most(photos: Photos, count: int | None, seed: int = 0) -> Photos:
    """A sample of about `count`, with each class's share kept."""
    if count is None or len(photos.files) <= count:
        return photos
    return split(photos, 1 - count / len(photos.files), seed)[1]


def read_pixels(path: Path, model: Model) -> Frame:
    """The photo at the size of the model's input."""
    spare = np.empty((model.input.height, model.input.width, 3), np.uint8)
    return Resizer(model)(read_image(path, source_size(model)), spare)


def synthetic_pixels(model: Model, count: int) -> list[Frame]:
    """Piles of discs of all sizes, which have roughly a photo's edges and contrast."""
    rng = np.random.default_rng(0)
    height, width = model.input.height, model.input.width
    frames = [np.full((height, width, 3), 128, np.uint8) for _ in range(count)]
    for frame in frames:
        for radius in np.geomspace(max(height, width) / 2, 1, 200):
            colour = rng.uniform(0, 255) + rng.normal(0, 30, 3)
            centre = rng.integers((width, height)).tolist()
            cv2.circle(frame, centre, round(radius), colour.tolist(), cv2.FILLED, cv2.LINE_AA)
    return frames
