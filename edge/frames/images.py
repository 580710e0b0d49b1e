"""Image files, decoded as a viewer shows them: upright, and on white where they are clear."""

from __future__ import annotations

import io
import stat
import struct
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import cv2
import numpy as np

from edge.chatter import Hush, Undo, silenced_stderr
from edge.errors import InputError, fix_for
from edge.frames.stream import Frame, Size
from edge.parsing.user_file import MB

if TYPE_CHECKING:
    from PIL import Image

MAX_PIXELS = 120_000_000
MAX_MB = 200

# Despite their names these flags say only how far to reduce; IMREAD_COLOR_RGB gives the colour.
_REDUCTIONS = {
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
}
_TOO_LARGE = f"over the limit of {MAX_PIXELS // 1_000_000} megapixels"
_REPLACE = "Replace it with a JPEG or a PNG."
_SHRINK = "Scale it down."
_DAMAGED = "cut short, damaged or in an unsupported format"
_DEEP_FORMATS = ("PNG", "TIFF", "PPM")
_MOST_SENSOR_BITS = 14
_JPEG_FRAMES = (0xFFC0, 0xFFC1, 0xFFC2)  # baseline, extended and progressive
_JPEG_SEGMENTS = (0xFFC4, 0xFFDB, 0xFFDD, 0xFFFE, *range(0xFFE0, 0xFFF0))  # tables and metadata
_MOST_JPEG_SEGMENTS = 64
_EXIF_ORIENTATION = 0x0112

# Pillow's remarks on a file's metadata change nothing.
warnings.filterwarnings("ignore", module=r"PIL\.", append=True)
Item = TypeVar("Item")
Result = TypeVar("Result")

_QUEUED_PER_THREAD = 2


class UnreadableImageError(InputError):
    def __init__(self, path: Path, reason: str, fix: str = _REPLACE):
        super().__init__(path, reason, fix)  # all, so that it can be sent from a worker
        self.reason = reason

    def __str__(self) -> str:
        path, reason, fix = self.args
        return f"cannot read {path}: {reason}. {fix}"


def silence_opencv() -> Undo:
    log: Any = cv2 if hasattr(cv2, "setLogLevel") else cv2.utils.logging  # it moved in 4.13
    before = log.setLogLevel(0)
    return lambda: log.setLogLevel(before)


_quiet_opencv = Hush(silence_opencv)


def read_image(path: Path | str, min_size: Size | None = None) -> Frame:
    """A JPEG of twice `min_size` or more is decoded smaller, which is several times faster."""
    path = Path(path)
    content = _content(path)
    if size := _plain_jpeg_size(content):
        return _decoded(path, content, cv2.IMREAD_COLOR_RGB | _reduction(size, min_size))
    with _opened(path, content) as image:
        if image.has_transparency_data or image.format == "HEIF":
            frame = _on_white(path, image)
        else:
            reduction = _reduction(image.size, min_size) if image.format in ("JPEG", "MPO") else 0
            frame = _decoded(path, content, cv2.IMREAD_COLOR_RGB | reduction)
        if image.format in _DEEP_FORMATS:
            _check_depth(path, content, frame)
    return frame


def stored_shape(path: Path) -> tuple[Size, int]:
    """The width and height of the pixels in the file, and the EXIF orientation that turns them."""
    with _opened(path, _content(path)) as image:
        try:
            orientation = image.getexif().get(_EXIF_ORIENTATION)
        except Exception:  # as on a damaged header
            orientation = None
        return image.size, orientation if isinstance(orientation, int) else 1


def frame_of_image(image: Image.Image) -> Frame:
    """A program's own image, which is left as it is."""
    name = Path(getattr(image, "filename", "") or "the image")
    if not image.width * image.height:
        raise UnreadableImageError(name, "it has no pixels", "Check how it was cropped.")
    if image.mode in ("F", "I"):
        reason = f"the range of its pixels (mode {image.mode}) cannot be known"
        raise UnreadableImageError(name, reason, "Scale it to 8 bits.")
    try:
        own = image.copy()
    except Exception:  # as on a damaged header
        raise UnreadableImageError(name, f"closed, {_DAMAGED}") from None
    if own.mode.startswith("I"):
        _check_bits(name, int(np.asarray(own).max()))
    return _on_white(name, own)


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
            raise UnreadableImageError(path, f"over the limit of {MAX_MB} MB", _SHRINK)
        return path.read_bytes()
    except OSError as error:
        raise UnreadableImageError(path, str(error.strerror).lower(), fix_for(error)) from None
    except UnicodeEncodeError:
        raise UnreadableImageError(
            path, "its name needs a UTF-8 locale", "Set LANG=C.UTF-8."
        ) from None


def _plain_jpeg_size(content: bytes) -> Size | None:
    """None for any other file. Most photos then need no Pillow, which is slow to import."""
    at = 2
    for _ in range(_MOST_JPEG_SEGMENTS if content.startswith(b"\xff\xd8") else 0):
        if at + 9 > len(content):
            break
        marker, length, bits, height, width = struct.unpack_from(">HHBHH", content, at)
        if marker in _JPEG_FRAMES and bits == 8 and 0 < width * height <= MAX_PIXELS:
            return width, height
        if marker not in _JPEG_SEGMENTS:
            break
        at += 2 + length
    return None


def _opened(path: Path, content: bytes) -> Image.Image:
    """Reads only the header."""
    from PIL import Image

    if content[4:8] == b"ftyp":  # only now, as libheif would count in every model's memory
        import pi_heif  # type: ignore[import-untyped]

        pi_heif.register_heif_opener()
    try:
        image = Image.open(io.BytesIO(content))
    except Image.DecompressionBombError:
        raise UnreadableImageError(path, _TOO_LARGE, _SHRINK) from None
    except Exception:  # Pillow's parsers raise many kinds on a damaged header
        reason = "not an image in a supported format" if content else "an empty file"
        raise UnreadableImageError(path, reason) from None
    if image.width * image.height > MAX_PIXELS:
        raise UnreadableImageError(path, _TOO_LARGE, _SHRINK)
    return image


def _reduction(size: Size, min_size: Size | None) -> int:
    if min_size is None:
        return 0
    spare = min(size) // max(min_size)  # holds whichever way EXIF turns it
    return next((flag for factor, flag in _REDUCTIONS.items() if factor <= spare), 0)


def _decoded(path: Path, content: bytes, flags: int) -> Frame:
    try:
        with _quiet_opencv, silenced_stderr():  # we name each file that fails
            frame = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    except cv2.error:
        frame = None
    if frame is None:
        raise UnreadableImageError(path, _DAMAGED)
    return cast(Frame, frame)


def _on_white(path: Path, image: Image.Image) -> Frame:
    """Decodes with Pillow, which knows HEIC and every format's way to mark what is clear."""
    from PIL import Image, ImageOps

    try:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it
            grey = np.asarray(image)
            shown = np.where(grey == image.info.get("transparency", -1), 255, grey >> 8)
            image = Image.fromarray(shown.astype(np.uint8))
        if not image.has_transparency_data:
            return np.array(image.convert("RGB"))
        layer = image if image.mode == "RGBA" else image.convert("RGBA")
        page = Image.new("RGB", layer.size, "white")
        page.paste(layer, mask=layer)
    except Exception:  # as on a damaged header
        raise UnreadableImageError(path, _DAMAGED) from None
    return np.array(page)


def _check_depth(path: Path, content: bytes, frame: Frame) -> None:
    """A sensor's 10 to 14 bits, stored unscaled in 16, would be classified as a black image."""
    if frame.max() >= 1 << (_MOST_SENSOR_BITS - 8):
        return
    stored = _decoded(path, content, cv2.IMREAD_UNCHANGED)
    if stored.itemsize == 2:
        _check_bits(path, int(np.atleast_3d(stored)[..., :3].max()))


def _check_bits(path: Path, brightest: int) -> None:
    if 0 < brightest < 1 << _MOST_SENSOR_BITS:
        raise UnreadableImageError(
            path,
            f"nearly black, as it uses only {brightest.bit_length()} of its file's 16 bits",
            "Scale it to the full range, or to 8 bits, as the training images were.",
        )


def map_ahead(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int = 1
) -> Iterator[Result]:
    """Like Executor.map, but with only a few items and results in memory at a time."""
    from concurrent.futures import Future, ThreadPoolExecutor

    queue: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            queue.append(pool.submit(work, item))
            if len(queue) > _QUEUED_PER_THREAD * threads:
                yield queue.popleft().result()
        while queue:
            yield queue.popleft().result()
