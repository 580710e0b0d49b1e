"""Finds the image files in a folder."""

import os
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TypeVar

from edge.config.places import similar_name
from edge.errors import InputError, explained
from edge.parsing.user_file import is_hidden

T = TypeVar("T")

MAX_IMAGES = 2_000_000
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".gif"),
    *(".ppm", ".pgm", ".pbm", ".avif", ".heic", ".heif"),
)


def is_image_name(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def list_images(folder: Path) -> list[Path]:
    """The images in a folder and below it, in sorted order."""
    return [Path(folder, name) for name in image_names(Path(folder))]


def images_named(names: Sequence[str]) -> list[Path]:
    """Each named file, and the images in each named folder."""
    paths = []
    for path in map(Path, names):
        if not path.exists():
            raise InputError(f"{path} does not exist.{similar_name(path) or ' Check the path.'}")
        paths += [path / name for name in images_in(path)] if path.is_dir() else [path]
    return paths


def image_names(folder: Path) -> list[str]:
    """As `list_images`, relative to the folder. Strings take a fifth of a Path's memory."""
    names = list(islice(_walk(folder), MAX_IMAGES + 1))
    check_count(folder, len(names))
    return names


def check_count(source: Path, images: int) -> None:
    if images > MAX_IMAGES:
        raise InputError(f"{source} has over {MAX_IMAGES:,} images, the limit. Use a subset.")


def images_in(folder: Path) -> list[str]:
    """As `image_names`, for a folder that must have some."""
    if names := image_names(folder):
        return names
    raise InputError(f"{folder} holds no images. Put JPEG or PNG files there, or name another.")


def spread(items: Sequence[T], count: int) -> list[T]:
    """At most `count` items, evenly spaced."""
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def _walk(root: Path) -> Iterator[str]:
    """Follows links, but enters no folder twice and none that holds the root."""
    seen = {str(parent) for parent in root.resolve().parents}
    pending, linked = [""], list[str]()
    while pending or linked:
        prefix = pending.pop() if pending else linked.pop(0)  # a folder's own name comes first
        folder = root / prefix
        if (real := os.path.realpath(folder)) in seen:
            continue
        seen.add(real)
        inner: list[str] = []
        for entry in _entries(folder):
            if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():  # noqa: PTH112
                (linked if entry.is_symlink() else inner).append(f"{prefix}{entry.name}/")
            elif is_image_name(entry.name):
                yield prefix + entry.name
        pending += reversed(inner)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted((e for e in entries if not is_hidden(e.name)), key=lambda e: e.name)
    except OSError as error:
        raise InputError(explained(error, "list", folder)) from None
