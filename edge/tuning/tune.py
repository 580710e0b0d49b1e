"""A tuning from its request to its winner, and with a folder to that winner's bundle."""

import tempfile
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from edge.bench.live import Watcher
from edge.bench.opening import open_bench
from edge.config.places import places
from edge.config.suite import Options, check_options
from edge.config.targets import Request, resolve
from edge.errors import InputError
from edge.frames.detection_set import is_detection_set
from edge.records.choice import Budget, Trial, Tuning
from edge.records.results import Document
from edge.report.choice import written
from edge.runtimes import RUNTIMES
from edge.store.bundle import check_folder, write_bundle
from edge.tasks.classify.labelled import UnlabelledError, load_labelled_set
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
    request = _request(targets, flags)
    with open_bench(request, watcher) as bench:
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
    request = _request(targets, replace(flags, runtime=None))
    runtimes = flags.runtime or request.options.runtime
    request = replace(request, options=replace(request.options, runtime=None, fp16=False))
    check_folder(output, [file.path for file in request.files])
    installed = [name for name, runtime in RUNTIMES.items() if runtime.is_installed()]
    places().data_dir.mkdir(parents=True, exist_ok=True)
    # Not in /tmp, which is often in memory.
    with tempfile.TemporaryDirectory(prefix=".tune-", dir=places().data_dir) as scratch:
        maker = Maker(Path(scratch), request.options, runtimes or installed)
        with open_bench(request, watcher, widen=maker.widen) as bench:
            given = bench.plan.models[: len(maker.given)]
            track = Track(bench, budget, given, maker.runtimes, is_shipping=True)
            tuning, document = race(track, may_set_cpu)
        if not runtimes:
            absent = (it.absence() for it in RUNTIMES.values() if it.name not in installed)
            tuning = replace(tuning, notes=[*tuning.notes, *absent])
        return _shipped(tuning, document, output, maker)


def _request(targets: tuple[str, ...], flags: Options) -> Request:
    request = resolve(targets, flags)
    options = replace(request.options, fps=None)  # the races set the pace
    if options.data and not options.min_accuracy and _is_unlabelled(options.data):
        options = replace(options, source=str(options.data), data=None)
    return replace(request, options=options)


def _is_unlabelled(data: Path) -> bool:
    with suppress(InputError):  # the accuracy pass reports any other fault
        try:
            if data.is_dir() and not is_detection_set(data):
                load_labelled_set(data)
        except UnlabelledError:
            return True
    return False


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
        bundle=written(storable(str(output.absolute())), notes),
    )
