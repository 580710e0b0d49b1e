"""What `edge compare` prints: its conclusion, each figure in both runs, and what else changed."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from edge.analyse.naming import variant_name
from edge.analyse.verdicts import UNMATCHED
from edge.records.results import Comparison, Summary
from edge.report.columns import status
from edge.report.comparison import as_shown, problems_of, variants_judged
from edge.report.parts import Need, Statement, listed
from edge.report.screen import (
    CUT,
    fitted,
    height_of,
    lines_of,
    new_table,
    print_parts,
    room_on,
    styled,
    wrap,
)
from edge.report.text import basis_phrase
from edge.wording import one_line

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


def print_comparison(comparison: Comparison, a: Summary, b: Summary, console: Console) -> None:
    """A terminal that is too short for every figure gets energy, and those that moved."""
    width = console.width
    top = [
        Text.assemble(
            (letter, "bold"), one_line(f"  {run.name} on {run.machine.hostname}, run {run.id}")
        )
        for letter, run in (("A", a), ("B", b))
    ]
    top += [Text(), *lines_of([[_conclusion(comparison)]], width), Text()]
    bases = "; in B it is ".join(dict.fromkeys(basis_phrase(run.power) for run in (a, b)))
    legend = f"Energy is {bases}. A change within the noise is not significant."
    ending = [listed("Changed from A to B:", comparison.differences, Need.ESSENTIAL)]

    def body(is_whole: bool) -> list[Text | Table]:
        cut = "" if is_whole else f" {CUT}"
        table = _table(comparison, b.power.basis, is_whole)
        return [*top, table, *wrap(Statement(legend + cut, tone="quiet"), width)]

    parts = [*body(is_whole=True), *lines_of(ending, width)]
    if console.is_terminal and height_of(parts, console) > room_on(console):
        parts = body(is_whole=False)
        parts += fitted(ending, width, room_on(console) - height_of(parts, console), Need.ESSENTIAL)
    print_parts(parts, console)


def _conclusion(comparison: Comparison) -> Statement:
    text = _NOTHING_SHARED
    if any(variant.verdict not in UNMATCHED for variant in comparison.variants):
        text = _CONCLUSIONS[comparison.verdict].format(count=variants_judged(comparison))
    problems = [Statement(line, tone="warn") for line in problems_of(comparison)]
    return Statement(text, problems, is_bold=True)


def _table(comparison: Comparison, basis: str, is_whole: bool) -> Table:
    table = new_table(["Variant", ""], ["A", "B", "Change", "Noise"], gap=1)
    table.add_column("", no_wrap=True)
    every_change = [each for variant in comparison.variants for each in variant.changes]
    for variant in comparison.variants:
        changes = [
            each
            for place, each in enumerate(variant.changes)
            if is_whole or not place or each.verdict != "unchanged"
        ]
        shown = [as_shown(each, variant, basis, every_change) for each in changes]
        cells = [(it.column.heading, it.before, it.after, it.amount, it.noise) for it in shown]
        is_judged = changes and variant.verdict != "failed"
        verdicts = [each.verdict for each in changes] if is_judged else [variant.verdict]
        table.add_row(
            Text(variant_name(variant, comparison.variants)),
            *map("\n".join, zip(*cells or [("",) * 5], strict=True)),
            Text("\n").join(styled(status(_UNMATCHED_WORDS.get(it, it))) for it in verdicts),
        )
    return table
