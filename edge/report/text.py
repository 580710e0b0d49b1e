"""Figures and names as people read them, for every output that shows them."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import Protocol, TypeVar

from edge.records.raw import COMMAND
from edge.records.results import Interval, Power, Row, VariantId
from edge.runtimes import RUNTIMES, is_switched_to_fp16
from edge.wording import counted

K = TypeVar("K")
V = TypeVar("V")
Named = TypeVar("Named", bound=Row | VariantId)


MISSING = "-"
ESTIMATE_WORDS = "estimated (~) from CPU time"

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


def earned(interval: Interval, scale: float = 1) -> str:
    """Its value, to three digits, or to two where the interval leaves the second in doubt."""
    value = scale * interval.value
    if interval.low is None or interval.high is None or not value:
        return figure(value)
    second_digit = 10 ** (math.floor(math.log10(abs(value))) - 1)
    if scale * (interval.high - interval.low) / 2 >= second_digit:
        return figure(float(f"{value:.2g}"), digits=2)
    return figure(value)


def needs_millijoules(joules: Iterable[float | None]) -> bool:
    """Whether any would start with three zeros, as 0.00123 does."""
    return any(value is not None and 0 < value < 0.01 for value in joules)


def margin(interval: Interval | None) -> str:
    """An interval's half-width, such as "±1.4%". It never reads as zero."""
    if interval is None or interval.low is None or interval.high is None or not interval.value:
        return ""
    percent = max(0.1, 50 * (interval.high - interval.low) / abs(interval.value))
    return f"±{percent:.1f}%" if percent < 9.95 else f"±{percent:.0f}%"


def percent(fraction: float) -> str:
    return f"{fraction:.1%}"


def is_estimate(basis: str) -> bool:
    return basis == "estimated"


def estimate_mark(basis: str) -> str:
    return "~" if is_estimate(basis) else ""


def energy(value: float | None, basis: str) -> str:
    """Joules or watts, marked when they are an estimate."""
    return MISSING if value is None else estimate_mark(basis) + figure(value)


def energy_label(unit: str, basis: str) -> str:
    return f"{estimate_mark(basis)}{unit} ({basis})"


def basis_phrase(power: Power) -> str:
    error = f", model error ±{power.model_error:.0%}" if power.model_error else ""
    if power.ranks_only:
        return f"{ESTIMATE_WORDS}; with no board profile it only ranks variants"
    if is_estimate(power.basis):
        return ESTIMATE_WORDS + error
    return f"{power.basis} ({power.source}: {power.covers}){error}"


def energy_note(power: Power) -> str:
    return f"Energy is {basis_phrase(power)}."


def idle_note(power: Power) -> str:
    """A sentence with a leading space, or nothing if idle power is unknown."""
    return "" if power.idle_w is None else f" Idle: {energy(power.idle_w, power.basis)} W."


def utc_time(started: str) -> str:
    """A report is read elsewhere, so it does not use this machine's time zone."""
    return datetime.fromisoformat(started).astimezone(UTC).strftime("%Y-%m-%d %H:%M UTC")


def pace(fps: float | None) -> str:
    return "peak" if fps is None else f"{fps:g} fps"


class Computed(Protocol):
    @property
    def runtime(self) -> str: ...
    @property
    def precision(self) -> str: ...
    @property
    def arithmetic(self) -> str: ...


def variant_kind(variant: Computed) -> str:
    """The file's precision, and then the arithmetic if it was switched: INT8, or FP32→FP16."""
    is_fp16 = is_switched_to_fp16(variant.runtime, variant.arithmetic)
    return variant.precision.upper() + ("→FP16" if is_fp16 else "")


def variant_name(row: Row | VariantId, among: Sequence[Row | VariantId] = ()) -> str:
    """A row's name. Threads and pace are left out where all of `among` share them."""
    if row.runtime == COMMAND:
        return f"`{one_line(row.model)}`"
    name = f"{printable(row.model)} {variant_kind(row)} on {RUNTIMES[row.runtime].title}"
    if len({other.threads for other in among}) != 1:
        name += f", {counted(row.threads, 'thread')}"
    if row.fps is not None and len({other.fps for other in among}) != 1:
        name += f", {pace(row.fps)}"
    return name


def grouped(pairs: Iterable[tuple[K, V]]) -> dict[K, list[V]]:
    groups: dict[K, list[V]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups


def sentence(clause: str) -> str:
    """A doubt or a note, to stand on its own. A first word that may be a name keeps its case."""
    is_word = clause.partition(" ")[0].isalpha() and clause.partition(" ")[0].islower()
    return (clause[0].upper() + clause[1:] if is_word else clause).removesuffix(".") + "."


def names_of(some: Sequence[Named], rows: Sequence[Named], most_named: int | None = None) -> str:
    """A model's name stands for its variants where there are several, and all are meant."""
    if len(some) == len(rows) > 1:
        return "All variants"
    meant, total = (Counter(row.model for row in each) for each in (some, rows))
    names = (
        printable(row.model)
        if meant[row.model] == total[row.model] > 1
        else variant_name(row, rows)
        for row in some
    )
    return first_of(list(dict.fromkeys(names)), most_named)


def subjects_of(
    rows: Sequence[Named], remarks_of: Callable[[Named], list[str]], most_named: int | None = None
) -> dict[str, str]:
    """Each remark once, with the variants that it concerns."""
    concerned = grouped(
        (printable(remark), row) for row in rows for remark in dict.fromkeys(remarks_of(row))
    )
    return {remark: names_of(some, rows, most_named) for remark, some in concerned.items()}


def remark_lines(
    rows: Sequence[Named], remarks_of: Callable[[Named], list[str]], most_named: int | None = None
) -> list[str]:
    subjects = subjects_of(rows, remarks_of, most_named)
    return [f"{subject}: {remark}" for remark, subject in subjects.items()]


def first_of(names: Sequence[str], most: int | None) -> str:
    rest = len(names) - len(names[:most])
    return "; ".join(names[:most]) + (f" and {rest} more" if rest else "")
