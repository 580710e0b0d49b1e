"""The board's power right now, for live displays. Stored figures never come from here."""

import psutil

from edge.analyse.energy import estimate_power_w, input_power_w
from edge.measure.sampler import Sampler
from edge.records.board import BoardProfile


def board_power_w(sampler: Sampler, profile: BoardProfile) -> float | None:
    """None while a sensor is silent. The estimate covers the time since this thread last asked."""
    if sampler.meter.basis == "estimated":
        health = sampler.latest_health()
        clock_mhz = health.clock_mhz if health else None
        return estimate_power_w(profile.estimate, psutil.cpu_percent() / 100, clock_mhz)
    raw_w = sampler.latest_power_w()
    return None if raw_w is None else input_power_w(raw_w, sampler.meter, profile)
