"""From targets and flags to a stored, judged run: what `edge run` and `edge.run` share.

The heavy imports wait until the fork servers have been started, so that both load at once.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from edge.config.intended import intended_series
from edge.config.suite import OPTION_KEYS, Options, parse_options
from edge.config.targets import Request, resolve
from edge.errors import EdgeError
from edge.records.raw import Origin
from edge.records.results import Document
from edge.report.nights import Night, guarded_night, record_dead_nights, record_interruption
from edge.runtimes import runtime_by_suffix
from edge.store.store import open_store

if TYPE_CHECKING:
    from edge.bench.live import Watcher


def request_of(
    targets: Sequence[str], flags: Mapping[str, Any], origin: Origin = "user"
) -> Request:
    """A check whose flags or targets are wrong is recorded as a failed night."""
    try:
        return resolve(targets, parse_options({key: flags.get(key) for key in OPTION_KEYS}))
    except (EdgeError, OSError):
        series, suite_checks = intended_series(targets, flags.get("name"))
        with guarded_night(series, origin) if flags.get("check") or suite_checks else nullcontext():
            raise


def night_of_mistyped(
    words: Sequence[str], name: str | None, is_check: bool, origin: Origin
) -> AbstractContextManager[object]:
    """Guards the check that a refused command line meant. `words` are targets and unknown flags.

    The word after an unknown flag may be its value, so it is a target only of a stored series.
    """
    sure: list[str] = []
    unsure: list[str] = []
    for before, word in pairwise(["", *words]):
        if not word.startswith("-"):
            (unsure if before.startswith("-") and "=" not in before else sure).append(word)
    readings = [sure + unsure, *([*sure, word] for word in unsure), sure]
    meant = [intended_series(targets, name) for targets in readings]
    stored = []
    with suppress(EdgeError, OSError):
        if unsure and (is_check or any(checks for _, checks in meant)):
            with open_store() as store:
                stored = [each for each in meant if any(store.select("name = ?", each[0]))]
    series, suite_checks = stored[0] if stored else meant[-1]
    is_known = stored or sure or name or not unsure
    return (
        guarded_night(series, origin) if is_known and (is_check or suite_checks) else nullcontext()
    )


def judged_run(
    request: Request,
    origin: Origin = "user",
    scheduled: bool = False,
    watching: Callable[[], AbstractContextManager["Watcher | None"]] = nullcontext,
) -> Document:
    """KeyboardInterrupt ends it early, with its finished windows."""
    record_dead_nights()
    with guarded_night(request.name, origin) if request.options.check else nullcontext() as night:
        from edge.bench.workers import start_servers

        files = request.files + request.old_files
        start_servers({runtime_by_suffix(file.path).name for file in files})
        from edge.bench.run import profile

        with watching() as watcher:
            if night:
                from edge.check import with_old_files

                document = profile(request, origin, scheduled, watcher, night.id, with_old_files)
            else:
                document = profile(request, origin, scheduled, watcher)
            return _judged(document, request.options, night)


def _judged(document: Document, options: Options, night: Night | None) -> Document:
    from edge.report.comparison import gated

    if document.status != "complete":
        return replace(document, check=record_interruption(night) if night else None)
    if night:
        from edge.check import check_run

        return replace(document, check=check_run(document, options))
    if document.raw.plan.origin == "daemon":
        from edge.report.publish import publish, publish_metrics

        publish_metrics()
        publish(gated(document))
    return gated(document)
