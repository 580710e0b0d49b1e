"""The accuracy pass: one model over the images, through the code that is timed."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from edge.errors import DeviceError
from edge.frames.images import UnreadableImageError, map_ahead, read_ahead, read_image
from edge.frames.stream import Frame
from edge.models.preprocess import source_size
from edge.records.model import Model
from edge.records.raw import Evaluation
from edge.tasks.classify.accuracy import can_show_guessing, hits, is_at_chance
from edge.tasks.classify.classifier import Classifier
from edge.tasks.classify.findings import with_class_order, with_pixels, with_scaling
from edge.tasks.classify.labelled import LabelledSet
from edge.tasks.classify.matching import ClassMatch, possible_matches
from edge.tasks.classify.plan import ClassifyPlan
from edge.tasks.classify.ranks import class_ranks, score_spool
from edge.tasks.classify.search import (
    OTHER,
    Answer,
    AnswerReader,
    SearchResult,
    Trial,
    search,
    stratified_sample,
    trials_for,
)
from edge.tasks.pipeline import Copies
from edge.tasks.plan import Progress, unscored
from edge.tasks.statistics import chance_of_at_least, is_misleading_loss
from edge.wording import some_of, storable

_NAME_SCALING = "Give --normalize, or --mean and --std"
_ONE_CLASS = (
    "it does not say how to scale pixels, and images of one class cannot show how. "
    f"{_NAME_SCALING}, or add a second class to --data"
)
# The accepted chance of a needless change, if the assumed settings were at chance and if not.
_FALSE_REPAIR_RATE, _FALSE_IMPROVEMENT_RATE = 0.05, 0.01
_FALSE_ORDER_RATE = 0.2  # the assumed order of the classes was itself only a guess
_MOST_LOST_OF_A_CLASS = 0.5


def evaluate(
    plan: ClassifyPlan,
    index: int,
    model: Model,
    threads: int,
    on_progress: Progress,
    may_search: bool,
) -> tuple[Model, Evaluation]:
    scorer = _Scorer(plan, index, threads, on_progress)
    match = plan.matches[index]
    if not (match and may_search):
        return model, scorer.answer_all(model, match)
    # Any setting that makes the model always name a lone class would seem to fit.
    if len({match.of_data[each] for each in scorer.data.truth}) == 1:
        if model.normalization:
            return model, scorer.answer_all(model, match)
        return model, unscored(index, model, _ONE_CLASS)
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
            model = with_scaling(with_class_order(model, match, best), result)
            return model, self.answer_all(model, best.match)
        evaluation = self.answer_all(model, match, is_scaled=bool(model.normalization))
        if model.normalization or evaluation.problem:
            return model, evaluation
        cause = (
            "it does not say how to scale pixels, and no usual way beats guessing "
            f"(at best {best.result}). {_NAME_SCALING}, and check the order of its labels"
        )
        at_chance = can_show_guessing(evaluation.truth)
        return model, replace(unscored(self.index, model, cause), at_chance=at_chance)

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
        changed = with_pixels(with_class_order(model, match, best), result)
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
        own_scores, lost = [], []
        with score_spool() as spool:
            for position, answer in enumerate(self._answers(model, match)):
                self.on_progress(position)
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
            cause = (
                f"{loss} could be read. The first that could not is {found.unreadable[0]}. "
                "Save those as JPEG or PNG, or take them out"
            )
            return replace(unscored(self.index, model, cause), unreadable=found.unreadable)
        if set(found.outputs) == {OTHER} and model.precision != "int8" and is_scaled:
            raise DeviceError(f"it answered NaN to every image. {_NAME_SCALING}")
        return replace(found, at_chance=is_at_chance(found))

    def _answers(
        self, model: Model, match: ClassMatch | None
    ) -> Iterator[Answer | UnreadableImageError]:
        plan, reader = self.plan, AnswerReader(model.class_count, match)
        copies = Copies(Classifier, model, self.threads, plan.image_count)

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

        def sample() -> Iterator[tuple[Frame, int]]:
            for frame, position in images:
                self.on_progress(0)
                if not isinstance(frame, UnreadableImageError):
                    yield frame, data.truth[position]

        return search(Classifier(model, self.threads), trials, sample())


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
        if is_misleading_loss(count, totals[each], _MOST_LOST_OF_A_CLASS):
            return f"only {totals[each] - count:,} of the {totals[each]:,} images of {names[each]}"
    if is_misleading_loss(len(lost), plan.image_count):
        return f"only {plan.image_count - len(lost):,} of the {plan.image_count:,} images"
    return None
