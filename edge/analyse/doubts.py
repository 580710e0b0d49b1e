"""What a run's evidence leaves in doubt about each row, and the status that follows."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath

from msgspec.structs import replace

from edge.analyse.series import Series
from edge.records.doubts import Doubt, Kind, problems_in, status_of
from edge.records.raw import Evaluation, RawRun
from edge.records.results import Row
from edge.tasks import quality_of
from edge.tasks.task import INT8_BAR

_MOST_DROPPED = 0.05


def with_doubts(rows: Sequence[Row], series: Sequence[Series], raw: RawRun) -> list[Row]:
    evaluations = {evaluation.model: evaluation for evaluation in raw.evaluations}
    # A variant that the run never got to might have been the best.
    is_cut_short = raw.status != "complete" and any(
        len(each.clean) < each.needed and not each.failure for each in series
    )
    judged = []
    for row, own, variant in zip(rows, series, raw.plan.variants, strict=True):
        timing = _of_windows(row, own, raw.plan.accuracy_only)
        doubts = [*timing, *_of_answers(row, evaluations.get(variant.model))]
        if raw.plan.models[variant.model].untrained:
            doubts.append(Kind.UNTRAINED.doubt())
        if is_cut_short:
            doubts.append(Kind.UNFINISHED.doubt())
        judged.append(
            replace(row, doubts=doubts, status=status_of(doubts), problems=problems_in(doubts))
        )
    return judged


def _of_windows(row: Row, series: Series, is_untimed: bool) -> Iterator[Doubt]:
    if series.failure:
        yield Kind.FAILURE.doubt(cause=series.failure)
    elif is_untimed:
        yield Kind.NOT_TIMED.doubt()
    elif not series.is_valid:
        yield from series.causes or [Kind.NOT_MEASURED.doubt()]
    if series.shared_the_machine:
        yield Kind.SHARED_MACHINE.doubt()
    dropped = row.dropped_frames or 0
    if row.throughput_ips and dropped > _MOST_DROPPED * (row.images + dropped):
        yield Kind.DROPS_FRAMES.doubt(rate=row.throughput_ips.value, fps=row.fps)


def _of_answers(row: Row, evaluation: Evaluation | None) -> Iterator[Doubt]:
    verdict = row.int8
    if verdict and verdict.verdict == "fail":
        evidence = f"agrees with FP32 on {verdict.agreement:.1%} of {verdict.images} images"
        if verdict.kept is not None:
            evidence = f"keeps {verdict.kept:.1%} of FP32's accuracy and {evidence}"
        reference = PurePath(verdict.reference).name
        yield Kind.BROKEN.doubt(
            precision=row.precision.upper(), evidence=evidence, reference=reference
        )
    elif row.at_chance:
        yield Kind.AT_CHANCE.doubt(evidence=_chance_evidence(row))
    elif evaluation and evaluation.problem:
        yield Kind.UNSCORED.doubt(cause=evaluation.problem)
    elif verdict and verdict.verdict == "undecided" and (verdict.kept or 1) < INT8_BAR:
        yield Kind.UNDER_THE_BAR.doubt(kept=verdict.kept)


def _chance_evidence(row: Row) -> str:
    if (quality := quality_of(row)) is None:
        return "it does not say how to scale pixels, and no usual way beats guessing"
    return f"its {quality.name} of {quality.value:.1%} is no better than guessing"
