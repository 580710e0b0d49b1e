"""Frame to label: the one path that timing, accuracy and `edge classify` all take."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from edge.errors import InputError
from edge.models.conventions import CONVENTIONS
from edge.models.preprocess import make_preprocessor
from edge.models.resize import source_size
from edge.models.scores import Scores
from edge.records.model import Model, Normalization
from edge.runtimes import RUNTIMES
from edge.runtimes.session import Array


class Prediction(Struct, frozen=True):
    index: int
    label: str
    confidence: float


class Classifier:
    """Call `preprocess(frame)`, `infer()`, then `decode()` or `probabilities()`.

    The stages are attributes bound to the code that does the work, with no wrapper to be timed.
    """

    preprocess: Callable[[Array], None]

    def __init__(self, model: Model, threads: int, spinning: bool = False) -> None:
        # OpenCV's own pool would fight the runtime's for the cores.
        cv2.setNumThreads(1)
        self.model = model
        self._session = RUNTIMES[model.runtime].load(model, threads, spinning)
        self._scores = Scores(model, self._session)
        self.infer = self._session.invoke
        self.decode = self._scores.best
        self.probabilities = self._scores.probabilities
        self.use_normalization(model.normalization or _stand_in(model))

    def use_normalization(self, normalization: Normalization) -> None:
        """Rebinds `preprocess`."""
        self.preprocess = make_preprocessor(self.model, normalization, self._session.input)

    def classify(self, frame: Array, top: int) -> list[Prediction]:
        """Best first. Of classes that tie the lower index leads, as it does in `decode`."""
        self.preprocess(frame)
        self.infer()
        probabilities = self.probabilities()
        if not np.isfinite(probabilities).all():
            raise InputError(
                "the model's scores are not numbers. Check --normalize, or export it in FP32."
            )
        best = (
            np.argsort(-probabilities, kind="stable")[:top] if top > 1 else [probabilities.argmax()]
        )
        return [Prediction(int(i), self.label(int(i)), float(probabilities[i])) for i in best]

    def label(self, index: int) -> str:
        return self.model.labels[index] if self.model.labels else f"class {index}"

    def decode_size(self) -> tuple[int, int]:
        """The least width and height to decode a file to, or to ask of the camera."""
        return source_size(self.model)

    def input_tensor(self) -> Array:
        """A copy of what `preprocess` last wrote."""
        return self._session.input().copy()

    def raw_scores(self) -> Array:
        """The output in real units, before any softmax."""
        return self._scores.values()


def warmed_up(model: Model, threads: int) -> Classifier:
    """A classifier that has run once."""
    classifier = Classifier(model, threads)
    width, height = classifier.decode_size()
    classifier.preprocess(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))
    try:
        classifier.infer()
    except RuntimeError as error:
        raise RUNTIMES[model.runtime].refusal(model, error) from None
    return classifier


def probe(model: Model) -> Model:
    """Loads the model and runs it once, to settle what its graph leaves open."""
    scores = warmed_up(model, threads=1).raw_scores()
    if _sum_to_one(scores, model.output_scale):
        model = replace(model, output_kind="probabilities")
    return _with_class_count(model, max(2, scores.size))


def _stand_in(model: Model) -> Normalization:
    """For timing a model whose normalisation is unknown. Small values cannot overflow FP16."""
    return CONVENTIONS["raw" if "int" in model.input.dtype else "unit"]


def _sum_to_one(scores: Array, step: float | None) -> bool:
    """True of a softmax that the exporter spelt out in other operators."""
    in_range = scores.size > 1 and scores.min() >= 0 and scores.max() <= 1
    return bool(in_range and abs(scores.sum() - 1) < (0.05 if step else 0.005))


def _with_class_count(model: Model, count: int) -> Model:
    if model.class_count == count:
        return model
    if model.class_count:
        raise InputError(
            f"{model.file} declares {model.class_count} classes but gives {count} scores. "
            "Export it again."
        )
    from edge.models.label_choice import require_fit  # its parsers would count as a worker's memory

    source = model.origins.get("labels", "")
    labels = model.labels and require_fit(model.labels, source, Path(model.file), count)
    return replace(model, class_count=count, labels=labels)
