"""A comparison of runs in words: the verdict that cron and the journal get."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from pathlib import PurePath
from typing import NamedTuple

from msgspec.structs import replace

from edge.analyse.changes import TIMED
from edge.analyse.document import summarise
from edge.analyse.naming import remark_lines, variant_name
from edge.analyse.ranking import gap_in_words, inverse
from edge.analyse.verdicts import EXIT_CODES, Judge
from edge.records.raw import COMMAND
from edge.records.results import (
    Against,
    Cause,
    Change,
    Check,
    Comparison,
    Document,
    Interval,
    Summary,
    VariantComparison,
)
from edge.report.columns import (
    COMMAND_ENERGY,
    COMMAND_TIME,
    ENERGY,
    RESULTS,
    Column,
    quality_column,
)
from edge.report.text import change, figure, places_for
from edge.wording import LARGE_GAP, counted, printable

_COLUMNS = {column.field: column for column in RESULTS}
_HEADLINES = {
    "failed": "{count} failed",
    "missing": "{count} of the baseline went missing",
    "regression": "regression in {count}",
    "no verdict": "no verdict on {count}",
    "improvement": "passed, and {count} improved",
    "unchanged": "passed, with no change from the baseline",
    "new": "passed; this first run starts the baseline",
}

_CAUSES: dict[Cause, str] = {
    "runtime": "the runtime is slower: a fixed control workload beside it did not slow as much",
    "board": "the board is slower: a fixed control workload that uses no runtime slowed too",
    "drift": "it ran slower, but no slower beside a fixed control workload, so the board drifted",
}


def gated(document: Document) -> Document:
    """With the verdict of `--against` and `--min-accuracy`, which the run alone decides."""
    plan = document.raw.plan
    is_gated = plan.is_gate or plan.limits.min_accuracy is not None
    if document.check or not is_gated or document.status != "complete":
        return document
    run = summarise(document)
    comparison = Judge(lambda _: document.raw, plan.limits).compare([], run)
    passed = "passed, at no more cost" if plan.is_gate and not plan.accuracy_only else "passed"
    wording = {"unchanged": passed, "new": passed}
    wording |= {} if plan.is_gate else {"regression": "{count} under --min-accuracy"}
    return replace(document, check=check_of(comparison, run, wording))


def check_of(comparison: Comparison, run: Summary, wording: Mapping[str, str] = {}) -> Check:
    exit_code = EXIT_CODES[comparison.verdict]
    outcome = {**_HEADLINES, **wording}[comparison.verdict].format(
        count=variants_judged(comparison)
    )
    details = [*_findings(comparison, run), *problems_of(comparison)]
    if comparison.baseline and (exit_code or comparison.differences):
        changed = "; ".join(comparison.differences) or "nothing that is recorded"
        details.append(f"Changed since the baseline: {changed}")
    has_moved = exit_code or comparison.verdict == "improvement"
    if has_moved and comparison.baseline and all(row.status == "ok" for row in run.results):
        details.append(f"If this is the new normal: edge history --accept {run.id}")
    return Check(
        exit_code=int(exit_code),
        headline=printable(f"{run.name}: {outcome} (run {run.id})"),
        details=[printable(line) for line in details],
        regressed=[
            at for at, each in enumerate(comparison.variants) if each.verdict == "regression"
        ],
    )


def fresh_start_of(run: Summary) -> Check:
    return Check(
        exit_code=0,
        headline=printable(
            f"{run.name}: passed; the method has changed, so this run starts a new baseline "
            f"(run {run.id})"
        ),
        details=["Rows whose figures the change moves were not compared with the old baseline."],
    )


def acceptance_of(run: Summary) -> Check:
    headline = f"{run.name}: run {run.id} is accepted as the baseline on {run.machine.hostname}"
    earlier = (
        [f"It was judged as: {run.check.headline}"] if run.check and run.check.exit_code else []
    )
    return Check(exit_code=0, headline=printable(headline), details=earlier)


def variants_judged(comparison: Comparison) -> str:
    """How many variants share the whole comparison's verdict."""
    count = sum(variant.verdict == comparison.verdict for variant in comparison.variants)
    return counted(count, "variant")


def problems_of(comparison: Comparison) -> list[str]:
    return remark_lines(comparison.variants, lambda variant: variant.problems)


def _findings(comparison: Comparison, run: Summary) -> Iterator[str]:
    basis = run.power.basis
    for variant, row in zip_longest(comparison.variants, run.results):
        name = variant_name(variant, comparison.variants)
        if variant.verdict == "missing":
            yield f"{name}: in the baseline, but not in this run"
        elif variant.verdict == "new" and comparison.baseline:
            yield f"{name}: new, with nothing to be judged against yet"
        against = row.against if row and not variant.cause else None
        moved = [
            each
            for each in variant.changes
            # A new file's accuracy is news even where it held.
            if each.verdict in ("regression", "improvement")
            or (against and each.metric == "accuracy")
        ]
        if against and against.pairs:
            yield f"{name}: {_ratios(against, row.file, basis)}"
            moved = [each for each in moved if each.metric not in TIMED]
        if moved:
            yield f"{name}: {', '.join(_movement(each, variant, basis) for each in moved)}"
    yield from remark_lines(comparison.variants, lambda it: [_CAUSES[it.cause]] if it.cause else [])


def _ratios(against: Against, new_file: str, basis: str) -> str:
    energy, speed = against.energy_ratio, against.throughput_ratio
    gaps = [_paired_gap(energy, f"{basis} energy"), _paired_gap(speed and inverse(speed), "time")]
    rounds = counted(against.pairs, "paired round")
    old = PurePath(against.file)
    name = PurePath(*old.parts[-2:]) if old.name == PurePath(new_file).name else old.name
    return f"{' and '.join(gaps)}, in {rounds} against the old {name}"


def _paired_gap(times: Interval | None, what: str) -> str:
    """With its interval, which a gate's verdict rests on."""
    if times is None or times.low is None or times.high is None:
        return gap_in_words(times, what) if times else f"unknown {what}"
    ends = times.low, times.high
    if times.value >= LARGE_GAP or times.value <= 1 / LARGE_GAP:
        shown = [
            figure(it, 2) for it in sorted(end if times.value > 1 else 1 / end for end in ends)
        ]
    else:
        shown = [f"{end - 1:+z.{places_for((times.high - times.low) / 2)}%}" for end in ends]
    return f"{gap_in_words(times, what)} ({' to '.join(shown)})"


class Shown(NamedTuple):
    """A change in its column's unit, with the digits that its noise earns."""

    column: Column
    before: str
    after: str
    amount: str
    noise: str


def as_shown(
    found: Change, variant: VariantComparison, basis: str, among: Sequence[Change] = ()
) -> Shown:
    """Joules take the unit that suits all of `among`, which are a table's changes."""
    is_command, before, after = variant.runtime == COMMAND, found.before, found.after
    if found.metric == "accuracy":
        column = quality_column(variant)
        points = f"{100 * found.change:+z.1f} pt", f"{100 * found.noise:.1f} pt"
        return Shown(column, column.text(before), column.text(after), *points)
    if found.metric == "energy_j_per_image":
        joules = [
            j for it in among or [found] if it.metric == found.metric for j in (it.before, it.after)
        ]
        column = (COMMAND_ENERGY if is_command else ENERGY).suited_to_values(joules)
    elif found.metric == "throughput_ips" and is_command:  # which has seconds, not img/s
        before, after = 1 / before, 1 / after
        column = COMMAND_TIME.suited_to_values([before, after])
    else:
        column = _COLUMNS[found.metric]

    is_timed = found.metric in TIMED

    def text(value: float) -> str:
        half = value * found.noise / 2
        return column.text(
            Interval(value, value - half, value + half) if is_timed else value, basis
        )

    amount = change(after / before - 1, found.noise if is_timed else None, is_brief=bool(among))
    return Shown(
        column, text(before), text(after), amount, f"{found.noise:.{places_for(found.noise)}%}"
    )


def _movement(found: Change, variant: VariantComparison, basis: str) -> str:
    column, before, after, amount, _ = as_shown(found, variant, basis)
    amount += f", {basis}" if column.is_energy else ""
    amount += (
        ", within noise"
        if 0 < abs(found.change) <= found.noise and found.metric == "accuracy"
        else ""
    )
    return f"{column.noun or column.heading} {before} -> {after} ({amount})"
