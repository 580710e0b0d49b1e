"""What a run showed, in sentences: its conclusions, its problems and its notes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from edge.analyse.naming import first_of, pace, remark_lines, variant_name
from edge.analyse.parity import evidence_of
from edge.analyse.pick import best_of, entries_of
from edge.analyse.ranking import Factor, Ranking, gap_in_words, int8_slowdowns, job_of, rank
from edge.analyse.series import compare, energy
from edge.records.choice import Budget
from edge.records.conventions import describe_normalization
from edge.records.doubts import Doubt, Kind
from edge.records.model import Normalization, Resize
from edge.records.results import Document, Row
from edge.report.columns import ENERGY, quality_column, quality_phrase
from edge.report.parts import Statement
from edge.report.text import figure
from edge.tasks import TASKS, quality_of
from edge.tasks.other import Other
from edge.tasks.task import PARITY_BAR
from edge.wording import counted, printable

MOST_NAMED = 4
NO_ANSWER = "No variant can be recommended from this run."
_MOST_COMPARISONS = 5
_FITTED: dict[Resize, str] = {
    "stretch": "stretched",
    "crop": "cropped",
    "letterbox": "letterboxed",
    "letterbox-corner": "letterboxed in the top left corner",
}


@dataclass(frozen=True)
class Answer:
    """The variant that leads one job at one pace."""

    row: Row
    is_shippable: bool  # else it is only the cheapest
    cautions: list[Doubt]  # what is not known about it
    better: Row | None  # the best of the others, if its quality is clearly higher
    factors: list[Factor]  # its J/img over each other's, cheapest first
    unscored: list[Row]


def answers(document: Document) -> list[Answer]:
    return [_answer(document, ranking) for ranking in rank(document)]


def _answer(document: Document, ranking: Ranking) -> Answer:
    """To be shipped it must be what `edge pick` chooses, with nothing left to weigh or to doubt."""
    ranked = [ranking.cheapest, *(factor.row for factor in ranking.others)]
    entries = entries_of(document, Budget(fps=ranking.fps, task=ranking.job))
    picked = best_of(entries)
    row, is_shippable = ranking.cheapest, False
    has_passed = not (document.check and document.check.exit_code)
    if picked and has_passed and not picked.cautions and not _better_than(picked.row, ranked):
        row, is_shippable = picked.row, True
    plan = document.raw.plan
    return Answer(
        row,
        is_shippable,
        cautions=[doubt for entry in entries if entry.row is row for doubt in entry.cautions],
        better=_better_than(row, ranked),
        factors=[Factor(row, it, compare(row, it, energy, plan)) for it in ranked if it is not row],
        unscored=ranking.unscored,
    )


def _better_than(row: Row, ranked: Sequence[Row]) -> Row | None:
    """A network's own variants are judged image by image, by their verdicts, and not here."""

    def quality(each: Row) -> float:
        return found.value if (found := quality_of(each)) else 0.0

    best = max((it for it in ranked if it.family != row.family), key=quality, default=None)
    return best if best and quality(row) < PARITY_BAR * quality(best) else None


def conclusions(document: Document) -> list[Statement]:
    """All of them, for a page. `edge.report.first_screen` chooses the terminal's."""
    rows, found = document.results, answers(document)
    sentences = [slowdown(factor, rows) for factor in int8_slowdowns(document)]
    sentences += [line for row in rows for line in (*too_slow(row, rows), *soaked(row, rows))]
    one_row_per_model = {(row.file, row.runtime, row.arithmetic): row for row in rows}
    sentences += [line for row in one_row_per_model.values() for line in _parity(row)]
    leading = [answer.row for answer in found] + [row for row in rows if row.status == "ok"]
    sentences += [line for row in leading[:1] for line in _thresholds(row)]
    statements = []
    for answer in found:
        details = comparisons(answer, rows, _MOST_COMPARISONS)
        if (rest := len(answer.factors) - _MOST_COMPARISONS) > 0:
            details.append(f"and {rest} more in the table")
        statements.append(Statement(headline(answer, rows), [*details, *caveats(answer, rows)]))
    return [*statements, *map(Statement, sentences)]


def headline(answer: Answer, rows: Sequence[Row]) -> str:
    row = answer.row
    name, at = _name(row, rows), f"at {pace(row.fps)}"
    cost, quality = ENERGY.suited_to(rows).phrase(row), quality_phrase(row)
    if answer.is_shippable:
        said = f"Ship {name}: {cost} {at}, {quality}"
    else:
        unscored = f"{TASKS[row.task].quality_noun} not measured"
        quality = quality or ("decoding left out" if row.task == Other.name else unscored)
        said = f"{name} {'is cheapest' if answer.factors else 'runs'} {at}: {cost}, {quality}"
    is_mixed = len({job_of(each) for each in rows if each.preprocessing}) > 1
    return f"[{row.task}] {said}" if is_mixed else said


def comparisons(answer: Answer, rows: Sequence[Row], most: int) -> list[str]:
    def rival(row: Row) -> str:
        return _name(row, rows) + (f" ({quality_column(row).bare(row)})" if quality_of(row) else "")

    return [gap_in_words(it.times, "energy", rival(it.other)) for it in answer.factors[:most]]


def caveats(answer: Answer, rows: Sequence[Row]) -> Iterator[str]:
    if better := answer.better:
        yield (
            f"{_name(better, rows)} has {quality_column(better).phrase(better)}: "
            "choose with `edge pick --min-accuracy`"
        )
    if names := [_name(row, rows) for row in answer.unscored]:
        noun = TASKS[answer.row.task].quality_noun
        yield f"not ranked, with no {noun}: {first_of(names, MOST_NAMED)}"


def _name(row: Row, rows: Sequence[Row]) -> str:
    return variant_name(row, [each for each in rows if each.fps == row.fps])


def slowdown(factor: Factor, rows: Sequence[Row]) -> str:
    gap = gap_in_words(factor.times, "time", "FP32")
    return f"INT8 is slower: {variant_name(factor.other, rows)} takes {gap}."


def _thresholds(row: Row) -> Iterator[str]:
    """The strictest one that still answers most images."""
    usable = [it for it in (row.accuracy.thresholds if row.accuracy else []) if it.coverage > 0.5]
    for each in usable[-1:]:
        yield (
            f"At confidence {each.confidence:g}, {variant_name(row, [row])} answers "
            f"{each.coverage:.1%} of images, {each.accuracy:.1%} right."
        )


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


def too_slow(row: Row, rows: Sequence[Row]) -> Iterator[str]:
    if row.throughput_ips and any(doubt.kind is Kind.DROPS_FRAMES for doubt in row.doubts):
        yield (
            f"{variant_name(row, rows)} cannot keep up: it answered "
            f"{figure(row.throughput_ips.value)} frames a second and dropped {row.dropped_frames}."
        )


def soaked(row: Row, rows: Sequence[Row]) -> Iterator[str]:
    if soak := row.soak:
        after_s = soak.throttled_after_s
        throttling = "no throttling seen" if after_s is None else f"throttled after {after_s:.0f} s"
        yield (
            f"{variant_name(row, rows)}: {figure(soak.cold_ips)} img/s cold, "
            f"{figure(soak.sustained_ips)} sustained "
            f"({soak.sustained_ips / soak.cold_ips:.0%}); {throttling}."
        )


def problems(document: Document) -> list[str]:
    def of(row: Row) -> list[str]:
        guesses = [doubt.text for doubt in row.doubts if doubt.kind is Kind.UNSETTLED]
        return row.problems + guesses + _unreadable(row)

    found = remark_lines(document.results, of, MOST_NAMED)
    if document.status == "interrupted" and document.results:
        found.insert(0, "The run was interrupted: these figures are from its finished windows.")
    if unfinished := [
        d for row in document.results for d in row.doubts if d.kind is Kind.UNFINISHED
    ]:
        found.insert(1, f"No variant is ranked, as {unfinished[0].text}.")
    return found


def run_notes(document: Document) -> list[str]:
    """Where the run departed from what was asked: files, images or a sensor that it left out."""
    plan = document.raw.plan
    return [printable(note) for note in (plan.meter.note, *plan.notes) if note]


def notes(document: Document) -> list[str]:
    return [*run_notes(document), *remark_lines(document.results, _row_notes, MOST_NAMED)]


def _row_notes(row: Row) -> list[str]:
    used = row.preprocessing
    is_guess = any(doubt.kind is Kind.UNSETTLED for doubt in row.doubts)
    if not ((quality_of(row) or is_guess) and used and used.mean and used.std):
        return row.notes
    scaling = describe_normalization(Normalization(used.mean, used.std, used.bgr))
    origin = f" (from {used.origin})" if used.origin and not is_guess else ""
    fitted = f"{_FITTED[used.resize]} to {used.width}x{used.height}"
    guess = " (a guess)" if is_guess else ""
    return [f"preprocessing was {scaling}{origin}, {fitted}{guess}.", *row.notes]


def _unreadable(row: Row) -> list[str]:
    if not (row.accuracy and (files := row.accuracy.unreadable)):
        return []
    lost = counted(len(files), "unreadable image")
    return [f"accuracy leaves out {lost}: {first_of(files, MOST_NAMED)}"]
