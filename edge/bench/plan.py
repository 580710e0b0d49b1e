"""Turns a request's options into the variants to measure and the length of their windows."""

from pathlib import Path

from msgspec.structs import replace

from edge.analyse.naming import variant_name
from edge.board.cpu import usable_cores
from edge.config.suite import Options
from edge.errors import InputError
from edge.meter.sampler import LONGEST_WINDOW_S
from edge.meter.sources import wattmeter
from edge.models.execution import is_fp16_variant
from edge.records.board import BoardProfile, Meter
from edge.records.model import Model
from edge.records.raw import COMMAND, Variant
from edge.records.results import VariantId
from edge.runtimes import RUNTIMES
from edge.tasks import TASKS
from edge.wording import counted, rate

_INSTANTS_PER_STREAM_WINDOW = 150
_STREAM_WINDOW_S = 2.0
_FRAMES_PER_STREAM_WINDOW = 3
# A slower stream is nearly all idle, so peak and the settled idle give its cost without the wait.
SLOWEST_STREAM_FPS = 0.25
_SOAK_WINDOW_S = 600.0


def check_threads(options: Options) -> None:
    """Threads that queue for a core give figures that change from one window to the next."""
    if (most := max(options.threads or [1])) > (cores := usable_cores()):
        raise InputError(
            f"--threads {most} is more than the {counted(cores, 'core')} that this process may "
            f"use. Give at most {cores}, or lift the taskset or CPU quota that limits it."
        )


def variants_of(models: list[Model], options: Options) -> list[Variant]:
    return [
        variant_of(models, index, threads, fps)
        for fps in [None, *(fps for fps in options.fps or [] if fps >= SLOWEST_STREAM_FPS)]
        for index in range(len(models))
        for threads in options.threads or [_default_threads(models[index])]
    ]


def notes_on(models: list[Model], options: Options) -> list[str]:
    """Where the plan departs from what was asked."""
    cores = usable_cores()
    return [
        f"{model.name} was shipped with {model.threads} threads, and runs with {cores}: "
        "this process may use no more cores."
        for model in models
        if not options.threads and (model.threads or 0) > cores
    ] + [
        f"A rate of {rate(fps)} is too slow to measure directly. `edge pick --fps "
        f"{rate(fps).removesuffix(' fps')}` works out its cost from the peak and idle figures."
        for fps in options.fps or []
        if fps < SLOWEST_STREAM_FPS
    ]


def variant_of(models: list[Model], index: int, threads: int, fps: float | None) -> Variant:
    # Spinning speeds up a flat-out loop, and only burns power between paced frames.
    model = models[index]
    wanted = fps is None if model.spinning is None else model.spinning
    spinning = wanted and RUNTIMES[model.runtime].spins
    return Variant(model=index, threads=threads, fps=fps, spinning=spinning)


def paired_with(
    variants: list[Variant], models: list[Model], olds: list[Model], options: Options
) -> tuple[list[Variant], list[str]]:
    """Each variant with its old file, and notes. The old models follow the new ones in the plan."""
    if broken := next((old for old in olds if old.failure), None):
        raise InputError(f"--against {broken.file} cannot be run: {broken.failure}")
    are_single = all(len({model.file for model in side}) == 1 for side in (models, olds))
    partners = [_partner(model, olds, are_single) for model in models]
    for model, old in zip(models, (olds[partner] for partner in partners), strict=True):
        if model.task != old.task and not model.failure:
            raise InputError(
                f"{model.file} is {TASKS[model.task].kind} and {old.file} is "
                f"{TASKS[old.task].kind}, so they cannot be compared. "
                "Give --against an earlier file of the same model."
            )

    def paired(variant: Variant) -> Variant:
        partner = partners[variant.model]
        has_own = not options.threads and olds[partner].threads
        threads = _default_threads(olds[partner]) if has_own else None
        against = len(models) + partner
        return replace(variant, against=against, against_threads=threads, spinning=False)

    gone = (old.file for index, old in enumerate(olds) if index not in partners)
    notes = [f"The old {file} has no new file to be compared with." for file in gone]
    return list(map(paired, variants)), notes


def _default_threads(model: Model) -> int:
    return min(model.threads or usable_cores(), usable_cores())


def as_old(model: Model) -> Model:
    """In a family of its own, so that no new file takes it for its FP32 reference."""
    return replace(model, family=f"{model.family} (old)")


def _partner(model: Model, olds: list[Model], are_single: bool) -> int:
    if model.failure or (are_single and len(olds) == 1):
        return 0
    alike = [
        old
        for old in olds
        if (old.runtime, is_fp16_variant(old)) == (model.runtime, is_fp16_variant(model))
        and (are_single or old.precision == model.precision)
    ]
    tests = (
        lambda old: True,
        lambda old: old.name == model.name,
        lambda old: Path(old.file).name == Path(model.file).name,
    )
    for test in tests:
        if len(found := list(filter(test, alike))) == 1:
            return olds.index(found[0])
    if are_single:
        return 0
    kind = f"{model.precision.upper()} file for {RUNTIMES[model.runtime].title}"
    has = f"more than one {kind}, and none has its name" if alike else f"no {kind}"
    raise InputError(
        f"nothing matches {model.file}: --against holds {has}. "
        "Give two single files, which always pair."
    )


def describe_variant(model: Model, variant: Variant) -> str:
    if model.runtime == COMMAND:
        return model.name
    return variant_name(
        VariantId(
            model=model.name,
            runtime=model.runtime,
            precision=model.precision,
            arithmetic=model.arithmetic,
            threads=variant.threads,
            fps=variant.fps,
        )
    )


def window_s(
    options: Options, meter: Meter, profile: BoardProfile, fps: float | None = None
) -> float:
    if options.seconds and options.seconds > LONGEST_WINDOW_S:
        raise InputError(
            f"--seconds is over the limit of {LONGEST_WINDOW_S:g}. Raise --rounds instead."
        )
    if options.seconds:
        return options.seconds
    if options.soak:
        return _SOAK_WINDOW_S
    if fps is None:
        return wattmeter(meter, profile).window_s
    sampling_s = _INSTANTS_PER_STREAM_WINDOW * meter.period_s if meter.instants else 0.0
    return max(sampling_s, _STREAM_WINDOW_S, _FRAMES_PER_STREAM_WINDOW / fps)
