"""A check that reaches no verdict is recorded as a failed night, whatever stopped it.

While a check runs it holds a lock on a marker file. A marker that nobody holds is a night that was
killed or lost its power, and the next command to find it records that.
"""

import fcntl
import subprocess
import sys
import syslog
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from edge.board.identity import describe_machine, new_identity
from edge.config.places import places
from edge.config.suite import DEFAULT_FRAME_SIZE
from edge.errors import EdgeError, ExitCode
from edge.records.board import BoardProfile, Estimate, Meter
from edge.records.raw import METHOD, Origin, Plan, RawRun
from edge.records.results import Check, Power, Summary
from edge.store.store import open_store
from edge.wording import printable, storable

_NO_METER = Meter(source="estimate", basis="estimated", covers="nothing: no window was taken")
_NO_PROFILE = BoardProfile("none", Estimate(idle_w=0.0, load_w=0.0))
# A shell that outlives the check, which sends it a line when it ends. If the check is killed, no
# line comes, and the shell runs `edge history`, which records the failed night.
_WATCHDOG = 'trap "" HUP INT TERM; read -r _ || exec "$0" -P -m edge history --limit 1'

_PRIORITIES = {ExitCode.OK: syslog.LOG_INFO, ExitCode.NO_VERDICT: syslog.LOG_WARNING}


class Night(msgspec.Struct, frozen=True):
    series: str
    origin: Origin
    id: str
    started: str


@contextmanager
def guarded_night(series: str, origin: Origin) -> Iterator[Night]:
    night = Night(series, origin, *new_identity())
    with ExitStack() as stack:
        with suppress(OSError, EdgeError):  # the run itself says what is wrong with the disk
            stack.enter_context(_marked(night))
        try:
            yield night
        except KeyboardInterrupt:
            record_interruption(night)
            raise
        except Exception as error:
            record_failure(night, str(error) or type(error).__name__)
            raise


def record_interruption(night: Night) -> Check | None:
    # The daemon interrupts its own run to give way, and then runs it again.
    return None if night.origin == "daemon" else record_failure(night, "it was interrupted")


def record_failure(night: Night, cause: str, with_reports: bool = True) -> Check:
    """Reaches the journal, the store, Prometheus and the reports, as far as each can be written."""
    from edge.report.publish import publish, publish_metrics  # slow to import, and seldom needed

    headline = f"{night.series}: failed, as the check could not run (run {night.id})"
    check = Check(
        exit_code=int(ExitCode.FAILED),
        headline=printable(headline),
        details=[storable(printable(cause))],
    )
    to_journal(check)
    raw, run = _empty_run(night, check)
    with suppress(OSError, EdgeError), open_store() as store:
        if not store.insert(raw, run):
            raw, run = store.load(night.id), store.summary(night.id)
            store.save_summary(replace(run, check=check))
    with suppress(OSError, EdgeError):
        publish_metrics(replace(run, check=check))
        if with_reports:
            from edge.analyse.document import analyse

            publish(analyse(raw, check))
    return check


def record_dead_nights(with_reports: bool = True) -> None:
    for path in sorted(places().data_dir.glob("night-*.json")):
        with suppress(OSError, EdgeError, msgspec.DecodeError), path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            night = msgspec.json.decode(file.read(10_000), type=Night)
            if path.exists() and not _has_verdict(night):
                record_failure(night, "it was killed, or the board lost power", with_reports)
            path.unlink()


def _has_verdict(night: Night) -> bool:
    with open_store() as store:
        return any(run.check for run in store.select("id = ?", night.id))


@contextmanager
def _marked(night: Night) -> Iterator[None]:
    folder = places().data_dir
    folder.mkdir(parents=True, exist_ok=True)
    path = Path(folder, f"night-{night.id}.json")
    with path.open("xb", buffering=0) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.write(msgspec.json.encode(night))
            with subprocess.Popen(
                ["/bin/sh", "-c", _WATCHDOG, sys.executable],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            ) as watchdog:
                try:
                    yield
                finally:
                    watchdog.communicate(b"\n")
        finally:
            path.unlink()


def _empty_run(night: Night, check: Check) -> tuple[RawRun, Summary]:
    plan = Plan(
        id=night.id,
        name=night.series,
        started=night.started,
        origin=night.origin,
        machine=describe_machine(),
        profile=_NO_PROFILE,
        meter=_NO_METER,
        frames="none",
        frame_size=DEFAULT_FRAME_SIZE,
        models=[],
        variants=[],
        window_s=0.0,
        method=METHOD,
    )
    power = Power(
        source=_NO_METER.source,
        basis=_NO_METER.basis,
        covers=_NO_METER.covers,
        idle_w=None,
        model_error=None,
        ranks_only=True,
    )
    return RawRun(plan=plan), Summary(
        id=plan.id,
        name=plan.name,
        started=plan.started,
        status="interrupted",
        origin=plan.origin,
        machine=plan.machine,
        power=power,
        results=[],
        check=check,
    )


def to_journal(check: Check) -> None:
    """Read it with `journalctl -t edge-profiler`, adding `-p warning` for the bad nights."""
    syslog.openlog("edge-profiler", syslog.LOG_PID)
    for line in (check.headline, *check.details):
        syslog.syslog(_PRIORITIES.get(ExitCode(check.exit_code), syslog.LOG_ERR), line)
