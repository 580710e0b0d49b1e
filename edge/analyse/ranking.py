"""Which variant is cheapest, by what factor, and whether INT8 paid off."""

from dataclasses import dataclass
from typing import Literal

from edge.analyse.rounds import Rounds, all_rounds
from edge.analyse.statistics import ratio_between
from edge.analyse.stopping import widening
from edge.records.doubts import Claim
from edge.records.results import Document, Interval, Row

TIE = 0.05  # costs this close are a tie, however sure the difference is


@dataclass(frozen=True)
class Factor:
    """`row`'s figure divided by `other`'s."""

    row: Row
    other: Row
    times: Interval

    @property
    def is_tie(self) -> bool:
        return is_tie(self.times)


@dataclass(frozen=True)
class Ranking:
    fps: float | None
    cheapest: Row
    others: list[Factor]  # each one's J/img over the cheapest's, nearest first


def is_within_noise(times: Interval) -> bool:
    return times.low is None or times.high is None or times.low <= 1 <= times.high


def is_tie(times: Interval) -> bool:
    return is_within_noise(times) or 1 / (1 + TIE) <= times.value <= 1 + TIE


def is_fit(row: Row) -> bool:
    """Whether it is fit to ship."""
    return row.may_claim(Claim.SHIP) and row.energy_j_per_image is not None


def rank(document: Document) -> list[Ranking]:
    """One ranking for each pace: a stream's joules include idle time, and peak's do not."""
    by_pace: dict[float | None, list[tuple[float, Row, Rounds]]] = {}
    for row, rounds in zip(document.results, all_rounds(document.raw), strict=True):
        if is_fit(row) and row.energy_j_per_image:
            by_pace.setdefault(row.fps, []).append((row.energy_j_per_image.value, row, rounds))
    rankings = []
    for fps, entries in by_pace.items():
        (least_j, cheapest, best), *rest = sorted(entries, key=lambda entry: entry[0])
        others = [
            Factor(
                row,
                cheapest,
                factor_between(
                    document, j / least_j, rounds.values("energy"), best.values("energy")
                ),
            )
            for j, row, rounds in rest
        ]
        rankings.append(Ranking(fps, cheapest, others))
    return rankings


def int8_slowdowns(document: Document) -> list[Factor]:
    """FP32's throughput over INT8's, wherever INT8 is surely the slower."""
    factors = fp32_over_int8(document, "throughput")
    return [factor for factor in factors if factor.times.value > 1 and not factor.is_tie]


def fp32_over_int8(document: Document, metric: Literal["energy", "throughput"]) -> list[Factor]:
    """For each network that was measured at peak in both precisions."""
    at_peak = {
        (row.family, row.runtime, row.threads, row.precision): (row, pooled.value, rounds)
        for row, rounds in zip(document.results, all_rounds(document.raw), strict=True)
        if row.may_claim(Claim.COST)
        and row.fps is None
        and (pooled := row.energy_j_per_image if metric == "energy" else row.throughput_ips)
    }
    factors = []
    for (family, runtime, threads, precision), (int8, int8_value, int8_rounds) in at_peak.items():
        if precision == "int8" and (sibling := at_peak.get((family, runtime, threads, "fp32"))):
            fp32, fp32_value, fp32_rounds = sibling
            samples = fp32_rounds.values(metric), int8_rounds.values(metric)
            factors.append(
                Factor(fp32, int8, factor_between(document, fp32_value / int8_value, *samples))
            )
    return factors


def factor_between(document: Document, pooled: float, a: list[float], b: list[float]) -> Interval:
    """The rounds' interval, centred on the ratio of the figures that the table shows."""
    ratio = ratio_between(a, b, widening(document.raw.plan))
    if ratio.low is None or ratio.high is None:
        return Interval(pooled)
    return Interval(pooled, pooled * ratio.low / ratio.value, pooled * ratio.high / ratio.value)
