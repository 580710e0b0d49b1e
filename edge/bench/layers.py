"""Profiles models by operator: under the bench lock, with a worker for each."""

from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from edge.bench.lock import bench_lock
from edge.bench.workers import Send, call, load_patience_s
from edge.board.cpu import usable_cores
from edge.config.settings import load_settings
from edge.errors import DeviceError
from edge.models.family import reference_of
from edge.models.layers import Layers, findings, profile_layers, unprofiled
from edge.records.model import Model

_LOADS = 4  # the worker loads the model up to three times, and runs it a dozen times at least


def measure_layers(
    models: Sequence[Model], thread_counts: list[int] | None, on_wait: Callable[[str], None]
) -> list[Layers]:
    results = []
    with bench_lock(load_settings().lock_wait_s, on_wait):
        for threads in thread_counts or [usable_cores()]:
            profiles = [_profile(model, threads) for model in models]
            results += [_with_findings(models, profiles, index) for index in range(len(models))]
    return results


def _profile(model: Model, threads: int) -> Layers:
    try:
        return call(partial(_job, model, threads), _LOADS * load_patience_s(model.size_bytes))
    except DeviceError as error:
        return replace(unprofiled(model, threads), problem=str(error))


def _job(model: Model, threads: int, _: Send) -> Layers:
    return profile_layers(model, threads)


def _with_findings(models: Sequence[Model], profiles: list[Layers], index: int) -> Layers:
    sibling = reference_of(models, index)
    reference = None if sibling is None else profiles[sibling]
    if reference and reference.runtime != profiles[index].runtime:
        reference = None
    return replace(profiles[index], findings=findings(profiles[index], reference))
