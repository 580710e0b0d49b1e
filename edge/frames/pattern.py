"""A test pattern, for boards with no camera and no photos."""

import numpy as np

from edge.frames.stream import Frame, Size, Stream

_BARS = [(r, g, b) for g in (210, 30) for r in (210, 30) for b in (210, 30)]
_POSITIONS = 8


class PatternStream(Stream):
    """Scrolling colour bars under a shade and some grain, the same in every run."""

    def __init__(self, size: Size):
        width, height = size
        bars = np.array(_BARS, np.uint8)[np.arange(width) * len(_BARS) // width]
        self._frame = np.random.default_rng(0).integers(0, 32, (height, width, 3), np.uint8)
        for row, shade in zip(self._frame, np.linspace(1, 0.3, height), strict=True):
            row += (bars * shade).astype(np.uint8)
        self._count = 0

    def read(self) -> tuple[Frame, None]:
        shift = self._count % _POSITIONS * self._frame.shape[1] // _POSITIONS
        self._count += 1
        return np.roll(self._frame, shift, axis=1), None
