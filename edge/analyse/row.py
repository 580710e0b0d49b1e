"""One variant's windows, pooled into its row."""

from collections.abc import Iterable, Sequence
from statistics import fmean, median

from msgspec.structs import astuple, replace

from edge.analyse.ranking import is_fit, joules
from edge.analyse.series import Measurement, Series, Tally, compare, energy, load_of
from edge.analyse.spoilage import throttled_by_heat
from edge.analyse.statistics import (
    mean_interval,
    paired_ratio,
    pooled_ratio,
    weighted_quantiles,
    widening,
)
from edge.records.conventions import convention_name
from edge.records.model import Model
from edge.records.raw import Plan, Stages, Variant, Work
from edge.records.results import (
    P99_FRAMES,
    CommandRow,
    Controlled,
    Interval,
    Latency,
    Preprocessing,
    Row,
    Soak,
)
from edge.wording import counted

_COMPUTING_PERCENT = 10
_COLD_S = 10.0
_SUSTAINED_SHARE = 0.25


def row_of(variant: Variant, series: Series, tally: Tally) -> Row:
    plan = tally.plan
    model = plan.models[variant.model]
    row = Row(
        model=model.name,
        family=model.family,
        file=model.file,
        sha256=model.sha256,
        runtime=model.runtime,
        precision=model.precision,
        arithmetic=model.arithmetic,
        threads=variant.threads,
        fps=variant.fps,
        spinning=variant.spinning,
        status="ok",  # until `with_doubts` has seen the whole run
        problems=[],
        task=model.task,
        preprocessing=_preprocessing(model),
        notes=[*model.notes, *_notes(variant, series, plan)],
        basis=plan.meter.basis,
        size_mb=model.size_bytes / 1e6,
        parameters=model.parameters,
        macs=model.macs,
        rounds=len({it.window.round for it in series.usable}),
        spoiled_windows=len(series.spoiled),
        dropped_samples=sum(len(t.window.trace.faults) for t in series.clean + series.spoiled),
    )
    if not series.usable:
        return row
    row = _with_conditions(_with_speed(row, series.usable, plan), series.usable, plan)
    row = _with_energy(row, series.usable, tally)
    return _as_command(row, series.usable, tally) if plan.commands else row


def command_rows(rows: Sequence[Row], plan: Plan) -> list[CommandRow]:
    cheapest = min(filter(is_fit, rows), key=joules, default=None)
    return [
        CommandRow(
            command=row.model,
            status=row.status,
            problems=row.problems,
            doubts=row.doubts,
            notes=row.notes,
            basis=row.basis,
            rounds=row.rounds,
            executions=row.images,
            energy_j=row.energy_j_per_image,
            net_energy_j=row.net_energy_j_per_image,
            seconds=row.seconds,
            power_w=row.power_w,
            peak_power_w=row.peak_power_w,
            cpu_percent=row.cpu_percent,
            peak_rss_mb=row.peak_rss_mb,
            times_cheapest=compare(row, cheapest, energy, plan)
            if cheapest and is_fit(row)
            else None,
        )
        for row in rows
    ]


def _as_command(row: Row, usable: Sequence[Measurement], tally: Tally) -> Row:
    plan, meter = tally.plan, tally.meter
    readings_w = [
        watts
        for it in usable
        if it.energy_j is not None
        for time_s, watts in meter.curve_w(it.window, load_of(it.window, plan))
        if it.window.start_s <= time_s <= it.window.end_s
    ]
    # The estimate sees only a window's mean, but whatever computes keeps one core busy meanwhile.
    one_core_w = meter.power_w(None, 1 / plan.machine.cores, row.clock_mhz)
    if one_core_w and (row.cpu_percent or 0) >= _COMPUTING_PERCENT:
        readings_w.append(one_core_w)
    executions = [it.work.images for it in usable]
    seconds = _positive([it.duration_s for it in usable], executions, plan)
    return replace(row, seconds=seconds, peak_power_w=max(readings_w, default=None))


def _preprocessing(model: Model) -> Preprocessing | None:
    if not model.input.width:
        return None
    scaling = model.normalization
    facts = ("normalization", "channel order", "class order")
    origins = dict.fromkeys(model.origins[fact] for fact in facts if fact in model.origins)
    return Preprocessing(
        normalize=convention_name(scaling) if scaling else None,
        mean=scaling.mean if scaling else None,
        std=scaling.std if scaling else None,
        bgr=bool(scaling and scaling.bgr),
        resize=model.resize,
        crop_fraction=model.crop_fraction,
        width=model.input.width,
        height=model.input.height,
        origin="; ".join(origins) or None,
    )


def _notes(variant: Variant, series: Series, plan: Plan) -> Iterable[str]:
    if variant.threads > plan.machine.cores:
        yield f"{variant.threads} threads share {counted(plan.machine.cores, 'core')}"
    if any(it.work.left_processes for it in series.usable):
        yield "it left processes running, which were killed: end it with `wait` to count them"
    if series.is_valid:
        yield from (f"left out a spoiled window ({cause.text})" for cause in series.causes)


def _with_speed(row: Row, usable: Sequence[Measurement], plan: Plan) -> Row:
    works = [it.work for it in usable]
    images = [work.images for work in works]
    durations_s = [it.duration_s for it in usable]
    cpu_ms = [1000 * work.cpu_s for work in works]
    stages_ms = zip(*(astuple(work.stages_ms) for work in works), strict=True)
    return replace(
        row,
        images=sum(images),
        control=_control(works),
        by_round=[it.figures for it in usable],
        dropped_frames=None if row.fps is None else sum(work.dropped for work in works),
        throughput_ips=_positive(images, durations_s, plan),
        cpu_ms_per_image=_positive(cpu_ms, images, plan),
        cpu_percent=sum(cpu_ms) / sum(durations_s) / 10,
        latency_ms=_latency(works, plan),
        stages_ms=Stages(*map(median, stages_ms)),
        load_ms=1000 * median(work.load_end_s - work.load_start_s for work in works),
        warmup_ms=1000 * median(_warmup_s(it) for it in usable),
        peak_rss_mb=max(work.peak_rss_mb for work in works),
    )


def _control(works: Sequence[Work]) -> Controlled | None:
    if not (controls := [work.control for work in works if work.control]):
        return None
    control_ms = [each.control_ms for each in controls]
    return Controlled(
        mean_interval(control_ms), paired_ratio([each.frame_ms for each in controls], control_ms)
    )


def _warmup_s(it: Measurement) -> float:
    return it.window.start_s - it.work.settling_s - it.work.load_end_s


def _latency(works: Sequence[Work], plan: Plan) -> Latency:
    groups = [(work.latency_quantiles_ms, work.images) for work in works]
    mean_ms = fmean([work.latency_mean_ms for work in works], [work.images for work in works])
    p50_ms, p90_ms, p99_ms = weighted_quantiles(groups, (0.5, 0.9, 0.99))
    has_p99 = plan.method < 2 or sum(work.images for work in works) >= P99_FRAMES
    slowest_ms = max(work.slowest_ms or max(work.latency_quantiles_ms) for work in works)
    return Latency(mean_ms, p50_ms, p90_ms, p99_ms if has_p99 else None, slowest_ms)


def _with_conditions(row: Row, usable: Sequence[Measurement], plan: Plan) -> Row:
    health = [
        sample
        for it in usable
        for sample in it.window.trace.health
        if sample.time_s >= it.window.start_s
    ]
    temperatures_c = [sample.temperature_c for sample in health if sample.temperature_c is not None]
    clocks_mhz = [sample.clock_mhz for sample in health if sample.clock_mhz is not None]
    return replace(
        row,
        temperature_c=max(temperatures_c, default=None),
        clock_mhz=median(clocks_mhz) if clocks_mhz else None,
        soak=_soak(usable[0], plan) if plan.soak else None,
    )


def _with_energy(row: Row, usable: Sequence[Measurement], tally: Tally) -> Row:
    plan, idle_w = tally.plan, tally.idle_w
    metered = [(it, it.energy_j) for it in usable if it.energy_j is not None]
    if not metered:
        return row
    energies_j = [energy_j for _, energy_j in metered]
    images = [it.work.images for it, _ in metered]
    # Each round's own idle, so that its noise reaches the interval. The result may be negative.
    net_energies_j = [
        energy_j - tally.idle_w_by_round.get(it.window.round, idle_w) * it.duration_s
        for it, energy_j in metered
        if idle_w is not None
    ]
    setups_j = [j for t, _ in metered if (j := t.setup_energy_j) is not None]
    return replace(
        row,
        power_w=_positive(energies_j, [it.duration_s for it, _ in metered], plan),
        energy_j_per_image=_positive(energies_j, images, plan),
        net_energy_j_per_image=(
            pooled_ratio(net_energies_j, images, widening(plan)) if net_energies_j else None
        ),
        setup_energy_j=median(setups_j) if setups_j else None,
    )


def _positive(numerators: Sequence[float], denominators: Sequence[float], plan: Plan) -> Interval:
    """For a figure that cannot be below zero, however wide its interval."""
    interval = pooled_ratio(numerators, denominators, widening(plan))
    return replace(interval, low=interval.low and max(0.0, interval.low))


def _soak(it: Measurement, plan: Plan) -> Soak | None:
    window = it.window
    marks = [(window.start_s, 0), *it.work.progress]
    if len(marks) < 3:
        return None
    cold_end_s = window.start_s + min(_COLD_S, it.duration_s * _SUSTAINED_SHARE)
    sustained_start_s = window.end_s - it.duration_s * _SUSTAINED_SHARE
    cold_end = next(mark for mark in marks[1:] if mark[0] >= cold_end_s)
    sustained_start = next(mark for mark in reversed(marks[:-1]) if mark[0] <= sustained_start_s)
    throttled_s = (
        max(0.0, health.time_s - window.start_s)
        for health in window.trace.health
        if throttled_by_heat(health, plan)
    )
    return Soak(
        cold_ips=_rate_ips(marks[0], cold_end),
        sustained_ips=_rate_ips(sustained_start, marks[-1]),
        throttled_after_s=next(throttled_s, None),
    )


def _rate_ips(first: tuple[float, int], last: tuple[float, int]) -> float:
    return (last[1] - first[1]) / (last[0] - first[0])
