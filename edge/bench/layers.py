"""Where a model's time goes, by operator, and what that says about its INT8 form."""

import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import asdict, replace

from edge.bench.lock import bench_lock
from edge.bench.workers import Send, call, load_patience_s
from edge.board.cpu import usable_cores
from edge.config.settings import load_settings
from edge.errors import DeviceError
from edge.models.family import reference_of
from edge.records.model import Model
from edge.runtimes import RUNTIMES
from edge.runtimes.session import Operator, Trace
from edge.tasks.pipeline import warmed_up
from edge.wording import some_of

_BUDGET_S = 1.0
_FEWEST_RUNS, _MOST_RUNS = 5, 100
_WORTH_FIXING = 0.1  # of the time
# Models are profiled one after the other, so a smaller ratio may be drift.
_CLEARLY_SLOWER = 1.15
_LOADS = 4  # the worker loads the model up to three times, and runs it a dozen times at least


class OperatorTime(Operator, frozen=True, kw_only=True):
    count: int
    time_ms: float  # of all `count` together, for one image
    share: float


class Layers(Struct, frozen=True, kw_only=True):
    model: str
    file: str
    runtime: str
    precision: str
    arithmetic: str = ""
    threads: int
    runs: int = 0
    fastest_ms: float | None = None  # a whole run, with the profiler off
    operators: list[OperatorTime] = []  # slowest first
    outside_int8: dict[str, int] = {}  # operator -> how many, in an INT8 model
    outside_xnnpack: dict[str, int] = {}
    findings: list[str] = []
    problem: str | None = None


def _profile_job(model: Model, blank: Layers, _: Send) -> Layers:
    """Runs in a worker, since a profiler may free nothing."""
    pipeline = warmed_up(model, blank.threads)
    times_s: list[float] = []
    while len(times_s) < _FEWEST_RUNS or (len(times_s) < _MOST_RUNS and sum(times_s) < _BUDGET_S):
        start_s = time.perf_counter()
        pipeline.infer()
        times_s.append(time.perf_counter() - start_s)
    image = pipeline.input_tensor()
    del pipeline
    trace = RUNTIMES[model.runtime].trace(model, blank.threads, image, len(times_s))
    operators = _by_operator(trace)
    outside_xnnpack: Counter[str] = Counter()
    for operator in operators:
        if operator.in_xnnpack is False:
            outside_xnnpack[operator.operator] += operator.count
    return replace(
        blank,
        runs=len(times_s),
        fastest_ms=1000 * min(times_s),
        operators=operators,
        outside_int8=dict(trace.in_float.most_common()) if model.precision == "int8" else {},
        outside_xnnpack=dict(outside_xnnpack),
    )


def _by_operator(trace: Trace) -> list[OperatorTime]:
    medians_ms = defaultdict(list)
    for operator, times_ms in trace.steps:
        medians_ms[operator].append(statistics.median(times_ms))
    total_ms = sum(map(sum, medians_ms.values())) or 1
    rows = [
        OperatorTime(**asdict(operator), count=len(ms), time_ms=sum(ms), share=sum(ms) / total_ms)
        for operator, ms in medians_ms.items()
    ]
    return sorted(rows, key=lambda row: -row.time_ms)


def findings(layers: Layers, reference: Layers | None) -> list[str]:
    """Why the model is slow. `reference` is its FP32 sibling on the same runtime."""
    if layers.problem:
        return []
    return [*_against(layers, reference), *_outside_int8(layers), *_outside_xnnpack(layers)]


def _against(layers: Layers, reference: Layers | None) -> Iterator[str]:
    if reference and reference.fastest_ms and layers.fastest_ms:
        ratio = layers.fastest_ms / reference.fastest_ms
        if ratio > _CLEARLY_SLOWER:
            yield f"It is slower than its FP32 sibling: about {ratio:.1f} times the time."


def _outside_int8(layers: Layers) -> Iterator[str]:
    if layers.precision != "int8":
        if layers.precision.startswith("w"):
            yield "Its weights are quantised, but values pass between its layers in more bits."
        return
    if not layers.outside_int8:
        yield "Every operator computes in INT8."
        return
    share = _share(row for row in layers.operators if row.precision in ("fp32", "fp16"))
    conversions = _share(row for row in layers.operators if row.is_conversion)
    yield (
        f"Outside INT8: {_listing(layers.outside_int8)}. Float operators take {share:.0%} of the "
        f"time, and converting to and from them {conversions:.0%}."
    )
    yield from _advice(layers, layers.outside_int8, share + conversions)


def _outside_xnnpack(layers: Layers) -> Iterator[str]:
    runtime = RUNTIMES[layers.runtime]
    if not runtime.uses_xnnpack:
        return
    if not layers.outside_xnnpack:
        yield "XNNPACK runs every operator."
        return
    share = _share(row for row in layers.operators if row.in_xnnpack is False)
    yield (
        f"Outside XNNPACK: {_listing(layers.outside_xnnpack)}. "
        f"{runtime.title}'s own kernels run these, in {share:.0%} of the time."
    )
    yield from _advice(layers, layers.outside_xnnpack, share)


def _advice(layers: Layers, operators: Mapping[str, int], share: float) -> list[str]:
    advice = RUNTIMES[layers.runtime].advice
    known = [advice[name] for name in operators if name in advice]
    return known[:1] if share >= _WORTH_FIXING else []


def _share(rows: Iterable[OperatorTime]) -> float:
    return sum(row.share for row in rows)


def _listing(counts: Mapping[str, int]) -> str:
    return some_of([f"{count} {name}" for name, count in counts.items()], 8)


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
    blank = Layers(
        model=model.name,
        file=model.file,
        runtime=model.runtime,
        precision=model.precision,
        arithmetic=model.arithmetic,
        threads=threads,
    )
    patience_s = _LOADS * load_patience_s(model.size_bytes)
    try:
        return call(partial(_profile_job, model, blank), patience_s, runtime=model.runtime)
    except DeviceError as error:
        return replace(blank, problem=str(error))


def _with_findings(models: Sequence[Model], profiles: list[Layers], index: int) -> Layers:
    sibling = reference_of(models, index)
    reference = None if sibling is None else profiles[sibling]
    if reference and reference.runtime != profiles[index].runtime:
        reference = None
    return replace(profiles[index], findings=findings(profiles[index], reference))
