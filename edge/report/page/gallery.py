"""Rows of small pictures: a photo or an empty frame, with any boxes that were found on it."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from edge.records.detection import ShownBox
from edge.report.parts import Section
from edge.wording import one_line

MOST_FILES = 4  # model files of each task
MOST_PHOTOS = 6  # for each of them
PHOTOS_HINT = "`edge report --photos` adds the photos to a page."

# A picture is laid out on a square of this side, whatever size it is shown at.
SIDE = 320
_EMPTY_FRAME = (SIDE, SIDE * 3 // 4)
_TAG_HEIGHT = 14
_CHARACTER_WIDTH = 6.2
_LONGEST_LABEL = 24


class Thumbnail(NamedTuple):
    jpeg_base64: str
    width: int
    height: int


class Missing(NamedTuple):
    reason: str


class Album(Protocol):
    """Where a page gets its photos, if the user asked for them."""

    def photo(self, file: str) -> Thumbnail | Missing: ...

    def labelled(self, name: str) -> Thumbnail | Missing:
        """By its name within the run's labelled set."""


class Rectangle(NamedTuple):
    x: float
    y: float
    width: float
    height: float

    def overlaps(self, other: "Rectangle") -> bool:
        return (
            self.x < other.x + other.width
            and other.x < self.x + self.width
            and self.y < other.y + other.height
            and other.y < self.y + self.height
        )


class Mark(NamedTuple):
    box: Rectangle
    hue: int
    text: str
    tag: Rectangle | None  # None where others' tags leave it no room


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    image: Thumbnail | Missing | None  # None: photos were not asked for
    boxes: Sequence[ShownBox] | None = None  # the surest first; None for a classifier's

    @property
    def thumbnail(self) -> Thumbnail | None:
        return self.image if isinstance(self.image, Thumbnail) else None

    @property
    def size(self) -> tuple[float, float]:
        if not (photo := self.thumbnail):
            return _EMPTY_FRAME
        scale = SIDE / max(photo.width, photo.height)
        return round(scale * photo.width, 1), round(scale * photo.height, 1)

    @property
    def marks(self) -> list[Mark]:
        width, height = self.size
        marks: list[Mark] = []
        for each in self.boxes or ():
            left, top, right, bottom = (min(max(part, 0), 1) for part in each.box)
            box = Rectangle(
                left * width,
                top * height,
                max(right - left, 0) * width,
                max(bottom - top, 0) * height,
            )
            label = one_line(each.label)
            if len(label) > _LONGEST_LABEL:
                label = f"{label[: _LONGEST_LABEL - 1]}…"
            text = f"{label} {each.confidence:.0%}"
            tag = self._tag(box, text, [mark.tag for mark in marks if mark.tag])
            marks.append(Mark(box, zlib.crc32(label.encode()) % 360, text, tag))
        return marks

    def _tag(self, box: Rectangle, text: str, taken: Sequence[Rectangle]) -> Rectangle | None:
        """The first free place along the box's top or bottom edge, inside the frame."""
        frame_width, frame_height = self.size
        width = min(_CHARACTER_WIDTH * len(text) + 4, frame_width)
        bottom = box.y + box.height
        places = (
            Rectangle(min(max(x, 0), frame_width - width), y, width, _TAG_HEIGHT)
            for y in (box.y - _TAG_HEIGHT, box.y, bottom, bottom - _TAG_HEIGHT)
            for x in (box.x, box.x + box.width - width)
            if 0 <= y <= frame_height - _TAG_HEIGHT
        )
        return next((it for it in places if not any(map(it.overlaps, taken))), None)


@dataclass(frozen=True, kw_only=True)
class Gallery(Section):
    heading: str
    pictures: Sequence[Picture]
    note: str = ""

    def __bool__(self) -> bool:
        return bool(self.pictures)

    @property
    def drawn(self) -> list[Picture]:
        return [it for it in self.pictures if it.thumbnail or it.boxes is not None]

    @property
    def missing(self) -> list[str]:
        return [
            f"{it.name} is not shown: {it.image.reason}."
            for it in self.pictures
            if isinstance(it.image, Missing)
        ]
