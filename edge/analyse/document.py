"""A raw run in, its document out."""

from statistics import fmean
from typing import Any

from msgspec.structs import replace

from edge.analyse.against import against_of
from edge.analyse.conditions import conditions_of
from edge.analyse.doubts import with_doubts
from edge.analyse.parity import parities
from edge.analyse.row import command_rows, row_of
from edge.analyse.series import Tally
from edge.analyse.studies import study_figures
from edge.models.family import is_quantised
from edge.records.raw import RawRun
from edge.records.results import Check, Document, Power, Row, Summary
from edge.tasks import TASKS


class Analysis(Tally):
    """Gives a growing run's document as often as it is wanted, and scores its answers once."""

    def __init__(self, raw: RawRun) -> None:
        super().__init__(raw)
        self.raw = raw
        self._scores = _scores(raw)

    def document(self, check: Check | None = None) -> Document:
        plan, series = self.plan, self.series
        rows = [
            replace(row_of(variant, own, self), **self._scores.get(variant.model, {}))
            for variant, own in zip(plan.variants, series, strict=True)
        ]
        rows = [
            replace(row, against=against_of(row, variant, own.pairs, self.raw, self.meter))
            for row, variant, own in zip(
                with_doubts(rows, series, self.raw), plan.variants, series, strict=True
            )
        ]
        error = self.meter.fit.error if self.meter.fit else None
        return Document(
            id=plan.id,
            name=plan.name,
            started=plan.started,
            status=self.raw.status,
            machine=plan.machine,
            power=Power(
                source=plan.meter.source,
                basis=plan.meter.basis,
                covers=plan.meter.covers,
                idle_w=self.idle_w,
                model_error=error,
                ranks_only=not self.meter.sees_the_board and error is None,
            ),
            frames=plan.frames,
            idle_cpu_percent=fmean(self.idle_cpu_percents) if self.idle_cpu_percents else None,
            results=[replace(row, studies=study_figures(row, plan)) for row in rows],
            commands=command_rows(rows, plan) if plan.commands else [],
            check=check,
            raw=self.raw,
        )


def analyse(raw: RawRun, check: Check | None = None) -> Document:
    return Analysis(raw).document(check)


def summarise(document: Document) -> Summary:
    return Summary(
        id=document.id,
        name=document.name,
        started=document.started,
        status=document.status,
        origin=document.raw.plan.origin,
        machine=document.machine,
        power=document.power,
        results=[
            replace(_without_classes(row), studies=None, by_round=[]) for row in document.results
        ],
        conditions=conditions_of(document.raw),
        check=document.check,
    )


def _without_classes(row: Row) -> Row:
    if row.detection:
        return replace(row, detection=replace(row.detection, per_class=[], unreadable=[]))
    if row.accuracy is None:
        return row
    brief = replace(
        row.accuracy, per_class=[], confusion=None, unreadable=[], thresholds=[], mistakes=[]
    )
    return replace(row, accuracy=brief)


def _scores(raw: RawRun) -> dict[int, dict[str, Any]]:
    """By model: the fields of its rows that come from its answers."""
    models = raw.plan.models
    evaluations = {evaluation.model: evaluation for evaluation in raw.evaluations}
    scores = {at: TASKS[models[at].task].figures(each) for at, each in evaluations.items()}
    for index, verdict in parities(models, evaluations).items():
        scores[index] |= {
            "parity": verdict,
            "int8": verdict if is_quantised(models[index]) else None,
        }
    return scores
