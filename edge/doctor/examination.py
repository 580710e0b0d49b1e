"""Runs every check, whatever the others found."""

from contextlib import ExitStack

from msgspec import Struct

from edge.bench.lock import bench_is_busy, bench_lock
from edge.board.identity import board_model, describe_machine
from edge.config.boards import board_profile
from edge.config.places import places
from edge.config.settings import Settings, load_settings
from edge.doctor import conditions, devices
from edge.doctor.finding import Finding
from edge.errors import DeviceError, InputError
from edge.meter.health import read_health
from edge.records.board import BoardProfile, Health, Machine

# Long enough for the daemon to give way. Anyone else's run is left in peace.
_LOCK_WAIT_S = 10.0


class Examination(Struct, frozen=True, kw_only=True):
    ok: bool
    findings: list[Finding]
    machine: Machine
    health: Health
    settings: Settings
    profile: BoardProfile | None


def examine() -> Examination:
    machine, health = describe_machine(), read_health()
    settings, profile, findings = _configuration()
    if profile:
        findings.append(conditions.board(machine, profile))
    findings += _on_the_bench(settings, profile)
    findings += [
        conditions.groups(),
        conditions.supply(health),
        conditions.cooling(health),
        conditions.governor(machine),
        conditions.cpu_clock(),
        conditions.wall_clock(),
        conditions.disk(),
        conditions.store(),
    ]
    return Examination(
        ok=all(finding.status != "fail" for finding in findings),
        findings=findings,
        machine=machine,
        health=health,
        settings=settings,
        profile=profile,
    )


def _configuration() -> tuple[Settings, BoardProfile | None, list[Finding]]:
    settings = Settings()
    try:
        settings = load_settings()
        profile = board_profile(board_model(), settings.board)
    except InputError as error:
        return settings, None, [Finding("settings", "fail", str(error))]
    path = places().settings_file
    detail = str(path) if path.exists() else f"the defaults, as there is no {path}"
    return settings, profile, [Finding("settings", "ok", detail)]


def _on_the_bench(settings: Settings, profile: BoardProfile | None) -> list[Finding]:
    """The checks that would disturb a run."""
    with ExitStack() as stack:
        try:
            bench_is_busy()
        except DeviceError as error:
            return [Finding("bench", "fail", str(error))]
        try:
            stack.enter_context(bench_lock(min(settings.lock_wait_s, _LOCK_WAIT_S)))
        except DeviceError:
            detail = "a run is in progress, so runtimes, camera and sensors were not checked"
            return [Finding("bench", "warn", f"{detail}: try again when it ends")]
        power = devices.power_sources(settings, profile) if profile else []
        return [*devices.runtimes(), devices.camera(), *power, conditions.load()]
