"""Every reason to withhold a claim: its kind, its wording and fix, and what it blocks."""

from collections.abc import Iterable
from enum import Flag, StrEnum, auto
from typing import Literal, NamedTuple

from msgspec import Struct

Status = Literal["ok", "invalid", "failed"]


class Claim(Flag):
    COST = auto()  # its energy and speed
    ACCURACY = auto()
    LATENCY = auto()  # that it meets a limit on p99
    SHIP = auto()


class Kind(StrEnum):
    UNDERVOLTAGE = auto()
    HEAT = auto()
    CROWDED = auto()
    OTHERS_DRAW = auto()
    STALL = auto()
    SUSPEND = auto()
    CPU_QUOTA = auto()
    TOO_FEW_CORES = auto()
    SENSOR_FAULT = auto()
    SENSOR_SILENT = auto()
    SENSOR_STUCK = auto()
    SENSOR_BLIND = auto()
    TOO_FEW_SAMPLES = auto()
    NOT_MEASURED = auto()
    FAILURE = auto()
    BROKEN = auto()
    AT_CHANCE = auto()
    UNSCORED = auto()
    UNDER_THE_BAR = auto()
    DISAGREES = auto()
    UNCHECKED = auto()
    UNDECIDED = auto()
    UNTRAINED = auto()
    NO_ACCURACY = auto()
    ACCURACY_NEAR_LIMIT = auto()
    DROPS_FRAMES = auto()
    TOO_FEW_FRAMES = auto()
    UNFINISHED = auto()
    NO_IDLE = auto()
    NOT_TIMED = auto()
    SHARED_MACHINE = auto()
    UNSETTLED = auto()
    NOT_DECODED = auto()

    def doubt(self, **facts: object) -> "Doubt":
        return Doubt(self, _RULES[self].wording.format(**facts))


# These fall on both sides of a pair alike.
SHARED = (Kind.CROWDED, Kind.OTHERS_DRAW, Kind.STALL, Kind.CPU_QUOTA)


class Doubt(Struct, frozen=True):
    kind: Kind
    text: str  # the cause, then the fix

    def blocks(self, claim: Claim) -> bool:
        return bool(claim & _RULES[self.kind].blocks)


class _Rule(NamedTuple):
    wording: str
    blocks: Claim = Claim.COST | Claim.SHIP
    status: Status = "invalid"


_STOP_THEM = "stop them while measuring (`top` lists them)"
_NOTHING = Claim(0)

_RULES = {
    Kind.UNDERVOLTAGE: _Rule(
        "the supply voltage dropped too low: use a 5 V 5 A supply and a short, thick cable"
    ),
    Kind.HEAT: _Rule("the CPU was throttled by heat: fit a fan or heatsink, or let the board cool"),
    Kind.CROWDED: _Rule(f"other processes took the CPU: {_STOP_THEM}"),
    Kind.OTHERS_DRAW: _Rule(f"other processes drew power too: {_STOP_THEM}"),
    Kind.STALL: _Rule(
        "its process stalled, as one does when it is stopped, frozen or swapped out: "
        "run again, and leave it running"
    ),
    Kind.SUSPEND: _Rule("the machine was suspended: keep it awake (`systemd-inhibit edge run`)"),
    Kind.CPU_QUOTA: _Rule(
        "a CPU quota held it back: lift the unit's CPUQuota or the container's --cpus"
    ),
    Kind.TOO_FEW_CORES: _Rule(
        "it had fewer cores than threads: lower --threads, or allow it more cores"
    ),
    Kind.SENSOR_FAULT: _Rule("{cause}"),
    Kind.SENSOR_SILENT: _Rule(
        "the power sensor went silent: check its wiring, then run `edge doctor`"
    ),
    Kind.SENSOR_STUCK: _Rule(
        "the power sensor is stuck, the same idle as under load: check the {sensor}'s wiring "
        "and restart it"
    ),
    Kind.SENSOR_BLIND: _Rule(
        "the {sensor} sensor's reading does not rise with load, so it is not seeing this board: "
        "wire it into the board's supply, or use --power estimate"
    ),
    Kind.TOO_FEW_SAMPLES: _Rule("the window holds too few power samples: raise --seconds"),
    Kind.NOT_MEASURED: _Rule("the run ended before it was measured: run again"),
    Kind.FAILURE: _Rule("{cause}", status="failed"),
    Kind.BROKEN: _Rule(
        "{subject} is broken: it {evidence}. Do not ship it: {fix}",
        Claim.SHIP,
        "failed",
    ),
    Kind.AT_CHANCE: _Rule(
        "{evidence}. Check --normalize, --bgr and the order of --labels against its training"
        "{or_search}",
        Claim.ACCURACY | Claim.SHIP,
    ),
    Kind.UNSCORED: _Rule("{cause}", Claim.ACCURACY, "ok"),
    Kind.UNDER_THE_BAR: _Rule(
        "it kept {kept:.1%} of FP32's {quality}, under the 99% bar, on too few images to be "
        "sure: more labelled images would settle it",
        Claim.SHIP,
        "ok",
    ),
    Kind.UNCHECKED: _Rule(
        "nothing shows that it answers like its float original: give --data labelled photos",
        Claim.SHIP,
        "ok",
    ),
    Kind.DISAGREES: _Rule(
        "it {evidence}, too seldom to trust: labelled images (--data) would show the cost",
        Claim.SHIP,
        "ok",
    ),
    Kind.UNDECIDED: _Rule(
        "the 99% bar is undecided: it {evidence}, and {more}labelled images would settle it",
        _NOTHING,
        "ok",
    ),
    Kind.UNTRAINED: _Rule(
        "its weights are untrained, so only its cost is real: `edge model train` trains it",
        Claim.ACCURACY,
        "ok",
    ),
    Kind.NO_ACCURACY: _Rule(
        "its {quality} is unknown: run with --data and labelled photos", Claim.ACCURACY, "ok"
    ),
    Kind.ACCURACY_NEAR_LIMIT: _Rule(
        "its {quality} may be as low as {low:.1%}, given {images} images: more would settle it",
        _NOTHING,
        "ok",
    ),
    Kind.DROPS_FRAMES: _Rule("it manages {rate:.1f} of {fps:g} frames a second", Claim.SHIP, "ok"),
    Kind.TOO_FEW_FRAMES: _Rule(
        "{count} cannot give a p99, and the slowest took {slowest_ms:.1f} ms: "
        "`{command}` would settle it",
        Claim.LATENCY,
        "ok",
    ),
    Kind.UNFINISHED: _Rule(
        "the run was interrupted before every variant was measured, so none is ranked: run again",
        Claim.SHIP,
        "ok",
    ),
    Kind.NOT_TIMED: _Rule("it was not timed: run it without --accuracy-only", status="ok"),
    Kind.SHARED_MACHINE: _Rule(
        "other processes were busy, so only its comparison with the old file holds: "
        "for its own figures, run it without --against on a quiet board",
        Claim.SHIP,
        "ok",
    ),
    Kind.UNSETTLED: _Rule(
        "its boxes rest on a guess at its {conventions}: run with labelled photos (--data), or "
        "state that in a model.yaml (`edge model inspect` gives the likeliest lines)",
        Claim.SHIP,
        "ok",
    ),
    Kind.NOT_DECODED: _Rule(
        "it is only timed: it has no accuracy, and decoding its outputs will add to its cost",
        Claim.ACCURACY,
        "ok",
    ),
    Kind.NO_IDLE: _Rule("idle power is unknown: run again on a quiet board", Claim.SHIP, "ok"),
}


def status_of(doubts: Iterable[Doubt]) -> Status:
    statuses = {_RULES[doubt.kind].status for doubt in doubts}
    return "failed" if "failed" in statuses else "invalid" if "invalid" in statuses else "ok"


def problems_in(doubts: Iterable[Doubt]) -> list[str]:
    """Why a row's status is not ok, or why a figure that was asked for is missing."""
    return [d.text for d in doubts if _RULES[d.kind].status != "ok" or d.kind is Kind.UNSCORED]
