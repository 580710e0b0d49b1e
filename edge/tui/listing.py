"""What `edge history` prints: the list of runs, then each series' trend."""

from itertools import islice

from rich.text import Text

from edge.analyse.fleet import board_names
from edge.records.results import Summary
from edge.report.text import basis_sentence
from edge.store.baselines import baseline_of
from edge.store.series import series_of
from edge.store.store import Store
from edge.tui.drawing import QUIET, text
from edge.tui.history import runs_table, trend_table
from edge.wording import counted

_SERIES_SHOWN = 4
_TREND_RUNS = 100
_NARROWEST = 72  # any less, and the table would shed the ids


def history_lines(store: Store, runs: list[Summary], is_cut: bool, width: int) -> list[Text]:
    lines = runs_table(runs, max(width, _NARROWEST))
    if is_cut:
        lines.append(text(f"These are the latest {len(runs)}; --limit shows more.", QUIET))
    names = board_names(runs)
    one_of_each = {(run.name, run.origin == "import" and run.machine.identity): run for run in runs}
    histories = (series_of(store, run, _TREND_RUNS) for run in one_of_each.values())
    for history in islice((history for history in histories if len(history) > 1), _SERIES_SHOWN):
        last = history[-1]
        lines += [
            text(""),
            text(
                f"{last.name} on {names.get(last.machine.identity, last.machine.hostname)}", "bold"
            ),
        ]
        lines += _trend(history, baseline_of(store, last), width)
    return lines


def _trend(history: list[Summary], baseline: list[Summary], width: int) -> list[Text]:
    last = history[-1]
    lines = trend_table(history, width)
    if measured := [run for run in history if run.status == "complete"]:
        lines.append(text(f"Energy is {basis_sentence(measured[-1].power)}.", QUIET))
    if baseline:
        count = counted(len(baseline), "run")
        lines.append(text(f"The baseline is {count}, starting with {baseline[0].id}.", QUIET))
    if last.check and last.check.exit_code:
        lines += [text(last.check.headline), *(text(f"  {line}") for line in last.check.details)]
    return lines
