"""Puts a set's boxes where they are in the upright photo, which is what a model sees."""

from functools import cached_property

import numpy as np

from edge.frames.images import UnreadableImageError, stored_shape
from edge.tasks.detect.sets.box_set import BoxSet, Floats, Objects

# By EXIF orientation: whether the stored x and y change places, and then which of them is flipped.
_TURNS = {
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}
_NO_TURN = (False, False, False)
_ASPECT_TOLERANCE = 0.02


class UprightObjects:
    """Some labelling tools obey a photo's EXIF orientation, and some draw on its stored pixels."""

    def __init__(self, data: BoxSet) -> None:
        self._data = data

    def of(self, image: int) -> Objects:
        """In fractions of the upright photo."""
        data, objects = self._data, self._data.objects_in(image)
        if data.sizes is None:
            return objects
        path, size = data.root / data.files[image], data.sizes[image]
        stored, upright, turn = self._shapes(image)
        size = size if size.min() > 0 else upright
        fits_stored, fits_upright = _is_like(size, stored), _is_like(size, upright)
        if not (fits_stored or fits_upright):
            reason = "it is {:g}x{:g}, but was labelled as {:g}x{:g}".format(*upright, *size)
            raise UnreadableImageError(path, reason)
        xywh = objects.xywh / np.tile(size, 2)
        if any(turn) and fits_stored and (not fits_upright or self._ignores_exif):
            xywh = _turned(xywh, turn)
        return objects._replace(xywh=xywh)

    @cached_property
    def _ignores_exif(self) -> bool:
        """A square or upside-down photo cannot show it, so the set's sideways ones are asked."""
        assert self._data.sizes is not None
        for image, size in enumerate(self._data.sizes):
            try:
                stored, upright, _ = self._shapes(image)
            except UnreadableImageError:
                continue
            if size.min() > 0 and _is_like(size, stored) != _is_like(size, upright):
                return _is_like(size, stored)
        return False

    def _shapes(self, image: int) -> tuple[Floats, Floats, tuple[bool, bool, bool]]:
        size, orientation = stored_shape(self._data.root / self._data.files[image])
        stored, turn = np.array(size, float), _TURNS.get(orientation, _NO_TURN)
        return stored, stored[::-1] if turn[0] else stored, turn


def _is_like(size: Floats, other: Floats) -> bool:
    """Of one shape, since a set's photos are often shrunk after they were labelled."""
    return bool(abs(size[0] * other[1] / (size[1] * other[0]) - 1) <= _ASPECT_TOLERANCE)


def _turned(xywh: Floats, turn: tuple[bool, bool, bool]) -> Floats:
    is_transposed, *flips = turn
    xywh = xywh[:, [1, 0, 3, 2] if is_transposed else [0, 1, 2, 3]]
    xywh[:, :2] = np.where(flips, 1 - xywh[:, :2] - xywh[:, 2:], xywh[:, :2])
    return xywh
