"""A raw run in, its document out."""

from msgspec.structs import replace

from edge.analyse.accuracy import int8_verdict, is_at_chance, score
from edge.analyse.conditions import conditions_of
from edge.analyse.doubts import with_doubts
from edge.analyse.idle import idle_of
from edge.analyse.rounds import all_rounds
from edge.analyse.row import row_of
from edge.analyse.studies import study_figures
from edge.meter.span import coefficients_of
from edge.models.family import reference_of
from edge.records.raw import Plan, RawRun
from edge.records.results import Check, Document, Int8Verdict, Power, Row, Summary


def analyse(raw: RawRun, check: Check | None = None) -> Document:
    plan = raw.plan
    idle = idle_of(raw)
    accuracies = {evaluation.model: score(evaluation) for evaluation in raw.evaluations}
    at_chance = {each.model for each in raw.evaluations if each.at_chance or is_at_chance(each)}
    verdicts = _int8_verdicts(raw)
    by_variant = all_rounds(raw)
    rows = []
    for variant, rounds in zip(plan.variants, by_variant, strict=True):
        row = row_of(variant, rounds, plan, idle)
        rows.append(
            replace(
                row,
                accuracy=accuracies.get(variant.model),
                at_chance=variant.model in at_chance,
                int8=verdicts.get(variant.model),
            )
        )
    rows = with_doubts(rows, by_variant, raw)
    return Document(
        id=plan.id,
        name=plan.name,
        started=plan.started,
        status=raw.status,
        machine=plan.machine,
        power=_power(plan, idle.power_w),
        frames=plan.frames,
        idle_cpu_percent=idle.cpu_percent,
        results=[replace(row, studies=study_figures(row, plan)) for row in rows],
        check=check,
        raw=raw,
    )


def summarise(document: Document) -> Summary:
    return Summary(
        id=document.id,
        name=document.name,
        started=document.started,
        status=document.status,
        origin=document.raw.plan.origin,
        machine=document.machine,
        power=document.power,
        results=[replace(_without_classes(row), studies=None) for row in document.results],
        conditions=conditions_of(document.raw),
        check=document.check,
    )


def _without_classes(row: Row) -> Row:
    if row.accuracy is None:
        return row
    return replace(row, accuracy=replace(row.accuracy, per_class=[], confusion=None, unreadable=[]))


def _int8_verdicts(raw: RawRun) -> dict[int, Int8Verdict | None]:
    models = raw.plan.models
    evaluations = {evaluation.model: evaluation for evaluation in raw.evaluations}
    return {
        index: int8_verdict(evaluation, evaluations[reference], models[reference].file)
        for index, evaluation in evaluations.items()
        if models[index].precision == "int8"
        and (reference := reference_of(models, index)) is not None
        and reference in evaluations
    }


def _power(plan: Plan, idle_w: float | None) -> Power:
    meter, fit = plan.meter, coefficients_of(plan)
    error = fit.error if fit else None
    return Power(
        source=meter.source,
        basis=meter.basis,
        covers=meter.covers,
        idle_w=idle_w,
        model_error=error,
        ranks_only=meter.basis == "estimated" and error is None,
    )
