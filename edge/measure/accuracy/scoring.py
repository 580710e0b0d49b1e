"""Scores each model in a worker of its own."""

from functools import partial
from pathlib import Path

from msgspec.structs import replace

from edge.errors import DeviceError
from edge.measure.accuracy.plan import AccuracyPlan
from edge.measure.plan import usable_cores
from edge.measure.process import Send, call, load_patience_s
from edge.measure.publisher import Publisher
from edge.models.family import share_within_families
from edge.records.model import Model
from edge.records.raw import Evaluation


def score_models(
    models: list[Model], accuracy: AccuracyPlan, publisher: Publisher
) -> tuple[list[Model], list[Evaluation]]:
    """Also returns the models, since the data may have settled their preprocessing."""
    models = list(models)
    evaluations = []
    wanted = [i for i, model in enumerate(models) if accuracy.wanted(i) and not model.failure]
    # Float files first: an INT8 file is judged with the preprocessing that suits its sibling.
    for done, index in enumerate(sorted(wanted, key=lambda i: models[i].precision == "int8")):
        model = models[index]
        publisher.begin(phase="accuracy", subject=Path(model.file).name)

        def show(images: int, done: int = done) -> None:
            share = min(1.0, images / accuracy.image_count)
            publisher.advance(fraction=(done + share) / len(wanted))

        job = partial(_accuracy_job, accuracy, index, model, usable_cores())
        try:
            models[index], evaluation = call(job, load_patience_s(model.size_bytes), show)
        except DeviceError as error:
            models[index] = replace(model, failure=f"while taking accuracy, {error}")
        else:
            evaluations.append(evaluation)
        models = share_within_families(models)
    return models, evaluations


def _accuracy_job(
    accuracy: AccuracyPlan, index: int, model: Model, threads: int, send: Send
) -> tuple[Model, Evaluation]:
    from edge.measure.accuracy.evaluate import evaluate

    patience_s = load_patience_s(model.size_bytes)
    return evaluate(accuracy, index, model, threads, lambda images: send(images, patience_s))
