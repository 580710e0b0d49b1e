"""A comparison in words: the verdict that cron prints and the journal keeps."""

from collections.abc import Iterator, Sequence

from edge.analyse.compare import EXIT_CODES
from edge.records.comparison import Change, Comparison, Metric, VariantComparison
from edge.records.results import Check, Summary
from edge.report.remarks import subjects_of
from edge.report.text import energy, figure, printable, variant_name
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
