"""Frame to answer: the one path that timing, accuracy and the user's commands all take."""

import gc
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from itertools import cycle
from typing import Any, Generic, TypeVar

import cv2
import numpy as np
from msgspec.structs import replace

from edge.config.suite import DEFAULT_FRAME_SIZE
from edge.models.preprocess import make_preprocessor, placement, source_size
from edge.records.conventions import CONVENTIONS
from edge.records.model import Model, Normalization
from edge.runtimes import RUNTIMES
from edge.runtimes.session import Array
from edge.tasks import TASKS
from edge.tasks.other import Other

T = TypeVar("T")
P = TypeVar("P", bound="Pipeline")

_MOST_COPIES = 4
_COPIED_BYTES = 20e6  # four copies of this much still fit a 512 MB board
_IMAGES_PER_COPY = 8  # fewer would not repay its loading
_LARGE_BYTES = 20e6


class Pipeline(ABC):
    """Call `preprocess(frame)`, `infer()`, then `decode()`, which each task supplies.

    The stages are attributes bound to the code that does the work, with no wrapper to be timed.
    """

    preprocess: Callable[[Array], None]
    decode: Callable[[], Any]  # the task's answer
    suppress: Callable[[Any], Any] | None = None  # NMS, where that answer still needs it

    def __init__(
        self, model: Model, threads: int, spinning: bool = False, is_guest: bool = False
    ) -> None:
        """A guest, in a user's program, leaves that program's OpenCV as it is set."""
        if not is_guest:
            cv2.setNumThreads(1)  # its own pool would fight the runtime's for the cores
        self.model = model
        self._session = RUNTIMES[model.runtime].load(model, threads, spinning)
        self.infer = self._session.invoke
        self.use_normalization(model.normalization or _stand_in(model))

    @abstractmethod
    def probed_model(self) -> Model:
        """The model, with what the last output shows and its graph did not."""

    @abstractmethod
    def summary(self, answer: Any) -> tuple[str, float] | tuple[None, None]:
        """What `decode` returned, as words and a confidence for the live view."""

    def use_normalization(self, normalization: Normalization) -> None:
        """Rebinds `preprocess`."""
        self.preprocess = make_preprocessor(self.model, normalization, self._session.input)

    def label(self, index: int) -> str:
        labels = self.model.labels or []
        return labels[index] if 0 <= index < len(labels) else f"class {index}"

    def decode_size(self) -> tuple[int, int]:
        """The least width and height to decode a file to."""
        return source_size(self.model)

    def camera_size(self) -> tuple[int, int]:
        """What to ask of the camera, whose hardware then does the resizing."""
        if not self.model.resize.startswith("letterbox"):
            return self.decode_size()
        fitted = placement(self.model, *DEFAULT_FRAME_SIZE)
        return fitted.width, fitted.height

    def output_tensors(self) -> list[Array]:
        """Copies of what `infer` last gave."""
        return [output().copy() for output in self._session.outputs]

    def input_tensor(self) -> Array:
        """A copy of what `preprocess` last wrote."""
        return self._session.input().copy()


class Undecoded(Pipeline):
    """For a model whose outputs mean nothing to edge."""

    decode = staticmethod(lambda: None)

    def probed_model(self) -> Model:
        return self.model

    def summary(self, answer: None) -> tuple[None, None]:
        return None, None


class Copies(Generic[P]):
    """For many files: a copy of a small model on each core is faster than one on all the cores."""

    def __init__(
        self, kind: type[P], model: Model, threads: int, images: int, spinning: bool = False
    ) -> None:
        most = _MOST_COPIES if model.size_bytes <= _COPIED_BYTES else 1
        count = max(1, min(threads, most, images // _IMAGES_PER_COPY))
        self.callers = max(2, count)  # the threads that keep them busy
        self._load = partial(kind, model, threads // count, spinning)
        # Each of the others is loaded by the thread that first uses it, while this one works.
        self._copies = {0: self._load()}
        self._unclaimed = cycle([(number, threading.Lock()) for number in range(count)])
        self._own = threading.local()  # a copy that stays with one thread stays in one core's cache

    def use(self, work: Callable[[P], T]) -> T:
        if not hasattr(self._own, "claim"):
            self._own.claim = next(self._unclaimed)
        number, turn = self._own.claim
        with turn:
            if number not in self._copies:
                self._copies[number] = self._load()
            return work(self._copies[number])


def warmed_up(model: Model, threads: int, is_guest: bool = False) -> Pipeline:
    """A pipeline that has run once."""
    pipeline = TASKS[model.task].pipeline(model, threads, is_guest=is_guest)
    width, height = pipeline.decode_size()
    pipeline.preprocess(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))
    try:
        pipeline.infer()
    except RuntimeError as error:
        raise RUNTIMES[model.runtime].refusal(model, error) from None
    return pipeline


def probe(model: Model) -> Model:
    """Loads the model and runs it once, to settle what its graph leaves open."""
    if model.size_bytes > _LARGE_BYTES:
        gc.collect()  # its graph has cycles, which would hold its weights beside the runtime's
    model = warmed_up(model, threads=1, is_guest=True).probed_model()
    if model.task == Other.name and not model.normalization:  # no answer depends on it
        origins = model.origins | {"normalization": "a stand-in, for timing"}
        return replace(model, normalization=_stand_in(model), origins=origins)
    return model


def _stand_in(model: Model) -> Normalization:
    """For timing a model whose normalisation is unknown. Small values cannot overflow FP16."""
    return CONVENTIONS["raw" if "int" in model.input.dtype else "unit"]
