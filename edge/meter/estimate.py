"""The stand-in for a sensor: watts from CPU time and the board profile's curve."""

from statistics import fmean

from edge.config.settings import Sensor
from edge.errors import DeviceError
from edge.meter.span import Load, interpolate, spanning
from edge.records.board import BoardProfile, Estimate, Meter, PmicFit, Span
from edge.records.doubts import Doubt

# Many short windows beat a few long ones: most of the spread is between processes.
_ESTIMATE_WINDOW_S = 0.5
METER = Meter(source="estimate", basis="estimated", covers="the board's input")


class NoSensor:
    def __init__(self, sensor: Sensor, profile: BoardProfile):
        self.meter = METER

    def read(self) -> float:
        raise DeviceError("the estimate has no sensor to read")

    def close(self) -> None:
        pass


class Estimated:
    sees_the_board = False

    def __init__(self, profile: BoardProfile, cores: int, governor: str | None = None) -> None:
        self._curve = profile.estimate
        self._top_clock_idle_w = profile.top_clock_idle_w
        self._cores = cores
        self.window_s = _ESTIMATE_WINDOW_S
        self.fit: Estimate | PmicFit | None = profile.estimate
        pinned_w = profile.top_clock_idle_w if governor == "performance" else 0.0
        self.idle_w = profile.estimate.idle_w + pinned_w or None

    def energy_j(self, span: Span, load: Load) -> float:
        """The curve applies only while frames are worked on, so a stream's duty enters linearly."""
        curve, mhz = self._curve, _mean_clock_mhz(span) or load.max_mhz
        steady_w = curve.idle_w + (curve.camera_w if load.has_camera else 0.0)
        parallelism = load.cpu_s / load.busy_s if load.busy_s else 1.0
        parallelism = min(max(parallelism, 1.0), load.threads, self._cores)
        active_w = self.power_w(None, parallelism / self._cores, mhz) - curve.idle_w
        between_frames_s = max(0.0, span.duration_s - load.busy_s)
        held_j = self._top_clock_idle_w * self._clock_share(mhz) * between_frames_s
        return steady_w * span.duration_s + active_w * load.cpu_s / parallelism + held_j

    def doubt(self, span: Span) -> Doubt | None:
        return None

    def curve_w(self, span: Span, load: Load) -> list[tuple[float, float]]:
        level_w = self.energy_j(span, load) / span.duration_s
        return [(span.start_s, level_w), (span.end_s, level_w)]

    def power_w(self, sensed_w: float | None, busy_share: float, mhz: float | None) -> float:
        share: float = min(max(busy_share, 0.0), 1.0) ** self._curve.exponent
        return self._curve.idle_w + self._curve.load_w * share * self._clock_factor(mhz)

    def _clock_factor(self, mhz: float | None) -> float:
        """V²f, as a share of the top clock's."""
        if not mhz or not (volts := self._curve.volts_by_mhz):
            return 1.0
        top_mhz, top_volts = volts[-1]
        return (interpolate(volts, mhz) / top_volts) ** 2 * mhz / top_mhz

    def _clock_share(self, mhz: float | None) -> float:
        """0 at the lowest clock, and 1 at the top one."""
        if not mhz or len(self._curve.volts_by_mhz) < 2:
            return 0.0
        lowest = self._clock_factor(self._curve.volts_by_mhz[0][0])
        return min(max(0.0, self._clock_factor(mhz) - lowest) / (1 - lowest or 1), 1.0)


def _mean_clock_mhz(span: Span) -> float | None:
    """Within the span or, if it was too short to sample, on either side of it."""
    near = [h for h in spanning(span.trace.health, span.start_s, span.end_s) if h.clock_mhz]
    inside = [health for health in near if span.start_s <= health.time_s <= span.end_s]
    return fmean(health.clock_mhz or 0.0 for health in inside or near) if near else None
