"""A comparison of runs: the verdict that cron and the journal get, and `edge compare`'s table."""

from collections.abc import Iterator, Mapping
from itertools import zip_longest
from pathlib import PurePath

from msgspec.structs import replace
from rich.console import Console
from rich.table import Table
from rich.text import Text

from edge.analyse.document import summarise
from edge.analyse.naming import remark_lines, variant_name
from edge.analyse.verdicts import EXIT_CODES, UNMATCHED, Judge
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
    THROUGHPUT,
    Column,
    quality_column,
    status,
)
from edge.report.terminal import new_table, styled
from edge.report.text import basis_phrase
from edge.wording import counted, printable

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
_UNMATCHED_WORDS = {"missing": "only in A", "new": "only in B"}
_CONCLUSIONS = {
    "failed": "{count} failed in B.",
    "regression": "B is worse than A in {count}.",
    "no verdict": "No verdict on {count}.",
    "improvement": "B is better than A in {count}, and worse in none.",
    "unchanged": "No change is both significant and large enough to count.",
}
_NOTHING_SHARED = (
    "No verdict: the runs share no variant. Rows match by model name, runtime, precision, FP16, "
    "threads and pace. To rank different models, give them all to one `edge run`."
)


def gated(document: Document) -> Document:
    """With the verdict of `--against` and `--min-accuracy`, which the run alone decides."""
    plan = document.raw.plan
    is_gated = plan.is_gate or plan.limits.min_accuracy is not None
    if document.check or not is_gated or document.status != "complete":
        return document
    run = summarise(document)
    comparison = Judge(lambda _: document.raw, plan.limits).compare([], run)
    passed = "passed, at no more cost" if plan.is_gate and not plan.accuracy_only else "passed"
    return replace(document, check=check_of(comparison, run, {"unchanged": passed, "new": passed}))


def check_of(comparison: Comparison, run: Summary, wording: Mapping[str, str] = {}) -> Check:
    exit_code = EXIT_CODES[comparison.verdict]
    outcome = {**_HEADLINES, **wording}[comparison.verdict].format(
        count=_variants_judged(comparison)
    )
    details = [*_findings(comparison, run), *_problems(comparison)]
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


def _variants_judged(comparison: Comparison) -> str:
    """How many variants share the whole comparison's verdict."""
    count = sum(variant.verdict == comparison.verdict for variant in comparison.variants)
    return counted(count, "variant")


def _amount(change: Change, share: float, sign: str = "") -> str:
    return f"{100 * share:{sign}z.1f}{' pt' if change.metric == 'accuracy' else '%'}"


def _problems(comparison: Comparison) -> list[str]:
    return remark_lines(comparison.variants, lambda variant: variant.problems)


def _findings(comparison: Comparison, run: Summary) -> Iterator[str]:
    for variant, row in zip_longest(comparison.variants, run.results):
        name = variant_name(variant, comparison.variants)
        if variant.verdict == "missing":
            yield f"{name}: in the baseline, but not in this run"
        elif variant.verdict == "new" and comparison.baseline:
            yield f"{name}: new, with nothing to be judged against yet"
        moved = [each for each in variant.changes if each.verdict in ("regression", "improvement")]
        against = row.against if row and not variant.cause else None
        if against and against.pairs:
            yield f"{name}: {_ratios(against, run.power.basis)}"
            moved = [each for each in moved if each.metric in ("peak_rss_mb", "accuracy")]
        if moved:
            yield f"{name}: " + ", ".join(
                _movement(change, variant, run.power.basis) for change in moved
            )
        if variant.cause:
            yield f"{name}: {_CAUSES[variant.cause]}"


def _ratios(against: Against, basis: str) -> str:
    def change(ratio: Interval | None) -> str:
        if ratio is None or ratio.low is None or ratio.high is None:
            return f"{ratio.value - 1:+z.1%}" if ratio else "unknown"
        return f"{ratio.value - 1:+z.1%} ({ratio.low - 1:+z.1%} to {ratio.high - 1:+z.1%})"

    energy, throughput = change(against.energy_ratio), change(against.throughput_ratio)
    return (
        f"{ENERGY.heading} {energy}, {basis}, and {THROUGHPUT.heading} {throughput}, "
        f"in {counted(against.pairs, 'paired round')} against the old {PurePath(against.file).name}"
    )


def _as_shown(change: Change, variant: VariantComparison) -> tuple[Column, Change]:
    """A command has joules and seconds, where a model has J/img and img/s."""
    if change.metric == "accuracy":
        return quality_column(variant), change
    if change.metric == "energy_j_per_image":
        column = COMMAND_ENERGY if variant.runtime == COMMAND else ENERGY
        return column.suited_to_values([change.before, change.after]), change
    if variant.runtime != COMMAND or change.metric == "peak_rss_mb":
        return _COLUMNS[change.metric], change
    before, after = 1 / change.before, 1 / change.after
    return COMMAND_TIME, replace(change, before=before, after=after, change=after / before - 1)


def _movement(change: Change, variant: VariantComparison, basis: str) -> str:
    column, change = _as_shown(change, variant)
    values = f"{column.text(change.before, basis)} -> {column.text(change.after, basis)}"
    amount = _amount(change, change.change, "+") + (f", {basis}" if column.is_energy else "")
    return f"{column.noun or column.heading} {values} ({amount})"


def print_comparison(comparison: Comparison, a: Summary, b: Summary, console: Console) -> None:
    for letter, run in (("A", a), ("B", b)):
        place = printable(f"  {run.name} on {run.machine.hostname}, run {run.id}")
        console.print(Text.assemble((letter, "bold"), place))
    console.print()
    console.print(_table(comparison, b.power.basis))
    console.print("A change within the noise is not significant.", style="dim")
    bases = dict.fromkeys(basis_phrase(run.power) for run in (a, b))
    console.print(printable(f"Energy is {'; in B it is '.join(bases)}."), style="dim")
    console.print()
    console.print(_conclusion(comparison), style="bold")
    for line in _problems(comparison):
        console.print(printable(line), style="yellow")
    if comparison.differences:
        console.print("\nChanged from A to B:")
        for line in comparison.differences:
            console.print(printable(f"  {line}"))


def _table(comparison: Comparison, basis: str) -> Table:
    table = new_table(["Variant", ""], ["A", "B", "Change", "Noise"])
    table.add_column("", no_wrap=True)
    for variant in comparison.variants:
        shown = [_as_shown(change, variant) for change in variant.changes]
        changes = [change for _, change in shown]
        columns = [
            [column.heading for column, _ in shown],
            [column.text(change.before, basis) for column, change in shown],
            [column.text(change.after, basis) for column, change in shown],
            [_amount(change, change.change, "+") for change in changes],
            [_amount(change, change.noise) for change in changes],
        ]
        is_judged = changes and variant.verdict != "failed"
        verdicts = [change.verdict for change in changes] if is_judged else [variant.verdict]
        table.add_row(
            Text(variant_name(variant, comparison.variants)),
            *map("\n".join, columns),
            Text("\n").join(styled(status(_UNMATCHED_WORDS.get(it, it))) for it in verdicts),
        )
    return table


def _conclusion(comparison: Comparison) -> str:
    if all(variant.verdict in UNMATCHED for variant in comparison.variants):
        return _NOTHING_SHARED
    return _CONCLUSIONS[comparison.verdict].format(count=_variants_judged(comparison))
