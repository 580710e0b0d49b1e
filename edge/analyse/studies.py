"""The figures that two published studies report, taken from our own windows.

Study A (Zhang et al.) tabulates clothing classifiers on a Pi 5, and takes J/img to be 5 W times
the latency. Study B (Pintea) scores mobile networks by confidence, CPU load and run time.
"""

from statistics import fmean

from edge.records.raw import Plan
from edge.records.results import Row, StudyFigures

ASSUMED_POWER_W = 5.0


def eff_score(confidence_percent: float, cpu_percent: float, latency_ms: float) -> float:
    return confidence_percent / (cpu_percent * latency_ms)


def expected_cpu_percent(macs: int, peak_gflops: float) -> float:
    """Study B counts a multiply-add as one operation, and one image a second."""
    return 100 * macs / (peak_gflops * 1e9)


def study_figures(row: Row, plan: Plan) -> StudyFigures | None:
    """None for a stream, as both studies ran flat out, and for a row with no timings."""
    if row.fps is not None or not row.latency_ms or not row.cpu_percent:
        return None
    latency_s = row.latency_ms.mean / 1000
    cpu_percent = row.cpu_percent / plan.machine.cores
    confidence = _mean_confidence_percent(row)
    peak_gflops = plan.profile.peak_gflops
    return StudyFigures(
        gflops=None if row.macs is None else 2 * row.macs / 1e9,
        seconds_per_image=latency_s,
        assumed_energy_j=ASSUMED_POWER_W * latency_s,
        board_cpu_percent=cpu_percent,
        normalised_cpu=cpu_percent * latency_s,
        expected_cpu_percent=(
            expected_cpu_percent(row.macs, peak_gflops) if row.macs and peak_gflops else None
        ),
        mean_confidence_percent=confidence,
        eff_score=(
            None if confidence is None else eff_score(confidence, cpu_percent, row.latency_ms.mean)
        ),
    )


def _mean_confidence_percent(row: Row) -> float | None:
    classes = row.accuracy.per_class if row.accuracy else []
    confidences = [scores.mean_confidence for scores in classes if scores.support]
    return 100 * fmean(confidences) if confidences else None
