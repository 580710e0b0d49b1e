"""Which variant is cheapest, by what factor, and whether INT8 paid off."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from edge.analyse.series import Figure, compare, energy, throughput
from edge.records.doubts import Claim
from edge.records.results import Document, Interval, Row
from edge.runtimes import is_switched_to_fp16
from edge.tasks import quality_of
from edge.tasks.other import Other
from edge.wording import LARGE_GAP, gap

TIE = 0.05  # costs this close are a tie, however sure the difference is


@dataclass(frozen=True)
class Factor:
    """`row`'s figure divided by `other`'s."""

    row: Row
    other: Row
    times: Interval


@dataclass(frozen=True)
class Ranking:
    fps: float | None
    cheapest: Row
    others: list[Factor]  # each one's J/img over the cheapest's, nearest first
    unscored: list[Row]  # left out, as others have an accuracy

    @property
    def job(self) -> str:
        return job_of(self.cheapest)


def is_within_noise(times: Interval) -> bool:
    return times.low is None or times.high is None or times.low <= 1 <= times.high


def is_tie(times: Interval) -> bool:
    """One round gives no interval, and so no noise to be within."""
    is_close = max(times.value, 1 / times.value) <= 1 + TIE
    return is_close or (times.low is not None and is_within_noise(times))


def gap_in_words(times: Interval, what: str = "", other: str = "") -> str:
    """A cost over another's: "3% less energy", "2.3 times more energy than `other`"."""
    noun = f" {what}" if what else ""
    than = f" than {other}" if other else ""
    if times.low is None or times.high is None:
        return f"{gap(times.value)}{noun}{than}, from one round"
    words = gap(times.value, (times.high - times.low) / times.value) + noun + than
    if not is_within_noise(times):
        return words
    if max(times.value, 1 / times.value) < LARGE_GAP:
        return f"the same{noun}{f' as {other}' if other else ''}, within noise"
    return f"{words}, but within noise"


def inverse(times: Interval) -> Interval:
    return Interval(1 / times.value, times.high and 1 / times.high, times.low and 1 / times.low)


def job_of(row: Row) -> str:
    """Only rows with the same job are alternatives. Two undecoded networks may do anything."""
    return f"{row.task}:{row.family}" if row.task == Other.name else row.task


def is_fit(row: Row) -> bool:
    """Whether it is fit to ship."""
    return row.may_claim(Claim.SHIP) and row.energy_j_per_image is not None


def _is_scored(row: Row) -> bool:
    return quality_of(row) is not None and row.may_claim(Claim.ACCURACY)


def rank(document: Document) -> list[Ranking]:
    """One for each job and pace: a stream's joules include idle time, and peak's do not."""
    plan, fit = document.raw.plan, list(filter(is_fit, document.results))
    rankings = []
    for job, fps in dict.fromkeys((job_of(row), row.fps) for row in fit):
        rows = sorted((row for row in fit if (job_of(row), row.fps) == (job, fps)), key=joules)
        scored = list(filter(_is_scored, rows))
        best, *rest = scored or rows
        unscored = [row for row in rows if scored and not _is_scored(row)]
        others = [Factor(row, best, compare(row, best, energy, plan)) for row in rest]
        rankings.append(Ranking(fps, best, others, unscored))
    return rankings


def pareto_front(rows: Sequence[Row], fps: float | None) -> list[Row]:
    """The rows at this pace that none of their task beats in energy and quality, cheapest first."""
    scored = [
        (joules(row), quality.value, row)
        for row in rows
        if row.fps == fps and is_fit(row) and (quality := quality_of(row))
    ]
    front = []
    best: dict[str, float] = {}
    for _, value, row in sorted(scored, key=lambda point: (point[0], -point[1])):
        if value > best.get(row.task, -1.0):
            front.append(row)
            best[row.task] = value
    return front


def int8_slowdowns(document: Document) -> list[Factor]:
    """FP32's throughput over INT8's, wherever INT8 is surely the slower."""
    factors = fp32_over_int8(document, "throughput")
    return [f for f in factors if f.times.value > 1 + TIE and not is_within_noise(f.times)]


def fp32_over_int8(document: Document, metric: Literal["energy", "throughput"]) -> list[Factor]:
    """For each network that was measured at peak in both precisions."""
    figure: Figure = energy if metric == "energy" else throughput
    at_peak: dict[tuple[object, ...], Row] = {
        (row.family, row.task, row.runtime, row.threads, row.precision): row
        for row in document.results
        if row.may_claim(Claim.COST)
        and row.fps is None
        and row.energy_j_per_image
        and not is_switched_to_fp16(row.runtime, row.arithmetic)
    }
    return [
        Factor(fp32, int8, compare(fp32, int8, figure, document.raw.plan))
        for (*settings, _), int8 in at_peak.items()
        if int8.is_int8 and (fp32 := at_peak.get((*settings, "fp32")))
    ]


def joules(row: Row) -> float:
    return row.energy_j_per_image.value if row.energy_j_per_image else math.inf


def score(row: Row) -> float:
    """Its top-1 or mAP, and 0 if it has neither."""
    quality = quality_of(row)
    return quality.value if quality else 0.0
