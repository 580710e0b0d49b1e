"""Each figure's heading and format, and each status word's tone, for every output.

A new figure of a Row is one entry in RESULTS or CONDITIONS. The terminal, the page, `edge top`,
CSV and Prometheus all take it from there. The daemon imports this: keep it light.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

from edge.errors import ExitCode
from edge.parsing.user_file import MB
from edge.records.doubts import Claim
from edge.records.raw import COMMAND
from edge.records.results import Check, Interval, Row, VariantComparison
from edge.report.parts import Cell, Tone
from edge.report.text import (
    MISSING,
    earned,
    energy_label,
    estimate_mark,
    figure,
    margin,
    needs_thousandths,
    percent,
)
from edge.tasks.detect import Detect

_WIDEST_WITH_TENTHS = 0.1  # a quality whose interval is wider is shown in whole percent

_STATUS_WORDS: dict[Tone, tuple[str, ...]] = {
    "good": ("ok", "pass", "passed", "improvement"),
    "warn": ("invalid", "undecided", "no verdict", "problem"),
    "bad": ("failed", "fail", "regression", "outlier"),
    "quiet": ("unchanged", "only in A", "only in B", "interrupted"),
}
_CHECK_WORDS: dict[int, str] = {
    ExitCode.OK: "passed",
    ExitCode.REGRESSION: "regression",
    ExitCode.NO_VERDICT: "no verdict",
}


def status(word: str) -> Cell:
    return Cell(word, tone=next(tone for tone, words in _STATUS_WORDS.items() if word in words))


def check_status(check: Check) -> Cell:
    return status(_CHECK_WORDS.get(check.exit_code, "failed"))


def value_at(record: object, path: str) -> Any:
    """Follows a dotted path, such as "accuracy.top1", and stops at a None."""
    for name in path.split("."):
        record = None if record is None else getattr(record, name)
    return record


class Gauge(NamedTuple):
    """A figure as a Prometheus metric."""

    name: str
    help: str
    scale: float = 1.0  # to its base unit
    needs: Claim | None = Claim.COST  # a row that may not claim this has no sample


@dataclass(frozen=True)
class Column:
    heading: str
    path: str  # to a number or an Interval in a Row
    format: Callable[[float], str] = figure
    is_energy: bool = False  # joules or watts, which must show their basis
    noun: str = ""  # leads the figure in a sentence; without one, the heading follows as its unit
    title: str = ""  # on a plot
    highlight: str = ""  # its caption among the large figures that open the page
    in_terminal: Literal["always", "if room", "if wide", "never"] = "if wide"
    top_priority: int | None = 1  # `edge top` sheds the lowest first, and never shows None
    gauge: Gauge | None = None
    in_thousandths: str = ""  # its heading where its joules or seconds are small
    scale: float = 1  # from the Row's unit to the one shown

    @property
    def field(self) -> str:
        return self.path.partition(".")[0]

    def value(self, row: Row) -> float | None:
        found: Interval | float | None = value_at(row, self.path)
        return found.value if isinstance(found, Interval) else found

    def suited_to(self, rows: Iterable[Row]) -> "Column":
        """The same column, in the one unit that reads best for all of these rows."""
        # "Above idle" names no unit, and so shares one with the energy beside it.
        columns = (ENERGY, ABOVE_IDLE) if self.is_energy else (self,)
        return self.suited_to_values(column.value(row) for row in rows for column in columns)

    def suited_to_values(self, values: Iterable[float | None]) -> "Column":
        if not (self.in_thousandths and needs_thousandths(values)):
            return self
        milli = partial(re.sub, "^(?=joules|seconds)", "milli")
        return replace(
            self,
            heading=self.in_thousandths,
            highlight=milli(self.highlight),
            noun=milli(self.noun),
            in_thousandths="",
            scale=1000,
        )

    def shown(self, row: Row) -> Interval | None:
        """The figure in the unit of `label`, for a plot."""
        found: Interval | float | None = value_at(row, self.path)
        if found is None:
            return None
        if isinstance(found, Interval) and found.low is not None and found.high is not None:
            return Interval(*(self.scale * each for each in (found.value, found.low, found.high)))
        return Interval(self.scale * (found.value if isinstance(found, Interval) else found))

    def text(self, found: Interval | float | None, basis: str = "") -> str:
        """Takes the Row's unit. An interval sets the number of digits, and is not itself shown."""
        if found is None:
            return MISSING
        mark = estimate_mark(basis) if self.is_energy else ""
        if isinstance(found, Interval):
            return mark + earned(found, self.scale)
        return mark + self.format(self.scale * found)

    def cell(self, row: Row) -> Cell | None:
        return self.cell_of(value_at(row, self.path), row.basis)

    def cell_of(self, found: Interval | float | None, basis: str = "") -> Cell | None:
        if isinstance(found, Interval):
            return Cell(self.text(found, basis), margin(found))
        return None if found is None else Cell(self.text(found, basis))

    def bare(self, row: Row) -> str:
        """The figure without its interval."""
        return (self.cell(row) or Cell(MISSING)).text

    def phrase(self, row: Row) -> str:
        """For a sentence: "87 MB", "top-1 96.2%". Empty if the figure was not taken."""
        if self.value(row) is None:
            return ""
        return f"{self.noun} {self.bare(row)}" if self.noun else f"{self.bare(row)} {self.heading}"

    def label(self, basis: str = "") -> str:
        return energy_label(self.heading, basis) if self.is_energy else self.title or self.heading


class _TailLatency(Column):
    """Too few frames have no p99, and show their slowest in its place."""

    def cell(self, row: Row) -> Cell | None:
        if row.latency_ms and row.latency_ms.p99 is None:
            return Cell(self.text(row.latency_ms.max), f"slowest of {row.images}")
        return super().cell(row)

    def bare(self, row: Row) -> str:
        cell = self.cell(row) or Cell(MISSING)
        return f"{cell.text}*" if cell.aside else cell.text

    def phrase(self, row: Row) -> str:
        if (cell := self.cell(row)) is None:
            return ""
        return f"{cell.aside} frames {cell.text} ms" if cell.aside else f"p99 {cell.text} ms"


class _LikeMap(Column):
    """It has no interval of its own, so it takes the digits that mAP's earns."""

    def cell(self, row: Row) -> Cell | None:
        value = self.value(row)
        return None if value is None else Cell(f"{value:.{_places(MAP.shown(row))}%}")


def _places(percents: Interval | None) -> int:
    width = (percents.high or 0) - (percents.low or 0) if percents else 0
    return 0 if width > 100 * _WIDEST_WITH_TENTHS else 1


class _Quality(Column):
    """A share, in percent. The ends of its interval are the fields beside it."""

    def shown(self, row: Row) -> Interval | None:
        if self.value(row) is None:
            return None
        return Interval(*(100 * value_at(row, self.path + end) for end in ("", "_low", "_high")))

    def cell(self, row: Row) -> Cell | None:
        if (it := self.shown(row)) is None or it.low is None or it.high is None:
            return None
        places = _places(it)
        return Cell(f"{it.value:.{places}f}%", f"({it.low:.{places}f}–{it.high:.{places}f})")


RESULTS = (
    ENERGY := Column(
        "J/img",
        "energy_j_per_image",
        is_energy=True,
        highlight="joules per image",
        in_thousandths="mJ/img",
        in_terminal="always",
        top_priority=9,
        gauge=Gauge("edge_variant_image_energy_joules", "Energy per image, idle power included."),
    ),
    ABOVE_IDLE := Column(
        "Above idle",
        "net_energy_j_per_image",
        is_energy=True,
        in_thousandths="Above idle",
        top_priority=None,
        gauge=Gauge("edge_variant_image_net_energy_joules", "Energy per image above idle."),
    ),
    POWER := Column(
        "W",
        "power_w.value",
        is_energy=True,
        in_terminal="never",
        gauge=Gauge("edge_variant_power_watts", "Board power while the variant ran."),
    ),
    THROUGHPUT := Column(
        "img/s",
        "throughput_ips",
        title="Images per second",
        highlight="images per second",
        in_terminal="always",
        top_priority=8,
        gauge=Gauge("edge_variant_throughput_images_per_second", "Images answered each second."),
    ),
    TAIL_LATENCY := _TailLatency(
        "p99 ms",
        "latency_ms.p99",
        highlight="ms latency, p99",
        in_terminal="if room",
        top_priority=2,
    ),
    MEMORY := Column(
        "MB",
        "peak_rss_mb",
        lambda mb: figure(mb, digits=2),
        title="Peak resident memory, MB",
        highlight="MB peak memory",
        in_terminal="always",
        top_priority=3,
        gauge=Gauge("edge_variant_peak_memory_bytes", "Peak resident memory of its process.", MB),
    ),
    TOP1 := _Quality(
        "Top-1",
        "accuracy.top1",
        percent,
        noun="top-1",
        title="Top-1 accuracy, %",
        highlight="top-1 accuracy",
        in_terminal="always",
        top_priority=6,
        gauge=Gauge("edge_variant_accuracy_ratio", "Top-1 on the labelled set.", needs=None),
    ),
    MAP := _Quality(
        "mAP",
        "detection.map",
        percent,
        noun="mAP",
        title="mAP 50-95, %",
        highlight="mAP 50-95",
        in_terminal="always",
        top_priority=6,
        gauge=Gauge("edge_variant_map_ratio", "A detector's mAP 50-95.", needs=None),
    ),
    MAP50 := _LikeMap(
        "mAP 50",
        "detection.map50",
        percent,
        noun="mAP 50",
        top_priority=None,
        gauge=Gauge("edge_variant_map50_ratio", "A detector's mAP 50.", needs=None),
    ),
)
# How each variant's windows went. The terminal and `edge top` have no room for these.
CONDITIONS = (
    Column("Rounds", "rounds", str),
    Column("Spoiled", "spoiled_windows", str),
    Column("Images", "images", "{:,}".format),
    Column("Dropped", "dropped_frames", "{:,}".format),
    Column("Load ms", "load_ms"),
    Column("Warm-up ms", "warmup_ms"),
    Column("Set-up J", "setup_energy_j", is_energy=True),
    Column("CPU %", "cpu_percent", gauge=Gauge("edge_variant_cpu_cores", "Cores kept busy.", 0.01)),
    TEMPERATURE := Column("°C", "temperature_c"),
)
COLUMNS = RESULTS + CONDITIONS
COSTS = (ENERGY, THROUGHPUT)  # what trends, fleets and study arms compare


# One execution of a command.
COMMAND_RESULTS = (
    COMMAND_ENERGY := Column(
        "J",
        ENERGY.path,
        is_energy=True,
        noun="joules",
        highlight="joules per execution",
        in_thousandths="mJ",
        in_terminal="always",
        top_priority=9,
        gauge=Gauge("edge_command_energy_joules", "Energy of one execution, idle power included."),
    ),
    replace(
        ABOVE_IDLE,
        top_priority=1,
        gauge=Gauge("edge_command_net_energy_joules", "Energy of one execution above idle."),
    ),
    COMMAND_TIME := Column(
        "Seconds",
        "seconds",
        noun="seconds",
        highlight="seconds",
        in_thousandths="ms",
        in_terminal="always",
        top_priority=8,
        gauge=Gauge("edge_command_duration_seconds", "Time of one execution."),
    ),
    Column(
        "W",
        POWER.path,
        is_energy=True,
        in_terminal="if room",
        gauge=Gauge("edge_command_power_watts", "Mean power."),
    ),
    Column("Peak W", "peak_power_w", is_energy=True),
    Column(
        "CPU %", "cpu_percent", lambda share: f"{share:.0f}", in_terminal="if room", top_priority=2
    ),
    replace(MEMORY, gauge=Gauge("edge_command_peak_memory_bytes", "Peak resident memory.", MB)),
)


def results_for(rows: Sequence[Row]) -> tuple[Column, ...]:
    """The columns that suit these rows, each in its best unit. Energy comes first."""
    columns = COMMAND_RESULTS if rows and rows[0].runtime == COMMAND else RESULTS
    return tuple(column.suited_to(rows) for column in columns)


def quality_column(row: Row | VariantComparison) -> Column:
    """What this row's task is judged by. It has no cell for a row that was not scored."""
    return MAP if row.task == Detect.name else TOP1


def quality_phrase(row: Row) -> str:
    """With its interval: "mAP 32.8% (30.1–35.0)". Empty if the row was not scored."""
    column = quality_column(row)
    return f"{column.noun} {cell.text} {cell.aside}" if (cell := column.cell(row)) else ""


def joules_per_image(joules: Interval | None, basis: str) -> str:
    column = ENERGY.suited_to_values([joules.value if joules else None])
    return f"{column.text(joules, basis)} {column.heading} {margin(joules)}".rstrip()


def phrases(row: Row, *columns: Column) -> list[str]:
    return [phrase for column in columns if (phrase := column.phrase(row))]
