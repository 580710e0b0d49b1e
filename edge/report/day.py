"""A day's energy and a battery's life, in words."""

from collections.abc import Iterator

from edge.analyse.day import CAMERA_OPEN_S, HOURS_PER_DAY
from edge.records.choice import Battery, Day
from edge.records.results import Power
from edge.report.columns import COMMAND_ENERGY
from edge.report.parts import Statement
from edge.report.text import energy, estimate_mark, figure, is_estimate
from edge.wording import rate

_SMALL_WORK_SHARE = 0.1
NO_PROFILE = "These are a Pi 5's watts, estimated: `edge calibrate` fits this board's."


def _share(fraction: float) -> str:
    """A percentage that never reads as zero."""
    return "under 0.1%" if fraction < 0.001 else f"{fraction:.1%}"


def day_statement(day: Day, fps: float, power: Power) -> Statement:
    camera_w = energy(day.camera_wh / HOURS_PER_DAY, day.basis.camera)
    source = "the board's profile" if is_estimate(day.basis.camera) else "its stream"
    idle_w = energy(day.idle_wh / HOURS_PER_DAY, day.basis.idle)
    work_w = day.work_wh / HOURS_PER_DAY
    joules = COMMAND_ENERGY.suited_to_values([work_w / fps])
    work = f"{joules.text(work_w / fps, day.basis.work)} {joules.heading}"
    parts = [
        ("idle", day.idle_wh, day.basis.idle, f"the board at rest, {idle_w} W"),
        ("camera", day.camera_wh, day.basis.camera, f"on all day, {camera_w} W from {source}"),
        ("work", day.work_wh, day.basis.work, f"frame to answer, {work} above idle each"),
    ]
    width = max(len(energy(wh, basis)) for _, wh, basis, _ in parts)
    details = [
        Statement(f"{name:<6}  {energy(wh, basis):>{width}} Wh  {what}")
        for name, wh, basis, what in parts
    ]
    details += [Statement(NO_PROFILE, tone="quiet")] if power.ranks_only else []
    headline = f"{energy(day.energy_wh, day.basis.energy)} Wh a day at {rate(fps)}"
    return Statement(headline, details, is_bold=True)


def day_advice(day: Day, battery_wh: float | None) -> Iterator[Statement]:
    idle, work = day.idle_wh / day.energy_wh, day.work_wh / day.energy_wh
    if idle > 0.5:
        advice = f"Idle is most of it ({idle:.0%}), and the model's work is {_share(work)}"
        ending = ": the choice of model hardly matters." if work <= _SMALL_WORK_SHARE else "."
        yield Statement(advice + ending)
    if saved_wh := day.closing_camera_saves_wh:
        advice = (
            f"Closing the camera between frames would save ~{figure(saved_wh)} Wh a day, "
            f"if each frame keeps it open for {CAMERA_OPEN_S:g} s."
        )
        if battery_wh:
            life = _life(battery_wh / (day.energy_wh - saved_wh), "estimated")
            advice += f" The battery would then last {life}."
        yield Statement(advice)
    elif day.camera_wh:
        yield Statement("Frames come too often to save anything by closing the camera.")


def battery_statement(battery: Battery, battery_wh: float) -> Statement:
    images = f"{estimate_mark(battery.basis)}{int(float(f'{battery.images:.3g}')):,} images"
    draw = f"{energy(battery.power_w, battery.basis)} W"
    life = _life(battery.days, battery.basis)
    return Statement(f"{battery_wh:g} Wh lasts {life}: {images} at a mean of {draw}", is_bold=True)


def _life(days: float, basis: str) -> str:
    mark = estimate_mark(basis)
    hours = f" ({mark}{figure(days * HOURS_PER_DAY)} hours)" if days < 2 else ""
    return f"{mark}{figure(days, 2)} days{hours}"
