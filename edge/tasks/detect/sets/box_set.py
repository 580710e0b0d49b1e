"""A set of images and the objects in them, whichever format it came in."""

from array import array
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from edge.errors import InputError
from edge.tasks.statistics import is_misleading_loss
from edge.wording import storable

MAX_OBJECTS = 5_000_000
MAX_CLASSES = 50_000
MAX_OBJECTS_IN_AN_IMAGE = 10_000

_NAMED_ENTRIES = 5

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


class Objects(NamedTuple):
    xywh: Floats  # the top left corner and the size
    classes: Integers
    crowds: NDArray[np.bool_]  # a region of many, where a detection is neither right nor wrong

    def where(self, chosen: slice | Integers | NDArray[np.bool_]) -> "Objects":
        return Objects(self.xywh[chosen], self.classes[chosen], self.crowds[chosen])


NO_OBJECTS = Objects(np.zeros((0, 4)), np.zeros(0, np.int64), np.zeros(0, bool))


class BoxSet(Struct, frozen=True, kw_only=True):
    file: Path  # the JSON or the YAML
    root: Path  # absolute
    files: list[str]  # relative to the root
    # Each image's width and height as the set gives them, 0 where it does not. None: the boxes
    # are in fractions of the upright image.
    sizes: Floats | None
    objects: Objects
    owners: Integers  # each object's image, in rising order
    classes: list[str]  # in the set's order, with those that have no object
    ids: list[int] = []  # the set's number for each class, if it numbers them all
    sources: dict[str, list[str]] = {}  # the class map, if there is one
    notes: list[str] = []

    def objects_in(self, image: int) -> Objects:
        return self.objects.where(slice(*self.owners.searchsorted([image, image + 1])))

    def present_classes(self) -> list[int]:
        return list(np.unique(self.objects.classes[~self.objects.crowds]).tolist())

    def only(self, images: Sequence[int]) -> "BoxSet":
        """With these images, in this order."""
        places = np.full(len(self.files), -1)
        places[list(images)] = np.arange(len(images))
        owners = places[self.owners]
        order = np.argsort(owners, kind="stable")[(owners < 0).sum() :]
        return replace(
            self,
            files=[self.files[image] for image in images],
            sizes=None if self.sizes is None else self.sizes[list(images)],
            objects=self.objects.where(order),
            owners=owners[order],
        )


class Collector:
    """Gathers a set's objects as they are read, and the entries that are damaged."""

    def __init__(self, file: Path, damaged: Iterable[str] = ()) -> None:
        self._file = file
        self._damaged = list(damaged)
        self._spoiled: set[int] = set()
        self._rows = array("d")

    def add(self, image: int, of_class: int, xywh: Sequence[float], is_crowd: bool = False) -> None:
        self._rows.extend((image, of_class, is_crowd, *xywh))
        if len(self._rows) > 7 * MAX_OBJECTS:
            raise InputError(
                f"{self._file} has over {MAX_OBJECTS:,} objects, the limit. Use a subset."
            )

    def damaged(self, entry: str, image: int | None = None) -> None:
        """Its image is left out too, or finding the lost object would count as a false alarm."""
        self._damaged.append(entry)
        if image is not None:
            self._spoiled.add(image)

    def finish(
        self,
        root: Path,
        files: list[str],
        classes: list[str],
        ids: list[int],
        notes: list[str],
        sizes: Floats | None = None,
    ) -> BoxSet:
        rows = np.frombuffer(self._rows).reshape(-1, 7)
        owners, of_class = rows[:, :2].T.astype(np.int64)
        for image in np.flatnonzero(np.bincount(owners) > MAX_OBJECTS_IN_AN_IMAGE).tolist():
            self.damaged(f"{files[image]} (over {MAX_OBJECTS_IN_AN_IMAGE:,} objects)", image)
        kept = [image for image in range(len(files)) if image not in self._spoiled]
        if is_misleading_loss(len(self._spoiled), len(files)):
            raise InputError(
                f"{self._file}: the labels of {len(self._spoiled):,} of its {len(files):,} images "
                f"are damaged: {named(self._damaged)}. Mend those, or take them out."
            )
        if self._damaged:
            lost = f", and so {len(self._spoiled):,} of its images" if self._spoiled else ""
            notes = [*notes, f"left out what is damaged{lost}: {named(self._damaged)}."]
        found = BoxSet(
            file=self._file,
            root=root,
            files=files,
            sizes=sizes,
            objects=Objects(rows[:, 3:], of_class, rows[:, 2] > 0),
            owners=owners,
            classes=classes,
            ids=ids,
            notes=[storable(f"{self._file.name}: {note}") for note in notes],
        ).only(kept)
        if not found.present_classes():
            first = f" Damaged: {named(self._damaged)}." if self._damaged else ""
            raise InputError(
                f"{self._file}: none of its images has a box.{first} Name a split with labels, "
                "or use --source for unlabelled photos."
            )
        return found


def named(entries: Sequence[str]) -> str:
    more = len(entries) - _NAMED_ENTRIES
    listed = "; ".join(entry[:300] for entry in entries[:_NAMED_ENTRIES])
    return f"{listed}; and {more:,} more" if more > 0 else listed
