"""The accuracy pass: one model over the images, through the code that is timed."""

import time
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from edge.frames.images import UnreadableImageError, read_ahead
from edge.frames.stream import Frame
from edge.measure.accuracy.answers import OTHER, Answerer
from edge.measure.accuracy.class_match import ClassMatch
from edge.measure.accuracy.class_ranks import class_ranks, score_spool
from edge.measure.accuracy.normalization_search import search, stratified_sample
from edge.measure.accuracy.plan import AccuracyPlan
from edge.models.classifier import Classifier
from edge.models.conventions import describe_normalization
from edge.records.model import Model
from edge.records.raw import Evaluation
from edge.wording import storable

_PROGRESS_S = 0.25
_NAME_SCALING = "Give --normalize, or --mean and --std."

Progress = Callable[[int], None]


def evaluate(
    plan: AccuracyPlan, index: int, model: Model, threads: int, on_progress: Progress
) -> tuple[Model, Evaluation]:
    """Returns the model too, with its normalisation if that had to be found."""
    if index in plan.problems:
        return model, Evaluation(model=index, problem=plan.problems[index])
    match = plan.matches[index]
    classifier = Classifier(model, threads)
    if model.normalization is None and match:
        model, problem = _find_normalization(plan, classifier, match, on_progress)
        if problem:
            return model, Evaluation(model=index, problem=problem)
    return model, _answer_all(plan, index, classifier, on_progress)


def _find_normalization(
    plan: AccuracyPlan, classifier: Classifier, match: ClassMatch, on_progress: Progress
) -> tuple[Model, str | None]:
    model = classifier.model
    truth = [match.of_data[each] for each in plan.truth]
    images = _readable(plan, stratified_sample(truth), classifier, [], lambda _: on_progress(0))
    sample = ((frame, truth[position]) for position, frame in images)
    best, is_convincing = search(classifier, match, sample, plan.bgr)
    result = f"{best.correct} of {len(best.truth)} sample images right"
    if not is_convincing:
        return model, (
            "No accuracy: the model does not say how to scale pixels, and no usual way beats "
            f"guessing (at best {result}). {_NAME_SCALING} Check the labels' order too."
        )
    classifier.use_normalization(best.normalization)
    origin = f"the best of the usual conventions on --data ({result})"
    note = f"Preprocessing is {describe_normalization(best.normalization)}: {origin}."
    return replace(
        model,
        normalization=best.normalization,
        origins=model.origins | {"normalization": origin},
        notes=[*model.notes, note],
    ), None


def _answer_all(
    plan: AccuracyPlan, index: int, classifier: Classifier, on_progress: Progress
) -> Evaluation:
    match = plan.matches[index]
    answerer = Answerer(classifier, match)
    found = Evaluation(model=index, classes=match.classes if match else [])
    images = _readable(plan, range(plan.image_count), classifier, found.unreadable, on_progress)
    own_scores = []
    with score_spool() as spool:
        for position, frame in images:
            truth = match.of_data[plan.truth[position]] if match else None
            answer = answerer.answer(frame, truth)
            found.outputs.append(answer.output)
            found.predicted.append(answer.predicted if match else answer.output)
            found.confidence.append(answer.confidence)
            if truth is not None:
                found.truth.append(truth)
                found.truth_rank.append(answer.truth_rank)
                own_scores.append(float(answer.scores[truth]))
                spool.write(answer.scores.tobytes())
        if found.truth:
            found.class_rank.extend(class_ranks(spool, len(found.classes), found.truth, own_scores))
    if not found.outputs:
        problem = f"No accuracy: no image could be read. The first is {found.unreadable[0]}."
        return replace(found, problem=problem)
    if set(found.outputs) == {OTHER} and classifier.model.precision != "int8":
        return Evaluation(model=index, problem=f"No accuracy: it answers NaN. {_NAME_SCALING}")
    return found


def _readable(
    plan: AccuracyPlan,
    positions: Sequence[int],
    classifier: Classifier,
    unreadable: list[str],
    on_progress: Progress,
) -> Iterator[tuple[int, Frame]]:
    paths = (plan.root / plan.files[position] for position in positions)
    frames = read_ahead(paths, classifier.decode_size())
    due_s = 0.0
    for done, (position, frame) in enumerate(zip(positions, frames, strict=True)):
        if time.monotonic() >= due_s:
            on_progress(done)
            due_s = time.monotonic() + _PROGRESS_S
        if isinstance(frame, UnreadableImageError):
            unreadable.append(storable(f"{plan.files[position]} ({frame.reason})"))
        else:
            yield position, frame
