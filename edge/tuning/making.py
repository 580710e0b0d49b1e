"""Makes the variants that a network lacks: INT8, other formats, other runtimes and FP16."""

import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from edge.analyse.naming import variant_kind
from edge.bench.accuracy import score_models
from edge.bench.live import Publisher
from edge.bench.prepare import confirm_model, read_model
from edge.bench.workers import Send, call, load_patience_s
from edge.config.bundle import load_bundle
from edge.config.model_files import ModelFile, without_precision
from edge.config.suite import NAMED_SOURCES, Options
from edge.errors import EdgeError, InputError
from edge.frames.label_table import images_of
from edge.frames.listing import spread
from edge.models.execution import executions, named_apart
from edge.models.family import is_as_given, is_quantised
from edge.records.model import Model
from edge.runtimes import RUNTIMES, runtime_by_suffix
from edge.store.bundle import describe, write_description
from edge.tasks import why_withheld
from edge.tasks.planner import AccuracyPass, Planner
from edge.tasks.task import AGREEMENT_IMAGES, FEWEST_INT8_PHOTOS, PARITY_BAR
from edge.wording import counted

_MOST_LEARNT_FROM = 200
_LEARNT_FROM_ONE_IN = 3  # the rest judge
_LONGEST_BLOCK, _FEWEST_BLOCKS = 5, 60
_FEWEST_TO_SETTLE = 100  # photos that show a model's scaling
_STEPS_OF_PATIENCE = 20  # a step of the quantiser runs the model on every photo


@dataclass
class Maker:
    folder: Path  # for the files that it makes
    options: Options
    planner: Planner
    runtimes: list[str]
    given: list[Model] = field(default_factory=list)
    sources: dict[str, Model] = field(default_factory=dict)  # by the file that was made
    _problems: dict[str, str] = field(default_factory=dict)  # why the labels cannot score a file

    def widen(
        self, models: list[Model], publisher: Publisher, notes: list[str]
    ) -> tuple[list[Model], list[Path]]:
        """Every variant that runs, the given ones first, and the photos that INT8 has seen."""
        accuracy = self.planner.plan(models) if self.options.data else AccuracyPass([])
        photos = accuracy.paths or self._unlabelled_photos()
        seen = _to_learn_from(photos) if len(photos) >= FEWEST_INT8_PHOTOS else []
        models, self._problems = _settled(models, accuracy, seen, publisher)
        self.given = models = _shippable(models, self._problems)
        files, remarks = list(models), list[str]()
        sources = {it.file: it for it in sorted(models, key=is_as_given) if _is_source(it)}
        for source in sorted(sources.values(), key=lambda it: it.precision != "fp32"):
            for name, make in self._recipes(source, files, seen, publisher, remarks):
                try:
                    files.append(self._made(source, make))
                except EdgeError as error:
                    remarks.append(self._not_tried(name, error))
        variants = [*models, *self._executions(files, publisher, remarks)]
        if not any(model.runtime in self.runtimes or model.failure for model in variants):
            titles = " or ".join(
                f"{it.title} (which takes {', '.join(it.suffixes + it.reads + it.converts)})"
                for it in map(RUNTIMES.__getitem__, self.runtimes)
            )
            cause = f"no variant of {Path(models[0].file).name} runs on {titles}."
            raise InputError(" ".join([cause, *remarks[-1:], "Leave out --runtime."]))
        notes += remarks
        if not any(map(is_quantised, files[len(models) :])):
            return named_apart(variants), []
        notes.append(
            f"INT8 was calibrated on {counted(len(seen), 'photo')}. "
            f"The other {len(photos) - len(seen):,} judged every variant."
        )
        return named_apart(variants), seen

    def _not_tried(self, name: str, error: EdgeError) -> str:
        """With no path into the folder, which will be gone."""
        cause = re.sub(rf"{re.escape(str(self.folder))}/\d+/", "", str(error))
        return f"{name} was not tried, as {cause.removesuffix('.')}."

    def _unlabelled_photos(self) -> list[Path]:
        source = self.options.source
        is_a_path = source and source not in NAMED_SOURCES
        return (images_of(Path(source or ""), AGREEMENT_IMAGES) if is_a_path else None) or []

    def _recipes(
        self,
        source: Model,
        files: list[Model],
        photos: list[Path],
        publisher: Publisher,
        notes: list[str],
    ) -> Iterator[tuple[str, Callable[[Path], Path]]]:
        """Each has a name, and writes one file in the folder that it is given."""
        path, own = Path(source.file), runtime_by_suffix(Path(source.file))
        have = {
            (runtime_by_suffix(Path(it.file)).name, is_quantised(it))
            for it in files
            if it.family == source.family
        }
        runtimes = [RUNTIMES[name] for name in self.runtimes]
        if not any(RUNTIMES[name].quantizes for name, _ in have):
            notes.append(
                "INT8 was not tried, as it is made from a .tflite or .onnx. Give that file."
            )
        if (
            own.quantizes
            and (own.name, True) not in have
            and any(it.can_run(path) for it in runtimes)
        ):
            if reason := _why_no_int8(source, photos, self._problems.get(source.file)):
                notes.append(f"INT8 was not tried, {reason}")
            else:
                at_home = replace(source, runtime=own.name, arithmetic="fp32")
                yield "INT8", partial(_quantized, at_home, photos, publisher)
        for runtime in runtimes:
            if path.suffix.lower() not in runtime.converts or (runtime.name, False) in have:
                continue
            if runtime.can_convert(path):
                publisher.begin(phase="preparing", subject=f"{path.name} for {runtime.title}")
                yield runtime.title, partial(runtime.convert, path, input_shape=source.input.shape)
            else:
                notes.append(
                    f"{runtime.title} was not tried, as its converter is not installed. "
                    f"`pip install --no-deps {runtime.converter}` adds it."
                )

    def _made(self, source: Model, make: Callable[[Path], Path]) -> Model:
        """It is read from a bundle of its source, just as it would be shipped."""
        folder = self.folder / str(self.given.index(source))
        folder.mkdir(exist_ok=True)
        write_description(folder, describe(source))
        file = ModelFile(make(folder), source.name, source.family, load_bundle(folder))
        model = read_model(file, Options())
        if model.failure or model.task != source.task:
            cause = model.failure or "its outputs are of another kind"
            raise EdgeError(f"{file.path.name} was made but cannot be used: {cause}")
        self.sources[model.file] = source
        return replace(model, notes=[])

    def _executions(
        self, files: list[Model], publisher: Publisher, notes: list[str]
    ) -> Iterator[Model]:
        given = {(model.file, model.runtime, model.arithmetic) for model in self.given}
        for file in (model for model in files if not model.failure):
            for each in executions(file, self.runtimes, fp16=True):
                if (each.file, each.runtime, each.arithmetic) in given:
                    continue
                name = f"{variant_kind(each)} on {RUNTIMES[each.runtime].title}"
                publisher.begin(phase="preparing", subject=name)
                try:
                    yield each if is_as_given(each) else confirm_model(each)
                except EdgeError as error:
                    notes.append(self._not_tried(name, error))


def _is_source(model: Model) -> bool:
    return not (is_quantised(model) or model.failure)


def _to_learn_from(photos: list[Path]) -> list[Path]:
    """In blocks, so that few photos are judged whose neighbours in a burst were learnt from."""
    length = max(1, min(_LONGEST_BLOCK, len(photos) // _FEWEST_BLOCKS))
    starts = range(0, len(photos), length)
    count = min(len(photos) // _LEARNT_FROM_ONE_IN, _MOST_LEARNT_FROM) // length
    chosen = sorted(random.Random(0).sample(starts, count))
    return [photo for start in chosen for photo in photos[start : start + length]]


def _settled(
    models: list[Model], accuracy: AccuracyPass, seen: list[Path], publisher: Publisher
) -> tuple[list[Model], dict[str, str]]:
    """A file must be fed rightly before it is calibrated, and only labels can show how.

    Also gives, by file, why the labels could not score it.
    """
    facts = {"scaling", "channel order", "labels"}
    if all(facts <= set(it.stated) and not why_withheld(it) for it in filter(_is_source, models)):
        return models, {}
    # The photos that calibrate INT8 will not judge it, so they are not scored again.
    sample = seen if len(seen) >= _FEWEST_TO_SETTLE else spread(accuracy.paths, _FEWEST_TO_SETTLE)
    others = set(accuracy.paths) - set(sample)
    models, answers = score_models(models, accuracy.without(others), publisher)
    return models, {models[each.model].file: each.problem for each in answers if each.problem}


def _shippable(models: list[Model], problems: dict[str, str]) -> list[Model]:
    """A bundle holds no guess at how to feed its model. It is an error if every file needs one."""
    reasons = {it.file: why_withheld(it) for it in models if not it.failure}
    for file, problem in problems.items():
        if reasons.get(file):
            reasons[file] = f"{file} cannot be shipped: {problem}."
    if reasons and all(reasons.values()):
        raise InputError(next(iter(reasons.values())))
    # A detector may yet learn from its reference, and cannot win if it does not.
    return [
        it if it.failure or it.detector else replace(it, failure=reasons[it.file]) for it in models
    ]


def _why_no_int8(source: Model, photos: list[Path], problem: str | None) -> str | None:
    if source.untrained:
        return f"as {source.name} is untrained."
    if not (source.class_count or source.detector):
        return (
            f"as nothing here can judge the answers of {source.name}. "
            "`edge model quantize` makes a file for you to check."
        )
    if not photos:
        return (
            f"as it needs {FEWEST_INT8_PHOTOS} photos or more. It often halves the energy: "
            "give --data a few hundred, labelled if you can."
        )
    if problem:
        return f"since {Path(source.file).name} itself cannot be judged: {problem}."
    if why_withheld(source):
        return (
            f"as {Path(source.file).name} does not say how to feed it. Give --data labelled photos."
        )
    return None


def _quantized(source: Model, photos: list[Path], publisher: Publisher, folder: Path) -> Path:
    original = Path(source.file)
    path = folder / f"{without_precision(original.stem) or 'model'}_int8{original.suffix}"

    def show(step: str) -> None:
        publisher.begin(phase="preparing", subject=f"{path.name}: {step}")

    patience_s = _STEPS_OF_PATIENCE * load_patience_s(source.size_bytes)
    job = partial(_quantize_job, source, path, photos, patience_s)
    call(job, patience_s, show, runtime=source.runtime)
    return path


def _quantize_job(
    source: Model, path: Path, paths: list[Path], patience_s: float, send: Send
) -> None:
    from edge.int8.quantize import quantize
    from edge.photos import Photos, Splits, readable

    files = list(map(str, paths))
    photos = readable(Photos(root=Path(), files=files, truth=[], classes=[], folders=[]))
    splits = Splits(photos, photos, test=photos.only([]))
    quantize(source, path, splits, PARITY_BAR, on_progress=lambda step: send(step, patience_s))
