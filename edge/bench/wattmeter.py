"""The board's power right now, for live displays. Stored figures never come from here."""

import psutil

from edge.meter.span import estimate_power_w, input_power_w
from edge.records.board import BoardProfile, Health, Meter


def board_power_w(
    meter: Meter,
    profile: BoardProfile,
    sensed_w: float | None,
    health: Health | None,
    load_s: float | None = None,
) -> float | None:
    """None while a sensor is silent.

    The estimate covers the next `load_s`, or else the time since this thread last asked.
    """
    if meter.basis == "estimated":
        clock_mhz = health.clock_mhz if health else None
        return estimate_power_w(profile.estimate, psutil.cpu_percent(load_s) / 100, clock_mhz)
    return None if sensed_w is None else input_power_w(sensed_w, meter, profile)
