"""Two runs side by side, for the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from edge.analyse.compare import UNMATCHED
from edge.records.comparison import Comparison, Verdict
from edge.records.results import Summary
from edge.report.comparison import (
    METRIC_NAMES,
    change_text,
    problem_lines,
    value_text,
    variants_judged,
)
from edge.report.text import basis_sentence, printable, variant_name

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
