"""A run document from elsewhere: only its observations are kept, and only if they can be true."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import pairwise

import msgspec
import numpy as np
from msgspec.structs import asdict, replace

from edge.analyse.document import analyse, summarise
from edge.config import values
from edge.errors import ExitCode, InputError
from edge.parsing.user_file import as_text
from edge.records.board import Machine
from edge.records.raw import COMMAND, FORMAT, Evaluation, Plan, RawRun, Window, Work
from edge.records.results import Check, Document, Summary
from edge.runtimes import RUNTIMES
from edge.tasks import TASKS

_EXPORT = "Export the run with `edge report RUN --format json`."
_MOST_VARIANTS = 2000
_LARGEST_FIGURE = 1e15


class _Envelope(msgspec.Struct):
    format: int
    raw: msgspec.Raw = msgspec.Raw(b"null")


class _Labels(msgspec.Struct):
    """The raw plan repeats these, but someone who relabels a run edits them here."""

    id: str | None = None
    name: str | None = None
    started: str | None = None
    machine: Machine | None = None
    check: Check | None = None


def read_run(content: bytes, where: str) -> tuple[RawRun, Summary]:
    try:
        text = as_text(content)  # PowerShell saves `ssh pi edge report --json > FILE` as UTF-16
        envelope = msgspec.json.decode(text, type=_Envelope)
        if envelope.format > FORMAT:
            raise InputError(
                f"{where} has format {envelope.format}, and this edge-profiler reads up to "
                f"{FORMAT}. Upgrade edge-profiler here."
            )
        raw = msgspec.json.decode(envelope.raw, type=RawRun)
        labels = asdict(msgspec.json.decode(text, type=_Labels))
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{where} is not a whole run document ({error}). {_EXPORT}") from None
    check = labels.pop("check")
    given = {label: value for label, value in labels.items() if value is not None}
    plan = replace(raw.plan, **given, origin="import", scheduled=False)
    try:
        raw.plan = replace(plan, started=_in_utc(plan.started))
        return raw, summarise(_analysed(raw, check))
    except (ArithmeticError, LookupError, ValueError) as error:
        raise InputError(f"{where} holds a run that cannot be true ({error}). {_EXPORT}") from None


def _in_utc(started: str) -> str:
    """Runs are ordered by this text, so it has one form."""
    moment = datetime.fromisoformat(started)
    if moment.tzinfo is None or not 1970 <= moment.year <= 9000:
        raise ValueError("its start has no time zone, or is out of range")
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def _analysed(raw: RawRun, check: Check | None) -> Document:
    if fault := next(_faults(raw), None):
        raise ValueError(fault)
    if check and check.exit_code not in list(ExitCode):
        raise ValueError("its check has an unknown exit code")
    with np.errstate(all="raise"):
        document = analyse(raw, check)
    # JSON has no NaN or infinity, so one that the analysis made does not survive the trip.
    if msgspec.json.decode(msgspec.json.encode(document), type=Document) != document:
        raise ValueError("a figure is not finite")
    msgspec.msgpack.encode(raw)  # the store's integers end at 64 bits
    return document


def _faults(raw: RawRun) -> Iterator[str]:
    yield from _plan_faults(raw.plan)
    if raw.status == "complete" and not raw.plan.variants:
        yield "it has no variants"
    for number, window in enumerate(raw.windows, 1):
        yield from (f"window {number}: {fault}" for fault in _window_faults(window, raw.plan))
    if len({each.model for each in raw.evaluations}) != len(raw.evaluations):
        yield "a model has two sets of answers"
    for evaluation in raw.evaluations:
        yield from _evaluation_faults(evaluation, raw.plan)


def _plan_faults(plan: Plan) -> Iterator[str]:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", plan.id):
        yield "its id is not up to 64 letters, digits and dashes"
    try:
        values.name(plan.name)
    except ValueError as error:
        yield f"its series is not {error}"
    if max(len(plan.variants), len(plan.models)) > _MOST_VARIANTS:
        yield f"it has over {_MOST_VARIANTS} variants"
    if min(plan.machine.cores, plan.rounds or 1) < 1:
        yield "it has no cores or no rounds"
    known = [COMMAND] if plan.commands else RUNTIMES
    if any(model.runtime not in known for model in plan.models):
        yield f"a model's runtime is none of {', '.join(RUNTIMES)}"
    if any(model.task not in TASKS for model in plan.models):
        yield f"a model's task is none of {', '.join(TASKS)}"
    for variant in plan.variants:
        if not 0 <= variant.model < len(plan.models):
            yield "a variant names a model that is not listed"
        if variant.threads < 1 or (variant.fps is not None and variant.fps <= 0):
            yield "a variant's threads or frame rate are not above zero"


def _window_faults(window: Window, plan: Plan) -> Iterator[str]:
    if window.variant is not None and not 0 <= window.variant < len(plan.variants):
        yield "its variant is not listed"
    if window.end_s <= window.start_s and (window.work or window.variant is None):
        yield "it ends before it starts"
    if window.work and not _is_possible(window.work):
        yield "a count, a time or the memory is out of range"
    if not all(0 <= sample.power_w < _LARGEST_FIGURE for sample in window.trace.power):
        yield "a power sample is out of range"
    if any(a.time_s > b.time_s for a, b in pairwise(window.trace.power)):
        yield "its power samples are out of order"


def _is_possible(work: Work) -> bool:
    positive = [work.images, work.latency_mean_ms, work.peak_rss_mb, len(work.latency_quantiles_ms)]
    others = [work.cpu_s, work.busy_s, work.dropped, *work.latency_quantiles_ms]
    return min(positive) > 0 and min(others) >= 0 and max(positive + others) < _LARGEST_FIGURE


def _evaluation_faults(answers: Evaluation, plan: Plan) -> Iterator[str]:
    if not 0 <= answers.model < len(plan.models):
        yield "answers name a model that is not listed"
    if not answers.truth:
        return
    per_image = (answers.predicted, answers.confidence, answers.truth_rank, answers.class_rank)
    if any(len(column) != len(answers.truth) for column in per_image):
        yield "a model's answers do not cover every image"
    classes = range(len(answers.classes))
    if any(each not in classes for each in answers.truth) or any(
        each != -1 and each not in classes for each in answers.predicted
    ):
        yield "an answer names a class that is not listed"
