"""`edge.load`: a model to call on frames, through the code that `edge run` times."""

import ctypes
import os
import threading
from typing import TYPE_CHECKING, Any, Unpack, cast
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

from edge.api.keywords import ModelKeywords, Place, as_flags, errors_in_keywords
from edge.config.suite import parse_options, with_keys
from edge.errors import InputError
from edge.frames.arrays import frame_of_array
from edge.frames.images import frame_of_image, read_image
from edge.frames.stream import Frame
from edge.records.model import Model
from edge.tasks import TASKS
from edge.tasks.answers import Prediction
from edge.tasks.classify.classifier import Classifier
from edge.tasks.loading import Shipped, ready_model

if TYPE_CHECKING:
    from PIL.Image import Image

    from edge.tasks.detect.detector import Detector


class LoadedModel:
    """Call it on a frame. Threads may share one, and then take turns."""

    def __init__(self, shipped: Shipped, top: int | None) -> None:
        self.info: Model = shipped.model  # all that `edge model inspect` shows
        self.labels: list[str] | None = shipped.model.labels
        self.notes: list[str] = list(map(with_keys, shipped.notes))
        self.threads: int = shipped.threads
        self.spinning: bool = shipped.spinning
        self._top = _checked_top(top)
        self._turn = threading.Lock()
        self._pipeline: Classifier | Detector | None = self._load()
        # Boxes are in the pixels of the whole file, so a detector's is not decoded smaller.
        self._decode_size = None if self.info.detector else self._pipeline.decode_size()
        _loaded.add(self)

    def __call__(
        self, frame: "NDArray[Any] | Image | Place", *, top: int | None = None, bgr: bool = False
    ) -> list[Prediction]:
        """A classifier's likeliest class, or a detector's objects; or the `top` best of either.

        `frame` is a uint8 array, a PIL image or a file's path. `bgr` says that an array has blue
        first, as OpenCV's do.
        """
        pixels = frame_of_array(frame, bgr) if isinstance(frame, np.ndarray) else self._read(frame)
        top = self._top if top is None else _checked_top(top)
        with self._turn:
            pipeline = self._pipeline = self._pipeline or self._load()
            if isinstance(pipeline, Classifier):
                return pipeline.classify(pixels, top or 1)
            return pipeline.objects(pixels)[:top]

    def __repr__(self) -> str:
        return f"<edge model {self.info.file} on {self.info.runtime}, threads={self.threads}>"

    def _load(self) -> "Classifier | Detector":
        task = TASKS[self.info.task]
        pipeline = task.pipeline(self.info, self.threads, self.spinning, is_guest=True)
        return cast("Classifier | Detector", pipeline)

    def _read(self, frame: object) -> Frame:
        if isinstance(frame, str | os.PathLike):
            return read_image(os.fsdecode(frame), self._decode_size)
        from PIL.Image import Image

        if isinstance(frame, Image):
            return frame_of_image(frame)
        raise InputError(
            f"the frame is of type {type(frame).__name__}. "
            "Give a uint8 numpy array, a PIL image or a file's path."
        )

    def _forget_runtime(self) -> None:
        # Its threads are gone, and to free it would be to wait for them for ever.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._pipeline))
        self._pipeline, self._turn = None, threading.Lock()


def load(
    target: Place,
    *,
    threads: int | None = None,
    spinning: bool | None = None,
    top: int | None = None,
    **keywords: Unpack[ModelKeywords],
) -> LoadedModel:
    """Loads a bundle, a model's name or a file. Keywords are as `edge classify`'s flags.

    Here `bgr` says that the model wants blue first. A keyword wins over the bundle.
    """
    flags = as_flags(keywords, ModelKeywords.__optional_keys__, "load")
    with errors_in_keywords():
        options = parse_options(flags | {"threads": threads})
        return LoadedModel(ready_model(os.fspath(target), options, spinning), top)


def _checked_top(top: int | None) -> int | None:
    if top is not None and (not isinstance(top, int | np.integer) or top < 1):
        raise InputError(f"top wants a whole number from 1, not {top!r}.")
    return top


def _after_fork() -> None:
    for model in _loaded:
        model._forget_runtime()


_loaded: WeakSet[LoadedModel] = WeakSet()
os.register_at_fork(after_in_child=_after_fork)
