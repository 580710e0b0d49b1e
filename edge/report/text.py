"""Figures as people read them, for every output that shows them."""

import math
from collections.abc import Iterable
from datetime import UTC, datetime

from edge.records.results import Document, Interval, Power
from edge.wording import LARGE_GAP, gap

MISSING = "-"
ESTIMATE_WORDS = "estimated (~) from CPU time"
_SMALL = 0.01
_FINE_NOISE = 0.02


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


def needs_thousandths(values: Iterable[float | None]) -> bool:
    """Whether any would start with three zeros, as 0.00123 does."""
    return any(value is not None and 0 < abs(value) < _SMALL for value in values)


def energy_in(unit: str, value: float, basis: str) -> str:
    """A lone figure of joules or watt-hours: "~0.25 J", "8.03 mJ"."""
    if 0 < value < _SMALL / 1000:
        return f"under {estimate_mark(basis)}{_SMALL} m{unit}"
    if needs_thousandths([value]):
        return f"{energy(1000 * value, basis)} m{unit}"
    return f"{energy(value, basis)} {unit}"


def change(share: float, noise: float | None = None, is_brief: bool = False) -> str:
    """A rise or a fall, with the digits that its noise earns: "+2.4%", "-12%", "2.3 times more"."""
    ratio = 1 + share
    if ratio > 0 and max(ratio, 1 / ratio) >= LARGE_GAP:
        return gap(ratio, (noise or 0) / ratio, is_brief)
    return f"{share:+z.{0 if noise is None else places_for(noise)}%}"


def places_for(noise: float) -> int:
    """The decimals of a percentage."""
    return 1 if noise < _FINE_NOISE else 0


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


def basis_phrase(power: Power, ranked: str = "variants") -> str:
    error = f", model error ±{power.model_error:.0%}" if power.model_error else ""
    if power.ranks_only:
        return f"{ESTIMATE_WORDS}; with no board profile it only ranks {ranked}"
    if is_estimate(power.basis):
        return ESTIMATE_WORDS + error
    return f"{power.basis} ({power.source}: {power.covers}){error}"


def energy_note(power: Power) -> str:
    return f"Energy is {basis_phrase(power)}."


def run_energy_note(run: Document) -> str:
    return f"Energy is {basis_phrase(run.power, 'commands' if run.commands else 'variants')}."


def idle_note(power: Power) -> str:
    """A sentence with a leading space, or nothing if idle power is unknown."""
    return "" if power.idle_w is None else f" Idle: {energy(power.idle_w, power.basis)} W."


def utc_time(started: str) -> str:
    """A report is read elsewhere, so it does not use this machine's time zone."""
    return datetime.fromisoformat(started).astimezone(UTC).strftime("%Y-%m-%d %H:%M UTC")
