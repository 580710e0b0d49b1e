"""Judges or accepts a stored run, and sends the verdict wherever someone may look."""

from msgspec.structs import replace

from edge.analyse.baseline import is_sound
from edge.analyse.document import summarise
from edge.analyse.nightly import first_baseline, judge_night
from edge.analyse.noise import NIGHTS_OF_NOISE
from edge.analyse.verdicts import Judge
from edge.config.suite import Options
from edge.errors import InputError
from edge.records.results import Check, Document, Summary
from edge.report.comparison import acceptance_of, check_of, fresh_start_of
from edge.report.nights import to_journal
from edge.report.publish import publish, publish_metrics
from edge.store.series import baseline_of, runs_before, save_verdict
from edge.store.store import open_store

_FIRST_RUNS_SEARCHED = 200


def check_run(document: Document, options: Options) -> Check:
    run = summarise(document)
    with open_store() as store:
        judge = Judge(store.load, options.min_effect, options.min_accuracy_effect)
        baseline = baseline_of(store, run) or first_baseline(
            judge, runs_before(store, run, _FIRST_RUNS_SEARCHED, latest=False), run
        )
        night = judge_night(judge, baseline, runs_before(store, run, NIGHTS_OF_NOISE), run)
        check = fresh_start_of(run) if night.starts_afresh else check_of(night.comparison, run)
        save_verdict(store, replace(run, check=check), night.baseline)
    to_journal(check)
    publish_metrics()
    publish(replace(document, check=check))
    return check


def accept_run(reference: str) -> Summary:
    """Start the run's series afresh, with this run as its baseline."""
    with open_store() as store:
        run = store.summary(store.find(reference))
        if not is_sound(run):
            problems = [problem for row in run.results for problem in row.problems]
            cause = problems[0] if run.status == "complete" else "it did not finish"
            raise InputError(
                f"run {run.id} cannot be a baseline ({cause}). Accept a run whose rows are all ok."
            )
        check = acceptance_of(run)
        run = replace(run, check=check)
        save_verdict(store, run, [run])
    to_journal(check)
    publish_metrics()
    return run
