"""A model on frames: flat out, or at a frame rate."""

import math
from array import array
from collections.abc import Callable
from contextlib import ExitStack
from itertools import cycle
from time import monotonic, sleep
from typing import Any

from numpy.typing import NDArray

from edge.records.model import Model
from edge.records.raw import Variant
from edge.tasks import TASKS
from edge.workloads.workload import Workload

# A sensor timestamp older than this is on some other clock.
_MAX_FRAME_AGE_S = 10.0
# A slow stream must not look like a hang to the parent, or to the daemon's watchdog.
_LONGEST_SILENCE_S = 10.0


class Peak(Workload):
    def __init__(self, model: Model, variant: Variant, frames: NDArray[Any]) -> None:
        self._model, self._variant, self._pool = model, variant, frames
        self._answer: Any = None

    def prepare(self, stack: ExitStack, still_waiting: Callable[[], None]) -> tuple[float, float]:
        self._pipeline = TASKS[self._model.task].pipeline(
            self._model, self._variant.threads, self._variant.spinning
        )
        self._frames = cycle(list(self._pool))
        loaded_s = monotonic()
        self._pipeline.infer()  # the first call allocates, and shows how slow a frame can be
        return loaded_s, monotonic() - loaded_s

    def run(self, until_s: float, stamps_s: "array[float]") -> float:
        pipeline = self._pipeline
        preprocess, infer, decode = pipeline.preprocess, pipeline.infer, pipeline.decode
        suppress, clock, record = pipeline.suppress, monotonic, stamps_s.extend
        for frame in self._frames:
            in_hand_s = clock()
            preprocess(frame)
            preprocessed_s = clock()
            infer()
            inferred_s = clock()
            answer = decode()
            decoded_s = labelled_s = clock()
            if suppress:
                answer = suppress(answer)
                labelled_s = clock()
            record((in_hand_s, in_hand_s, preprocessed_s, inferred_s, decoded_s, labelled_s))
            if labelled_s >= until_s:
                break
        self._answer = answer
        return labelled_s

    def answer(self) -> tuple[str, float] | tuple[None, None]:
        return (None, None) if self._answer is None else self._pipeline.summary(self._answer)


class Stream(Peak):
    """One frame in each slot of 1/fps. Marks fall between slots, so a window holds whole ones."""

    is_light = True

    def __init__(self, model: Model, variant: Variant, frames: NDArray[Any], films: bool) -> None:
        """Unless it `films` with the camera, it replays `frames`, which are decoded already."""
        super().__init__(model, variant, frames[:0] if films else frames)
        self.period_s = 1 / (variant.fps or math.inf)
        self._films = films

    def prepare(self, stack: ExitStack, still_waiting: Callable[[], None]) -> tuple[float, float]:
        times_s = super().prepare(stack, still_waiting)
        self._still_waiting = still_waiting
        self._camera = None
        if self._films:
            from edge.frames.camera import CameraStream

            size, stretch = self._pipeline.camera_size(), self._model.resize == "stretch"
            still_waiting()
            self._camera = stack.enter_context(CameraStream(size, self._variant.fps, stretch))
        return times_s

    def begin(self) -> None:
        self._slot_s = monotonic()
        if self._camera and self._camera.paces_itself:
            # Open each slot a little before the camera's frame comes, so that none is just missed.
            self._camera.read()
            self._slot_s = monotonic() + 0.75 * self.period_s

    def run(self, until_s: float, stamps_s: "array[float]") -> float:
        while True:
            self._sleep_until_slot()
            stamps_s.extend(self._label_frame())
            missed = max(0, math.floor((monotonic() - self._slot_s) / self.period_s) - 1)
            self.dropped += missed
            self._slot_s += (1 + missed) * self.period_s
            if self._slot_s >= until_s - self.period_s / 2:
                self._sleep_until_slot()
                return monotonic()

    def _label_frame(self) -> tuple[float, ...]:
        frame, taken_s = self._camera.read() if self._camera else (next(self._frames), None)
        in_hand_s = monotonic()
        if taken_s is None or not 0 <= in_hand_s - taken_s <= _MAX_FRAME_AGE_S:
            taken_s = self._slot_s
        self._pipeline.preprocess(frame)
        preprocessed_s = monotonic()
        self._pipeline.infer()
        inferred_s = monotonic()
        self._answer = self._pipeline.decode()
        decoded_s = labelled_s = monotonic()
        if suppress := self._pipeline.suppress:
            self._answer = suppress(self._answer)
            labelled_s = monotonic()
        return taken_s, in_hand_s, preprocessed_s, inferred_s, decoded_s, labelled_s

    def _sleep_until_slot(self) -> None:
        while (remaining_s := self._slot_s - monotonic()) > _LONGEST_SILENCE_S:
            sleep(_LONGEST_SILENCE_S)
            self._still_waiting()
        if remaining_s > 0:
            sleep(remaining_s)
