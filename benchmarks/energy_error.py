"""How far the reported joules are from the truth, for each sensor's way of sampling.

Time is simulated. The sample period, the window length and the integral are the product's own; the
sensors and the waveforms are models, so this is the error of the method and not of a real chip.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edge.analyse.statistics import MIN_ROUNDS
from edge.bench.plan import window_s
from edge.config.boards import board_profile
from edge.config.suite import Options
from edge.meter import hwmon, ina219, pmic
from edge.meter.sampler import dither_s, sample_period_s
from edge.meter.span import integrate
from edge.records.board import Meter, PowerSample

PROFILE = board_profile(None, "pi5")
TARGET = 0.01
LEAD_S = 1.0  # of the same load on either side of a window
WAKE_JITTER_S = 0.0003
BURST_JITTER = 0.03


@dataclass(frozen=True)
class Load:
    """Each frame draws high_w for busy_s, and low_w for the rest of its period."""

    name: str
    frame_s: float
    busy_s: float
    low_w: float = 3.0
    high_w: float = 8.0
    paced: bool = True


LOADS = [
    Load("1 fps, 100 ms a frame", 1.0, 0.1),
    Load("5 fps, 20 ms a frame", 0.2, 0.02),
    Load("10 fps, 20 ms a frame", 0.1, 0.02),  # the PMIC's usual period
    Load("14.6 fps, 20 ms a frame", ina219.CYCLE_S, 0.02),
    Load("25 fps, 10 ms a frame", 0.04, 0.01),  # twice hwmon's usual period
    Load("30 fps, 10 ms a frame", 1 / 30, 0.01),
    Load("peak, 10 ms a frame", 0.01, 0.009, low_w=5.5, paced=False),
    Load("peak, 100 ms a frame", 0.1, 0.098, low_w=5.5, paced=False),
]


class Waveform:
    def __init__(self, load: Load, duration_s: float, random: np.random.Generator):
        count = math.ceil(1.2 * (duration_s + 2 * LEAD_S) / load.frame_s) + 4
        busy_s = load.busy_s * random.normal(1, BURST_JITTER, count)
        rest_s = load.frame_s - (busy_s if load.paced else np.full(count, load.busy_s))
        steps_s = np.column_stack([busy_s, rest_s]).ravel()
        self._times_s = np.cumsum([0, *steps_s])
        self._joules = np.cumsum([0, *steps_s * np.tile([load.high_w, load.low_w], count)])
        marks_s = self._times_s[::2]
        self.start_s = marks_s[np.searchsorted(marks_s, LEAD_S)]
        self.end_s = marks_s[np.abs(marks_s - self.start_s - duration_s).argmin()]

    def energy_j(self, start_s, end_s):
        return np.interp(end_s, self._times_s, self._joules) - np.interp(
            start_s, self._times_s, self._joules
        )


# Given the times of reads: when each one's averaging began, how long it lasted, and the read delay.
Timing = Callable[[np.ndarray, np.random.Generator], tuple[np.ndarray, float, float]]


def free_running(cycle_s: float, averaged_s: float, delay_s: float) -> Timing:
    """An INA219 converts on a clock of its own, up to 10% slow, and keeps its last result."""

    def timing(asked_s, random):
        slow, phase_s = random.uniform(1, 1.1), random.uniform(0, cycle_s)
        ended_s = asked_s - (asked_s - phase_s) % (slow * cycle_s)
        return ended_s - slow * cycle_s, slow * averaged_s, delay_s

    return timing


def on_demand(asked_s, random):
    """The worst that the PMIC could be: an instant, anywhere within its read."""
    return asked_s + random.uniform(0, pmic.READ_S), 0.0005, pmic.READ_S


SENSORS: list[tuple[Meter, Timing]] = [
    (ina219.METER, free_running(ina219.CYCLE_S, 0.0681, delay_s=0.0015)),
    (hwmon.METER, free_running(0.001064, 0.000532, delay_s=0.001)),
    (pmic.METER, on_demand),
]


def run_error(meter: Meter, timing: Timing, load: Load, options: Options, random) -> float:
    """The relative error of one run, of the fewest rounds that a run may stop at."""
    fps = 1 / load.frame_s if load.paced else None
    period_s = sample_period_s(meter.period_s, fps)
    reported_j = true_j = 0.0
    for _ in range(MIN_ROUNDS):
        wave = Waveform(load, window_s(options, meter, PROFILE, fps), random)
        asked_s = np.arange(random.uniform(0, period_s), wave.end_s + LEAD_S, period_s)
        asked_s += random.uniform(0, dither_s(meter, fps), len(asked_s))
        asked_s += random.exponential(WAKE_JITTER_S, len(asked_s))
        began_s, averaged_s, delay_s = timing(asked_s, random)
        watts = wave.energy_j(began_s, began_s + averaged_s) / averaged_s
        samples = list(map(PowerSample, (asked_s + delay_s - meter.lag_s).tolist(), watts.tolist()))
        reported_j += integrate(samples, wave.start_s, wave.end_s)
        true_j += wave.energy_j(wave.start_s, wave.end_s)
    return reported_j / true_j - 1


@dataclass(frozen=True)
class Figures:
    source: str
    load: str
    window_s: float
    bias: float
    p95: float  # of the size of a run's error


def energy_errors(runs: int = 200, seconds: float | None = None) -> list[Figures]:
    random = np.random.default_rng(0)
    options = Options(seconds=seconds)
    figures = []
    for meter, timing in SENSORS:
        for load in LOADS:
            errors = [run_error(meter, timing, load, options, random) for _ in range(runs)]
            length_s = window_s(options, meter, PROFILE, 1 / load.frame_s if load.paced else None)
            bias, p95 = float(np.mean(errors)), float(np.quantile(np.abs(errors), 0.95))
            figures.append(Figures(meter.source, load.name, length_s, bias, p95))
    return figures


def main() -> None:
    print(f"Simulated runs of {MIN_ROUNDS} rounds. Target: 95% of them within {TARGET:.0%}.")
    print(f"{'source':8}{'load':26}{'window':>8}{'bias':>9}{'95% within':>12}")
    for row in energy_errors():
        print(
            f"{row.source:8}{row.load:26}{row.window_s:6.1f} s{row.bias:+9.2%}{row.p95:12.2%}"
            + ("  missed" if row.p95 > TARGET else "")
        )


if __name__ == "__main__":
    main()
