"""A day's energy at a rate, split into idle, camera and work, and what a battery makes of it."""

from edge.records.board import Basis
from edge.records.choice import Battery, Day, DayBases
from edge.records.doubts import Claim
from edge.records.results import Document, Row

HOURS_PER_DAY = 24
_SECONDS_PER_HOUR = 3600
# Assumed, not measured: the time to start a camera, let its exposure settle and take a frame.
CAMERA_OPEN_S = 1.0


def day_of(document: Document, row: Row, joules: float, fps: float) -> Day:
    """`joules` is the row's cost of an image at `fps`, the idling between images included."""
    basis, estimate = row.basis, document.raw.plan.profile.estimate
    board_w = joules * _handled_fps(row, fps)
    idle_w, camera_w = document.power.idle_w, _measured_camera_w(document, row)
    idle_basis: Basis = "estimated" if idle_w is None else basis
    camera_basis: Basis = "estimated" if camera_w is None else basis
    camera_w = estimate.camera_w if camera_w is None else camera_w
    has_camera = _has_camera(document, row)
    total_w = board_w if has_camera else board_w + camera_w
    # Noise can put a light stream under idle. The total stands, and no part goes below zero.
    idle_w = min(estimate.idle_w if idle_w is None else idle_w, board_w)
    camera_w = min(camera_w, total_w - idle_w)
    is_work_guessed = idle_basis != basis or (has_camera and camera_basis != basis)
    return Day(
        energy_wh=HOURS_PER_DAY * total_w,
        idle_wh=HOURS_PER_DAY * idle_w,
        camera_wh=HOURS_PER_DAY * camera_w,
        work_wh=HOURS_PER_DAY * max(0.0, total_w - idle_w - camera_w),
        closing_camera_saves_wh=HOURS_PER_DAY * camera_w * max(0.0, 1 - fps * CAMERA_OPEN_S),
        basis=DayBases(
            energy=basis if has_camera else camera_basis,
            idle=idle_basis,
            camera=camera_basis,
            work="estimated" if is_work_guessed else basis,
        ),
    )


def battery_at_rate(wh: float, document: Document, row: Row, day: Day, fps: float) -> Battery:
    is_added = not _has_camera(document, row) and day.basis.camera == "estimated"
    camera_w = day.camera_wh / HOURS_PER_DAY if is_added else 0.0
    power_w = day.energy_wh / HOURS_PER_DAY
    return _battery(wh, power_w, _handled_fps(row, fps), day.basis.energy, camera_w)


def battery_flat_out(wh: float, row: Row) -> Battery | None:
    joules, ips = row.energy_j_per_image, row.throughput_ips
    if joules is None or ips is None:
        return None
    return _battery(wh, joules.value * ips.value, ips.value, row.basis, camera_w=0.0)


def _battery(wh: float, power_w: float, ips: float, basis: Basis, camera_w: float) -> Battery:
    hours = wh / power_w
    return Battery(
        power_w=power_w,
        hours=hours,
        days=hours / HOURS_PER_DAY,
        images=int(hours * _SECONDS_PER_HOUR * ips),
        basis=basis,
        camera_w=camera_w,
    )


def _handled_fps(row: Row, fps: float) -> float:
    return row.throughput_ips.value if row.fps and row.throughput_ips else fps


def _has_camera(document: Document, row: Row) -> bool:
    return document.raw.plan.frames == "camera" and row.fps is not None


def _measured_camera_w(document: Document, row: Row) -> float | None:
    """What a stream from the camera drew beyond idle and its frames' cost at peak.

    The stream is the row itself if it is one, and otherwise the slowest of the same variant.
    """
    same = [
        other
        for other in document.results
        if (other.file, other.runtime, other.arithmetic, other.threads)
        == (row.file, row.runtime, row.arithmetic, row.threads)
        and other.may_claim(Claim.COST)
    ]
    streams = [each for each in ([row] if row.fps else same) if _has_camera(document, each)]
    work_j = next((each.net_energy_j_per_image for each in same if each.fps is None), None)
    idle_w = document.power.idle_w
    if row.basis == "estimated" or not streams or work_j is None or idle_w is None:
        return None
    stream = min(streams, key=lambda each: each.fps or 0.0)
    if stream.power_w is None or stream.throughput_ips is None:
        return None
    return max(0.0, stream.power_w.value - idle_w - work_j.value * stream.throughput_ips.value)
