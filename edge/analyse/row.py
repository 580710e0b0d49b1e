"""One variant's windows, pooled into its row."""

from collections.abc import Iterable, Sequence
from statistics import fmean, median

from msgspec.structs import astuple, replace

from edge.analyse.idle import Idle
from edge.analyse.rounds import Rounds, Taken
from edge.analyse.soak import soak_of
from edge.analyse.statistics import pooled_ratio, weighted_quantiles
from edge.analyse.stopping import widening
from edge.meter.span import setup_energy_j
from edge.models.conventions import CONVENTIONS, in_bgr
from edge.records.model import Model
from edge.records.raw import Plan, Stages, Variant, Work
from edge.records.results import P99_FRAMES, Interval, Latency, Preprocessing, Row


def row_of(variant: Variant, rounds: Rounds, plan: Plan, idle: Idle) -> Row:
    model = plan.models[variant.model]
    row = Row(
        model=model.name,
        family=model.family,
        file=model.file,
        sha256=model.sha256,
        runtime=model.runtime,
        precision=model.precision,
        threads=variant.threads,
        fps=variant.fps,
        spinning=variant.spinning,
        status="ok",  # until `with_doubts` has seen the whole run
        problems=[],
        preprocessing=_preprocessing(model),
        notes=[*model.notes, *_notes(variant, rounds, plan)],
        basis=plan.meter.basis,
        size_mb=model.size_bytes / 1e6,
        parameters=model.parameters,
        macs=model.macs,
        rounds=len({taken.window.round for taken in rounds.usable}),
        spoiled_windows=len(rounds.spoiled),
        dropped_samples=sum(len(t.window.trace.faults) for t in rounds.clean + rounds.spoiled),
    )
    if not rounds.usable:
        return row
    row = _with_conditions(_with_speed(row, rounds.usable, plan), rounds.usable, plan)
    return _with_energy(row, rounds.usable, plan, idle)


def _preprocessing(model: Model) -> Preprocessing | None:
    if not model.input.width:
        return None
    scaling = model.normalization
    names = (name for name, usual in CONVENTIONS.items() if scaling in (usual, in_bgr(usual)))
    return Preprocessing(
        normalize=next(names, None),
        mean=scaling.mean if scaling else None,
        std=scaling.std if scaling else None,
        bgr=bool(scaling and scaling.bgr),
        resize=model.resize,
        crop_fraction=model.crop_fraction,
        width=model.input.width,
        height=model.input.height,
        origin=model.origins.get("normalization"),
    )


def _notes(variant: Variant, rounds: Rounds, plan: Plan) -> Iterable[str]:
    if variant.threads > plan.machine.cores:
        yield f"{variant.threads} threads share {plan.machine.cores} cores"
    if rounds.is_valid:
        yield from (f"left out a spoiled window ({cause.text})" for cause in rounds.causes)


def _with_speed(row: Row, usable: Sequence[Taken], plan: Plan) -> Row:
    works = [taken.work for taken in usable]
    images = [work.images for work in works]
    durations_s = [taken.window.duration_s for taken in usable]
    cpu_ms = [1000 * work.cpu_s for work in works]
    stages_ms = zip(*(astuple(work.stages_ms) for work in works), strict=True)
    return replace(
        row,
        images=sum(images),
        dropped_frames=None if row.fps is None else sum(work.dropped for work in works),
        throughput_ips=_positive(images, durations_s, plan),
        cpu_ms_per_image=_positive(cpu_ms, images, plan),
        cpu_percent=sum(cpu_ms) / sum(durations_s) / 10,
        latency_ms=_latency(works, plan),
        stages_ms=Stages(*map(median, stages_ms)),
        load_ms=1000 * median(work.load_end_s - work.load_start_s for work in works),
        warmup_ms=1000 * median(_warmup_s(taken) for taken in usable),
        peak_rss_mb=max(work.peak_rss_mb for work in works),
    )


def _warmup_s(taken: Taken) -> float:
    return taken.window.start_s - taken.work.settling_s - taken.work.load_end_s


def _latency(works: Sequence[Work], plan: Plan) -> Latency:
    groups = [(work.latency_quantiles_ms, work.images) for work in works]
    mean_ms = fmean([work.latency_mean_ms for work in works], [work.images for work in works])
    p50_ms, p90_ms, p99_ms = weighted_quantiles(groups, (0.5, 0.9, 0.99))
    has_p99 = plan.method < 2 or sum(work.images for work in works) >= P99_FRAMES
    slowest_ms = max(work.slowest_ms or max(work.latency_quantiles_ms) for work in works)
    return Latency(mean_ms, p50_ms, p90_ms, p99_ms if has_p99 else None, slowest_ms)


def _with_conditions(row: Row, usable: Sequence[Taken], plan: Plan) -> Row:
    health = [
        sample
        for taken in usable
        for sample in taken.window.trace.health
        if sample.time_s >= taken.window.start_s
    ]
    temperatures_c = [sample.temperature_c for sample in health if sample.temperature_c is not None]
    clocks_mhz = [sample.clock_mhz for sample in health if sample.clock_mhz is not None]
    return replace(
        row,
        temperature_c=max(temperatures_c, default=None),
        clock_mhz=median(clocks_mhz) if clocks_mhz else None,
        soak=soak_of(usable[0], plan) if plan.soak else None,
    )


def _with_energy(row: Row, usable: Sequence[Taken], plan: Plan, idle: Idle) -> Row:
    metered = [(taken, taken.energy_j) for taken in usable if taken.energy_j is not None]
    if not metered:
        return row
    energies_j = [energy_j for _, energy_j in metered]
    images = [taken.work.images for taken, _ in metered]
    # Not clamped: when noise puts idle above load, the interval must show it.
    net_energies_j = [
        energy_j - idle_w * taken.window.duration_s
        for taken, energy_j in metered
        if (idle_w := idle.power_w_in(taken.window.round)) is not None
    ]
    setups_j = [j for t, _ in metered if (j := setup_energy_j(t.window, plan)) is not None]
    return replace(
        row,
        power_w=_positive(energies_j, [taken.window.duration_s for taken, _ in metered], plan),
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
