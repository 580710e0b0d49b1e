"""Figures and names as people read them, for every output that shows them."""

import math
import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from edge.records.results import Interval, Power, Row, VariantId
from edge.wording import counted

Named = TypeVar("Named", bound=Row | VariantId)

RUNTIME_NAMES = {"litert": "LiteRT", "onnxruntime": "ONNX Runtime"}
SHORT_RUNTIME_NAMES = {"litert": "LiteRT", "onnxruntime": "ORT"}
MISSING = "-"
STATUS_STYLES = {"ok": "green", "invalid": "yellow", "failed": "red"}

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Users' text with nothing left in it that a terminal would obey."""
    return _CONTROL_CHARACTERS.sub("\ufffd", text)


def one_line(text: str) -> str:
    return printable(text).replace("\n", " ")


def figure(value: float | None, digits: int = 3) -> str:
    """A number to `digits` significant digits, never in scientific notation."""
    if value is None:
        return MISSING
    magnitude = math.floor(math.log10(abs(float(f"{value:.{digits}g}")))) if value else 0
    return f"{value:.{max(0, digits - 1 - magnitude)}f}"


def margin(interval: Interval | None) -> str:
    """An interval's half-width, such as "±1.4%"."""
    if interval is None or interval.low is None or interval.high is None or not interval.value:
        return ""
    percent = 50 * (interval.high - interval.low) / abs(interval.value)
    return f"±{percent:.1f}%" if percent < 9.95 else f"±{percent:.0f}%"


def energy(value: float | None, basis: str) -> str:
    """Joules or watts, marked with ~ when they are an estimate."""
    return ("~" if basis == "estimated" and value is not None else "") + figure(value)


def joules_per_image(joules: Interval | None, basis: str) -> str:
    return f"{energy(joules.value if joules else None, basis)} J/img {margin(joules)}".rstrip()


def basis_sentence(power: Power) -> str:
    error = f", model error ±{power.model_error:.0%}" if power.model_error else ""
    if power.ranks_only:
        return "estimated (~) from CPU time; with no board profile it only ranks variants"
    if power.basis == "estimated":
        return f"estimated (~) from CPU time{error}"
    return f"{power.basis} ({power.source}: {power.covers}){error}"


def tail_latency(row: Row) -> tuple[str, str]:
    """The p99 in ms. Too few frames have none, and give their slowest with a remark."""
    if (latency := row.latency_ms) is None:
        return MISSING, ""
    if latency.p99 is None:
        return figure(latency.max), f"slowest of {row.images}"
    return figure(latency.p99), ""


def tail_latency_phrase(row: Row) -> str:
    ms, remark = tail_latency(row)
    return f"{remark} frames {ms} ms" if remark else f"p99 {ms} ms"


def pace(fps: float | None) -> str:
    return "peak" if fps is None else f"{fps:g} fps"


def variant_name(row: Row | VariantId, among: Sequence[Row | VariantId] = ()) -> str:
    """A row's name. Threads and pace are left out where all of `among` share them."""
    name = f"{printable(row.model)} {row.precision.upper()} on {RUNTIME_NAMES[row.runtime]}"
    if len({other.threads for other in among}) != 1:
        name += f", {counted(row.threads, 'thread')}"
    if row.fps is not None and len({other.fps for other in among}) != 1:
        name += f", {pace(row.fps)}"
    return name


def subjects_of(
    rows: Sequence[Named], remarks_of: Callable[[Named], list[str]], most_named: int | None = None
) -> dict[str, str]:
    """Each remark once, with the variants that it concerns."""
    concerned: dict[str, list[str]] = {}
    for row in rows:
        for remark in remarks_of(row):
            concerned.setdefault(printable(remark), []).append(variant_name(row, rows))
    return {
        remark: "All variants" if len(names) == len(rows) > 1 else first_of(names, most_named)
        for remark, names in concerned.items()
    }


def first_of(names: Sequence[str], most: int | None) -> str:
    rest = len(names) - len(names[:most])
    return "; ".join(names[:most]) + (f" and {rest} more" if rest else "")
