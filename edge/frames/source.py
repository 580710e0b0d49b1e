"""Chooses where the frames come from, and opens it."""

from pathlib import Path

import cv2
import numpy as np

from edge.config.suite import DEFAULT_FRAME_SIZE, Options
from edge.errors import DeviceError
from edge.frames.camera import CameraStream
from edge.frames.files import open_files
from edge.frames.pattern import PatternStream
from edge.frames.stream import Frame, Size, Stream


def choose_source(options: Options) -> tuple[str, str | None]:
    """Returns "camera", "pattern" or a path, and what the user should know about the camera.

    A source that the user named must give a frame.
    """
    size = width, height = options.frame_size or DEFAULT_FRAME_SIZE
    named = options.source or options.data
    source = str(named or "camera")
    try:
        rows, columns, _ = first_frame(source, size).shape
    except DeviceError as error:
        if named:
            raise
        return "pattern", f"The test pattern is used in place of the camera, because {error}"
    if source == "camera" and (columns < width or rows < height):
        return source, (
            f"The camera gives at most {columns}x{rows}, so its frames were enlarged to "
            f"{width}x{height}. To keep them as they are, use --frame-size {columns}x{rows}."
        )
    return source, None


def first_frame(source: str, size: Size = DEFAULT_FRAME_SIZE) -> Frame:
    with open_stream(source, size) as stream:
        return stream.read()[0]


def open_stream(
    source: str,
    size: Size,
    fps: float | None = None,
    model_size: Size | None = None,
    stretch: bool = True,
) -> Stream:
    """An endless stream. The camera's ISP scales to `model_size`, which spares the CPU."""
    if source == "camera":
        return CameraStream(model_size or size, fps, stretch)
    return _open_offline(source, size)


def take_frames(source: str, size: Size, count: int) -> Frame:
    """The pool that a benchmark replays: (count, height, width, 3), whatever the source's size."""
    pool = np.empty((count, size[1], size[0], 3), np.uint8)
    with CameraStream(size) if source == "camera" else _open_offline(source, size, count) as stream:
        if isinstance(stream, CameraStream):
            stream.settle()
        for slot in pool:
            slot[:] = cv2.resize(stream.read()[0], size, interpolation=cv2.INTER_AREA)
    return pool


def _open_offline(source: str, size: Size, count: int | None = None) -> Stream:
    if source == "pattern":
        return PatternStream(size)
    return open_files(Path(source), size, count)
