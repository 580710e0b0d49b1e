"""A comparison of runs: the verdict that cron and the journal get, and `edge compare`'s table."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from edge.analyse.compare import EXIT_CODES, UNMATCHED
from edge.records.comparison import Change, Comparison, Metric, VariantComparison, Verdict
from edge.records.results import Check, Summary
from edge.report.text import basis_sentence, energy, figure, printable, subjects_of, variant_name
from edge.wording import counted

METRIC_NAMES: dict[Metric, str] = {
    "energy_j_per_image": "J/img",
    "throughput_ips": "img/s",
    "peak_rss_mb": "MB",
    "accuracy": "top-1",
}
_HEADLINES = {
    "failed": "{count} failed",
    "missing": "{count} of the baseline went missing",
    "regression": "regression in {count}",
    "no verdict": "no verdict on {count}",
    "improvement": "passed, and {count} improved",
    "unchanged": "passed, with no change from the baseline",
    "new": "passed; this first run starts the baseline",
}

_WORDS: dict[Verdict, tuple[str, str]] = {
    "failed": ("failed", "red"),
    "missing": ("only in A", "dim"),
    "regression": ("regression", "red"),
    "no verdict": ("no verdict", "yellow"),
    "improvement": ("improvement", "green"),
    "unchanged": ("unchanged", "dim"),
    "new": ("only in B", "dim"),
}
_CONCLUSIONS = {
    "failed": "{count} failed in B.",
    "regression": "B is worse than A in {count}.",
    "no verdict": "No verdict on {count}.",
    "improvement": "B is better than A in {count}, and worse in none.",
    "unchanged": "No change is both significant and large enough to count.",
}
_NOTHING_SHARED = (
    "No verdict: the runs share no variant. Rows match by model name, runtime, precision, threads "
    "and pace. To rank different models, give them all to one `edge run`."
)


def check_of(comparison: Comparison, run: Summary) -> Check:
    exit_code = EXIT_CODES[comparison.verdict]
    outcome = _HEADLINES[comparison.verdict].format(count=variants_judged(comparison))
    details = [*_findings(comparison, run), *problem_lines(comparison.variants)]
    if comparison.baseline and (exit_code or comparison.differences):
        changed = "; ".join(comparison.differences) or "nothing that is recorded"
        details.append(f"Changed since the baseline: {changed}")
    if exit_code and comparison.baseline and all(row.status == "ok" for row in run.results):
        details.append(f"If this is the new normal: edge history --accept {run.id}")
    return Check(
        exit_code=int(exit_code),
        headline=printable(f"{run.name}: {outcome} (run {run.id})"),
        details=[printable(line) for line in details],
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


def value_text(change: Change, value: float, basis: str) -> str:
    if change.metric == "accuracy":
        return f"{value:.1%}"
    return energy(value, basis) if change.metric == "energy_j_per_image" else figure(value)


def change_text(change: Change) -> str:
    unit = " pt" if change.metric == "accuracy" else "%"
    return f"{100 * change.change:+z.1f}{unit}"


def problem_lines(variants: Sequence[VariantComparison]) -> list[str]:
    subjects = subjects_of(variants, lambda variant: variant.problems)
    return [f"{subject}: {problem}" for problem, subject in subjects.items()]


def _findings(comparison: Comparison, run: Summary) -> Iterator[str]:
    for variant in comparison.variants:
        name = variant_name(variant, comparison.variants)
        if variant.verdict == "missing":
            yield f"{name}: in the baseline, but not in this run"
        elif variant.verdict == "new" and comparison.baseline:
            yield f"{name}: new, with nothing to be judged against yet"
        moved = [each for each in variant.changes if each.verdict in ("regression", "improvement")]
        if moved:
            yield f"{name}: " + ", ".join(_movement(change, run.power.basis) for change in moved)


def _movement(change: Change, basis: str) -> str:
    before, after = (value_text(change, value, basis) for value in (change.before, change.after))
    note = f", {basis}" if change.metric == "energy_j_per_image" else ""
    return f"{METRIC_NAMES[change.metric]} {before} -> {after} ({change_text(change)}{note})"


def print_comparison(comparison: Comparison, a: Summary, b: Summary, console: Console) -> None:
    for letter, run in (("A", a), ("B", b)):
        place = printable(f"  {run.name} on {run.machine.hostname}, run {run.id}")
        console.print(Text.assemble((letter, "bold"), place))
    console.print()
    console.print(_table(comparison, b.power.basis))
    console.print("A change within the noise is not significant.", style="dim")
    bases = dict.fromkeys(basis_sentence(run.power) for run in (a, b))
    console.print(printable(f"Energy is {'; in B it is '.join(bases)}."), style="dim")
    console.print()
    console.print(_conclusion(comparison), style="bold")
    for line in problem_lines(comparison.variants):
        console.print(printable(line), style="yellow")
    if comparison.differences:
        console.print("\nChanged from A to B:")
        for line in comparison.differences:
            console.print(printable(f"  {line}"))


def _table(comparison: Comparison, basis: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
    table.add_column("Variant", overflow="fold")
    for heading in ("", "A", "B", "Change", "Noise"):
        table.add_column(heading, justify="right" if heading else "left", no_wrap=True)
    table.add_column("", no_wrap=True)
    for variant in comparison.variants:
        changes = variant.changes
        columns = [
            [METRIC_NAMES[change.metric] for change in changes],
            [value_text(change, change.before, basis) for change in changes],
            [value_text(change, change.after, basis) for change in changes],
            [change_text(change) for change in changes],
            [f"{100 * c.noise:.1f}{' pt' if c.metric == 'accuracy' else '%'}" for c in changes],
        ]
        is_judged = changes and variant.verdict != "failed"
        verdicts = [change.verdict for change in changes] if is_judged else [variant.verdict]
        table.add_row(
            Text(variant_name(variant, comparison.variants)),
            *map("\n".join, columns),
            Text("\n").join(Text.assemble(_WORDS[verdict]) for verdict in verdicts),
        )
    return table


def _conclusion(comparison: Comparison) -> str:
    if all(variant.verdict in UNMATCHED for variant in comparison.variants):
        return _NOTHING_SHARED
    return _CONCLUSIONS[comparison.verdict].format(count=variants_judged(comparison))
