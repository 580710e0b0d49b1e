"""What every source of frames offers."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Self

import numpy as np
from numpy.typing import NDArray

Frame = NDArray[np.uint8]
Size = tuple[int, int]  # width, height


class Stream(ABC):
    paces_itself = False  # True: read() blocks until the next frame at the asked rate
    laps = 0  # how often a video has run out and begun again

    @abstractmethod
    def read(self) -> tuple[Frame, float | None]:
        """The next frame and, from a camera, when it was taken on the monotonic clock."""

    def close(self) -> None:  # noqa: B027 (most sources hold nothing open)
        pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def once_through(stream: Stream, fps: float | None) -> Iterator[Frame]:
    """Frames at that rate. It ends with a video, and otherwise never."""
    while True:
        next_s = time.monotonic() + (1 / fps if fps and not stream.paces_itself else 0)
        frame, _ = stream.read()
        if stream.laps:
            return
        yield frame
        time.sleep(max(0, next_s - time.monotonic()))
