"""The tables of a run's own figures."""

from collections.abc import Callable, Sequence

from edge.analyse.ranking import Factor, fp32_over_int8
from edge.records.raw import Stages
from edge.records.results import Document, Interval, Latency, Row
from edge.report.page.entries import Entry, by_pace, one_per_file
from edge.report.parts import Cell, Columns, Table, Tone, tabulate, with_margin, without_margin
from edge.report.text import energy, figure, pace, tail_latency

_NAMES: Columns[Entry] = {"#": lambda it: str(it.number), "Variant": lambda it: it.name}
_FLAGGED: Columns[Entry] = {**_NAMES, "Variant": lambda it: flagged_name(it)}

_STATUS_TONES: dict[str, Tone] = {"ok": "good", "invalid": "warn", "failed": "bad"}
_VERDICT_TONES: dict[str, Tone] = {"pass": "good", "fail": "bad", "undecided": "warn"}


def flagged_name(entry: Entry) -> Cell:
    """For a table that has no status column."""
    return Cell(entry.name, "" if entry.row.status == "ok" else f"({entry.row.status})")


def number(value: float | None, digits: int = 3) -> str | None:
    return None if value is None else figure(value, digits)


def percent(fraction: float | None) -> str | None:
    return None if fraction is None else f"{fraction:.1%}"


def top1(row: Row) -> Cell | None:
    if (scores := row.accuracy) is None:
        return None
    return Cell(f"{scores.top1:.1%}", f"({100 * scores.top1_low:.1f}–{100 * scores.top1_high:.1f})")


def cost_tables(entries: Sequence[Entry]) -> list[Table]:
    figures: Columns[Entry] = {
        "J/img": lambda it: with_margin(it.row.energy_j_per_image, it.row.basis),
        "Above idle": lambda it: with_margin(it.row.net_energy_j_per_image, it.row.basis),
        "W": lambda it: without_margin(it.row.power_w, it.row.basis),
        "img/s": lambda it: with_margin(it.row.throughput_ips),
        "p99 ms": lambda it: Cell(*tail_latency(it.row)) if it.row.latency_ms else None,
        "MB": lambda it: number(it.row.peak_rss_mb, digits=2),
        "Top-1": lambda it: top1(it.row),
        "Status": lambda it: _status(it.row),
    }
    return [
        table
        for fps, group in by_pace(entries).items()
        for table in tabulate(f"At {pace(fps)}", group, _NAMES, figures, _pace_note(fps))
    ]


def int8_tables(document: Document, entries: Sequence[Entry]) -> list[Table]:
    savings = {id(each.other): each for each in fp32_over_int8(document, "energy")}
    slowdowns = {id(each.other): each for each in fp32_over_int8(document, "throughput")}
    shown = [
        entry
        for entry in entries
        if id(entry.row) in slowdowns or (entry.row.int8 and entry.row.fps is None)
    ]
    figures: Columns[Entry] = {
        "Less energy": lambda it: _times(savings.get(id(it.row)), inverse=False),
        "Faster": lambda it: _times(slowdowns.get(id(it.row)), inverse=True),
        "Agreement": lambda it: percent(it.row.int8.agreement) if it.row.int8 else None,
        "Accuracy kept": lambda it: percent(it.row.int8.kept) if it.row.int8 else None,
        "Verdict": lambda it: (
            Cell(int8.verdict, tone=_VERDICT_TONES[int8.verdict]) if (int8 := it.row.int8) else None
        ),
    }
    note = (
        "Against the same network in FP32, on the same runtime and threads, with 95% intervals. "
        "Below 1×, INT8 is the worse. It passes if it keeps 99% of FP32's accuracy."
    )
    return tabulate("What INT8 gained", shown, _NAMES, figures, note)


def latency_tables(entries: Sequence[Entry]) -> list[Table]:
    def column(group: str, name: str) -> Callable[[Entry], str]:
        return lambda it: figure(getattr(getattr(it.row, group), name))

    timed = [entry for entry in entries if entry.row.latency_ms and entry.row.stages_ms]
    figures = {name: column("latency_ms", name) for name in Latency.__struct_fields__}
    figures |= {name: column("stages_ms", name) for name in Stages.__struct_fields__}
    return tabulate("Frame to label, and each stage's median, in ms", timed, _FLAGGED, figures)


def accuracy_tables(entries: Sequence[Entry]) -> list[Table]:
    scored = [(it, it.row.accuracy) for it in one_per_file(entries) if it.row.accuracy]
    return tabulate(
        "By model file",
        scored,
        {"Model": lambda it: it[0].file_name},
        {
            "Correct": lambda it: f"{it[1].correct:,} of {it[1].total:,}",
            "Top-1": lambda it: top1(it[0].row),
            "Top-5": lambda it: percent(it[1].top5) if len(it[1].per_class) > 5 else None,
            "Macro F1": lambda it: f"{it[1].macro_f1:.3f}",
            "mAP": lambda it: f"{it[1].map:.3f}",
        },
        "The range after top-1 is its 95% interval.",
    )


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
            "Hottest °C": lambda it: number(it[0].row.temperature_c),
            "First throttled": lambda it: (
                "not seen" if (after_s := it[1].throttled_after_s) is None else f"{after_s:.0f} s"
            ),
        },
    )


def condition_tables(entries: Sequence[Entry]) -> list[Table]:
    figures: Columns[Entry] = {
        "Rounds": lambda it: str(it.row.rounds),
        "Spoiled": lambda it: str(it.row.spoiled_windows),
        "Images": lambda it: f"{it.row.images:,}",
        "Dropped": lambda it: None if (n := it.row.dropped_frames) is None else f"{n:,}",
        "Load ms": lambda it: number(it.row.load_ms),
        "Warm-up ms": lambda it: number(it.row.warmup_ms),
        "Set-up J": lambda it: energy(it.row.setup_energy_j, it.row.basis),
        "CPU %": lambda it: number(it.row.cpu_percent),
        "°C": lambda it: number(it.row.temperature_c),
        "SHA-256": lambda it: it.row.sha256[:8],
    }
    note = "Set-up is loading and warm-up, outside the windows. CPU: 100% is one core."
    return tabulate("Each variant's windows", entries, _NAMES, figures, note)


def _status(row: Row) -> Cell:
    return Cell(row.status, tone=_STATUS_TONES[row.status])


def _pace_note(fps: float | None) -> str:
    energy_note = (
        "Flat out, on frames held in memory."
        if fps is None
        else "A paced stream: J/img includes capture and the idle time between frames."
    )
    return f"{energy_note} ± is a 95% interval across rounds. MB is peak resident memory."


def _times(factor: Factor | None, inverse: bool) -> Cell | None:
    if factor is None:
        return None
    times = factor.times
    if inverse:
        times = Interval(
            1 / times.value, times.high and 1 / times.high, times.low and 1 / times.low
        )
    span = "" if times.low is None else f"({times.low:.2f}–{times.high:.2f})"
    is_worse = times.value < 1 and not factor.is_tie
    return Cell(f"{times.value:.2f}×", span, "bad" if is_worse else "")
