"""Image files and video as endless streams."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import cv2

from edge.errors import InputError
from edge.frames.images import MAX_PIXELS, UnreadableImageError, read_image, silence_opencv
from edge.frames.label_table import images_of
from edge.frames.listing import spread
from edge.frames.stream import Frame, Size, Stream

# We name each video that fails, so the libraries' own logs only repeat it.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
silence_opencv()

_MAX_STREAM_IMAGES = 1000


class ImageStream(Stream):
    """Decodes a file for each frame, and passes over those that it cannot read."""

    def __init__(self, paths: Sequence[Path], min_size: Size):
        self._paths = list(paths)
        self._min_size = min_size
        self._position = 0

    def read(self) -> tuple[Frame, None]:
        while True:
            self._position %= len(self._paths)
            try:
                frame = read_image(self._paths[self._position], self._min_size)
            except UnreadableImageError:
                if len(self._paths) == 1:
                    raise
                del self._paths[self._position]
            else:
                self._position += 1
                return frame, None


class VideoStream(Stream):
    def __init__(self, path: Path):
        self._path = path
        self._capture = self._open()

    def read(self) -> tuple[Frame, None]:
        found, frame = self._capture.read()
        if not found:  # Not every container can seek, so it is opened again.
            self.laps += 1
            self._capture.release()
            self._capture = self._open()
            found, frame = self._capture.read()
        if not found:
            raise self._unreadable()
        return cast(Frame, cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)), None

    def close(self) -> None:
        self._capture.release()

    def _open(self) -> cv2.VideoCapture:
        if not self._path.is_file():
            raise self._unreadable()
        # OpenCV crashes on a name that is not UTF-8, and FFmpeg reads patterns into some others.
        with self._path.open("rb") as file:
            capture = cv2.VideoCapture(f"/proc/self/fd/{file.fileno()}", cv2.CAP_FFMPEG)
        pixels = capture.get(cv2.CAP_PROP_FRAME_WIDTH) * capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
        if not capture.isOpened() or pixels > MAX_PIXELS:
            raise self._unreadable()
        return capture

    def _unreadable(self) -> InputError:
        return InputError(
            f"{self._path} is not an image or a video that can be decoded. Give --source a photo, "
            "a folder of photos, a video such as an H.264 MP4, camera or pattern."
        )


def open_files(path: Path, size: Size, count: int | None = None) -> Stream:
    """With `count`, the first that many frames come from all over a set of images."""
    paths = images_of(path, _MAX_STREAM_IMAGES)
    if paths is None:
        return VideoStream(path)
    return ImageStream(list(dict.fromkeys([*spread(paths, count or 0), *paths])), size)
