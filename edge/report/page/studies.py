"""A run in the terms of the published studies, and a training study's arms."""

from collections.abc import Sequence

from edge.analyse.naming import pace, variant_kind
from edge.analyse.studies import Arm
from edge.records.results import Document, Interval, StudyFigures
from edge.report.columns import ENERGY, MEMORY, THROUGHPUT, TOP1
from edge.report.page.entries import Entry, one_per_file
from edge.report.page.results import FLAGGED_NAMES
from edge.report.parts import Cell, Columns, Table, tabulate
from edge.report.text import MISSING, figure, is_estimate, margin, percent
from edge.runtimes import RUNTIMES

# Past this many, confidence stands with each model's other per-class figures instead.
_MOST_CLASS_COLUMNS = 10


def study_tables(document: Document, entries: Sequence[Entry]) -> list[Table]:
    at_peak = [entry for entry in entries if entry.row.studies]
    return [*_study_a(at_peak), *_study_b(document, at_peak), *_confidence(entries)]


def _study(entry: Entry) -> StudyFigures:
    assert entry.row.studies
    return entry.row.studies


def _study_a(entries: Sequence[Entry]) -> list[Table]:
    figures: Columns[Entry] = {
        "Params (M)": lambda it: figure(it.row.parameters and it.row.parameters / 1e6),
        "GFLOPs": lambda it: figure(_study(it).gflops),
        "Accuracy": lambda it: f"{it.row.accuracy.top1:.2%}" if it.row.accuracy else MISSING,
        "F1": lambda it: f"{it.row.accuracy.macro_f1:.2f}" if it.row.accuracy else MISSING,
        "mAP": lambda it: f"{it.row.accuracy.map:.2f}" if it.row.accuracy else MISSING,
        "s/img": lambda it: figure(_study(it).seconds_per_image),
        THROUGHPUT.heading: lambda it: THROUGHPUT.bare(it.row),
        ENERGY.heading: lambda it: ENERGY.bare(it.row),
        "5 W × latency": _assumed,
        MEMORY.heading: lambda it: MEMORY.cell(it.row),
        "CPU": lambda it: f"{_study(it).board_cpu_percent:.1f}%",
    }
    note = (
        "Zhang et al., comparing clothing classifiers, take J/img to be 5 W × latency. That column "
        "is what they would have claimed, with its gap to any sensor's figure. GFLOPs are twice "
        "the multiply-adds. MB and CPU are the variant's own process, and 100% is every core."
    )
    return tabulate("This run in study A's columns", entries, FLAGGED_NAMES, figures, note)


def _assumed(entry: Entry) -> Cell:
    assumed_j, ours = _study(entry).assumed_energy_j, entry.row.energy_j_per_image
    # The gap between two assumptions would say nothing about either.
    if not ours or not ours.value or is_estimate(entry.row.basis):
        return Cell(figure(assumed_j))
    return Cell(figure(assumed_j), f"({assumed_j / ours.value - 1:+.0%})")


def _study_b(document: Document, entries: Sequence[Entry]) -> list[Table]:
    figures: Columns[Entry] = {
        "Confidence %": lambda it: figure(_study(it).mean_confidence_percent),
        "CPU %": lambda it: f"{_study(it).board_cpu_percent:.1f}",
        "ms": lambda it: figure(1000 * _study(it).seconds_per_image),
        "Normalised CPU": lambda it: figure(_study(it).normalised_cpu),
        "Expected CPU %": lambda it: figure(_study(it).expected_cpu_percent),
        "effScore": lambda it: figure(_study(it).eff_score, digits=4),
    }
    idle, peak_gflops = document.idle_cpu_percent, document.raw.plan.profile.peak_gflops
    baseline = "not measured" if idle is None else f"{idle / document.machine.cores:.1f}%"
    peak = f"{peak_gflops:g} GFLOP/s" if peak_gflops else "which its profile does not give"
    note = (
        "As Pintea's thesis on mobile networks defines them. "
        f"Idle CPU baseline: {baseline}. Normalised CPU is CPU % × seconds "
        f"per image. Expected CPU is multiply-adds over the board's peak rate, {peak}. Confidence "
        "is the mean over classes. effScore is confidence ÷ (CPU % × ms)."
    )
    return tabulate("This run in study B's columns", entries, FLAGGED_NAMES, figures, note)


def _confidence(entries: Sequence[Entry]) -> list[Table]:
    models = [
        (entry.file_name, {each.label: each.mean_confidence for each in accuracy.per_class})
        for entry in one_per_file(entries)
        if (accuracy := entry.row.accuracy)
    ]
    labels = list(dict.fromkeys(label for _, confidences in models for label in confidences))
    if not 0 < len(labels) <= _MOST_CLASS_COLUMNS:
        return []
    rows = [
        [
            Cell(name),
            *(
                Cell(percent(confidences[label]) if label in confidences else MISSING)
                for label in labels
            ),
        ]
        for name, confidences in models
    ]
    note = "As in study B, a misclassified image counts as 0."
    return [Table("Mean confidence by class", ["Model", *labels], rows, 1, note)]


def arm_tables(arms: Sequence[Arm]) -> list[Table]:
    if not any(training.arm for arm in arms for training in arm.trainings):
        return []
    energy = ENERGY.suited_to(row for arm in arms for row in arm.rows)
    has_threads = len({arm.rows[0].threads for arm in arms}) > 1
    has_paces = len({arm.rows[0].fps for arm in arms}) > 1
    names: Columns[Arm] = {
        "Arm": lambda arm: arm.name,
        "Precision": lambda arm: variant_kind(arm.rows[0]),
        "Runtime": lambda arm: RUNTIMES[arm.rows[0].runtime].title,
        "Threads": lambda arm: str(arm.rows[0].threads) if has_threads else None,
        "Pace": lambda arm: pace(arm.rows[0].fps) if has_paces else None,
    }
    figures: Columns[Arm] = {
        "Seeds": lambda arm: str(len(arm.rows)),
        TOP1.heading: lambda arm: _with_half_width(arm.accuracy("top1"), ".1%"),
        "Macro F1": lambda arm: _with_half_width(arm.accuracy("macro_f1"), ".3f"),
        "mAP": lambda arm: _with_half_width(arm.accuracy("map"), ".3f"),
        energy.heading: lambda arm: energy.cell_of(arm.cost(energy.path), arm.rows[0].basis),
        THROUGHPUT.heading: lambda arm: THROUGHPUT.cell_of(arm.cost(THROUGHPUT.path)),
        "Training s": lambda arm: Cell(figure(arm.training_s.value), margin(arm.training_s)),
    }
    note = (
        "Means with 95% intervals across seeds; one seed gives no interval. Top-1's is in points. "
        "Training time is from the machine that trained the model."
    )
    return tabulate("Across seeds", arms, names, figures, note)


def _with_half_width(interval: Interval | None, style: str) -> Cell | None:
    if interval is None:
        return None
    half = "" if interval.high is None else f"±{interval.high - interval.value:{style}}"
    return Cell(f"{interval.value:{style}}", half.rstrip("%"))
