"""The accuracy pass: scores each model on the images, in a worker of its own."""

import time
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from edge.bench.live import Publisher
from edge.bench.workers import Send, call, load_patience_s
from edge.board.cpu import usable_cores
from edge.errors import DeviceError
from edge.models.family import (
    completed_by_siblings,
    is_as_given,
    is_full_precision,
    like_reference,
    reference_of,
    source_suffix,
)
from edge.records.model import Model
from edge.records.raw import Evaluation
from edge.tasks import TASKS, why_withheld
from edge.tasks.planner import AccuracyPass, Plan

_PROGRESS_S = 0.25


def score_models(
    models: list[Model], accuracy: AccuracyPass, publisher: Publisher
) -> tuple[list[Model], list[Evaluation]]:
    """Also returns the models, since the data may have settled their preprocessing."""
    models = list(models)
    evaluations: list[Evaluation] = []
    plans = {
        index: plan
        for index, model in enumerate(models)
        if (plan := accuracy.plan_of(index)) and not model.failure
    }
    # References first: the others are judged with the preprocessing that suits theirs.
    for done, index in enumerate(sorted(plans, key=partial(_references_above, models))):
        plan = plans[index]
        may_search = not _follow_reference(models, index, plan)
        model, reference = models[index], reference_of(models, index)
        # What kept its reference from a score would make its own a guess.
        problems = (each.problem for each in evaluations if each.model == reference)
        if not may_search and (problem := next(problems, None)):
            evaluations.append(Evaluation(model=index, problem=problem))
            continue
        publisher.begin(phase="accuracy", subject=Path(model.file).name)

        def show(share: float, done: int = done) -> None:
            publisher.advance(fraction=(done + share) / len(plans))

        job = partial(_accuracy_job, plan, index, model, usable_cores(), may_search)
        patience_s = load_patience_s(model.size_bytes)
        try:
            models[index], evaluation, match = call(job, patience_s, show, runtime=model.runtime)
        except DeviceError as error:
            models[index] = replace(model, failure=f"while it was scored on the photos, {error}")
        else:
            evaluations.append(evaluation)
            if match:
                plan.matches[index] = match
        models = completed_by_siblings(models)
    return models, evaluations


def _references_above(models: list[Model], index: int) -> int:
    """An INT8 file's reference may have one of its own, on another runtime."""
    reference = reference_of(models, index)
    return 0 if reference is None else 1 + _references_above(models, reference)


def _follow_reference(models: list[Model], index: int, plan: Plan) -> bool:
    """Gives a variant what its reference settled on, if that has settled.

    A search of its own could hide the very damage that the verdict is there to show.
    """
    reference = reference_of(models, index)
    if reference is None or why_withheld(models[reference]):
        return False
    own = models[index]
    if is_full_precision(own) and is_as_given(own) and not source_suffix(own):
        return False  # another exporter may have built its scaling in
    model = like_reference(models[index], models[reference])
    models[index] = model = TASKS[model.task].read_like(model, models[reference])
    if plan.matches.get(index) and model.labels == models[reference].labels:
        plan.matches[index] = plan.matches.get(reference) or plan.matches[index]
    return True


def _accuracy_job(
    plan: Plan, index: int, model: Model, threads: int, may_search: bool, send: Send
) -> tuple[Model, Evaluation, Any]:
    due_s = 0.0

    def report(images: int) -> None:
        nonlocal due_s
        if time.monotonic() >= due_s:
            send(images / plan.image_count, load_patience_s(model.size_bytes))
            due_s = time.monotonic() + _PROGRESS_S

    model, evaluation = plan.evaluate(index, model, threads, report, may_search)
    return model, evaluation, plan.matches.get(index)
