"""Decides which task a model has."""

import dataclasses
from contextlib import suppress

from msgspec.structs import replace

from edge.config.bundle import BUNDLE_FILE
from edge.errors import InputError, OutOfScopeError
from edge.parsing.metadata import Metadata
from edge.records.model import Family, Model
from edge.runtimes.graph import Graph
from edge.runtimes.image_input import describe_tensors
from edge.tasks.classify import Classify
from edge.tasks.classify.outputs import RivalScoresError
from edge.tasks.detect import Detect
from edge.tasks.other import Other
from edge.tasks.task import Task


def with_task(model: Model, graph: Graph, said: Metadata, stated: Family | None) -> Model:
    """`said` sums the bundle, the metadata and the files beside it. `stated` is the bundle's."""
    # A file beside it may be another model's, so it cannot overrule a shape that the graph gives.
    has_shapes = all(output.shape for output in graph.outputs)
    claimed = Detect.name if stated else graph.metadata.task if has_shapes else said.task
    model = _recognised(model, dataclasses.replace(graph, metadata=said), claimed)
    if stated and not (model.detector and model.detector.family == stated):
        raise InputError(
            f"{BUNDLE_FILE} says that {model.file} is of the family {stated}, but it gives "
            f"{describe_tensors(graph.outputs)}, which that family does not. "
            "Correct `family` under `detector`, or leave it out."
        )
    return model


def _recognised(model: Model, graph: Graph, claimed: str | None) -> Model:
    if claimed in (None, Classify.name):
        try:
            return _as(Classify(), model, graph)
        except RivalScoresError as error:
            model = replace(model, notes=[str(error)])
        except OutOfScopeError:
            pass
    if graph.metadata.task in (None, Classify.name, Detect.name):
        with suppress(OutOfScopeError):
            return _as(Detect(), model, graph)
    return _as(Other(), model, graph)


def _as(task: Task, model: Model, graph: Graph) -> Model:
    return task.with_outputs(replace(model, task=task.name), graph)
