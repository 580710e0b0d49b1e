"""The flags that several commands share. Their values are parsed with a suite's, in config."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import click

from edge.config import values

if TYPE_CHECKING:
    from edge.config.suite import Options

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

# Flag -> (what its value looks like, or None for a switch; help).
_MODEL_FLAGS = {
    "labels": ("FILE", "Class names, one a line."),
    "normalize": (
        "KIND",
        "How pixels are scaled: raw (0–255), unit (0–1), signed (−1–1), imagenet or caffe.",
    ),
    "mean": ("R,G,B", "Subtract this from 0–255 pixels..."),
    "std": ("R,G,B", "...and divide by this."),
    "bgr": (None, "The model wants blue first."),
    "resize": ("KIND", "How a frame is fitted: stretch, crop, letterbox or letterbox-corner."),
    "size": ("N|WxH", "The input's size, for a model that takes any."),
    "runtime": ("NAMES", "litert, onnxruntime, ncnn, openvino or all. [default: each file's own]"),
    "fp16": (None, "Compute in FP16, where the CPU can. A run measures both ways."),
}
_BENCH_FLAGS = {
    "data": ("PATH", "Labelled photos: class folders, a CSV, a COCO JSON or an Ultralytics YAML."),
    "classes": ("FILE", "A YAML map that merges or drops the classes of --data."),
    "threads": ("1,2,4", "Thread counts to compare. [default: all cores]"),
    "fps": ("RATE", "Also measure at this rate: 5 (a second) or 30/min."),
    "name": ("NAME", "The series that the run joins. [default: named after what it measures]"),
    "min-effect": ("SHARE", "The smallest change in cost that counts. [default: 5%]"),
    "min-accuracy-effect": ("SHARE", "The smallest loss of accuracy that counts. [default: 1%]"),
    "source": (
        "FRAMES",
        "camera, pattern (a built-in image), or an image, folder or video. "
        "[default: --data, else a free camera, else pattern]",
    ),
    "frame-size": ("WxH", "The size of the frames. [default: 640x480]"),
    "rounds": ("N", "How many times to measure each. [default: until the interval is tight]"),
    "seconds": ("S", "How long each measurement lasts. [default: what the sensor needs]"),
    "max-seconds": ("S", "Start no further round after this long."),
    "power": (
        "SENSOR",
        "auto, ina219, hwmon, pmic or estimate. [default: auto, the best there is]",
    ),
}
_REPEATABLE = ("threads", "fps", "runtime")
_SECTIONS = {
    "Judging it": "check against min_effect min_accuracy_effect",
    "How it is measured": "frame_size rounds seconds max_seconds power soak accuracy_only",
    "How the model is fed, where its files do not say": "labels normalize mean std bgr resize size",
}


class Command(click.Command):
    """Its help sorts many options into sections, with the commonest first."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = (it for it in self.get_params(ctx) if isinstance(it, click.Option))
        records = {it.name: record for it in options if (record := it.get_help_record(ctx))}
        sections = {
            title: [records.pop(name) for name in names.split() if name in records]
            for title, names in _SECTIONS.items()
        }
        for title, own in {"Options": list(records.values()), **sections}.items():
            if own:
                with formatter.section(title):
                    formatter.write_dl(own)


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


def _callback(parse: Callable[[str], T]) -> Callable[..., T | None]:
    def callback(_: click.Context, __: click.Parameter, text: str | None) -> T | None:
        try:
            return None if text is None else parse(text)
        except ValueError as error:
            raise click.BadParameter(f"give {error}.") from None

    return callback


amount = _callback(lambda text: values.number(text, 0.001, 1_000_000))
count = _callback(lambda text: values.whole(text.strip(), 1, 999_999_999))
duration = _callback(lambda text: values.duration_s(text.strip()))


budget_options = together(
    click.option(
        "--fps",
        metavar="RATE",
        callback=_callback(values.rate),
        help="Your rate: 5 (a second), 10/min or 300/day. [default: flat out]",
    ),
    click.option(
        "--min-accuracy",
        metavar="SHARE",
        callback=_callback(values.accuracy),
        help="The least top-1, or mAP for a detector: 90% or 0.9.",
    ),
    click.option(
        "--max-latency-ms",
        metavar="MS",
        callback=amount,
        help="The most time from frame to answer, for 99% of frames.",
    ),
    click.option(
        "--max-memory-mb", metavar="MB", callback=amount, help="The most resident memory."
    ),
)
