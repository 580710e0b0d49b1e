"""The verdict on an INT8 file: its task's own, on photos that the search did not see."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from edge.board.cpu import usable_cores
from edge.errors import InputError
from edge.int8.drift import variant_of
from edge.int8.outcome import Figure, Int8Outcome, Verdict
from edge.photos import JUDGE_PHOTOS, Splits, at_most
from edge.records.model import Model
from edge.records.raw import Evaluation
from edge.records.results import Parity
from edge.tasks import TASKS
from edge.tasks.classify.accuracy import hits
from edge.tasks.classify.matching import NoMatchError, match_classes
from edge.tasks.classify.plan import ClassifyPlan
from edge.tasks.detect.plan import DetectPlan
from edge.tasks.planner import Plan, plan_for
from edge.tasks.task import PARITY_BAR


class Judge:
    def __init__(self, reference: Model, splits: Splits, on_progress: Callable[[str], None]):
        self._reference, self._on_progress = reference, on_progress
        self._plan = _plan(reference, splits)
        self._wanted = self._evaluation(reference, "FP32")

    def compare(self, path: Path) -> Parity:
        reference = self._reference
        got = self._evaluation(variant_of(reference, path), "INT8")
        found = TASKS[reference.task].verdict(got, self._wanted, reference.file)
        if not found:
            raise InputError(
                f"{reference.file} finds nothing in the held-out photos, so they cannot judge "
                "INT8. Give photos of what it detects."
            )
        return found

    def judged(self, outcome: Int8Outcome, path: Path, keep: float, is_close: bool) -> Int8Outcome:
        found = self.compare(path)
        labelled: Figure = "mAP" if self._reference.detector else "accuracy"
        return replace(
            outcome,
            verdict=verdict_of(found, keep, is_close),
            measure="agreement" if found.kept is None else labelled,
            photos=found.images,
            kept=share_kept(found),
            agreement=found.agreement,
            fp32_accuracy=float(hits(self._wanted).mean()) if self._wanted.truth else None,
        )

    def _evaluation(self, model: Model, name: str) -> Evaluation:
        self._on_progress(f"Scoring {name} on {self._plan.image_count:,} held-out photos")
        _, found = self._plan.evaluate(0, model, usable_cores(), may_search=False)
        if found.problem:
            raise InputError(f"{self._reference.file}: {found.problem}.")
        return found


def share_kept(found: Parity) -> float:
    return found.agreement if found.kept is None else found.kept


def verdict_of(found: Parity, keep: float, is_close: bool) -> Verdict:
    """A miss is put down to chance only if the search, on other photos, reached its goal."""
    # Even a broken file keeps the accuracy of a reference that only guesses.
    if found.verdict == "fail" and keep >= PARITY_BAR:
        return "rejected"
    if share_kept(found) >= keep:
        return "kept"
    return "undecided" if is_close and found.verdict != "fail" else "rejected"


def _plan(model: Model, splits: Splits) -> Plan:
    photos = at_most(splits.test, JUDGE_PHOTOS)
    if splits.boxes and model.detector:
        whole, wanted = plan_for(model, splits.boxes), {path.resolve() for path in photos.paths}
        return whole.without([path for path in whole.paths if path.resolve() not in wanted])
    if photos.truth and not model.detector:
        with suppress(NoMatchError):  # the outcome says that agreement was measured
            match = match_classes(model, photos)
            return ClassifyPlan(
                root=photos.root, files=photos.files, data=photos, matches={0: match}
            )
    plan_type = DetectPlan if model.detector else ClassifyPlan
    return plan_type(root=photos.root, files=photos.files, matches={0: None})
