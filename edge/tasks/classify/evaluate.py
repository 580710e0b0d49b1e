"""The accuracy pass: one model over the images, through the code that is timed."""

import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO, TypeVar

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from edge.config.places import places
from edge.errors import DeviceError
from edge.frames.images import UnreadableImageError, map_ahead, read_ahead, read_image
from edge.models.preprocess import source_size
from edge.records.conventions import describe_normalization, in_bgr, normalization_flags
from edge.records.model import Model
from edge.records.raw import Evaluation
from edge.tasks.classify.accuracy import can_show_guessing, hits, is_at_chance
from edge.tasks.classify.classifier import Classifier, Copies
from edge.tasks.classify.labelled import LabelledSet
from edge.tasks.classify.matching import ClassMatch, possible_matches
from edge.tasks.classify.plan import ClassifyPlan
from edge.tasks.classify.search import (
    OTHER,
    Answer,
    AnswerReader,
    SearchResult,
    Trial,
    chance_of_at_least,
    search,
    stratified_sample,
    trials_for,
)
from edge.tasks.task import Progress
from edge.wording import some_of, storable

_PROGRESS_S = 0.25
_NAME_SCALING = "Give --normalize, or --mean and --std."
_ONE_CLASS = (
    "No accuracy: the model does not say how to scale pixels, and images of one class cannot "
    "show it. Give --normalize, or --mean and --std, or add a second class to --data."
)
# The accepted chance of a needless change, if the assumed settings were at chance and if not.
_FALSE_REPAIR_RATE, _FALSE_IMPROVEMENT_RATE = 0.05, 0.01
_FALSE_ORDER_RATE = 0.2  # the assumed order of the classes was itself only a guess
# Unreadable images are seldom a fair sample, so past these shares the rest would mislead.
_MOST_LOST_OF_ALL, _MOST_LOST_OF_A_CLASS = 0.2, 0.5
_STRAY_FILES = 2  # so many may be lost from a set of any size

T = TypeVar("T")
_IN_MEMORY_BYTES = 2**20
_CHUNK_SCORES = 2**16


def evaluate(
    plan: ClassifyPlan,
    index: int,
    model: Model,
    threads: int,
    on_progress: Progress,
    may_search: bool = True,
) -> tuple[Model, Evaluation]:
    if index in plan.problems:
        return model, Evaluation(model=index, problem=plan.problems[index])
    scorer = _Scorer(plan, index, threads, on_progress)
    match = plan.matches[index]
    if not (match and may_search):
        return model, scorer.answer_all(model, match)
    # Any setting that makes the model always name a lone class would seem to fit.
    if len({match.of_data[each] for each in scorer.data.truth}) == 1:
        if model.normalization:
            return model, scorer.answer_all(model, match)
        return model, Evaluation(model=index, problem=_ONE_CLASS)
    # A float file is its INT8 sibling's reference, so a scaling taken from that one is checked.
    is_borrowed = model.normalization_inferred and model.precision != "int8"
    if model.normalization is None or is_borrowed:
        return scorer.with_unknown_scaling(model, match)
    return scorer.with_assumed_scaling(model, match)


@dataclass
class _Scorer:
    plan: ClassifyPlan
    index: int
    threads: int
    on_progress: Progress

    @property
    def data(self) -> LabelledSet:
        assert self.plan.data
        return self.plan.data

    def with_unknown_scaling(self, model: Model, match: ClassMatch) -> tuple[Model, Evaluation]:
        result = self._search(model, self._trials(model, match, any_scaling=True))
        best = result.best
        if result.is_plausible:
            self.plan.matches[self.index] = best.match
            model = _with_scaling(_with_class_order(model, match, best), best)
            return model, self.answer_all(model, best.match)
        evaluation = self.answer_all(model, match, is_scaled=bool(model.normalization))
        if model.normalization or evaluation.problem:
            return model, evaluation
        problem = (
            "No accuracy: the model does not say how to scale pixels, and no usual way beats "
            f"guessing (at best {_result(best)}). {_NAME_SCALING} Check the labels' order too."
        )
        at_chance = can_show_guessing(evaluation.truth)
        return model, Evaluation(model=self.index, problem=problem, at_chance=at_chance)

    def with_assumed_scaling(self, model: Model, match: ClassMatch) -> tuple[Model, Evaluation]:
        """A sample may suggest a change, but only the whole set can confirm it."""
        assumed = self.answer_all(model, match)
        trials = self._trials(model, match, any_scaling=assumed.at_chance)
        if assumed.problem or len(trials) == 1:
            return model, assumed
        result = self._search(model, trials)
        best = result.best
        if not (best.departure and result.is_clear):
            return model, assumed
        changed = _with_pixels(_with_class_order(model, match, best), best)
        evaluation = self.answer_all(changed, best.match)
        if changed.normalization == model.normalization:
            allowed = _FALSE_ORDER_RATE
        else:
            allowed = _FALSE_REPAIR_RATE if assumed.at_chance else _FALSE_IMPROVEMENT_RATE
        if evaluation.at_chance or _luck_of_gain(evaluation, assumed) >= allowed:
            return model, assumed
        self.plan.matches[self.index] = best.match
        return changed, evaluation

    def answer_all(
        self, model: Model, match: ClassMatch | None, is_scaled: bool = True
    ) -> Evaluation:
        plan = self.plan
        found = Evaluation(model=self.index, classes=match.classes if match else [])
        answers = _with_progress(self._answers(model, match), self.on_progress)
        own_scores, lost = [], []
        with score_spool() as spool:
            for position, answer in enumerate(answers):
                if isinstance(answer, UnreadableImageError):
                    found.unreadable.append(storable(f"{plan.files[position]} ({answer.reason})"))
                    lost.append(position)
                    continue
                found.outputs.append(answer.output)
                found.predicted.append(answer.predicted if match else answer.output)
                found.confidence.append(answer.confidence)
                if match:
                    truth = match.of_data[self.data.truth[position]]
                    found.truth.append(truth)
                    found.truth_rank.append(answer.truth_rank)
                    own_scores.append(float(answer.scores[truth]))
                    if answer.predicted != truth:
                        found.wrong_images.append(storable(plan.files[position]))
                    if model.labels and answer.predicted == OTHER != answer.output:
                        found.other_labels[answer.output] = model.labels[answer.output]
                    spool.write(answer.scores.tobytes())
            if found.truth:
                ranks = class_ranks(spool, len(found.classes), found.truth, own_scores)
                found.class_rank.extend(ranks)
        if loss := _misleading_loss(plan, lost):
            problem = (
                f"No accuracy: {loss} could be read. The first that could not is "
                f"{found.unreadable[0]}. Save those as JPEG or PNG, or take them out."
            )
            return Evaluation(model=self.index, unreadable=found.unreadable, problem=problem)
        if set(found.outputs) == {OTHER} and model.precision != "int8" and is_scaled:
            raise DeviceError(f"the model answered NaN to every image. {_NAME_SCALING}")
        return replace(found, at_chance=is_at_chance(found))

    def _answers(
        self, model: Model, match: ClassMatch | None
    ) -> Iterator[Answer | UnreadableImageError]:
        plan, reader = self.plan, AnswerReader(model.class_count, match)
        copies = Copies(model, self.threads, plan.image_count)

        def answer(position: int) -> Answer | UnreadableImageError:
            try:
                frame = read_image(plan.root / plan.files[position], source_size(model))
            except UnreadableImageError as error:
                return error
            truth = match.of_data[self.data.truth[position]] if match else None
            return reader.answer(copies.use(lambda copy: copy.probabilities_of(frame)), truth)

        return map_ahead(answer, range(plan.image_count), copies.callers)

    def _trials(self, model: Model, match: ClassMatch, any_scaling: bool) -> list[Trial]:
        others = [each for each in possible_matches(model, self.data) if not each.is_like(match)]
        return trials_for(model, [match, *others], any_scaling)

    def _search(self, model: Model, trials: list[Trial]) -> SearchResult:
        data = self.data
        positions = stratified_sample([trials[0].match.of_data[each] for each in data.truth])
        paths = (data.root / data.files[each] for each in positions)
        images = zip(read_ahead(paths, source_size(model)), positions, strict=True)
        sample = (
            (frame, data.truth[position])
            for frame, position in _with_progress(images, lambda _: self.on_progress(0))
            if not isinstance(frame, UnreadableImageError)
        )
        return search(Classifier(model, self.threads), trials, sample)


def _result(trial: Trial) -> str:
    return f"{trial.correct} of {len(trial.truth)} sample images right"


def _with_scaling(model: Model, best: Trial) -> Model:
    origin = f"the best of the usual conventions on --data ({_result(best)})"
    name = describe_normalization(best.normalization)
    flags = normalization_flags(best.normalization)
    order = {"channel order": origin} if best.normalization.bgr else {}
    return replace(
        model,
        normalization=best.normalization,
        normalization_inferred=False,
        origins=order | model.origins | {"normalization": origin},
        notes=[*model.notes, f"Preprocessing is {name} ({flags}): {origin}."],
    )


def _with_pixels(model: Model, best: Trial) -> Model:
    """Where only the channel order changes, the scaling keeps its origin."""
    before, after = model.normalization, best.normalization
    if after == before:
        return model
    if not before or after not in (in_bgr(before), replace(before, bgr=True)):
        return _with_scaling(model, best)
    return replace(
        model,
        normalization=after,
        origins=model.origins | {"channel order": _best_fit(best)},
        notes=[*model.notes, f"The channel order is BGR (--bgr): {_best_fit(best)}."],
    )


def _with_class_order(model: Model, assumed: ClassMatch, best: Trial) -> Model:
    if best.match is assumed:
        return model
    facts = ["class order", "labels"] if best.match.labels else ["class order"]
    origins = model.origins | dict.fromkeys(facts, _best_fit(best))
    return replace(model, labels=best.match.labels or model.labels, origins=origins)


def _best_fit(trial: Trial) -> str:
    return f"the best fit on --data ({_result(trial)})"


def _luck_of_gain(changed: Evaluation, assumed: Evaluation) -> float:
    """McNemar's exact test."""
    right, was_right = hits(changed), hits(assumed)
    return chance_of_at_least(int((right & ~was_right).sum()), int((right ^ was_right).sum()), 0.5)


def _misleading_loss(plan: ClassifyPlan, lost: list[int]) -> str | None:
    """Says how few images could be read, if a figure from so few would mislead."""
    if len(lost) == plan.image_count:
        return "no image"
    if not plan.data:
        return None
    totals, losses = Counter(plan.data.truth), Counter(plan.data.truth[each] for each in lost)
    names = plan.data.classes
    if gone := [names[each] for each in losses if losses[each] == totals[each]]:
        return f"no image of {some_of(gone)}"
    for each, count in losses.items():
        if count > max(_STRAY_FILES, _MOST_LOST_OF_A_CLASS * totals[each]):
            return f"only {totals[each] - count:,} of the {totals[each]:,} images of {names[each]}"
    if len(lost) > max(_STRAY_FILES, _MOST_LOST_OF_ALL * plan.image_count):
        return f"only {plan.image_count - len(lost):,} of the {plan.image_count:,} images"
    return None


def _with_progress(items: Iterable[T], on_progress: Progress) -> Iterator[T]:
    due_s = 0.0
    for done, item in enumerate(items):
        if time.monotonic() >= due_s:
            on_progress(done)
            due_s = time.monotonic() + _PROGRESS_S
        yield item


def score_spool() -> IO[bytes]:
    """Images × classes can outgrow a board's memory, and so can /tmp, which is often a tmpfs."""
    folder = str(places().data_dir) if places().data_dir.is_dir() else None
    return tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, dir=folder)


def class_ranks(
    spool: IO[bytes], class_count: int, truth: list[int], own: list[float]
) -> list[int]:
    """For each image, how many score at least its `own` score in its true class.

    The spool holds a float32 row of scores for each image.
    """
    classes = np.array(truth, np.int64)
    keys = _keys(classes, np.array(own, np.float32))
    order = np.argsort(keys)
    thresholds = keys[order]
    reached = np.zeros(len(keys) + 1, np.int64)  # scores, by how many thresholds they reach
    spool.seek(0)
    while chunk := spool.read(4 * class_count * max(1, _CHUNK_SCORES // class_count)):
        scores = np.frombuffer(chunk, np.float32).reshape(-1, class_count)
        positions = np.searchsorted(thresholds, _keys(np.arange(class_count), scores), "right")
        np.add.at(reached, positions.ravel(), 1)
    at_least = np.empty(len(keys), np.int64)
    at_least[order] = reached[::-1].cumsum()[::-1][1:]
    in_later_classes = len(keys) * (class_count - 1 - classes)
    return list((at_least - in_later_classes).tolist())


def _keys(classes: NDArray[np.int64], scores: NDArray[np.float32]) -> NDArray[np.int64]:
    """Sort by class, then by score: floats that are not negative order like their bits."""
    return np.asarray(classes.astype(np.int64) << 32 | np.abs(scores).view(np.int32))
