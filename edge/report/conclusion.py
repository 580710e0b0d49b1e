"""What a run showed, in sentences: its conclusions, its problems and its notes."""

from collections.abc import Iterator, Sequence

from edge.analyse.parity import evidence_of
from edge.analyse.ranking import Factor, Ranking, int8_slowdowns, rank
from edge.models.conventions import describe_normalization
from edge.records.doubts import Kind
from edge.records.model import Normalization
from edge.records.results import Document, Row
from edge.report.columns import ENERGY, TOP1
from edge.report.parts import Statement
from edge.report.text import figure, first_of, pace, printable, remark_lines, variant_name

_MOST_COMPARISONS = 5
_MOST_SYMMETRIC = 1.5  # high ÷ low; past this, a ratio's interval is too lopsided to write as ±


_MOST_NAMED = 4


def conclusions(document: Document) -> list[Statement]:
    rows = document.results
    sentences = [
        f"INT8 is slower: {variant_name(factor.other, rows)} takes {_times(factor)} times as long "
        "as FP32."
        for factor in int8_slowdowns(document)
    ]
    sentences += [line for row in rows for line in _sustained(row, rows)]
    one_row_per_model = {(row.file, row.runtime, row.arithmetic): row for row in rows}
    sentences += [line for row in one_row_per_model.values() for line in _parity(row)]
    rankings = rank(document)
    leading = [ranking.cheapest for ranking in rankings] + [
        row for row in rows if row.status == "ok"
    ]
    sentences += [line for row in leading[:1] for line in _thresholds(row)]
    return [*(_ranking(ranking, rows) for ranking in rankings), *map(Statement, sentences)]


def _thresholds(row: Row) -> Iterator[str]:
    """The strictest one that still answers most images."""
    usable = [it for it in (row.accuracy.thresholds if row.accuracy else []) if it.coverage > 0.5]
    for each in usable[-1:]:
        yield (
            f"At confidence {each.confidence:g}, {variant_name(row, [row])} answers "
            f"{each.coverage:.1%} of images, {each.accuracy:.1%} right."
        )


def _ranking(ranking: Ranking, rows: Sequence[Row]) -> Statement:
    best = ranking.cheapest
    peers = [row for row in rows if row.fps == ranking.fps]
    verb = "is cheapest" if ranking.others else "runs"
    headline = f"{variant_name(best, peers)} {verb} at {pace(ranking.fps)}"
    details = list(_rivals(ranking, peers))
    return Statement(f"{headline}: {ENERGY.phrase(best)}, {_accuracy(best)}", details)


def _rivals(ranking: Ranking, peers: Sequence[Row]) -> Iterator[str]:
    for factor in ranking.others[:_MOST_COMPARISONS]:
        rival = variant_name(factor.row, peers) + (
            f" ({TOP1.bare(factor.row)})" if factor.row.accuracy else ""
        )
        if factor.times.low is None:
            yield f"{_times(factor)} times less than {rival}, from one round"
        elif factor.is_tie:
            yield f"tied with {rival}: {_times(factor)} times less"
        else:
            yield f"{_times(factor)} times less than {rival}"
    if (rest := len(ranking.others) - _MOST_COMPARISONS) > 0:
        yield f"and {rest} more in the table"
    if names := [variant_name(row, peers) for row in ranking.unscored]:
        yield f"not ranked, with no accuracy: {first_of(names, _MOST_NAMED)}"


def _times(factor: Factor) -> str:
    times = factor.times
    if times.low is None or times.high is None:
        return f"{times.value:.2f}"
    if times.high > _MOST_SYMMETRIC * times.low:
        return f"{times.value:.2f} ({times.low:.2f} to {times.high:.2f})"
    return f"{times.value:.2f} ± {(times.high - times.low) / 2:.2f}"


def _accuracy(row: Row) -> str:
    if (accuracy := row.accuracy) is None:
        return "accuracy not measured"
    return f"{TOP1.phrase(row)} ({100 * accuracy.top1_low:.1f}–{accuracy.top1_high:.1%})"


def _parity(row: Row) -> Iterator[str]:
    verdict = row.parity
    # A failure is listed with the problems, and FP32 that agrees with FP32 is no news.
    if (
        not verdict
        or verdict.verdict == "fail"
        or (row.arithmetic, verdict.agreement) == ("fp32", 1)
    ):
        return
    said = f"{variant_name(row, [row])} {evidence_of(row, verdict)}"
    ranked = not any(doubt.kind in (Kind.UNDER_THE_BAR, Kind.DISAGREES) for doubt in row.doubts)
    if verdict.verdict == "pass":
        yield f"{said}: it passes the 99% bar."
    elif verdict.kept is None:
        unranked = "" if ranked else ", too few to rank it"
        yield f"{said}{unranked}. Labelled images (--data) would give a verdict."
    else:
        unranked = "" if ranked else ", and it is not ranked while it is under it"
        yield f"{said}: too few to judge the 99% bar{unranked}."


def _sustained(row: Row, rows: Sequence[Row]) -> Iterator[str]:
    name = variant_name(row, rows)
    if row.throughput_ips and any(doubt.kind is Kind.DROPS_FRAMES for doubt in row.doubts):
        yield (
            f"{name} cannot keep up: it labelled {figure(row.throughput_ips.value)} frames a "
            f"second and dropped {row.dropped_frames}."
        )
    if soak := row.soak:
        after_s = soak.throttled_after_s
        throttling = "no throttling seen" if after_s is None else f"throttled after {after_s:.0f} s"
        yield (
            f"{name}: {figure(soak.cold_ips)} img/s cold, {figure(soak.sustained_ips)} sustained "
            f"({soak.sustained_ips / soak.cold_ips:.0%}); {throttling}."
        )


def problems(document: Document) -> list[str]:
    found = remark_lines(document.results, lambda row: row.problems + _unreadable(row), _MOST_NAMED)
    if document.status == "interrupted" and document.results:
        found.insert(0, "The run was interrupted: these figures are from its finished windows.")
    if unfinished := [
        d for row in document.results for d in row.doubts if d.kind is Kind.UNFINISHED
    ]:
        found.insert(1, f"No variant is ranked, as {unfinished[0].text}.")
    return found


def notes(document: Document) -> list[str]:
    plan = document.raw.plan
    general = [*filter(None, [plan.meter.note]), *plan.notes]
    return [*map(printable, general), *remark_lines(document.results, _row_notes, _MOST_NAMED)]


def _row_notes(row: Row) -> list[str]:
    used = row.preprocessing
    if not (row.accuracy and used and used.mean and used.std):
        return row.notes
    scaling = describe_normalization(Normalization(used.mean, used.std, used.bgr))
    fitted = "stretched" if used.resize == "stretch" else "cropped"
    origin = f" (from {used.origin})" if used.origin else ""
    return [
        f"preprocessing was {scaling}{origin}, {fitted} to {used.width}x{used.height}.",
        *row.notes,
    ]


def _unreadable(row: Row) -> list[str]:
    if not row.accuracy or not (files := row.accuracy.unreadable):
        return []
    return [f"accuracy leaves out {len(files)} unreadable image(s): {first_of(files, _MOST_NAMED)}"]
