"""The least energy within a budget."""

import math
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from edge.analyse.baseline import identity
from edge.analyse.day import battery_at_rate, battery_flat_out, day_of
from edge.analyse.fixes import run_for_a_p99
from edge.analyse.parity import evidence_of
from edge.analyse.ranking import TIE, gap_in_words, is_tie, job_of, score
from edge.analyse.series import Figure, compare, energy
from edge.errors import InputError
from edge.records.choice import Budget, Candidate, Choice
from edge.records.doubts import Claim, Doubt, Kind
from edge.records.raw import Plan
from edge.records.results import P99_FRAMES, Document, Interval, Round, Row
from edge.tasks import TASKS, quality_of
from edge.tasks.other import Other
from edge.wording import counted, gap, some_of

# With no p99, a row meets a latency limit if this many frames all took under this share of it.
_SPARING_FRAMES, _SPARING_SHARE = 20, 0.5


@dataclass(frozen=True)
class Entry:
    index: int
    row: Row
    energy_j: Interval | None
    doubts: list[Doubt]
    claims: Claim  # what the budget needs to be able to say of it
    misses: dict[str, float]  # each limit that it breaks, and by what share of that limit

    @property
    def joules(self) -> float:
        return self.energy_j.value if self.energy_j else math.inf

    @property
    def blockers(self) -> list[Doubt]:
        # More frames would settle nothing for a row that breaks a limit anyway.
        moot = (Kind.TOO_FEW_FRAMES,) if self.misses else ()
        return [each for each in self.doubts if each.blocks(self.claims) and each.kind not in moot]

    @property
    def cautions(self) -> list[Doubt]:
        """What is not known about it, though it may win."""
        return [doubt for doubt in self.doubts if not doubt.blocks(self.claims)]

    @property
    def flags(self) -> list[str]:
        return [doubt.text for doubt in self.cautions]

    @property
    def fits(self) -> bool:
        return self.energy_j is not None and not self.blockers and not self.misses

    @property
    def reasons(self) -> list[str]:
        return list(dict.fromkeys([*(doubt.text for doubt in self.blockers), *self.misses]))


def entries_of(document: Document, budget: Budget) -> list[Entry]:
    """The rows at the budget's pace, or else at peak: those that fit, then by energy."""
    paces = {at: document.results[at].fps for at in _alternatives(document.results, budget.task)}
    pace = budget.fps if budget.fps in paces.values() else None
    claims = Claim.SHIP | Claim.LATENCY | (Claim.ACCURACY if budget.min_accuracy else Claim(0))

    def entries(claims: Claim) -> list[Entry]:
        indices = (index for index, fps in paces.items() if fps == pace)
        found = (_entry(document, i, budget, claims) for i in indices)
        return sorted(found, key=lambda entry: (not entry.fits, entry.joules))

    # An unscored model may win only where no scored one fits.
    scored = entries(claims | Claim.ACCURACY)
    return scored if scored and scored[0].fits else entries(claims)


def _alternatives(rows: Sequence[Row], job: str | None) -> list[int]:
    """The rows of one job. A file that could not be read has no known job, and so is in each."""
    jobs = {at: job_of(row) for at, row in enumerate(rows) if row.preprocessing}
    models: dict[str, dict[str, None]] = {}
    for at, each in jobs.items():
        models.setdefault(each, {})[rows[at].model] = None
    choices = [f"--task {shlex.quote(it)} ({some_of([*names], 3)})" for it, names in models.items()]
    if job is None and len(models) > 1:
        raise InputError(
            "these models do different jobs, so none can stand in for another. Give `edge tune` "
            f"the files of one job, or give `edge pick` one of: {'; '.join(choices)}."
        )
    if job is not None and job not in models:
        advice = f"Give one of: {'; '.join(choices)}." if choices else "Leave it out."
        raise InputError(f"--task {job} matches no model in this run. {advice}")
    return [at for at in range(len(rows)) if job is None or jobs.get(at, job) == job]


def pick(document: Document, budget: Budget) -> Choice:
    entries = entries_of(document, budget)
    best = best_of(entries)
    entries.sort(key=lambda entry: entry is not best)
    candidates = [_candidate(document, budget, entry, best) for entry in entries]
    near = [
        (max(entry.misses.values()), at)
        for at, entry in enumerate(entries)
        if entry.misses and all(doubt.kind is Kind.DROPS_FRAMES for doubt in entry.blockers)
    ]
    day = battery = None
    if best and budget.fps:
        day = day_of(document, best.row, best.joules, budget.fps)
        if budget.battery_wh:
            battery = battery_at_rate(budget.battery_wh, document, best.row, day, budget.fps)
    elif best and budget.battery_wh:
        battery = battery_flat_out(budget.battery_wh, best.row)
    return Choice(
        run=document.id,
        budget=budget,
        power=document.power,
        extrapolated=any(entry.row.fps != budget.fps for entry in entries),
        winner=best.row if best else None,
        day=day,
        battery=battery,
        nearest_miss=candidates[min(near)[1]] if near and not best else None,
        candidates=candidates,
    )


def best_of(entries: Sequence[Entry]) -> Entry | None:
    """Of those that tie with the cheapest: the most accurate, then the least energy above idle."""
    fitting = [entry for entry in entries if entry.fits]
    tied = (entry for entry in fitting if entry.joules <= (1 + TIE) * fitting[0].joules)
    return min(tied, key=lambda entry: (-score(entry.row), _net_j(entry)), default=None)


def _net_j(entry: Entry) -> float:
    net_j = entry.row.net_energy_j_per_image
    return net_j.value if net_j else entry.joules


def _entry(document: Document, index: int, budget: Budget, claims: Claim) -> Entry:
    row = document.results[index]
    energy_j, ips = row.energy_j_per_image, row.throughput_ips
    doubts = [*row.doubts, *_accuracy_doubts(row, budget)]
    doubts += _latency_doubts(row, budget, document.raw.plan)
    if budget.fps and row.fps is None and energy_j and ips:
        joules = cost_at(budget.fps, document, row)(Round(0, energy_j.value, ips.value, 0.0))
        energy_j = Interval(joules) if joules else None  # an extrapolation has no interval
        doubts += [] if joules else [Kind.NO_IDLE.doubt()]
    return Entry(index, row, energy_j, doubts, claims, dict(_misses(row, budget)))


def cost_at(fps: float | None, document: Document, row: Row) -> Figure:
    """J/img at a rate. From peak, that adds the idling until the next image."""
    idle_w = document.power.idle_w

    def at_rate(peak: Round) -> float | None:
        if idle_w is None or not fps or peak.energy_j_per_image is None:
            return None
        return peak.energy_j_per_image + idle_w * max(0.0, 1 / fps - 1 / peak.throughput_ips)

    return energy if row.fps == fps else at_rate


def _misses(row: Row, budget: Budget) -> Iterator[tuple[str, float]]:
    if (least := budget.min_accuracy) and (quality := quality_of(row)) and quality.value < least:
        yield quality.under(least), 1 - quality.value / least
    if (most := budget.max_latency_ms) and (latency := row.latency_ms):
        # Without a p99, the median can still show that the limit is broken.
        name, ms = ("p99", latency.p99) if row.images >= P99_FRAMES else ("median", latency.p50)
        if ms and ms > most:
            yield f"{name} latency {ms:.1f} ms is over {most:g} ms", ms / most - 1
    if (most := budget.max_memory_mb) and (memory_mb := row.peak_rss_mb or 0) > most:
        yield f"memory {memory_mb:.1f} MB is over {most:g} MB", memory_mb / most - 1
    if (fps := budget.fps) and row.throughput_ips:
        ips = row.throughput_ips.value
        drops = any(doubt.kind is Kind.DROPS_FRAMES for doubt in row.doubts)
        if drops or (row.fps is None and ips < fps):
            yield Kind.DROPS_FRAMES.doubt(rate=ips, fps=fps).text, fps / ips - 1


def _accuracy_doubts(row: Row, budget: Budget) -> Iterator[Doubt]:
    accuracy, least = quality_of(row), budget.min_accuracy
    noun = TASKS[row.task].quality_noun
    if row.task == Other.name:
        yield Kind.NOT_DECODED.doubt()
    elif accuracy is None and not any(
        doubt.blocks(Claim.ACCURACY) or doubt.kind is Kind.UNSETTLED for doubt in row.doubts
    ):
        yield Kind.NO_ACCURACY.doubt(quality=noun)
    if accuracy and least and accuracy.low < least <= accuracy.value:
        yield Kind.ACCURACY_NEAR_LIMIT.doubt(quality=noun, low=accuracy.low, images=accuracy.images)
    if (parity := row.parity) and parity.verdict == "undecided" and row.may_claim(Claim.SHIP):
        more = "" if parity.kept is None else "more "
        yield Kind.UNDECIDED.doubt(evidence=evidence_of(row, parity, is_brief=True), more=more)


def _latency_doubts(row: Row, budget: Budget, plan: Plan) -> Iterator[Doubt]:
    most_ms, latency = budget.max_latency_ms, row.latency_ms
    if not (most_ms and latency and latency.max and row.throughput_ips):
        return
    has_room = latency.max < _SPARING_SHARE * most_ms
    if row.images >= (_SPARING_FRAMES if has_room else P99_FRAMES) or latency.p50 > most_ms:
        return
    yield Kind.TOO_FEW_FRAMES.doubt(
        count=counted(row.images, "frame"),
        slowest_ms=latency.max,
        command=run_for_a_p99(row, row.throughput_ips.value, plan),
    )


def _candidate(document: Document, budget: Budget, entry: Entry, best: Entry | None) -> Candidate:
    row, reasons = entry.row, entry.reasons
    outcome: Literal["winner", "tied", "costlier", "excluded"] = "excluded"
    times = None
    if entry is best:
        outcome = "winner"
    elif best and entry.fits:
        times = compare(row, best.row, cost_at(budget.fps, document, row), document.raw.plan)
        outcome = "tied" if is_tie(times) else "costlier"
        reasons = [_cost_reason(times, row, best.row), *_slower_int8(row, best.row)]
    return Candidate(
        **identity(row),
        file=row.file,
        outcome=outcome,
        energy_j_per_image=entry.energy_j,
        times_winner=times,
        reasons=reasons,
        flags=entry.flags,
    )


def _cost_reason(times: Interval, row: Row, winner: Row) -> str:
    if times.value > 1 + TIE:
        return gap_in_words(times, "energy")
    if score(row) > score(winner):
        return f"over {TIE:.0%} more energy than the cheapest variant"
    tie = f"within {TIE:.0%} of the winner's energy"
    if score(row) < score(winner):
        return f"{tie}, with a lower {TASKS[row.task].quality_noun} ({score(row):.1%})"
    return f"{tie}, and no less above idle"


def _slower_int8(row: Row, winner: Row) -> Iterator[str]:
    settings = {(each.family, each.runtime, each.threads) for each in (row, winner)}
    is_its_int8 = len(settings) == 1 and (row.precision, winner.precision) == ("int8", "fp32")
    ours, theirs = row.latency_ms, winner.latency_ms
    if is_its_int8 and ours and theirs and (times := ours.mean / theirs.mean) > 1.1:
        yield f"INT8 is slower here: {gap(times)} time than FP32"
