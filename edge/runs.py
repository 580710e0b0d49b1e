"""What a RUN on the command line names, and removing stored runs."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from edge.bench.live import read_live
from edge.errors import InputError
from edge.parsing.user_file import read_bounded
from edge.records.raw import RawRun
from edge.records.results import Summary
from edge.report.publish import REPORT_FORMATS, publish, publish_metrics, report_file
from edge.store.series import all_baselines, leading_up_to
from edge.store.store import Store, open_store
from edge.wording import storable

_LIMIT_MB = 64


class Found(NamedTuple):
    raw: RawRun
    summary: Summary
    history: list[Summary]  # it and those before it in its series, newest first


def find_run(reference: str | None, depth: int = 0) -> Found:
    """An exported file needs no store, and has no history."""
    if reference and _is_file(reference):
        raw, summary = read_export(reference)
        return Found(raw, summary, [summary])
    with open_store(write=False) as store:
        raw = store.load(store.find(reference))
        return Found(raw, store.summary(raw.plan.id), leading_up_to(store, raw.plan, depth))


def read_export(file: str) -> tuple[RawRun, Summary]:
    content = read_bounded(Path("/dev/stdin" if file == "-" else file), _LIMIT_MB)

    from edge.analyse.foreign import read_run

    return read_run(content, "standard input" if file == "-" else storable(file))


def stored_id(store: Store, reference: str) -> str:
    if not _is_file(reference):
        return store.find(reference)
    run_id = read_export(reference)[1].id
    if not store.select("id = ?", run_id):
        raise InputError(f"the run in {reference} is not stored here. `edge import` adds it.")
    return run_id


def _is_file(reference: str) -> bool:
    """A series is often named after a file or folder beside it, which is then not meant."""
    is_a_path = reference.lower().endswith(".json") or "/" in reference
    return reference == "-" or (is_a_path and os.path.exists(reference))  # noqa: PTH110


def delete_runs(references: Sequence[str]) -> list[str]:
    """All of them, or none. Returns their ids."""
    with open_store() as store:
        ids = list(dict.fromkeys(stored_id(store, reference) for reference in references))
        _refuse_needed(store, ids)
        names = store.delete(ids)
    for name in names:
        _republish(name)
    publish_metrics()
    return ids


def _refuse_needed(store: Store, ids: Sequence[str]) -> None:
    for run in all_baselines(store):
        if run.id in ids:
            raise InputError(
                f"run {run.id} is in the baseline of {run.name}, so nothing was deleted. "
                "Move the baseline to another run first: `edge history --accept RUN`."
            )
    if (
        (live := read_live())
        and live.writer == "run"
        and live.name
        and Path(f"/proc/{live.pid}").exists()
    ):
        for run in store.summaries(live.name, limit=1):
            if run.id in ids and run.status != "complete":
                raise InputError(f"run {run.id} is being measured. Stop it, or let it end.")


def _republish(series: str) -> None:
    """Its reports may show a run that has gone."""
    files = [report_file(series, format) for format in REPORT_FORMATS]
    if not any(file.exists() for file in files):
        return
    for file in files:
        file.unlink(missing_ok=True)
    with open_store(write=False) as store:
        clause = "name = ? AND origin != 'import' AND status = 'complete' ORDER BY seq DESC LIMIT 1"
        latest = [(store.load(run.id), run.check) for run in store.select(clause, series)]
    for raw, check in latest:
        from edge.analyse.document import analyse

        publish(analyse(raw, check))
