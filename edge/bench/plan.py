"""Turns a request's options into the variants to measure and the length of their windows."""

from edge.board.cpu import usable_cores
from edge.config.suite import Options
from edge.errors import InputError
from edge.meter.sampler import LONGEST_WINDOW_S
from edge.meter.sources import wattmeter
from edge.records.board import BoardProfile, Meter
from edge.records.model import Model
from edge.records.raw import Variant
from edge.runtimes import RUNTIMES
from edge.wording import counted

_INSTANTS_PER_STREAM_WINDOW = 150
_STREAM_WINDOW_S = 2.0
_FRAMES_PER_STREAM_WINDOW = 3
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
        for fps in [None, *(options.fps or [])]
        for index in range(len(models))
        for threads in options.threads or [usable_cores()]
    ]


def variant_of(models: list[Model], index: int, threads: int, fps: float | None) -> Variant:
    # Spinning speeds up a flat-out loop, and only burns power between paced frames.
    spinning = fps is None and RUNTIMES[models[index].runtime].spins
    return Variant(model=index, threads=threads, fps=fps, spinning=spinning)


def describe_variant(model: Model, variant: Variant) -> str:
    pace = f" {variant.fps:g} fps" if variant.fps else ""
    return f"{model.name} {model.precision} {model.runtime} ×{variant.threads}{pace}"


def window_s(
    options: Options, meter: Meter, profile: BoardProfile, fps: float | None = None
) -> float:
    if options.seconds and options.seconds > LONGEST_WINDOW_S:
        raise InputError(
            f"--seconds is over the limit of {LONGEST_WINDOW_S:g}: add --rounds instead"
        )
    if options.seconds:
        return options.seconds
    if options.soak:
        return _SOAK_WINDOW_S
    if fps is None:
        return wattmeter(meter, profile).window_s
    sampling_s = _INSTANTS_PER_STREAM_WINDOW * meter.period_s if meter.instants else 0.0
    return max(sampling_s, _STREAM_WINDOW_S, _FRAMES_PER_STREAM_WINDOW / fps)
