"""The verdict on an INT8 file: its task's own, on photos that the search did not see."""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from edge.board.cpu import usable_cores
from edge.errors import InputError
from edge.int8.drift import variant_of
from edge.int8.outcome import Int8Outcome, Verdict
from edge.photos import Photos
from edge.records.model import Model
from edge.records.raw import Evaluation
from edge.records.results import Int8Verdict
from edge.tasks import TASKS
from edge.tasks.classify.accuracy import hits
from edge.tasks.classify.matching import NoMatchError, match_classes
from edge.tasks.classify.plan import ClassifyPlan
from edge.tasks.task import AccuracyPlan


class Judge:
    def __init__(self, reference: Model, photos: Photos, on_progress: Callable[[str], None]):
        self._reference, self._on_progress = reference, on_progress
        self._plan = _plan(reference, photos)
        self._wanted = self._evaluation(reference, "FP32")

    def compare(self, path: Path) -> Int8Verdict:
        reference = self._reference
        got = self._evaluation(variant_of(reference, path), "INT8")
        found = TASKS[reference.task].verdict(got, self._wanted, reference.file)
        assert found  # both saw the same photos
        return found

    def judged(self, outcome: Int8Outcome, path: Path, keep: float, is_close: bool) -> Int8Outcome:
        """`is_close` says whether the search reached its goal."""
        found = self.compare(path)
        is_labelled = found.kept is not None
        return replace(
            outcome,
            verdict=verdict_of(found, keep, is_close),
            measure="accuracy" if is_labelled else "agreement",
            photos=found.images,
            kept=share_kept(found),
            agreement=found.agreement,
            fp32_accuracy=float(hits(self._wanted).mean()) if is_labelled else None,
        )

    def _evaluation(self, model: Model, name: str) -> Evaluation:
        self._on_progress(f"Scoring {name} on {self._plan.image_count:,} held-out photos")
        _, found = self._plan.evaluate(0, model, usable_cores(), lambda _: None, may_search=False)
        if found.problem:
            raise InputError(found.problem)
        return found


def share_kept(found: Int8Verdict) -> float:
    return found.agreement if found.kept is None else found.kept


def verdict_of(found: Int8Verdict, keep: float, is_close: bool) -> Verdict:
    if share_kept(found) >= keep:
        return "kept"
    return "undecided" if is_close and found.verdict != "fail" else "rejected"


def _plan(model: Model, photos: Photos) -> AccuracyPlan:
    try:
        match = match_classes(model, photos) if photos.truth else None
    except NoMatchError:
        match = None  # the outcome says that agreement was measured
    data = photos if match else None
    return ClassifyPlan(
        root=photos.root, files=photos.files, data=data, models=[model], matches={0: match}
    )
