"""The tables of what each variant costs, and of its verdict."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import PurePath

from edge.analyse.naming import pace
from edge.analyse.ranking import Factor, fp32_over_int8, gap_in_words, inverse, is_tie
from edge.records.raw import Stages
from edge.records.results import Document, Latency
from edge.report.columns import (
    CONDITIONS,
    TEMPERATURE,
    TOP1,
    Column,
    quality_column,
    status,
    value_at,
)
from edge.report.page.entries import Entry, by_pace, one_per_file
from edge.report.parts import Cell, Columns, Table, tabulate
from edge.report.text import figure, percent
from edge.tasks.other import Other
from edge.tasks.task import PARITY_BAR

_STAGE_HEADINGS = {"nms": "NMS"}
_WORST_FIRST = ("fail", "undecided", "pass")

NAMES: Columns[Entry] = {"#": lambda it: str(it.number), "Variant": lambda it: it.name}
# For a table that has no status column.
FLAGGED_NAMES: Columns[Entry] = {
    **NAMES,
    "Variant": lambda it: Cell(it.name, "" if it.row.status == "ok" else f"({it.row.status})"),
}


def cells(columns: Sequence[Column]) -> Columns[Entry]:
    def cell(column: Column, entry: Entry) -> Cell | None:
        return column.cell(entry.row)

    return {column.heading: partial(cell, column) for column in columns}


def _percent(entry: Entry, path: str) -> str | None:
    share = value_at(entry.row, path)
    return None if share is None else percent(share)


def cost_tables(entries: Sequence[Entry]) -> list[Table]:
    return [table for fps, group in by_pace(entries).items() for table in _cost_table(fps, group)]


def _cost_table(fps: float | None, entries: Sequence[Entry]) -> list[Table]:
    figures: Columns[Entry] = {
        **cells(entries[0].columns),
        "Status": lambda it: status(it.row.status),
    }
    is_timed = any(entry.row.images for entry in entries)
    note = _pace_note(fps) + entries[0].words.caveat if is_timed else ""
    return tabulate(f"At {pace(fps)}", entries, NAMES, figures, note)


def verdict_tables(entries: Sequence[Entry]) -> list[Table]:
    judged = [(it, it.row.parity) for it in one_per_file(entries) if it.row.parity]
    if not judged:
        return []
    judged.sort(key=lambda it: _WORST_FIRST.index(it[1].verdict))
    quality = quality_column(entries[0].row)
    note = (
        f"A variant passes if it keeps {PARITY_BAR:.0%} of its reference's {quality.noun} at 95% "
        "confidence, or answers all but identically. More photos, with labels, settle an "
        "undecided one."
    )
    return tabulate(
        "Each variant against its reference",
        judged,
        {
            "Variant": lambda it: it[0].file_name,
            "Reference": lambda it: PurePath(it[1].reference).name,
        },
        {
            "Images": lambda it: f"{it[1].images:,}",
            "Agreement": lambda it: percent(it[1].agreement),
            f"{quality.heading} kept": lambda it: _percent(it[0], "parity.kept"),
            "Verdict": lambda it: status(it[1].verdict),
        },
        note,
    )


def int8_tables(document: Document, entries: Sequence[Entry]) -> list[Table]:
    savings = {id(each.other): each for each in fp32_over_int8(document, "energy")}
    slowdowns = {id(each.other): each for each in fp32_over_int8(document, "throughput")}
    if not any(id(entry.row) in slowdowns for entry in entries):
        return []
    shown = [
        entry
        for entry in entries
        if id(entry.row) in slowdowns or (entry.row.int8 and entry.row.fps is None)
    ]
    kept = "Accuracy" if (quality := quality_column(entries[0].row)) is TOP1 else quality.heading
    figures: Columns[Entry] = {
        "Energy": lambda it: _gap(savings.get(id(it.row)), is_inverse=True),
        "Time": lambda it: _gap(slowdowns.get(id(it.row)), is_inverse=False),
        "Agreement": lambda it: _percent(it, "int8.agreement"),
        f"{kept} kept": lambda it: _percent(it, "int8.kept"),
        "Verdict": lambda it: status(it.row.int8.verdict) if it.row.int8 else None,
    }
    note = "Against the same network in FP32, on the same runtime and threads."
    return tabulate("What INT8 gained", shown, NAMES, figures, note)


def stages_of(entries: Sequence[Entry]) -> dict[str, str]:
    """Each field of Stages that these variants spend time in, with its heading."""
    left_out = {"decode"} if entries[0].row.task == Other.name else set()
    if not any(value_at(entry.row, "stages_ms.nms") for entry in entries):
        left_out.add("nms")
    return {
        field: _STAGE_HEADINGS.get(field, field)
        for field in Stages.__struct_fields__
        if field not in left_out
    }


def latency_tables(entries: Sequence[Entry]) -> list[Table]:
    def column(path: str) -> Callable[[Entry], str]:
        return lambda it: figure(value_at(it.row, path))

    timed = [entry for entry in entries if entry.row.latency_ms and entry.row.stages_ms]
    figures = {name: column(f"latency_ms.{name}") for name in Latency.__struct_fields__}
    figures |= {name: column(f"stages_ms.{field}") for field, name in stages_of(entries).items()}
    if "NMS" in figures:  # an SSD's is part of its inference
        figures["NMS"] = lambda it: figure(value_at(it.row, "stages_ms.nms") or None)
    title = f"Frame to {entries[0].words.answer}, and each stage's median, in ms"
    return tabulate(title, timed, FLAGGED_NAMES, figures)


def soak_tables(entries: Sequence[Entry]) -> list[Table]:
    soaked = [(entry, entry.row.soak) for entry in entries if entry.row.soak]
    return tabulate(
        "Cold against sustained",
        soaked,
        {"#": lambda it: str(it[0].number), "Variant": lambda it: it[0].name},
        {
            "Cold img/s": lambda it: figure(it[1].cold_ips),
            "Sustained img/s": lambda it: figure(it[1].sustained_ips),
            "Kept": lambda it: percent(it[1].sustained_ips / it[1].cold_ips),
            "Hottest °C": lambda it: TEMPERATURE.cell(it[0].row),
            "First throttled": lambda it: (
                "not seen" if (after_s := it[1].throttled_after_s) is None else f"{after_s:.0f} s"
            ),
        },
    )


def condition_tables(entries: Sequence[Entry]) -> list[Table]:
    figures: Columns[Entry] = {**cells(CONDITIONS), "SHA-256": lambda it: it.row.sha256[:8]}
    note = "Set-up is loading and warm-up, outside the windows. CPU: 100% is one core."
    return tabulate("Each variant's windows", entries, NAMES, figures, note)


def _pace_note(fps: float | None) -> str:
    frames = (
        "Flat out, on frames held in memory."
        if fps is None
        else "A paced stream: J/img includes capture and the idle time between frames."
    )
    return f"{frames} ± is a 95% interval across rounds. MB is peak resident memory."


def _gap(factor: Factor | None, is_inverse: bool) -> Cell | None:
    if factor is None:
        return None
    times = inverse(factor.times) if is_inverse else factor.times
    return Cell(gap_in_words(times), tone="bad" if times.value > 1 and not is_tie(times) else "")
