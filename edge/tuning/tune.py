"""A tuning from its request to its winner, and with a folder to that winner's bundle."""

import tempfile
from pathlib import Path

from msgspec.structs import replace

from edge.bench.live import Watcher
from edge.bench.opening import open_bench
from edge.config.places import places
from edge.config.suite import Options, check_options
from edge.config.targets import Request, resolve
from edge.errors import InputError
from edge.records.choice import Budget, Trial, Tuning
from edge.records.results import Document
from edge.report.choice import written
from edge.runtimes import RUNTIMES
from edge.store.bundle import check_folder, write_bundle
from edge.tasks.classify.labelled import UnlabelledError
from edge.tasks.classify.plan import ClassifyPlan
from edge.tasks.planner import Planner
from edge.tuning.making import Maker
from edge.tuning.races import Track, race
from edge.wording import storable


def tune(
    targets: tuple[str, ...],
    flags: Options,
    budget: Budget,
    output: Path | None,
    may_set_cpu: bool,
    watcher: Watcher,
) -> Tuning:
    if output:
        return _tune_and_ship(targets, flags, budget, output, may_set_cpu, watcher)
    request, planner = _planned(resolve(targets, flags))
    with open_bench(request, watcher, planner=planner) as bench:
        return race(Track(bench, budget, bench.plan.models), may_set_cpu)[0]


def _tune_and_ship(
    targets: tuple[str, ...],
    flags: Options,
    budget: Budget,
    output: Path,
    may_set_cpu: bool,
    watcher: Watcher,
) -> Tuning:
    check_options(flags)
    # The files are read as given, whatever --runtime says, since the saving is over that.
    request, planner = _planned(resolve(targets, replace(flags, runtime=None)))
    runtimes = flags.runtime or request.options.runtime
    request = replace(request, options=replace(request.options, runtime=None, fp16=False))
    check_folder(output, [file.path for file in request.files])
    installed = [name for name, runtime in RUNTIMES.items() if runtime.is_installed()]
    places().data_dir.mkdir(parents=True, exist_ok=True)
    # Not in /tmp, which is often in memory.
    with tempfile.TemporaryDirectory(prefix=".tune-", dir=places().data_dir) as scratch:
        maker = Maker(Path(scratch), request.options, planner, runtimes or installed)
        with open_bench(request, watcher, widen=maker.widen, planner=planner) as bench:
            given = bench.plan.models[: len(maker.given)]
            track = Track(bench, budget, given, maker.runtimes, is_shipping=True)
            tuning, document = race(track, may_set_cpu)
        if not runtimes:
            absent = (it.absence() for it in RUNTIMES.values() if it.name not in installed)
            tuning = replace(tuning, notes=[*tuning.notes, *absent])
        return _shipped(tuning, document, output, maker)


def _planned(request: Request) -> tuple[Request, Planner]:
    """Here --data also takes photos that have no labels."""
    options = replace(request.options, fps=None)  # the races set the pace
    planner = Planner(options)
    if options.data and options.data.is_dir() and not options.min_accuracy:
        try:
            planner.labelled_set(ClassifyPlan)
        except UnlabelledError:
            options = replace(options, source=str(options.data), data=None)
            planner = Planner(options)
        except InputError:
            pass  # it may suit a detector, and the accuracy pass reports it if not
    return replace(request, options=options), planner


def _shipped(tuning: Tuning, document: Document, output: Path, maker: Maker) -> Tuning:
    """With the bundle written, and no path into the scratch folder, which is about to go."""

    def lasting(trial: Trial) -> Trial:
        is_made = trial.file in maker.sources
        return replace(trial, file=Path(trial.file).name) if is_made else trial

    tuning = replace(tuning, searched=list(map(lasting, tuning.searched)))
    if not (tuning.winner and (row := tuning.result)):
        return tuning
    source = maker.sources.get(row.file)
    notes = write_bundle(document, row, output, "edge tune", row.spinning, source)
    file = storable(str(output.absolute() / Path(row.file).name))
    return replace(
        tuning,
        winner=replace(tuning.winner, file=file),
        result=replace(row, file=file),
        bundle=written(storable(str(output.absolute())), notes, row),
    )
