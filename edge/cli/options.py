"""The flags that several commands share. Their values are parsed with a suite's, in config."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import click

from edge.config import values

if TYPE_CHECKING:
    from edge.config.suite import Options

F = TypeVar("F", bound=Callable[..., Any])

# Flag -> (what its value looks like, or None for a switch; help).
_MODEL_FLAGS = {
    "labels": ("FILE", "Class names, where the model gives none."),
    "normalize": ("raw|unit|signed|imagenet", "Pixels as 0–255, 0–1, −1–1 or ImageNet's."),
    "mean": ("R,G,B", "Subtract this from 0–255 pixels..."),
    "std": ("R,G,B", "...and divide by this."),
    "bgr": (None, "The model wants blue first."),
    "resize": ("KIND", "stretch, crop, letterbox or letterbox-corner. [default: the model's]"),
    "size": ("N|WxH", "The input's size, for a model with a dynamic one."),
    "runtime": ("NAMES", "litert, onnxruntime, ncnn, openvino or all. [default: each file's own]"),
    "fp16": (None, "FP16 arithmetic, where the CPU has it. A run adds it as variants."),
}
_BENCH_FLAGS = {
    "source": (
        "camera|pattern|PATH",
        "Frames: an image, a folder or a video. [default: --data, a free camera, or the pattern]",
    ),
    "data": ("PATH", "Labelled photos: class folders, a CSV, a COCO JSON or an Ultralytics YAML."),
    "classes": ("FILE", "A YAML map that merges or drops the classes of --data."),
    "frame-size": ("WxH", "The size of the frames. [default: 640x480]"),
    "threads": ("1,2,4", "Thread counts to compare. [default: all cores]"),
    "fps": ("RATE", "Add a stream paced at this rate: 5 (a second) or 30/min."),
    "rounds": ("N", "Fix the number of rounds. [default: until the interval is tight]"),
    "seconds": ("S", "Fix the length of a window."),
    "max-seconds": ("S", "Start no further round after this long."),
    "power": ("auto|ina219|hwmon|pmic|estimate", "Where the watts come from. [default: auto]"),
    "name": ("NAME", "The series that the run belongs to. [default: from its targets]"),
    "min-effect": ("5%", "The smallest change in cost that counts."),
    "min-accuracy-effect": ("1%", "The smallest loss of accuracy that counts."),
}
_REPEATABLE = ("threads", "fps", "runtime")


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def shared_options(*names: str) -> Callable[[F], F]:
    """Adds just the named flags, such as `shared_options("source", "frame-size")`."""
    return together(*map(_shared_option, names))


def _shared_option(name: str) -> Callable[[F], F]:
    metavar, help_text = (_MODEL_FLAGS | _BENCH_FLAGS)[name]
    kind: dict[str, Any] = {"metavar": metavar} if metavar else {"is_flag": True}
    return click.option(f"--{name}", help=help_text, multiple=name in _REPEATABLE, **kind)


model_options = shared_options(*_MODEL_FLAGS)
bench_options = shared_options(*_BENCH_FLAGS)


def options_from(flags: Mapping[str, Any]) -> "Options":
    """Takes a command's keyword arguments, and ignores those that are not options of a run."""
    from edge.config.suite import OPTION_KEYS, parse_options

    named = {"json": flags.get("as_json"), **flags}
    return parse_options({key: named.get(key) for key in OPTION_KEYS})


def _callback(parse: Callable[[str], float]) -> Callable[..., float | None]:
    def callback(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
        try:
            return None if text is None else parse(text)
        except ValueError as error:
            raise click.BadParameter(f"give {error}.") from None

    return callback


amount = _callback(lambda text: values.number(text, 0.001, 1_000_000))
rate = _callback(values.rate)
_accuracy = _callback(values.accuracy)


def limit_options(command: F) -> F:
    """The limits that `edge pick` and `edge tune` share."""
    for flag, metavar, parse, help_text in (
        ("--max-memory-mb", "MB", amount, "The most resident memory."),
        ("--max-latency-ms", "MS", amount, "The most time from frame to answer, at p99."),
        ("--min-accuracy", "90%", _accuracy, "The least top-1 or mAP; 0.9 works too."),
    ):
        command = click.option(flag, metavar=metavar, callback=parse, help=help_text)(command)
    return command
