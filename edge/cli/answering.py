"""What `edge classify` and `edge detect` share: their frames, their loops and their printing."""

import contextlib
import gc
import itertools
import os
import shutil
import signal
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Self

import click
import msgspec

from edge.cli.options import count, model_options, options_from, together
from edge.cli.output import json_option, remark
from edge.errors import ExitCode, InputError
from edge.wording import one_line, storable

if TYPE_CHECKING:
    from edge.config.suite import Options
    from edge.frames.stream import Frame, Size
    from edge.tasks.answers import Prediction
    from edge.tasks.loading import Shipped
    from edge.tasks.pipeline import Pipeline

    Answer = list[Prediction] | InputError
    # Takes a file's path or a live frame's number, and the frame.
    Answerer = Callable[[Path | int, Frame], list[Prediction]]

_LONGEST_BATCH = 32
_FEWEST_BATCHES = 32
_WIDEST_NAME = 48
_REWRITE_LINE = "\r\x1b[K"

frame_options = together(
    click.argument("target", metavar="MODEL"),
    click.argument("images", nargs=-1, metavar="[IMAGE]..."),
    click.option(
        "--source", metavar="FRAMES", help="camera, pattern or a video, in place of images."
    ),
    click.option("--fps", metavar="N", help="Live frames a second. [default: all that come]"),
    click.option("--frames", callback=count, metavar="N", help="Stop after N live frames."),
)
loading_options = together(
    click.option(
        "--threads", metavar="N", help="Threads to use. [default: the bundle's, or all cores]"
    ),
    model_options,
    json_option,
)


class Job(NamedTuple):
    shipped: "Shipped"
    options: "Options"
    paths: list[Path]  # empty where the frames come from a stream
    frames: int | None
    threshold: float


def checked_job(task: str, flags: dict[str, Any]) -> Job:
    """Takes a command's keyword arguments."""
    from edge.tasks.loading import ready_model

    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # nothing uses them, and they start spinning
    target, images, frames, threshold = map(flags.pop, ("target", "images", "frames", "threshold"))
    options = options_from(flags)
    if not 0 <= threshold <= 1:
        raise InputError(f"--threshold wants a confidence from 0 to 1, not {threshold:g}.")
    paths = _image_paths(images, options.source)
    if paths and (frames or options.fps):
        raise InputError("--frames and --fps are for the camera or a video. Leave them out.")
    shipped = ready_model(target, options, task=task)
    for note in shipped.notes:
        remark(note)
    return Job(shipped, options, paths, frames, threshold)


def _image_paths(images: tuple[str, ...], source: str | None) -> list[Path]:
    from edge.config.suite import NAMED_SOURCES
    from edge.frames.listing import images_named, is_image_name

    if bool(images) == bool(source):
        raise InputError("give either image files or --source, such as `--source camera`.")
    if source and (source in NAMED_SOURCES or not (is_image_name(source) or Path(source).is_dir())):
        return []
    for name in images:
        if is_image_name(name) or Path(name).is_dir():
            continue
        import mimetypes

        if (mimetypes.guess_type(name)[0] or "").startswith("video/"):
            raise InputError(f"{name} is a video. Put --source before it, and give it alone.")
    return images_named(images or [str(source)])


def answer_files(
    printer: "Printer", answerer: "Answerer", least_size: "Size | None", callers: int
) -> NoReturn:
    """That many threads read files and call `answerer` at once."""
    from edge.frames.images import map_ahead, read_image

    paths = printer.job.paths
    gc.freeze()  # or the work and the exit would search all that was imported for garbage

    def answer(path: Path) -> "Answer":
        try:
            frame = read_image(path, least_size)
        except InputError as error:
            return error
        return _answer(answerer, path, frame)

    def answer_all(batch: list[Path]) -> list["Answer"]:
        return [answer(path) for path in batch]

    # Each hand-over between threads costs about a tenth of a small model's time for an image.
    step = max(1, min(_LONGEST_BATCH, len(paths) // _FEWEST_BATCHES))
    batches = (paths[at : at + step] for at in range(0, len(paths), step))
    answers = map_ahead(answer_all, batches, callers) if paths[1:] else [answer_all(paths)]
    names = map(str, paths)
    with printer:
        for batch in answers:
            printer.show(*((next(names), each) for each in batch))
    sys.exit(printer.exit_code)


def answer_stream(printer: "Printer", answerer: "Answerer", pipeline: "Pipeline") -> NoReturn:
    from edge.bench.lock import bench_lock
    from edge.config.settings import load_settings
    from edge.config.suite import DEFAULT_FRAME_SIZE
    from edge.frames.camera import CameraStream
    from edge.frames.source import open_stream
    from edge.frames.stream import once_through

    options, most = printer.job.options, printer.job.frames
    source, fps = str(options.source), options.fps[0] if options.fps else None
    stretch = pipeline.model.resize == "stretch"
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.ExitStack() as stack:
        if source == "camera":  # the daemon gives the camera up to whoever waits for the lock
            wait_s = load_settings().lock_wait_s
            stack.enter_context(bench_lock(wait_s, lambda who: remark(f"waiting for {who}.")))
        stream = stack.enter_context(
            open_stream(source, DEFAULT_FRAME_SIZE, fps, pipeline.camera_size(), stretch)
        )
        if isinstance(stream, CameraStream):
            stream.settle()
        # Ctrl-C is how a live view ends, so it is no failure.
        with printer, contextlib.suppress(KeyboardInterrupt):
            for number, frame in enumerate(itertools.islice(once_through(stream, fps), most), 1):
                printer.show((_name(number), _answer(answerer, number, frame)))
    sys.exit(printer.exit_code)


def _name(origin: Path | int) -> str:
    return f"frame {origin}" if isinstance(origin, int) else str(origin)


def _answer(answerer: "Answerer", origin: Path | int, frame: "Frame") -> "Answer":
    try:
        return answerer(origin, frame)
    except InputError as error:
        return InputError(f"{_name(origin)}: {error}")


class Printer(ABC):
    """Prints the answers as they come, so that memory stays flat.

    As a context manager it closes the JSON list or the live line, however the work ends.
    """

    json_key: str

    def __init__(self, job: Job) -> None:
        self.job = job
        self.exit_code = ExitCode.OK
        self._as_json = job.options.json
        self._is_live = not job.paths and not self._as_json and sys.stdout.isatty()
        self._width = min(_WIDEST_NAME, max((len(str(path)) for path in job.paths), default=10))
        self._separator = ""

    @abstractmethod
    def lines(self, predictions: Sequence["Prediction"]) -> list[str]:
        """At least one."""

    def live_line(self, predictions: Sequence["Prediction"]) -> str:
        return "  ".join(self.lines(predictions))

    def __enter__(self) -> Self:
        if self._as_json:
            click.echo("[", nl=False)
        return self

    def __exit__(self, *_: object) -> None:
        if self._as_json or self._is_live:
            click.echo("]" if self._as_json else "")

    def show(self, *answers: tuple[str, "Answer"]) -> None:
        """In one write, which costs less than one for each."""
        text = "".join(itertools.starmap(self._text, answers))
        click.echo(text.encode() if self._as_json else text, nl=False)

    def _text(self, name: str, predictions: "Answer") -> str:
        if isinstance(predictions, InputError):
            self.exit_code = ExitCode.BAD_INPUT
            remark(str(predictions), "error")
            error = storable(str(predictions))
            return self._entry(name, [], error=error) if self._as_json else ""
        if self._as_json:
            sure = [best for best in predictions if best.confidence >= self.job.threshold]
            return self._entry(name, sure)
        if self._is_live:
            line = f"{name}  {self.live_line(predictions)}"
            return _REWRITE_LINE + line[: shutil.get_terminal_size().columns - len(" ^C")]
        first = one_line(name).ljust(self._width)
        return f"{first}  " + f"\n{' ' * len(first)}  ".join(self.lines(predictions)) + "\n"

    def _entry(self, name: str, predictions: list["Prediction"], **more: str) -> str:
        separator, self._separator = self._separator, ",\n"
        fields = {"image": storable(name), self.json_key: predictions, **more}
        return separator + msgspec.json.encode(fields).decode()


def in_words(prediction: "Prediction") -> str:
    return f"{prediction.confidence:6.1%}  {one_line(prediction.label)}"
