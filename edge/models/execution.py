"""How a file is run: on which runtime, in which arithmetic, and with which settings."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from edge.config.bundle import BUNDLE_FILE, Bundle
from edge.config.model_files import FoundFile, ModelFile
from edge.config.suite import Options
from edge.errors import OutOfScopeError
from edge.records.model import Model
from edge.runtimes import RUNTIMES, is_switched_to_fp16, runtime_by_suffix


def with_execution(model: Model, file: ModelFile, options: Options) -> Model:
    """As its bundle says. `--runtime` wins over the bundle's runtime."""
    bundle = file.bundle or Bundle()
    runtime = model.runtime
    if bundle.runtime and not options.runtime:
        if _can_run(bundle.runtime, model):
            runtime = bundle.runtime
        elif isinstance(file, FoundFile):
            raise OutOfScopeError(
                f"{file.path} is not for {bundle.runtime}, the runtime in its {BUNDLE_FILE}. "
                "Name the file to use it."
            )
    model = _on(runtime, replace(model, threads=bundle.threads, spinning=bundle.spinning))
    if not bundle.arithmetic or model.arithmetic != "fp32":
        return model
    if RUNTIMES[runtime].has_fp16():
        return replace(model, arithmetic="fp16")
    return _in_fp32(model, f"{RUNTIMES[runtime].title} has no FP16 arithmetic on this CPU.")


def executions(model: Model, runtimes: Sequence[str] | None, fp16: bool) -> list[Model]:
    """The model on each of `runtimes` that reads its format, or with None on its own.

    `fp16` adds FP16 arithmetic where the CPU has it. Only `tasks.loading.confirmed` shows that
    a runtime takes this very file, and that FP16 really runs.
    """
    names = [name for name in RUNTIMES if name in (runtimes or [model.runtime])]
    found = []
    for name in filter(lambda name: _can_run(name, model), names):
        usual = model if name == model.runtime and not fp16 else _on(name, model)
        found.append(usual)
        if fp16 and usual.arithmetic == "fp32" and RUNTIMES[name].has_fp16():
            found.append(replace(usual, arithmetic="fp16"))
    return found


def in_scope(
    readings: Iterable[tuple[ModelFile, Callable[[], Model]]], on_note: Callable[[str], object]
) -> list[Model]:
    """The models read. A file that is out of scope is passed over if it was found among others."""
    models, passed_over = [], []
    for file, read in readings:
        runtime = runtime_by_suffix(file.path)
        if isinstance(file, FoundFile) and runtime.extra and not runtime.is_installed():
            passed_over.append(
                OutOfScopeError(f"{file.path} is for {runtime.title}. {runtime.absence()}")
            )
            continue
        try:
            models.append(read())
        except OutOfScopeError as error:
            if not isinstance(file, FoundFile):
                raise
            passed_over.append(error)
    if passed_over and not models:
        raise passed_over[0]
    for reason in passed_over:
        on_note(f"Passed over: {reason}")
    return models


def executions_that_run(
    models: Sequence[Model],
    options: Options,
    confirm: Callable[[Model], Model],
    on_note: Callable[[str], object],
) -> list[Model]:
    """What `--runtime` and `--fp16` ask for. One that `confirm` finds out of scope is a note."""
    wanted = [
        (model, each)
        for model in models
        for each in ([model] if model.failure else executions(model, options.runtime, options.fp16))
    ]
    found, refusals = [], []
    for model, each in wanted:
        is_usual = each.runtime == model.runtime and not is_fp16_variant(each)
        try:
            found.append(each if is_usual or each.failure else confirm(each))
        except OutOfScopeError as error:
            if each is model:  # its bundle asked for FP16
                found.append(_in_fp32(model, str(error)))
            else:
                refusals.append(error)
    if not found:
        raise refusals[0] if refusals else _no_runtime(models[0])
    for reason in dict.fromkeys(map(str, refusals)):
        on_note(f"Passed over: {reason}")
    if options.fp16 and not any(is_fp16_variant(each) for _, each in wanted):
        on_note(_why_no_fp16())
    return named_apart(found)


def named_apart(models: Sequence[Model]) -> list[Model]:
    """Where one runtime runs a network from two formats, the later gets its format in its name."""

    def rank(model: Model) -> int:
        suffix, reads = Path(model.file).suffix.lower(), RUNTIMES[model.runtime].reads
        return reads.index(suffix) if suffix in reads else -1

    def renamed(model: Model) -> Model:
        variant = model.name, model.runtime, model.precision
        alike = (it for it in models if (it.name, it.runtime, it.precision) == variant)
        if rank(model) == min(map(rank, alike)):
            return model
        return replace(model, name=f"{model.name} ({Path(model.file).suffix})")

    return list(map(renamed, models))


def is_fp16_variant(model: Model) -> bool:
    return is_switched_to_fp16(model.runtime, model.arithmetic)


def _can_run(runtime: str, model: Model) -> bool:
    return runtime == model.runtime or RUNTIMES[runtime].can_run(Path(model.file))


def _is_borrowed(runtime: str, model: Model) -> bool:
    return Path(model.file).suffix.lower() in RUNTIMES[runtime].reads


def _on(runtime: str, model: Model) -> Model:
    """In the arithmetic that the runtime gives it unasked."""
    # A runtime that only borrows a format turns dynamically quantised weights back into floats.
    is_dynamic = model.precision.endswith("dyn") and not _is_borrowed(runtime, model)
    is_integer = is_dynamic or model.precision.endswith(("int8", "a8", "a16"))
    arithmetic = "fp16" if RUNTIMES[runtime].file_sets_fp16(model) else "fp32"
    return replace(model, runtime=runtime, arithmetic="int8" if is_integer else arithmetic)


def _in_fp32(model: Model, cause: str) -> Model:
    note = f"{cause} It runs in FP32, though its {BUNDLE_FILE} asks for FP16."
    return replace(model, arithmetic="fp32", notes=[*model.notes, note])


def _why_no_fp16() -> str:
    able = [runtime.title for runtime in RUNTIMES.values() if runtime.has_fp16()]
    if not able:
        return "This CPU has no FP16 arithmetic, so there is no FP16 variant. A Pi 5 has it."
    return f"There is no FP16 variant: that takes a floating-point file on {' or '.join(able)}."


def _no_runtime(model: Model) -> OutOfScopeError:
    return OutOfScopeError(
        f"{model.file} is a file for {RUNTIMES[model.runtime].title}. Leave out --runtime."
    )
