"""The two loops that turn frames into labels: flat out, and at a frame rate."""

import math
from array import array
from collections.abc import Callable
from itertools import cycle
from time import monotonic, sleep
from typing import Any, Protocol

from numpy.typing import NDArray

from edge.models.classifier import Classifier

# A sensor timestamp older than this is on some other clock.
_MAX_FRAME_AGE_S = 10.0
# A slow stream must not look like a hang to the parent, or to the daemon's watchdog.
_LONGEST_SILENCE_S = 10.0


Read = Callable[[], tuple[NDArray[Any], float | None]]  # a frame, and when it was taken


class Pace(Protocol):
    dropped: int
    answer: tuple[int, float]

    def run(self, until_s: float, stamps_s: "array[float]") -> float:
        """Label frames, at least one, until that time. Returns the mark at which it stopped."""


class Peak:
    def __init__(self, classifier: Classifier, frames: NDArray[Any]) -> None:
        self.dropped = 0
        self.answer = (0, 0.0)
        self._classifier = classifier
        self._frames = cycle(list(frames))

    def run(self, until_s: float, stamps_s: "array[float]") -> float:
        classifier = self._classifier
        preprocess, infer, decode = classifier.preprocess, classifier.infer, classifier.decode
        clock, record = monotonic, stamps_s.extend
        for frame in self._frames:
            in_hand_s = clock()
            preprocess(frame)
            preprocessed_s = clock()
            infer()
            inferred_s = clock()
            answer = decode()
            labelled_s = clock()
            record((in_hand_s, in_hand_s, preprocessed_s, inferred_s, labelled_s))
            if labelled_s >= until_s:
                break
        self.answer = answer
        return labelled_s


class Stream:
    """One frame in each slot of 1/fps. Marks fall between slots, so a window holds whole ones."""

    def __init__(
        self,
        classifier: Classifier,
        read: Read,
        fps: float,
        source_paces_itself: bool,
        still_waiting: Callable[[], None],
    ) -> None:
        self.dropped = 0
        self.answer = (0, 0.0)
        self._classifier = classifier
        self._read = read
        self._still_waiting = still_waiting
        self._period_s = 1 / fps
        self._slot_s = monotonic()
        if source_paces_itself:
            # Open each slot a little before the camera's frame comes, so that none is just missed.
            read()
            self._slot_s = monotonic() + 0.75 * self._period_s

    def run(self, until_s: float, stamps_s: "array[float]") -> float:
        while True:
            self._sleep_until_slot()
            stamps_s.extend(self._label_frame())
            missed = max(0, math.floor((monotonic() - self._slot_s) / self._period_s) - 1)
            self.dropped += missed
            self._slot_s += (1 + missed) * self._period_s
            if self._slot_s >= until_s - self._period_s / 2:
                self._sleep_until_slot()
                return monotonic()

    def _label_frame(self) -> tuple[float, ...]:
        frame, taken_s = self._read()
        in_hand_s = monotonic()
        if taken_s is None or not 0 <= in_hand_s - taken_s <= _MAX_FRAME_AGE_S:
            taken_s = self._slot_s
        self._classifier.preprocess(frame)
        preprocessed_s = monotonic()
        self._classifier.infer()
        inferred_s = monotonic()
        self.answer = self._classifier.decode()
        return taken_s, in_hand_s, preprocessed_s, inferred_s, monotonic()

    def _sleep_until_slot(self) -> None:
        while (remaining_s := self._slot_s - monotonic()) > _LONGEST_SILENCE_S:
            sleep(_LONGEST_SILENCE_S)
            self._still_waiting()
        if remaining_s > 0:
            sleep(remaining_s)
