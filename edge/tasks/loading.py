"""Reads models outside a run, and readies one to answer in this process."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from edge.board.cpu import usable_cores
from edge.config.model_files import ModelFile
from edge.config.suite import Options
from edge.config.targets import Request, resolve
from edge.errors import InputError, OutOfScopeError
from edge.models.cache import ModelCache
from edge.models.execution import executions_that_run, in_scope, is_fp16_variant
from edge.records.model import Model
from edge.runtimes import RUNTIMES, runtime_by_suffix
from edge.tasks.answers import require_answers
from edge.wording import counted, some_of

OnNote = Callable[[str], object]


class Shipped(NamedTuple):
    model: Model
    threads: int
    spinning: bool
    notes: list[str]


def models_of(targets: Sequence[str], flags: Options, on_note: OnNote) -> list[Model]:
    request = resolve(targets, flags)
    return executions_that_run(_inspected(request, on_note), request.options, confirmed, on_note)


def confirmed(model: Model) -> Model:
    """Raises OutOfScopeError if its runtime cannot take the file, or does not give it FP16."""
    outputs = _outputs_for_noise(model)
    # A runtime that has no FP16 kernels for a graph silently stays in FP32.
    if is_fp16_variant(model) and outputs == _outputs_for_noise(replace(model, arithmetic="fp32")):
        title = RUNTIMES[model.runtime].title
        raise OutOfScopeError(f"{title} has no FP16 arithmetic for {model.file} on this CPU.")
    return model


def _outputs_for_noise(model: Model) -> list[bytes]:
    import numpy as np

    runtime = RUNTIMES[model.runtime]
    session = runtime.load(model, threads=1, spinning=False)
    session.input()[...] = np.random.default_rng(0).random(model.input.shape)
    try:
        session.invoke()
    except RuntimeError as error:
        raise runtime.refusal(model, error) from None
    return [output().tobytes() for output in session.outputs]


def ready_model(
    target: str, flags: Options, spinning: bool | None = None, task: str | None = None
) -> Shipped:
    """A model whose answers can be trusted, with the flags' settings, else its bundle's."""
    if len(flags.runtime or []) > 1:
        raise InputError("--runtime wants one name here. `edge run` compares several.")
    model, notes = _probed_model(target, flags)
    require_answers(model, task)
    notes = [*notes, *model.notes]
    if model.untrained:
        notes.append("this model is untrained, so its labels mean nothing.")
    if flags.threads and len(flags.threads) > 1:
        raise InputError("--threads wants one count here. `edge run` compares several.")
    cores = usable_cores()
    threads = flags.threads[0] if flags.threads else model.threads or cores
    if threads > cores:
        notes.append(
            f"it runs on {counted(cores, 'thread')}, not {threads}, "
            "as this process may use no more cores."
        )
    spinning = bool(model.spinning if spinning is None else spinning)
    return Shipped(model, min(threads, cores), spinning, notes)


def main_variant(models: list[Model], target: str, on_note: OnNote) -> Model:
    """Of a bundle's variants, the FP32 one, which the others are judged against."""
    if len({model.family for model in models}) > 1:
        names = some_of([Path(model.file).name for model in models])
        raise InputError(f"{target} holds several models: {names}. Name one of the files.")
    order = list(RUNTIMES)
    model = min(models, key=lambda model: (model.precision != "fp32", order.index(model.runtime)))
    if len(models) > 1:
        on_note(f"using {model.file}; name a file to use another variant.")
    return model


def _probed_model(target: str, flags: Options) -> tuple[Model, list[str]]:
    cache = ModelCache(target, flags)
    if known := cache.recall():
        return known
    from edge.tasks.pipeline import probe

    began_ns, request = time.time_ns(), resolve([target], flags)
    notes: list[str] = []
    request = replace(request, files=_candidates(request))
    models = _inspected(request, notes.append)
    main = main_variant(models, target, notes.append)
    model = probe(executions_that_run([main], flags, confirmed, notes.append)[-1])
    cache.keep(model, notes, request, models, began_ns)
    return model, notes


def _candidates(request: Request) -> list[ModelFile]:
    """No runtime is imported just to read a file of a bundle that will answer from another."""
    files, bundle = request.files, request.files[0].bundle
    if not bundle or bundle.runtime or len({file.path.parent for file in files}) > 1:
        return files
    return [file for file in files if not runtime_by_suffix(file.path).is_read_by_runtime] or files


def _inspected(request: Request, on_note: OnNote) -> list[Model]:
    from edge.models.family import share_within_families
    from edge.tasks.inspect import inspect_model

    readings = ((file, partial(inspect_model, file, request.options)) for file in request.files)
    return share_within_families(in_scope(readings, on_note))
