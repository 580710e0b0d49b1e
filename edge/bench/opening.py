"""From a request to a bench that is ready: the lock, the sensor, and what is to be measured."""

import hashlib
import shlex
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from edge.bench import plan as planning
from edge.bench import prepare
from edge.bench.accuracy import score_models
from edge.bench.bench import Bench
from edge.bench.live import Publisher, Watcher
from edge.bench.lock import bench_lock
from edge.bench.originals import checked_against_originals
from edge.bench.workers import stop_servers
from edge.board.cpu import usable_cores
from edge.board.identity import board_model, describe_machine, new_identity
from edge.config.boards import board_profile
from edge.config.model_files import file_stamp
from edge.config.settings import load_settings
from edge.config.suite import DEFAULT_FRAME_SIZE
from edge.config.targets import Request
from edge.meter.sampler import Sampler
from edge.meter.sources import open_power
from edge.records.model import BLANK_MODEL, Model
from edge.records.raw import COMMAND, METHOD, Evaluation, Origin, Plan, Variant
from edge.tasks.planner import AccuracyPass, Planner

Prepared = tuple[Plan, list[Evaluation], NDArray[Any]]
# Adds to the models that were read, and to the notes. Also gives the photos that it used.
Widen = Callable[[list[Model], Publisher, list[str]], tuple[list[Model], Collection[Path]]]


@contextmanager
def open_bench(
    request: Request,
    watcher: Watcher | None = None,
    origin: Origin = "user",
    run_id: str | None = None,
    widen: Widen = lambda models, *_: (models, ()),
    planner: Planner | None = None,
) -> Iterator[Bench]:
    """Takes the lock first, since even reading the models would disturb another run."""
    watcher = watcher or Watcher()
    options = request.options
    with ExitStack() as stack:
        stack.callback(stop_servers)
        planning.check_threads(options)
        settings = load_settings()
        profile = board_profile(board_model(), settings.board)
        fingerprint = request.fingerprint()
        stamps = {str(it.path): file_stamp(it.path) for it in request.files + request.old_files}
        stack.enter_context(bench_lock(settings.lock_wait_s, watcher.waiting, origin != "daemon"))
        stack.callback(stop_servers)  # before the next run gets the lock
        sampler = stack.enter_context(Sampler(open_power(options.power, settings, profile)))
        publisher = Publisher(request.name, sampler, profile, watcher)
        stack.enter_context(publisher.running())
        new_id, started = new_identity()
        plan = Plan(
            id=run_id or new_id,
            name=request.name,
            started=started,
            origin=origin,
            fingerprint=fingerprint,
            machine=describe_machine(),
            profile=profile,
            meter=sampler.meter,
            frames="none",
            frame_size=options.frame_size or DEFAULT_FRAME_SIZE,
            data=str(options.data) if options.data else None,
            classes=str(options.classes) if options.classes else None,
            models=[],
            variants=[],
            window_s=planning.window_s(options, sampler.meter, profile),
            rounds=options.rounds or (1 if options.soak else None),
            soak=options.soak,
            method=METHOD,
            limits=options.limits,
            is_gate=bool(request.old_files),
            accuracy_only=options.accuracy_only,
        )
        if request.commands:
            plan, evaluations, frames = _with_commands(plan, request.commands)
        else:
            planner = planner or Planner(options)
            plan, evaluations, frames = _with_models(plan, request, publisher, widen, planner)
        yield Bench(plan, evaluations, publisher, options, sampler, frames, stamps)


def _with_commands(plan: Plan, commands: list[tuple[str, list[str]]]) -> Prepared:
    models = [
        replace(
            BLANK_MODEL,
            name=text,
            family=text,
            sha256=hashlib.sha256(ascii(shlex.join(words)).encode()).hexdigest(),
            runtime=COMMAND,
            task=COMMAND,
            precision="",
        )
        for text, words in commands
    ]
    variants = [Variant(model=index, threads=usable_cores()) for index in range(len(models))]
    words = [words for _, words in commands]
    return replace(plan, models=models, variants=variants, commands=words), [], np.empty(0)


def _with_models(
    plan: Plan, request: Request, publisher: Publisher, widen: Widen, planner: Planner
) -> Prepared:
    options = request.options
    notes: list[str] = []
    sides = _read_sides(request, publisher, notes)
    sides[0], seen = widen(sides[0], publisher, notes)
    notes += planning.notes_on(sides[0], options)
    variants = planning.variants_of(sides[0], options)
    if request.old_files:
        variants, gone = planning.paired_with(variants, sides[0], sides[1], options)
        notes += gone
    passes = [planner.plan(side).without(seen) for side in sides]
    source, camera_note, frames = prepare.read_frames(options, plan.frame_size, sides[0])
    # Only on a board does anyone expect a camera that they did not name.
    if camera_note and (source == "camera" or board_model()):
        notes.append(camera_note)
    olds, old_answers = _scored(sides[1], passes[1], publisher, frames) if sides[1:] else ([], [])
    news, evaluations = _scored(_fed_as_before(sides[0], olds), passes[0], publisher, frames)
    models = [*news, *map(planning.as_old, olds)]
    evaluations += [replace(each, model=each.model + len(news)) for each in old_answers]
    notes += [note for side, it in zip(sides, passes, strict=True) for note in it.notes(side)]
    notes = list(dict.fromkeys(notes))
    plan = replace(plan, frames=source, models=models, variants=variants, notes=notes)
    return plan, evaluations, frames


def _scored(
    models: list[Model], accuracy: AccuracyPass, publisher: Publisher, frames: NDArray[Any]
) -> tuple[list[Model], list[Evaluation]]:
    models, answers = score_models(models, accuracy, publisher)
    has_labels = any(plan.data for plan in accuracy.plans)
    scored = {each.model for each in answers if has_labels and not each.problem}
    return checked_against_originals(models, frames, scored), answers


def _fed_as_before(models: list[Model], olds: list[Model]) -> list[Model]:
    """An unchanged file takes the same pixels, though wrong labels would hide that from photos."""
    known = {old.sha256: old.normalization for old in olds if old.normalization}
    return [
        replace(
            model,
            normalization=known[model.sha256],
            origins=model.origins | {"normalization": "the old file, which is the same"},
        )
        if not (model.normalization or model.stated_bgr) and model.sha256 in known
        else model
        for model in models
    ]


def _read_sides(request: Request, publisher: Publisher, notes: list[str]) -> list[list[Model]]:
    """The run's models, and then any old ones, which share no labels or scaling with them."""
    read = partial(prepare.read_models, options=request.options, publisher=publisher, notes=notes)
    pool = ThreadPoolExecutor()
    try:
        return list(pool.map(read, filter(None, [request.files, request.old_files])))
    finally:
        pool.shutdown(wait=False)
