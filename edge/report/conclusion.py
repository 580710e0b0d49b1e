"""What a run showed, in sentences: its conclusions, its problems and its notes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from edge.analyse.naming import first_of, names_of, pace, remark_lines, variant_name
from edge.analyse.parity import evidence_of
from edge.analyse.pick import best_of, entries_of
from edge.analyse.ranking import Factor, Ranking, gap_in_words, int8_slowdowns, rank, score
from edge.analyse.series import compare, energy
from edge.records.choice import Budget
from edge.records.conventions import describe_normalization
from edge.records.doubts import Doubt, Kind
from edge.records.model import Normalization, Resize
from edge.records.results import Document, Row
from edge.report.columns import ENERGY, quality_column, quality_phrase
from edge.report.parts import Need, Statement, Tone
from edge.report.text import figure
from edge.tasks import TASKS, quality_of
from edge.tasks.other import Other
from edge.tasks.task import PARITY_BAR
from edge.wording import counted, printable, sentence

MOST_NAMED = 4
_MOST_COMPARISONS = 4
_TOO_SLOW = "cannot keep up: lower --fps to its img/s"
_UNSAFE = (Kind.UNDER_THE_BAR, Kind.DISAGREES, Kind.UNCHECKED)  # though the row's status is ok
_SAID_ELSEWHERE = (Kind.UNSCORED, Kind.NOT_DECODED)  # as a problem, and as a note
_FITTED: dict[Resize, str] = {
    "stretch": "stretched",
    "crop": "cropped",
    "letterbox": "letterboxed",
    "letterbox-corner": "letterboxed in the top left corner",
}


class TaskWords(NamedTuple):
    models: str
    answer: str  # what a frame has become when its timing ends
    caveat: str = ""


_TASK_WORDS = {
    "classify": TaskWords("Classifiers", "label"),
    "detect": TaskWords("Detectors", "boxes"),
    "other": TaskWords(
        "Other models",
        "raw output",
        " Decoding is left out, so your own program will cost more.",
    ),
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


def task_words(row: Row) -> TaskWords:
    return _TASK_WORDS.get(row.task, _TASK_WORDS[Other.name])


def answers(document: Document) -> list[Answer]:
    """None for commands, which are not shipped."""
    return [] if document.commands else [_answer(document, it) for it in rank(document)]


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
    best = max((it for it in ranked if it.family != row.family), key=score, default=None)
    return best if best and score(row) < PARITY_BAR * score(best) else None


def conclusions(document: Document) -> list[Statement]:
    """All of them, for a page. They open with the answer, or with the lack of one."""
    rows, found = document.results, answers(document)
    leading = [answer.row for answer in found] + [row for row in rows if row.status == "ok"]
    return [
        *(answer_statements(found, rows) or [no_answer(document)]),
        *findings(document),
        *(Statement(line) for row in leading[:1] for line in _thresholds(row)),
    ]


def no_answer(document: Document) -> Statement:
    if document.commands:
        return Statement("No command can be ranked from this run.")
    if document.raw.plan.accuracy_only:
        return Statement("Nothing was timed. To choose a variant, run without --accuracy-only.")
    return Statement("No variant can be recommended from this run.")


def answer_statements(found: Sequence[Answer], rows: Sequence[Row]) -> list[Statement]:
    """A line that holds for several answers stands under the first."""
    statements, said = [], set()
    for answer in found:
        details = [it for it in _support(answer, rows) if it.text not in said]
        said |= {it.text for it in details}
        tone: Tone = "good" if answer.is_shippable else ""
        lines = [*_comparisons(answer, rows), *details]
        statements.append(Statement(_headline(answer, rows), lines, tone, is_bold=True))
    return statements


def _headline(answer: Answer, rows: Sequence[Row]) -> str:
    row = answer.row
    name, at, cost = _name(row, rows), f"at {pace(row.fps)}", ENERGY.suited_to(rows).phrase(row)
    if answer.is_shippable:
        said = f"Ship {name}: {cost} {at}"
    else:
        said = f"{name} is cheapest {at}: {cost}" if answer.factors else f"{name} takes {cost} {at}"
    if quality := "decoding left out" if row.task == Other.name else quality_phrase(row):
        said += f", {quality}"
    has_tasks = len({each.task for each in rows if each.preprocessing}) > 1
    return f"{task_words(row).models}: {said}" if has_tasks else said


def _comparisons(answer: Answer, rows: Sequence[Row]) -> Iterator[Statement]:
    for place, factor in enumerate(answer.factors[:_MOST_COMPARISONS]):
        other = factor.other
        quality = f" ({quality_column(other).bare(other)})" if quality_of(other) else ""
        words = gap_in_words(factor.times, "energy", _name(other, rows) + quality)
        yield Statement(words, need=Need.SPARE if place else Need.USEFUL)


def _support(answer: Answer, rows: Sequence[Row]) -> Iterator[Statement]:
    """The evidence for the answer, and the doubts about it."""
    row = answer.row
    if row.arithmetic != "fp32":
        yield from passes_the_bar(row)
    if better := answer.better:
        yield Statement(
            f"{_name(better, rows)} has {quality_column(better).phrase(better)}: "
            "choose with `edge pick --min-accuracy`"
        )
    if names := [_name(each, rows) for each in answer.unscored]:
        noun = TASKS[row.task].quality_noun
        yield Statement(f"not ranked, with no {noun}: {first_of(names, MOST_NAMED)}")
    for doubt in answer.cautions:
        if doubt.kind not in _SAID_ELSEWHERE:
            yield Statement(doubt.text, tone="warn")


def passes_the_bar(row: Row) -> Iterator[Statement]:
    if row.parity and row.parity.verdict == "pass":
        evidence = evidence_of(row, row.parity, is_brief=True)
        yield Statement(f"passes the 99% bar: it {evidence}", need=Need.MINOR)


def findings(document: Document) -> Iterator[Statement]:
    """What the table does not show, beside the answer."""
    rows, slower = document.results, int8_slowdowns(document)
    if len(slower) == 1:
        gap = gap_in_words(slower[0].times, "time", "FP32")
        yield Statement(f"INT8 is slower: {variant_name(slower[0].other, rows)} takes {gap}.")
    elif slower:
        yield Statement(
            f"INT8 is slower than FP32: {names_of([it.other for it in slower], rows, 2)}."
        )
    for row in rows:
        if soak := row.soak:
            after_s = soak.throttled_after_s
            heat = "no throttling seen" if after_s is None else f"throttled after {after_s:.0f} s"
            yield Statement(
                f"{variant_name(row, rows)}: {figure(soak.cold_ips)} img/s cold, "
                f"{figure(soak.sustained_ips)} sustained "
                f"({soak.sustained_ips / soak.cold_ips:.0%}); {heat}."
            )


def _name(row: Row, rows: Sequence[Row]) -> str:
    return variant_name(row, [each for each in rows if each.fps == row.fps])


def _thresholds(row: Row) -> Iterator[str]:
    """The strictest one that still answers most images."""
    usable = [it for it in (row.accuracy.thresholds if row.accuracy else []) if it.coverage > 0.5]
    for each in usable[-1:]:
        yield (
            f"At confidence {each.confidence:g}, {variant_name(row, [row])} answers "
            f"{each.coverage:.1%} of images, {each.accuracy:.1%} right."
        )


def problems(document: Document) -> list[str]:
    """What went wrong. Even a quiet run says these."""

    def of(row: Row) -> list[str]:
        return row.problems + _doubts(row, Kind.UNSETTLED) + _unreadable(row)

    rows = document.results
    found = remark_lines(rows, of, MOST_NAMED)
    if unfinished := next((text for row in rows for text in _doubts(row, Kind.UNFINISHED)), None):
        return [sentence(unfinished), *found]
    if document.status == "interrupted" and rows:
        return ["The run was interrupted: these figures are from its finished windows.", *found]
    return found


def warnings(document: Document) -> list[Statement]:
    """The problems that its check does not list, and why sound rows are still not ranked."""

    def unfit(row: Row) -> list[str]:
        return _doubts(row, *_UNSAFE) + [_TOO_SLOW for _ in _doubts(row, Kind.DROPS_FRAMES)]

    lines = [*problems(document), *remark_lines(document.results, unfit, MOST_NAMED)]
    listed = document.check.details if document.check else []
    return [Statement(line, tone="warn") for line in lines if line not in listed]


def _doubts(row: Row, *kinds: Kind) -> list[str]:
    return [doubt.text for doubt in row.doubts if doubt.kind in kinds]


def run_notes(document: Document) -> list[str]:
    """Where the run departed from what was asked: files, images or a sensor that it left out."""
    plan = document.raw.plan
    return [printable(note) for note in (plan.meter.note, *plan.notes) if note]


def notes(document: Document) -> list[str]:
    return [*run_notes(document), *remark_lines(document.results, _row_notes, MOST_NAMED)]


def _row_notes(row: Row) -> list[str]:
    used = row.preprocessing
    is_guess = bool(_doubts(row, Kind.UNSETTLED))
    if not ((quality_of(row) or is_guess) and used and used.mean and used.std):
        return row.notes
    scaling = describe_normalization(Normalization(used.mean, used.std, used.bgr))
    origin = f" (from {used.origin})" if used.origin and not is_guess else ""
    fitted = f"{_FITTED[used.resize]} to {used.width}x{used.height}"
    guess = " (a guess)" if is_guess else ""
    return [f"preprocessing was {scaling}{origin}, {fitted}{guess}.", *row.notes]


def _unreadable(row: Row) -> list[str]:
    scores = row.accuracy or row.detection
    if not (scores and (files := scores.unreadable)):
        return []
    lost = counted(len(files), "unreadable image")
    return [f"{TASKS[row.task].quality_noun} leaves out {lost}: {first_of(files, MOST_NAMED)}"]
