"""Judges or accepts a stored run, and sends the verdict wherever someone may look."""

from msgspec.structs import replace

from edge.analyse.baseline import by_variant, is_same_model, is_sound, references
from edge.analyse.document import analyse, summarise
from edge.analyse.nightly import first_baseline, judge_night
from edge.analyse.noise import NIGHTS_OF_NOISE
from edge.analyse.verdicts import Judge
from edge.bench.plan import as_old
from edge.config.suite import Options
from edge.errors import InputError
from edge.records.raw import Plan, RawRun
from edge.records.results import Check, Document, Summary
from edge.report.comparison import acceptance_of, check_of, fresh_start_of
from edge.report.nights import to_journal
from edge.report.publish import publish, publish_metrics
from edge.runs import stored_id
from edge.store.kept import keep, kept
from edge.store.series import all_baselines, baseline_of, runs_before, save_verdict
from edge.store.store import Store, open_store

_FIRST_RUNS_SEARCHED = 200


def with_old_files(plan: Plan) -> Plan:
    """Pairs each variant whose file has changed with the kept copy of its baseline's."""
    tonight = summarise(analyse(RawRun(plan=plan)))
    models, variants, notes = list(plan.models), list(plan.variants), list(plan.notes)
    with open_store(write=False) as store:
        known = references(baseline_of(store, tonight))
        for index, (key, row) in enumerate(by_variant(tonight.results).items()):
            if key not in known or is_same_model((first := known[key][0]).row, row):
                continue
            then = store.load(first.run.id).plan
            if old := kept(then.models[first.model_index(then)]):
                models += [] if as_old(old) in models else [as_old(old)]
                variants[index] = replace(variants[index], against=models.index(as_old(old)))
            else:
                notes.append(
                    f"{row.file} has changed, and no sound copy of its baseline's file is kept, "
                    "so it is compared with other nights."
                )
    return replace(plan, models=models, variants=variants, notes=list(dict.fromkeys(notes)))


def check_run(document: Document, options: Options) -> Check:
    run = summarise(document)
    with open_store() as store:
        judge = Judge(store.load, options.limits)
        baseline = baseline_of(store, run) or first_baseline(
            judge, runs_before(store, run, _FIRST_RUNS_SEARCHED, latest=False), run
        )
        night = judge_night(judge, baseline, runs_before(store, run, NIGHTS_OF_NOISE), run)
        check = fresh_start_of(run) if night.starts_afresh else check_of(night.comparison, run)
        _save(store, replace(run, check=check), night.baseline, document.raw.plan)
    to_journal(check)
    publish_metrics()
    publish(replace(document, check=check))
    return check


def accept_run(reference: str) -> Summary:
    """Start the run's series afresh, with this run as its baseline."""
    with open_store() as store:
        run = store.summary(stored_id(store, reference))
        if not is_sound(run):
            problems = [problem for row in run.results for problem in row.problems]
            cause = problems[0] if run.status == "complete" else "it did not finish"
            raise InputError(
                f"run {run.id} cannot be a baseline, as {cause.removesuffix('.')}. "
                "Accept a run whose rows are all ok."
            )
        check = acceptance_of(run)
        run = replace(run, check=check)
        _save(store, run, [run], store.load(run.id).plan)
    to_journal(check)
    publish_metrics()
    return run


def _save(store: Store, run: Summary, baseline: list[Summary], plan: Plan) -> None:
    save_verdict(store, run, baseline)
    measured_here = plan.models if plan.origin != "import" and not plan.commands else []
    keep(measured_here, {row.sha256 for each in all_baselines(store) for row in each.results})
