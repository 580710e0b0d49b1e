"""The accuracy pass: one model over the images, through the code that is timed."""

import time
from collections.abc import Callable, Iterable, Iterator
from queue import SimpleQueue
from typing import TypeVar

from msgspec.structs import replace

from edge.errors import DeviceError
from edge.frames.ahead import map_ahead
from edge.frames.images import UnreadableImageError, read_ahead, read_image
from edge.measure.accuracy.answers import OTHER, Answer, Answerer
from edge.measure.accuracy.class_match import ClassMatch
from edge.measure.accuracy.class_ranks import class_ranks, score_spool
from edge.measure.accuracy.normalization_search import search, stratified_sample
from edge.measure.accuracy.plan import AccuracyPlan
from edge.models.classifier import Classifier
from edge.models.conventions import describe_normalization, normalization_flags
from edge.models.resize import source_size
from edge.records.model import Model
from edge.records.raw import Evaluation
from edge.wording import storable

_PROGRESS_S = 0.25
_MOST_COPIES = 4
_COPIED_BYTES = 20e6  # four copies of this much still fit a 512 MB board
_NAME_SCALING = "Give --normalize, or --mean and --std."

T = TypeVar("T")
Progress = Callable[[int], None]


def evaluate(
    plan: AccuracyPlan, index: int, model: Model, threads: int, on_progress: Progress
) -> tuple[Model, Evaluation]:
    """Returns the model too, with its normalisation if that had to be found."""
    if index in plan.problems:
        return model, Evaluation(model=index, problem=plan.problems[index])
    match = plan.matches[index]
    # A float file is the yardstick for its INT8 sibling, so it cannot rely on that one's word.
    is_borrowed = model.normalization_inferred and model.precision != "int8"
    if match and (model.normalization is None or is_borrowed):
        model, problem = _find_normalization(plan, Classifier(model, threads), match, on_progress)
        if problem:
            return model, Evaluation(model=index, problem=problem, at_chance=True)
    return model, _answer_all(plan, index, model, threads, on_progress)


def _find_normalization(
    plan: AccuracyPlan, classifier: Classifier, match: ClassMatch, on_progress: Progress
) -> tuple[Model, str | None]:
    model = classifier.model
    truth = [match.of_data[each] for each in plan.truth]
    positions = stratified_sample(truth)
    frames = read_ahead((plan.root / plan.files[each] for each in positions), source_size(model))
    images = _with_progress(zip(frames, positions, strict=True), lambda _: on_progress(0))
    sample = ((f, truth[each]) for f, each in images if not isinstance(f, UnreadableImageError))
    best, is_convincing = search(classifier, match, sample, plan.bgr)
    result = f"{best.correct} of {len(best.truth)} sample images right"
    if not is_convincing:
        return model, (
            "No accuracy: the model does not say how to scale pixels, and no usual way beats "
            f"guessing (at best {result}). {_NAME_SCALING} Check the labels' order too."
        )
    origin = f"the best of the usual conventions on --data ({result})"
    name = describe_normalization(best.normalization)
    flags = normalization_flags(best.normalization)
    note = f"Preprocessing is {name} ({flags}): {origin}."
    return replace(
        model,
        normalization=best.normalization,
        normalization_inferred=False,
        origins=model.origins | {"normalization": origin},
        notes=[*model.notes, note],
    ), None


def _answer_all(
    plan: AccuracyPlan, index: int, model: Model, threads: int, on_progress: Progress
) -> Evaluation:
    match = plan.matches[index]
    found = Evaluation(model=index, classes=match.classes if match else [])
    answers = _with_progress(_answers(plan, match, model, threads), on_progress)
    own_scores = []
    with score_spool() as spool:
        for position, answer in enumerate(answers):
            if isinstance(answer, UnreadableImageError):
                found.unreadable.append(storable(f"{plan.files[position]} ({answer.reason})"))
                continue
            found.outputs.append(answer.output)
            found.predicted.append(answer.predicted if match else answer.output)
            found.confidence.append(answer.confidence)
            if match:
                truth = match.of_data[plan.truth[position]]
                found.truth.append(truth)
                found.truth_rank.append(answer.truth_rank)
                own_scores.append(float(answer.scores[truth]))
                spool.write(answer.scores.tobytes())
        if found.truth:
            found.class_rank.extend(class_ranks(spool, len(found.classes), found.truth, own_scores))
    if not found.outputs:
        problem = f"No accuracy: no image could be read. The first is {found.unreadable[0]}."
        return replace(found, problem=problem)
    if set(found.outputs) == {OTHER} and model.precision != "int8":
        raise DeviceError(f"the model answered NaN to every image. {_NAME_SCALING}")
    return found


def _answers(
    plan: AccuracyPlan, match: ClassMatch | None, model: Model, threads: int
) -> Iterator[Answer | UnreadableImageError]:
    """Copies of a small model, one a core, outrun one copy on all cores: none waits for another."""
    copies = min(threads, _MOST_COPIES) if model.size_bytes <= _COPIED_BYTES else 1
    free: SimpleQueue[Answerer] = SimpleQueue()
    for _ in range(copies):
        free.put(Answerer(Classifier(model, threads // copies), match))

    def answer(position: int) -> Answer | UnreadableImageError:
        try:
            frame = read_image(plan.root / plan.files[position], source_size(model))
        except UnreadableImageError as error:
            return error
        answerer = free.get()
        try:
            return answerer.answer(frame, match.of_data[plan.truth[position]] if match else None)
        finally:
            free.put(answerer)

    return map_ahead(answer, range(plan.image_count), max(2, copies))


def _with_progress(items: Iterable[T], on_progress: Progress) -> Iterator[T]:
    due_s = 0.0
    for done, item in enumerate(items):
        if time.monotonic() >= due_s:
            on_progress(done)
            due_s = time.monotonic() + _PROGRESS_S
        yield item
