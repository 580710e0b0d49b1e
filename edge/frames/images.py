"""Image files, decoded upright."""

import io
import stat
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import cast

import cv2
import numpy as np
from PIL import Image

from edge.config.user_file import MB
from edge.errors import InputError
from edge.frames.ahead import map_ahead
from edge.frames.stream import Frame, Size

MAX_PIXELS = 120_000_000
MAX_MB = 200

# Despite their names these flags say only how far to reduce; IMREAD_COLOR_RGB gives the colour.
_REDUCTIONS = {
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
}
_TOO_LARGE = f"over the limit of {MAX_PIXELS // 1_000_000} megapixels"

# Pillow reads only headers here, and its remarks on them change nothing.
warnings.filterwarnings("ignore", module=r"PIL\.")


class UnreadableImageError(InputError):
    def __init__(self, path: Path, reason: str):
        super().__init__(path, reason)  # both, so that it can be sent from a worker
        self.reason = reason

    def __str__(self) -> str:
        return f"cannot read {self.args[0]}: {self.reason}. Replace it with a JPEG or a PNG."


def read_image(path: Path | str, min_size: Size | None = None) -> Frame:
    """A JPEG of twice `min_size` or more is decoded smaller, which is several times faster."""
    path = Path(path)
    content = _content(path)
    flags = cv2.IMREAD_COLOR_RGB | _reduction(path, content, min_size)
    try:
        frame = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    except cv2.error:
        frame = None
    if frame is None:
        raise UnreadableImageError(path, "cut short, damaged or in an unsupported format")
    return cast(Frame, frame)


def read_ahead(
    paths: Iterable[Path], min_size: Size | None
) -> Iterator[Frame | UnreadableImageError]:
    """Each file's frame or error, in order, while a thread decodes the next few."""

    def attempt(path: Path) -> Frame | UnreadableImageError:
        try:
            return read_image(path, min_size)
        except UnreadableImageError as error:
            return error

    return map_ahead(attempt, paths)


def _content(path: Path) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise UnreadableImageError(path, "not a regular file")
        if status.st_size > MAX_MB * MB:
            raise UnreadableImageError(path, f"over the limit of {MAX_MB} MB")
        return path.read_bytes()
    except OSError as error:
        raise UnreadableImageError(path, str(error.strerror).lower()) from None
    except UnicodeEncodeError:
        raise UnreadableImageError(path, "its name needs a UTF-8 locale") from None


def _reduction(path: Path, content: bytes, min_size: Size | None) -> int:
    try:
        with Image.open(io.BytesIO(content)) as header:
            (width, height), kind = header.size, header.format
    except Image.DecompressionBombError:
        raise UnreadableImageError(path, _TOO_LARGE) from None
    except Exception:  # Pillow's parsers raise many kinds on a damaged header
        reason = "not an image in a supported format" if content else "an empty file"
        raise UnreadableImageError(path, reason) from None
    if width * height > MAX_PIXELS:
        raise UnreadableImageError(path, _TOO_LARGE)
    if min_size is None or kind not in ("JPEG", "MPO"):
        return 0
    spare = min(width, height) // max(min_size)  # holds whichever way EXIF turns it
    return next((flag for factor, flag in _REDUCTIONS.items() if factor <= spare), 0)
