"""Turns a detector's outputs into boxes on the frame."""

from collections import Counter
from functools import partial

import numpy as np
from msgspec.structs import replace

from edge.models.preprocess import placement
from edge.records.model import Model
from edge.runtimes.session import Array
from edge.tasks.answers import Prediction
from edge.tasks.detect import DEFAULT_THRESHOLD
from edge.tasks.detect.boxes import NO_BOXES, Boxes, best_first, suppress
from edge.tasks.detect.families import FAMILIES
from edge.tasks.detect.families.output import outputs_of
from edge.tasks.detect.readings import is_settled, settle
from edge.tasks.other import as_other
from edge.tasks.pipeline import Pipeline
from edge.wording import counted

COCO_BOXES = 100  # for each image, in its protocol
MOST_BOXES = 300
_SCORE_SLACK = 0.1  # for a coarse quantiser's rounding
_LARGEST_FRACTION = 4.0  # boxes may reach past the image
_LEAST_SCORE = 1e-6  # rows that only pad an output score 0


class Detector(Pipeline):
    def __init__(
        self, model: Model, threads: int, spinning: bool = False, is_guest: bool = False
    ) -> None:
        super().__init__(model, threads, spinning, is_guest)
        self.reconfigure(model)

    def reconfigure(self, model: Model) -> None:
        """Takes another reading of the same file. Rebinds `preprocess`."""
        assert model.detector and model.normalization
        self.model = model
        self.use_normalization(model.normalization)
        family = FAMILIES[model.detector.family]
        self._outputs = outputs_of(model.detector, self._session)
        self._candidates = family.decoder(model, self._outputs)
        self._select = suppress if family.needs_nms else best_first
        # For timing: all of the work, though the boxes are placed on a frame of nominal size.
        candidates = partial(self._candidates, DEFAULT_THRESHOLD)
        finish = partial(self._finish, limit=MOST_BOXES)
        self.decode = candidates if family.needs_nms else lambda: finish(candidates())
        self.suppress = finish if family.needs_nms else None
        self._in_fractions = model.detector.box_units == "fractions"
        self._place(self.decode_size(), self.decode_size())

    def probed_model(self) -> Model:
        """Whatever the image, a head's boxes spread over all of it, and its scores are chances."""
        model, spec = self.model, self.model.detector
        assert spec
        if spec.family == "ssd":
            return model
        rows = self._outputs[0].real(self._outputs[0].rows())
        first_class = FAMILIES[spec.family].first_class
        scores = rows[:, 4:] if first_class else rows[:, 4]
        if (np.abs(scores - 0.5) > 0.5 + _SCORE_SLACK).any():
            return as_other(model)
        if first_class and not model.class_count:
            model = replace(model, class_count=rows.shape[1] - first_class)
        reach = np.abs(rows[:, :2] if first_class else rows[:, 2:4]).max(initial=0)
        if FAMILIES[spec.family].box_units or "box units" in model.origins or not reach > 0:
            return model
        spec = replace(spec, box_units="pixels" if reach > _LARGEST_FRACTION else "fractions")
        origins = model.origins | {"box units": "a trial run"}
        return settle(replace(model, detector=spec, origins=origins), ["box units"])

    def detect(
        self,
        frame: Array,
        threshold: float = DEFAULT_THRESHOLD,
        limit: int = COCO_BOXES,
        full_size: tuple[int, int] | None = None,
    ) -> Boxes:
        """Best first, in the frame's pixels, or scaled to a width and height of `full_size`."""
        size = (frame.shape[1], frame.shape[0])
        if (size, full_size or size) != self._sizes:
            self._place(size, full_size or size)
        self.preprocess(frame)
        self.infer()
        return self._finish(self._candidates(max(threshold, _LEAST_SCORE)), limit)

    def objects(self, frame: Array, threshold: float = DEFAULT_THRESHOLD) -> list[Prediction]:
        xyxy, scores, classes = self.detect(frame, threshold, MOST_BOXES)
        found = zip(classes.tolist(), scores.tolist(), xyxy.tolist(), strict=True)
        # A quantised score can round to just past 1.
        return [Prediction(i, self.label(i), min(p, 1.0), tuple(box)) for i, p, box in found]

    def summary(self, answer: Boxes) -> tuple[str, float] | tuple[None, None]:
        if not is_settled(self.model):
            return None, None
        labels = [self.label(index) for index in answer.classes.tolist()]
        return count_in_words(labels), float(answer.scores.max(initial=0))

    def _finish(self, candidates: Boxes, limit: int) -> Boxes:
        if not len(candidates.scores):
            return NO_BOXES
        if not np.isfinite(candidates.xyxy).all():  # FP16 can overflow
            sound = np.flatnonzero(np.isfinite(candidates.xyxy).all(axis=1))
            return self._finish(candidates.take(sound), limit)
        xyxy, scores, classes = self._select(candidates, limit)
        xyxy = xyxy * self._gain - self._offset
        return Boxes(
            np.minimum(np.maximum(xyxy, 0, out=xyxy), self._edges, out=xyxy), scores, classes
        )

    def _place(self, size: tuple[int, int], full_size: tuple[int, int]) -> None:
        left, top, width, height = placement(self.model, *size)
        image = self.model.input
        self._edges = np.array(full_size * 2, np.float32)
        per_pixel = self._edges / np.array((width, height) * 2, np.float32)
        unit = (image.width, image.height) if self._in_fractions else (1, 1)
        self._gain = per_pixel * np.array(unit * 2, np.float32)
        self._offset = per_pixel * np.array((left, top) * 2, np.float32)
        self._sizes = (size, full_size)


def count_in_words(labels: list[str]) -> str:
    """Such as `3 objects: person (2), dog`."""
    each = [f"{name} ({n})" if n > 1 else name for name, n in Counter(labels).most_common()]
    return f"{counted(len(labels), 'object')}: {', '.join(each)}" if labels else "no objects"
