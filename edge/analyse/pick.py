"""The least energy within a budget."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from edge.analyse.baseline import identity
from edge.analyse.ranking import can_win, factor_between, is_tie, keeps_up
from edge.analyse.rounds import Rounds, all_rounds
from edge.records.choice import Battery, Budget, Candidate, Choice
from edge.records.results import Document, Interval, Row

_SECONDS_PER_HOUR = 3600


@dataclass(frozen=True)
class Entry:
    index: int
    row: Row
    energy_j: Interval | None
    round_energies_j: list[float]
    bars: list[str]  # faults that no budget excuses
    misses: dict[str, float]  # each limit that it breaks, and by what share of that limit
    flags: list[str]

    @property
    def joules(self) -> float:
        return self.energy_j.value if self.energy_j else float("inf")

    @property
    def fits(self) -> bool:
        return not self.bars and not self.misses

    @property
    def reasons(self) -> list[str]:
        return [*self.bars, *self.misses]


def entries_of(document: Document, budget: Budget) -> list[Entry]:
    """The rows at the budget's pace, or else at peak: those that fit, then by energy."""
    paces = [row.fps for row in document.results]
    pace = budget.fps if budget.fps in paces else None
    entries = [
        _entry(document, index, rounds, budget)
        for index, rounds in enumerate(all_rounds(document.raw))
        if paces[index] == pace
    ]
    return sorted(entries, key=lambda entry: (not entry.fits, entry.joules))


def pick(document: Document, budget: Budget) -> Choice:
    entries = entries_of(document, budget)
    best = entries[0] if entries and entries[0].fits else None
    candidates = [_candidate(document, entry, best) for entry in entries]
    near = [(max(e.misses.values()), at) for at, e in enumerate(entries) if e.misses and not e.bars]
    return Choice(
        run=document.id,
        budget=budget,
        power=document.power,
        extrapolated=any(entry.row.fps != budget.fps for entry in entries),
        winner=best.row if best else None,
        battery=_battery(best, budget) if best else None,
        nearest_miss=candidates[min(near)[1]] if near and not best else None,
        candidates=candidates,
    )


def _entry(document: Document, index: int, rounds: Rounds, budget: Budget) -> Entry:
    row, plan = document.results[index], document.raw.plan
    is_untrained = plan.models[plan.variants[index].model].untrained
    energy_j, round_energies_j = row.energy_j_per_image, rounds.values("energy")
    bars = [] if can_win(row) else _bars(row)
    if budget.fps and row.fps is None:
        energy_j, round_energies_j = _extrapolate(row, rounds, budget.fps, document.power.idle_w)
        if not bars and energy_j is None:
            bars = [f"idle power is unknown, so measure it with `edge run --fps {budget.fps:g}`"]
    if is_untrained and budget.min_accuracy:
        bars.append("its weights are untrained")
    if row.at_chance and budget.min_accuracy:
        bars.append("it did no better than guessing on the labelled images")
    flags = ["its weights are untrained"] if is_untrained else list(_flags(row, budget))
    return Entry(index, row, energy_j, round_energies_j, bars, dict(_misses(row, budget)), flags)


def _extrapolate(
    row: Row, rounds: Rounds, fps: float, idle_w: float | None
) -> tuple[Interval | None, list[float]]:
    """An image's joules at peak, plus idling until the next. That has no interval to give."""
    if idle_w is None or not (row.energy_j_per_image and row.throughput_ips):
        return None, []

    def at_rate(energy_j: float, ips: float) -> float:
        return energy_j + idle_w * max(0.0, 1 / fps - 1 / ips)

    figures = [(taken.figure("energy"), taken.figure("throughput")) for taken in rounds.usable]
    return (
        Interval(at_rate(row.energy_j_per_image.value, row.throughput_ips.value)),
        [at_rate(energy_j, ips) for energy_j, ips in figures if energy_j and ips],
    )


def _bars(row: Row) -> list[str]:
    if row.int8 and row.int8.verdict == "fail":
        if row.int8.kept is None:
            return [f"INT8 is broken: it agrees with FP32 on {row.int8.agreement:.1%} of images"]
        return [f"INT8 is broken: it keeps {row.int8.kept:.1%} of FP32's accuracy"]
    if row.status != "ok":
        return [f"{row.status}: {problem}" for problem in row.problems]
    return ["its energy was not measured"]


def _misses(row: Row, budget: Budget) -> Iterator[tuple[str, float]]:
    if (least := budget.min_accuracy) and row.accuracy and (top1 := row.accuracy.top1) < least:
        yield f"top-1 {top1:.1%} is under {100 * least:g}%", 1 - top1 / least
    if (most := budget.max_latency_ms) and row.latency_ms and (p99 := row.latency_ms.p99) > most:
        yield f"p99 latency {p99:.1f} ms is over {most:g} ms", p99 / most - 1
    if (most := budget.max_memory_mb) and (memory_mb := row.peak_rss_mb or 0) > most:
        yield f"memory {memory_mb:.1f} MB is over {most:g} MB", memory_mb / most - 1
    if (fps := budget.fps) and row.throughput_ips:
        ips = row.throughput_ips.value
        if not (ips >= fps if row.fps is None else keeps_up(row)):
            yield f"it manages {ips:.1f} of {fps:g} frames a second", fps / ips - 1


def _flags(row: Row, budget: Budget) -> Iterator[str]:
    least = budget.min_accuracy
    if row.accuracy is None and row.problems:
        yield from row.problems
    elif row.accuracy is None:
        unchecked = ", so --min-accuracy is not checked" if least else ""
        yield f"its accuracy is unknown{unchecked}: run with --data"
    elif least and row.accuracy.top1_low < least <= row.accuracy.top1:
        low, total = row.accuracy.top1_low, row.accuracy.total
        yield f"its accuracy may be as low as {low:.1%}, given {total} images"
    if row.int8 and row.int8.verdict == "undecided":
        yield "its INT8 verdict is undecided: that needs more labelled images"


def _candidate(document: Document, entry: Entry, best: Entry | None) -> Candidate:
    row, reasons = entry.row, entry.reasons
    outcome: Literal["winner", "tied", "costlier", "excluded"] = "excluded"
    times = None
    if entry is best:
        outcome = "winner"
    elif best and entry.fits:
        ratio = entry.joules / best.joules
        times = factor_between(document, ratio, entry.round_energies_j, best.round_energies_j)
        outcome = "tied" if is_tie(times) else "costlier"
        reasons = [_cost_reason(times), *_slower_int8(row, best.row)]
    return Candidate(
        **identity(row),
        file=row.file,
        outcome=outcome,
        energy_j_per_image=entry.energy_j,
        times_winner=times,
        reasons=reasons,
        flags=entry.flags,
    )


def _cost_reason(times: Interval) -> str:
    extra = f"{times.value - 1:.1%} more energy"
    if times.low is None or times.high is None:
        return f"{extra}, but one round cannot tell them apart"
    spread = f"{times.low - 1:+.1%} to {times.high - 1:+.1%}"
    if is_tie(times):
        return f"tied: {extra} is within the noise ({spread})"
    return f"{extra} ({spread})"


def _slower_int8(row: Row, winner: Row) -> Iterator[str]:
    is_sibling = (row.family, row.runtime, row.threads) == (
        winner.family,
        winner.runtime,
        winner.threads,
    )
    precisions = (row.precision, winner.precision)
    if is_sibling and precisions == ("int8", "fp32") and row.latency_ms and winner.latency_ms:
        times = row.latency_ms.mean / winner.latency_ms.mean
        if times > 1.1:
            yield f"INT8 is slower here: {times:.1f} times FP32's latency"


def _battery(best: Entry, budget: Budget) -> Battery | None:
    row = best.row
    if budget.battery_wh is None or row.throughput_ips is None:
        return None
    is_extrapolated = budget.fps and row.fps is None
    ips = budget.fps if budget.fps and is_extrapolated else row.throughput_ips.value
    power_w = best.joules * ips
    images = budget.battery_wh * _SECONDS_PER_HOUR / best.joules
    return Battery(power_w=power_w, hours=budget.battery_wh / power_w, images=int(images))
