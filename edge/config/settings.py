"""settings.yaml: the board's sensor and the service's schedule."""

import os
from pathlib import Path
from typing import Annotated, get_args

from msgspec import Meta, Struct, field
from msgspec.structs import force_setattr

from edge.config.places import places
from edge.config.values import seconds_in
from edge.parsing.yaml_file import load_yaml
from edge.records.board import SourceName

# Names a settings file. The daemon hands its runs the settings that it has accepted this way.
SETTINGS_VARIABLE = "EDGE_SETTINGS"


class Sensor(Struct, frozen=True, forbid_unknown_fields=True):
    source: str
    bus: Annotated[int, Meta(ge=0)] = 1
    address: int = 0x40
    shunt_ohms: float | None = None
    reversed: bool = False  # the board's current reads as negative, as on some UPS HATs

    def __post_init__(self) -> None:
        force_setattr(self, "source", self.source.strip().lower())
        if self.source not in get_args(SourceName):
            raise ValueError(f"source must be one of {', '.join(get_args(SourceName))}")
        if not 0x40 <= self.address <= 0x4F:
            raise ValueError("address must be 0x40 to 0x4F: write i2cdetect's 40 as 0x40")
        if self.shunt_ohms is not None and not 0.0001 <= self.shunt_ohms <= 1:
            raise ValueError("shunt_ohms must be 0.0001 to 1: a shunt marked R010 is 0.01")

    @staticmethod
    def in_place_of(word: str) -> str:
        """The lines to write in place of `sensor: WORD`."""
        source, sources = word.strip().lower(), get_args(SourceName)
        if source not in sources:
            return f"Write these lines, with one of {', '.join(sources)}:\nsensor:\n  source: hwmon"
        lines = ["Write these lines:", "sensor:", f"  source: {source}"]
        if source == "ina219":
            lines += [
                "  bus: 1",
                "  address: 0x40  # as `i2cdetect -y 1` shows it",
                "  shunt_ohms: 0.01  # for a shunt marked R010; R100 is 0.1",
            ]
        return "\n".join(lines)


class Daemon(Struct, frozen=True, forbid_unknown_fields=True):
    suite: str = "quick"
    every: str | None = None
    keep_runs: Annotated[int, Meta(ge=1)] = 100  # the latest scheduled runs
    keep_days: Annotated[int, Meta(ge=0)] = 365  # and one scheduled run a day

    def __post_init__(self) -> None:
        _interval_s(self.every)

    @staticmethod
    def in_place_of(word: str) -> str:
        """The lines to write in place of `daemon: WORD`, which may be a time or a suite."""
        suite, every = "quick", "1h"
        try:
            _interval_s(word)
            every = word
        except ValueError:
            is_switch = word.lower() in ("true", "false", "yes", "no", "on")
            suite = word if word[:1].isalpha() and not is_switch else suite
        return f"Write these lines:\ndaemon:\n  suite: {suite}\n  every: {every}"

    @property
    def every_s(self) -> float | None:
        """Seconds between scheduled runs: 0 for continuous, None for no schedule."""
        return _interval_s(self.every)


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    sensor: Sensor | None = None
    daemon: Daemon = field(default_factory=Daemon)
    board: str | None = None  # a profile's name, in place of the one that matches the board
    lock_wait_s: Annotated[float, Meta(ge=0, le=86400)] = 600.0


def load_settings(path: Path | None = None) -> Settings:
    """The settings in `path`, or in the usual place, where having none is fine."""
    if path is None and (named := os.environ.get(SETTINGS_VARIABLE)):
        path = Path(named)
    if path is None and not places().settings_file.exists():
        return Settings()
    return load_yaml(path or places().settings_file, Settings)


def _interval_s(every: str | None) -> float | None:
    text = (every or "never").strip().lower()
    if text in ("never", "off"):
        return None
    if text == "continuous":
        return 0.0
    if not (seconds := seconds_in(text)):
        raise ValueError("every must be a time above zero, such as 30m or 1h, or continuous")
    return seconds
