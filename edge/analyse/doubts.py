"""What a run's evidence leaves in doubt about each row, and the status that follows."""

from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath

from msgspec.structs import replace

from edge.analyse.fixes import quantize_again
from edge.analyse.parity import evidence_of, is_under_the_bar
from edge.analyse.series import Series
from edge.models.family import is_quantised, reference_of
from edge.records.doubts import Doubt, Kind, problems_in, status_of
from edge.records.model import Model
from edge.records.raw import Evaluation, Plan, RawRun
from edge.records.results import Parity, Row
from edge.runtimes import runtime_by_suffix
from edge.tasks import TASKS, quality_of

_MOST_DROPPED = 0.05
_LEAST_AGREEMENT = 0.95  # without labels; variants that keep 99% of the accuracy seldom have less


def with_doubts(rows: Sequence[Row], series: Sequence[Series], raw: RawRun) -> list[Row]:
    evaluations = {evaluation.model: evaluation for evaluation in raw.evaluations}
    # A variant that the run never got to might have been the best.
    is_cut_short = raw.status != "complete" and any(
        len(each.clean) < each.needed and not each.failure for each in series
    )
    judged = []
    for row, own, variant in zip(rows, series, raw.plan.variants, strict=True):
        model = raw.plan.models[variant.model]
        timing = _of_windows(row, own, raw.plan.accuracy_only)
        doubts = [*timing, *_of_answers(row, model, evaluations.get(variant.model), raw.plan)]
        if model.untrained:
            doubts.append(Kind.UNTRAINED.doubt())
        if model.detector and model.detector.unsettled and not own.failure:
            *others, last = model.detector.unsettled
            conventions = f"{', '.join(others)} and {last}" if others else last
            doubts.append(Kind.UNSETTLED.doubt(conventions=conventions))
        if _is_unchecked(row, raw, variant.model, is_evaluated=variant.model in evaluations):
            doubts.append(Kind.UNCHECKED.doubt())
        if is_cut_short:
            doubts.append(Kind.UNFINISHED.doubt())
        judged.append(
            replace(row, doubts=doubts, status=status_of(doubts), problems=problems_in(doubts))
        )
    return judged


def _is_unchecked(row: Row, raw: RawRun, index: int, is_evaluated: bool) -> bool:
    """A quantised file that needs a verdict and has none.

    A classifier that was only timed needs none to be picked, and is marked as of unknown accuracy.
    """
    model = raw.plan.models[index]
    if not is_quantised(model) or row.parity or quality_of(row) or model.failure:
        return False
    is_needed = raw.plan.needs_parity or model.detector or (is_evaluated and model.arithmetic)
    return bool(is_needed) and reference_of(raw.plan.models, index) is not None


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


def _of_answers(
    row: Row, model: Model, evaluation: Evaluation | None, plan: Plan
) -> Iterator[Doubt]:
    verdict = row.parity
    if verdict and verdict.verdict == "fail":
        yield Kind.BROKEN.doubt(
            subject="INT8" if row.is_int8 else "this variant",
            evidence=evidence_of(row, verdict),
            fix=_remedy(row, verdict, plan),
        )
    elif row.at_chance:
        is_typed = model.origins.get("normalization", "").startswith("--")
        or_search = ", or leave the scaling out for the run to find" if is_typed else ""
        yield Kind.AT_CHANCE.doubt(evidence=_chance_evidence(row), or_search=or_search)
    elif evaluation and evaluation.problem:
        yield Kind.UNSCORED.doubt(cause=evaluation.problem)
    elif verdict and verdict.verdict == "undecided" and is_under_the_bar(verdict):
        yield Kind.UNDER_THE_BAR.doubt(kept=verdict.kept, quality=TASKS[row.task].quality_noun)
    elif verdict and verdict.kept is None and verdict.agreement < _LEAST_AGREEMENT:
        yield Kind.DISAGREES.doubt(evidence=evidence_of(row, verdict))


def _remedy(row: Row, verdict: Parity, plan: Plan) -> str:
    if runtime_by_suffix(Path(row.file)).name != row.runtime:
        return "run the file on its own runtime"
    if row.file == verdict.reference:
        return "leave out --fp16"
    if not row.is_int8:
        return f"make it again from {PurePath(verdict.reference).name}"
    return f"make it again with `{quantize_again(row, verdict.reference, plan)}`"


def _chance_evidence(row: Row) -> str:
    if (quality := quality_of(row)) is None:
        return "it does not say how to scale pixels, and no usual way beats guessing"
    return f"its {quality.name} of {quality.value:.1%} is no better than guessing"
