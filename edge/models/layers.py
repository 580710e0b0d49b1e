"""Where a model's time goes, by operator, and what that says about its INT8 form."""

import importlib
import statistics
import time
from collections import Counter, defaultdict

from msgspec import Struct, structs

from edge.models.classifier import warmed_up
from edge.models.operators import Operator, Trace
from edge.records.model import Model, Runtime

_PROFILERS = {"litert": "edge.models.litert_profiler", "onnxruntime": "edge.models.onnx_profiler"}
_BUDGET_S = 1.0
_FEWEST_RUNS, _MOST_RUNS = 5, 100


class OperatorTime(Operator, frozen=True, kw_only=True):
    count: int
    time_ms: float  # of all `count` together, for one image
    share: float


class Layers(Struct, frozen=True, kw_only=True):
    model: str
    file: str
    runtime: Runtime
    precision: str
    threads: int
    runs: int = 0
    fastest_ms: float | None = None  # a whole run, with the profiler off
    operators: list[OperatorTime] = []  # slowest first
    outside_int8: dict[str, int] = {}  # operator -> how many, in an INT8 model
    outside_xnnpack: dict[str, int] = {}
    findings: list[str] = []
    problem: str | None = None


def unprofiled(model: Model, threads: int) -> Layers:
    return Layers(
        model=model.name,
        file=model.file,
        runtime=model.runtime,
        precision=model.precision,
        threads=threads,
    )


def profile_layers(model: Model, threads: int) -> Layers:
    """Loads a runtime, and with LiteRT frees nothing: for a worker process."""
    classifier = warmed_up(model, threads)
    times_s: list[float] = []
    while len(times_s) < _FEWEST_RUNS or (len(times_s) < _MOST_RUNS and sum(times_s) < _BUDGET_S):
        start_s = time.perf_counter()
        classifier.infer()
        times_s.append(time.perf_counter() - start_s)
    image = classifier.input_tensor()
    del classifier
    profiler = importlib.import_module(_PROFILERS[model.runtime])
    trace: Trace = profiler.trace(model, threads, image, len(times_s))
    operators = _by_operator(trace)
    outside_xnnpack: Counter[str] = Counter()
    for operator in operators:
        if operator.in_xnnpack is False:
            outside_xnnpack[operator.operator] += operator.count
    return structs.replace(
        unprofiled(model, threads),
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
        OperatorTime(
            **structs.asdict(operator), count=len(ms), time_ms=sum(ms), share=sum(ms) / total_ms
        )
        for operator, ms in medians_ms.items()
    ]
    return sorted(rows, key=lambda row: -row.time_ms)
