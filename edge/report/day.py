"""A day's energy and a battery's life, in words."""

from collections.abc import Iterator

from edge.analyse.day import CAMERA_OPEN_S, HOURS_PER_DAY
from edge.records.choice import Battery, Day
from edge.records.results import Power
from edge.report.parts import Need, Statement
from edge.report.text import energy, energy_in, estimate_mark, figure, is_estimate
from edge.wording import rate

_SMALL_WORK_SHARE = 0.1
NO_PROFILE = "These are a Pi 5's watts, estimated: `edge calibrate` fits this board's."


def _share(fraction: float) -> str:
    """A percentage that never reads as zero."""
    return "under 0.1%" if fraction < 0.001 else f"{fraction:.1%}"


def day_statement(day: Day, fps: float, power: Power) -> Statement:
    basis = day.basis
    idle_w = energy(day.idle_wh / HOURS_PER_DAY, basis.idle)
    camera_w = energy(day.camera_wh / HOURS_PER_DAY, basis.camera)
    unmeasured = "assumed" if power.ranks_only else "from the board's profile"
    source = unmeasured if is_estimate(basis.camera) else "from its stream"
    work_j = energy_in("J", day.work_wh / HOURS_PER_DAY / fps, basis.work)
    parts = [
        ("idle", energy_in("Wh", day.idle_wh, basis.idle), f"the board at rest, {idle_w} W"),
        (
            "camera",
            energy_in("Wh", day.camera_wh, basis.camera),
            f"on all day, {camera_w} W {source}",
        ),
        (
            "work",
            energy_in("Wh", day.work_wh, basis.work),
            f"frame to answer, {work_j} above idle each",
        ),
    ]
    width = max(len(wh) for _, wh, _ in parts)
    # One statement, so that a full screen keeps all the parts or none.
    table = "\n".join(f"  {name:<6}  {wh:>{width}}  {what}" for name, wh, what in parts)
    details = [Statement(table, need=Need.USEFUL, is_code=True)]
    details += [Statement(NO_PROFILE, tone="quiet")] if power.ranks_only else []
    headline = f"{energy(day.energy_wh, basis.energy)} Wh a day at {rate(fps)}"
    return Statement(headline, details, is_bold=True)


def day_advice(day: Day, battery_wh: float | None) -> Iterator[Statement]:
    idle, work = day.idle_wh / day.energy_wh, day.work_wh / day.energy_wh
    if idle > 0.5:
        advice = f"Idle is most of it ({idle:.0%}), and the model's work is {_share(work)}"
        ending = ": the choice of model hardly matters." if work <= _SMALL_WORK_SHARE else "."
        yield Statement(advice + ending, need=Need.MINOR)
    if saved_wh := day.closing_camera_saves_wh:
        advice = (
            f"Closing the camera between frames would save ~{figure(saved_wh)} Wh a day, "
            f"if each frame keeps it open for {CAMERA_OPEN_S:g} s."
        )
        if battery_wh:
            life = _life(battery_wh / (day.energy_wh - saved_wh), "estimated")
            advice += f" The battery would then last {life}."
        yield Statement(advice, need=Need.MINOR)
    elif day.camera_wh:
        yield Statement(
            "Frames come too often to save anything by closing the camera.", need=Need.SPARE
        )


def battery_statement(battery: Battery, battery_wh: float) -> Statement:
    images = f"{estimate_mark(battery.basis)}{int(float(f'{battery.images:.3g}')):,} images"
    draw = f"{energy(battery.power_w, battery.basis)} W"
    life = _life(battery.days, battery.basis)
    return Statement(f"{battery_wh:g} Wh lasts {life}: {images} at a mean of {draw}", is_bold=True)


def _life(days: float, basis: str) -> str:
    mark = estimate_mark(basis)
    hours = f" ({mark}{figure(days * HOURS_PER_DAY, 2)} hours)" if days < 2 else ""
    return f"{mark}{figure(days, 2)} days{hours}"
