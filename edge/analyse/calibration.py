"""Fits a board profile to the watts that a meter saw under a series of loads."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import StatisticsError, linear_regression
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from edge.analyse.series import load_of
from edge.errors import ConditionsError
from edge.meter.estimate import Estimated
from edge.records.board import BoardProfile, Estimate, PmicFit
from edge.records.raw import Plan, Window

Fit = TypeVar("Fit", Estimate, PmicFit)

_EXPONENTS = [hundredths / 100 for hundredths in range(20, 151)]
_LEAST_RISE = 1.05
_LEAST_REACH = 0.6  # of the cores, at the heaviest load
_WORST_ERROR = 0.3  # the shipped profiles claim no more


@dataclass(frozen=True)
class Step:
    name: str
    window: Window
    meter_w: float
    rails_w: float | None  # the PMIC's sum, where there is one


class StepResult(Struct, frozen=True):
    """A load's watts, and what fits made without that load say that they are."""

    name: str
    meter_w: float
    estimate_w: float
    pmic_w: float | None


class Calibration(Struct, frozen=True, kw_only=True):
    profile: BoardProfile
    steps: list[StepResult]
    caution: str | None = None
    file: str | None = None


def calibrate(steps: Sequence[Step], plan: Plan, meter_name: str) -> Calibration:
    """`steps` begin with the idle one."""
    if max(step.meter_w for step in steps[1:]) < _LEAST_RISE * steps[0].meter_w:
        raise ConditionsError(_refusal("did not rise with the load"))
    estimate, estimates_w = _validated(
        steps,
        lambda some: _fit_estimate(some, plan),
        lambda fit, step: _estimated_w(fit, step, plan),
    )
    pmic, pmics_w = plan.profile.pmic, None
    if all(step.rails_w is not None for step in steps):
        pmic, pmics_w = _validated(steps, _fit_pmic, _derived_w)
    if min(estimate.idle_w, estimate.load_w, pmic.slope if pmic else 1) <= 0:
        raise ConditionsError(_refusal("do not follow the load"))
    caution = _short_reach(steps, plan)
    if caution:
        estimate = replace(estimate, error=_WORST_ERROR)
    fitted = "Estimate and PMIC" if pmics_w else "Estimate"
    origin = f"{fitted} fitted to {meter_name} on {plan.machine.hostname}, {plan.started}."
    return Calibration(
        profile=replace(plan.profile, estimate=estimate, pmic=pmic, origin=origin),
        caution=caution,
        steps=[
            StepResult(step.name, step.meter_w, estimates_w[i], pmics_w[i] if pmics_w else None)
            for i, step in enumerate(steps)
        ],
    )


def _validated(
    steps: Sequence[Step],
    fit: Callable[[Sequence[Step]], Fit],
    predict_w: Callable[[Fit, Step], float],
) -> tuple[Fit, list[float]]:
    """The fit to all steps. Its error is the worst on a step that was left out of the fit."""
    try:
        held_out_w = [
            predict_w(fit([other for other in steps if other is not step]), step) for step in steps
        ]
    except StatisticsError:
        raise ConditionsError(_refusal("or the PMIC's stayed the same under load")) from None
    errors = [abs(w / step.meter_w - 1) for w, step in zip(held_out_w, steps, strict=True)]
    if max(errors) > _WORST_ERROR:
        worst = steps[errors.index(max(errors))]
        raise ConditionsError(_refusal(f"disagree, by {max(errors):.0%} at '{worst.name}'"))
    return replace(fit(steps), error=max(0.01, math.ceil(100 * max(errors)) / 100)), held_out_w


def _short_reach(steps: Sequence[Step], plan: Plan) -> str | None:
    """Loads that leave cores idle fit well, yet say nothing of the top of the curve."""
    works = [step.window.work for step in steps if step.window.work]
    reach, cores = max(work.cpu_s / work.busy_s for work in works), plan.machine.cores
    if reach >= _LEAST_REACH * cores:
        return None
    return (
        f"No load kept more than {reach:.1f} of {cores} cores busy, so the estimate's error is "
        f"put at {_WORST_ERROR:.0%}. Calibrate on a larger model, with nothing else running."
    )


def _fit_estimate(steps: Sequence[Step], plan: Plan) -> Estimate:
    """For a given exponent the estimate is a straight line, so each exponent is tried."""
    before = plan.profile.estimate
    # What a held clock adds is not fitted, so it comes off both sides.
    held_w = [_estimated_w(replace(before, idle_w=0.0, load_w=0.0), step, plan) for step in steps]
    watts = [step.meter_w - held for step, held in zip(steps, held_w, strict=True)]

    def fit_with(exponent: float) -> tuple[float, Estimate]:
        unit = replace(before, idle_w=0.0, load_w=1.0, exponent=exponent)
        shares = [_estimated_w(unit, s, plan) - held for s, held in zip(steps, held_w, strict=True)]
        load_w, idle_w = linear_regression(shares, watts)
        misfit = math.dist([idle_w + load_w * share for share in shares], watts)
        return round(misfit, 6), replace(unit, idle_w=round(idle_w, 3), load_w=round(load_w, 3))

    # On one core every exponent fits alike, and then the old one stays.
    nearest_first = sorted(_EXPONENTS, key=lambda exponent: abs(exponent - before.exponent))
    return min(map(fit_with, nearest_first), key=lambda fitted: fitted[0])[1]


def _fit_pmic(steps: Sequence[Step]) -> PmicFit:
    line = linear_regression([s.rails_w or 0.0 for s in steps], [s.meter_w for s in steps])
    return PmicFit(round(line.slope, 4), round(line.intercept, 4))


def _estimated_w(estimate: Estimate, step: Step, plan: Plan) -> float:
    meter = Estimated(replace(plan.profile, estimate=estimate), plan.machine.cores)
    return meter.energy_j(step.window, load_of(step.window, plan)) / step.window.duration_s


def _derived_w(fit: PmicFit, step: Step) -> float:
    return fit.slope * (step.rails_w or 0.0) + fit.offset_w


def _refusal(what: str) -> str:
    return (
        f"the meter's readings {what}, so nothing was saved: "
        "check that it carries this board's supply and nothing else, then calibrate again"
    )
