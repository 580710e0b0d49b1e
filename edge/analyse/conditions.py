"""What surrounded a run, how that differs between runs, and how much of a change it explains."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from statistics import median

import msgspec
from msgspec.structs import astuple, replace

from edge.analyse.baseline import Result, is_same_file, is_same_model
from edge.analyse.changes import TIMED
from edge.analyse.series import wattmeter_of
from edge.records.model import Fact, Model
from edge.records.raw import RawRun
from edge.records.results import Conditions, Metric, Summary
from edge.tasks import quality_of

# Generous on purpose: what they cover is reported as no verdict, never as a pass.
_COST_PER_OTHER_CORE = 1.0
_ENERGY_PER_DEGREE = 0.004
_NOTABLE_DEGREES = 3
_NOTABLE_CORES = 0.05

BUSIER = "other processes were busier than before: stop them while measuring (`top` lists them)"
WARMER = "the board was warmer than before, which costs power: check the fan and the room"
REFITTED = (
    "it fits the photos only with another scaling or channel order than before: "
    "check its labels, or state its preprocessing"
)


def conditions_of(raw: RawRun) -> Conditions:
    plan = raw.plan
    fit = wattmeter_of(plan).fit
    worked = [window for window in raw.windows if window.work]
    worked_s = sum(window.duration_s for window in worked)
    return Conditions(
        frames=plan.frames,
        frame_size=plan.frame_size,
        data=plan.data,
        method=plan.method,
        calibration=hashlib.sha256(msgspec.json.encode(fit)).hexdigest()[:8] if fit else None,
        other_cores=sum(window.other_cpu_s for window in worked) / worked_s if worked_s else 0.0,
    )


def why_incomparable(before: Result, now: Result) -> list[str]:
    """Why speed and energy cannot be judged."""
    doubts = [] if now.row.status == "ok" else list(now.row.problems)
    if before.row.status != "ok":
        doubts += [f"in the earlier run, {problem}" for problem in before.row.problems]
    if before.row.images and not now.row.images and not doubts:
        doubts.append("its costs were not taken this time: leave out --accuracy-only")
    if mismatch := power_mismatch(before.run, now.run):
        doubts.append(mismatch)
    if method_moves(before, now):
        doubts.append(
            "the runs were measured by different methods, which moves its figures: "
            "take both with one version of edge-profiler"
        )
    films = {result.run.conditions.frames == "camera" for result in (before, now)}
    if now.row.fps is not None and len(films) > 1:
        doubts.append("only one of the streams came from the camera: name one with --source")
    return doubts


def is_refitted(old: Model, new: Model) -> bool:
    """Whether something that nobody stated has changed. A search can fit that to a fault."""
    if not (old.normalization and new.normalization):
        return False
    moved: dict[Fact, bool] = {
        "scaling": astuple(old.normalization)[:2] != astuple(new.normalization)[:2],
        "channel order": old.normalization.bgr != new.normalization.bgr,
    }
    return any(is_moved and fact not in new.stated for fact, is_moved in moved.items())


def power_mismatch(before: Summary, after: Summary) -> str | None:
    """Why the two runs' joules are not of one kind."""
    old, new = before.power, after.power
    is_one_board = _is_one_board(before, after)
    if old.basis != new.basis or (is_one_board and old.source != new.source):
        return (
            f"the power basis changed from {old.basis} ({old.source}) to {new.basis} "
            f"({new.source}), and runs on different bases are never compared: "
            f"run again with --power {old.source}"
        )
    if is_one_board and before.conditions.calibration != after.conditions.calibration:
        return (
            "the power basis changed, as the board profile has other coefficients: "
            "compare with a run from since the calibration"
        )
    if before.machine.board != after.machine.board and (old.ranks_only or new.ranks_only):
        return (
            "an estimate with no board profile only ranks the variants of one board: "
            "run `edge calibrate` on both"
        )
    return None


def method_moves(before: Result, after: Result) -> bool:
    """Whether a change of method, and not of what was measured, can have moved a row's figures."""
    old, new = before.run, after.run
    if old.conditions.method == new.conditions.method:
        return False
    is_recalibrated = old.power.basis == new.power.basis and (
        old.conditions.calibration != new.conditions.calibration
    )
    # Streams now wait for a governor, and no longer decode the frames that stand in for a camera.
    is_untouched = new.conditions.frames == "camera" and new.machine.governor == "performance"
    is_rescored = is_same_file(before.row, after.row) and (
        quality_of(before.row) != quality_of(after.row)
    )
    return is_recalibrated or is_rescored or (after.row.fps is not None and not is_untouched)


def setup_changes(before: Summary, after: Summary) -> tuple[bool, bool]:
    """Whether the software that runs a model has changed, and whether the board's system has."""
    old, new = before.machine, after.machine
    systems = {(it.os, it.kernel, it.firmware, it.governor, it.cores) for it in (old, new)}
    old_mhz, new_mhz = (
        max((r.clock_mhz or 0 for r in run.results), default=0) for run in (before, after)
    )
    # A package that only one side has, such as a new runtime, ran none of the rows they share.
    shared = old.packages.keys() & new.packages.keys()
    software_changed = any(old.packages[name] != new.packages[name] for name in shared)
    return software_changed, len(systems) > 1 or new_mhz < 0.97 * old_mhz


def is_same_setup(before: Summary, after: Summary) -> bool:
    old, new = (
        (run.power.source, replace(run.conditions, data=None, other_cores=0.0))
        for run in (before, after)
    )
    return old == new and not any(setup_changes(before, after))


def is_busier(run: Summary, other: Summary) -> bool:
    return run.conditions.other_cores - other.conditions.other_cores >= _NOTABLE_CORES


def _is_one_board(before: Summary, after: Summary) -> bool:
    old, new = before.machine, after.machine
    were_here = "import" not in (before.origin, after.origin) and old.serial == new.serial
    return old.board == new.board and (were_here or old.identity == new.identity)


def allowances(before: Sequence[Result], after: Result, metric: Metric) -> dict[str, float]:
    """The relative worsening that load and warmth could explain, by cause."""
    if metric not in TIMED:
        return {}
    usual_cores = median(run.conditions.other_cores for run, _ in before)
    extra_cores = after.run.conditions.other_cores - usual_cores
    found = {BUSIER: _COST_PER_OTHER_CORE * extra_cores} if extra_cores > 0.02 else {}
    usual_c = [row.temperature_c for _, row in before if row.temperature_c is not None]
    is_sensed = metric == "energy_j_per_image" and after.row.basis != "estimated"
    if is_sensed and usual_c and after.row.temperature_c is not None:
        extra_c = after.row.temperature_c - median(usual_c)
        found |= {WARMER: _ENERGY_PER_DEGREE * extra_c} if extra_c >= _NOTABLE_DEGREES else {}
    return found


def differences(
    before: Summary, after: Summary, pairs: Sequence[tuple[Result, Result]]
) -> list[str]:
    """All that is known to differ, one line each. `pairs` are the variants that both have."""
    files = [
        f"model {PurePath(new.file).name}: "
        + (
            f"hash {old.sha256[:8]} -> {new.sha256[:8]}"
            if old.sha256 != new.sha256
            else "its input's size or cropping"
        )
        for (_, old), (_, new) in pairs
        if not is_same_model(old, new)
    ]
    old_facts, new_facts = _facts(before), _facts(after)
    facts = [
        f"{name}: {old_facts.get(name) or 'none'} -> {new_facts.get(name) or 'none'}"
        for name in old_facts | new_facts
        if old_facts.get(name) != new_facts.get(name)
    ]
    return [*dict.fromkeys(files), *facts, *_surroundings(before, after)]


def _facts(run: Summary) -> dict[str, object]:
    machine, conditions = run.machine, run.conditions
    return {
        **machine.packages,
        "board": machine.board,
        "host": machine.hostname,
        "serial number": machine.serial,
        "OS": machine.os,
        "kernel": machine.kernel,
        "firmware": machine.firmware,
        "governor": machine.governor,
        "method": conditions.method,
        "power source": run.power.source,
        "calibration": conditions.calibration,
        "frames": conditions.frames,
        "frame size": "{}x{}".format(*conditions.frame_size),
        "labelled set": conditions.data,
        "labelled images": max((q.images for q in map(quality_of, run.results) if q), default=0),
    }


def _surroundings(before: Summary, after: Summary) -> Iterator[str]:
    old_c, new_c = (
        max((row.temperature_c for row in run.results if row.temperature_c), default=None)
        for run in (before, after)
    )
    if old_c and new_c and abs(new_c - old_c) >= _NOTABLE_DEGREES:
        yield f"temperature: {old_c:.0f} -> {new_c:.0f} C"
    old_cores, new_cores = before.conditions.other_cores, after.conditions.other_cores
    if abs(new_cores - old_cores) >= _NOTABLE_CORES:
        yield f"other processes: {old_cores:.0%} -> {new_cores:.0%} of a core"
