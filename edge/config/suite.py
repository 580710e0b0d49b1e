"""The options of a run, which flags and suite files spell alike."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args

from msgspec import Struct, defstruct, structs

from edge.config import values
from edge.config.places import absolute, similar_name
from edge.errors import DeviceError, InputError
from edge.parsing.yaml_file import load_yaml
from edge.records.board import SourceName
from edge.records.model import Channels, Resize, Size
from edge.records.raw import Limits
from edge.runtimes import RUNTIMES

Normalize = Literal["raw", "unit", "signed", "imagenet", "caffe"]

NAMED_SOURCES = ("camera", "pattern")
DEFAULT_FRAME_SIZE = (640, 480)


class Options(Struct, frozen=True, kw_only=True):
    """None or False where the user said nothing."""

    source: str | None = None  # one of NAMED_SOURCES, or an absolute path
    data: Path | None = None
    classes: Path | None = None
    labels: Path | None = None
    normalize: Normalize | None = None
    mean: Channels | None = None
    std: Channels | None = None
    bgr: bool = False
    resize: Resize | None = None
    size: Size | None = None
    runtime: list[str] | None = None  # keys of RUNTIMES
    fp16: bool = False
    frame_size: tuple[int, int] | None = None
    threads: list[int] | None = None
    fps: list[float] | None = None
    rounds: int | None = None
    seconds: float | None = None
    max_seconds: float | None = None
    power: str | None = None
    name: str | None = None
    check: bool = False
    json: bool = False
    quiet: bool = False
    soak: bool = False
    against: str | None = None  # an absolute path, or a model's name
    accuracy_only: bool = False
    min_effect: float | None = None  # these three are fractions
    min_accuracy_effect: float | None = None
    min_accuracy: float | None = None
    several_targets: bool = False  # then what a model states about itself beats the flags

    @property
    def limits(self) -> Limits:
        given = {key: getattr(self, key) for key in Limits.__struct_fields__}
        return Limits(**{key: value for key, value in given.items() if value is not None})


# What a user can type. The number of targets is counted.
OPTION_KEYS = tuple(key for key in Options.__struct_fields__ if key != "several_targets")


class Suite(Struct, frozen=True):
    path: Path
    targets: list[str]
    options: Options
    train: dict[str, Any] | None = None  # a study's matrix, which `edge model train` reads


def _distinct(parse: Callable[[str], object]) -> Callable[[str], object]:
    return lambda text: list(dict.fromkeys(values.several(text, parse)))


_PATH_KEYS = ("source", "data", "classes", "labels")
_PARSERS: dict[str, Callable[[str], object]] = {
    "normalize": partial(values.one_of, choices=get_args(Normalize)),
    "mean": partial(values.channels, low=-65535),
    "std": partial(values.channels, low=0.0001),
    "resize": partial(values.one_of, choices=get_args(Resize)),
    "size": values.input_size,
    "runtime": values.runtimes,
    "frame_size": values.frame_size,
    "threads": _distinct(partial(values.whole, low=1, high=256)),
    "fps": _distinct(values.rate),
    "rounds": partial(values.whole, low=1, high=10_000),
    "seconds": values.duration_s,
    "max_seconds": values.duration_s,
    "power": partial(values.one_of, choices=("auto", *get_args(SourceName))),
    "name": values.name,
    "min_accuracy": values.accuracy,
    "min_effect": values.fraction,
    "min_accuracy_effect": values.fraction,
    **dict.fromkeys(
        ("bgr", "fp16", "check", "json", "quiet", "soak", "accuracy_only"), values.switch
    ),
}
_SuiteFile = defstruct(
    "Suite",
    [
        *((key, list[str] | None, None) for key in ("targets", *OPTION_KEYS)),
        ("train", dict[str, Any] | None, None),
    ],
)


def load_suite(path: Path) -> Suite:
    typed = structs.asdict(load_yaml(path, _SuiteFile))
    targets = [target.strip() for target in typed.pop("targets") or []]
    train = typed.pop("train")
    return Suite(path, targets, parse_options(typed, path), train)


def parse_options(typed: Mapping[str, object], suite: Path | None = None) -> Options:
    """Options from flags or, with paths relative to it, from a suite file."""
    parsed: dict[str, Any] = {}
    for key, value in typed.items():
        if value is None or value in ((), []):
            continue
        text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
        try:
            is_path = key in (*_PATH_KEYS, "against")
            parsed[key] = _place(key, text, suite) if is_path else _PARSERS[key](text.strip())
        except ValueError as error:
            where = f"{suite}: {key}" if suite else flag_for(key)
            raise InputError(f"{where} wants {error}, not '{text[:200]}'.") from None
    options = Options(**parsed)
    check_scaling(options.normalize, options.mean, options.std, f"{suite}: " if suite else "")
    return options


def check_scaling(
    normalize: str | None, mean: Channels | None, std: Channels | None, where: str
) -> None:
    if normalize and (mean or std):
        raise InputError(f"{where}normalize and mean/std say the same thing. Give only one.")
    if (mean is None) != (std is None):
        raise InputError(f"{where}mean and std go together. Give both, on 0–255 pixels.")
    if mean and std and max(std) < 1 and 0 < max(mean) <= 1:
        mean_255, std_255 = (",".join(f"{255 * v:g}" for v in given) for given in (mean, std))
        raise InputError(
            f"{where}mean and std are on 0–255 pixels, and these are on 0–1. "
            f"Give mean {mean_255} and std {std_255}."
        )


def merge(suite: Options, flags: Options) -> Options:
    """A flag wins over the suite's key."""
    given = {k: v for k, v in structs.asdict(flags).items() if v is not None and v is not False}
    if flags.normalize or flags.mean:
        given = {"normalize": None, "mean": None, "std": None} | given
    return structs.replace(suite, **given)


def check_options(options: Options, suite: Suite | None = None) -> None:
    """What can be judged only once the flags and the suite are merged."""
    for key, fault in _faults(options):
        is_the_suites = suite and getattr(suite.options, key) == getattr(options, key)
        raise InputError(f"{suite.path}: {with_keys(fault)}" if suite and is_the_suites else fault)
    for runtime in (RUNTIMES[name] for name in options.runtime or []):
        if not runtime.is_installed():
            raise DeviceError(runtime.absence())


def _faults(options: Options) -> Iterator[tuple[str, str]]:
    for key in _PATH_KEYS:
        place = getattr(options, key)
        if place is not None and place not in NAMED_SOURCES and not os.path.exists(place):  # noqa: PTH110
            others = ", or give camera or pattern" if key == "source" else ""
            hint = similar_name(Path(place)) or f" Check the path{others}."
            yield key, f"{flag_for(key)} {place} does not exist.{hint}"
    for key in ("min_accuracy", "accuracy_only", "classes"):
        if getattr(options, key) and not options.data:
            yield key, f"{flag_for(key)} needs labelled photos. Give --data too."
    for key in ("check", "soak"):
        if options.against and getattr(options, key):
            yield (
                key,
                f"--against is a check of its own, in short turns. Leave out {flag_for(key)}.",
            )


def with_keys(message: str) -> str:
    """For a suite's or a program's author: `--min-accuracy` becomes `min_accuracy`.

    A command in backticks stays as it is.
    """
    keys = {flag_for(key): f"`{key}`" for key in OPTION_KEYS}
    return re.sub(r"`[^`]*`|(?<!\S)--[\w-]+", lambda word: keys.get(word[0], word[0]), message)


def flag_for(key: str) -> str:
    return f"--{key.replace('_', '-')}"


def located(text: str, folder: Path) -> Path:
    """A path as it was typed, made absolute."""
    return absolute(folder / os.path.expanduser(text))  # noqa: PTH111


def _place(key: str, text: str, suite: Path | None) -> str | Path:
    if not text or "\0" in text:
        raise ValueError("a path")
    if key == "source" and text.lower() in NAMED_SOURCES:
        return text.lower()
    path = located(text.replace("\\", "/"), suite.parent) if suite else located(text, Path())
    if key == "against":
        return str(path) if path.suffix or "/" in text or os.path.lexists(path) else text
    return str(path) if key == "source" else path
