"""`edge classify`: labels for image files, or for the camera's frames."""

import contextlib
import gc
import itertools
import os
import shutil
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import click
import msgspec

from edge.cli.options import model_options, options_from
from edge.cli.output import json_option, remark
from edge.errors import ExitCode, InputError
from edge.report.text import one_line
from edge.wording import storable

if TYPE_CHECKING:
    from edge.config.suite import Options
    from edge.frames.stream import Frame
    from edge.tasks.classify.classifier import Classifier, Prediction
    from edge.tasks.loading import Shipped

    Answer = list[Prediction] | InputError

_LONGEST_BATCH = 32
_FEWEST_BATCHES = 32
_WIDEST_NAME = 48
_REWRITE_LINE = "\r\x1b[K"


@click.command()
@click.argument("target", metavar="MODEL")
@click.argument("images", nargs=-1, metavar="[IMAGE]...")
@click.option("--source", metavar="camera|pattern|PATH", help="Label live frames, or a video's.")
@click.option("--fps", metavar="N", help="Live frames a second. [default: all that come]")
@click.option("--frames", type=click.IntRange(1), metavar="N", help="Stop after N live frames.")
@click.option(
    "--top", type=click.IntRange(1), default=1, metavar="K", help="The K best classes. [default: 1]"
)
@click.option(
    "--threshold",
    type=float,
    default=0.3,
    metavar="0-1",
    help="The confidence below which a class is no answer. [default: 0.3]",
)
@click.option("--threads", metavar="N", help="[default: the bundle's, or all cores]")
@model_options
@json_option
def command(
    target: str,
    images: tuple[str, ...],
    frames: int | None,
    top: int,
    threshold: float,
    **flags: Any,
) -> None:
    """Label image files, or the camera's frames.

    MODEL is a .tflite or .onnx file, a bundle, or `starter`. An IMAGE may be a folder.
    """
    from edge.tasks.loading import ready_model

    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # nothing uses them, and they start spinning
    options = options_from(flags)
    if not 0 <= threshold <= 1:
        raise InputError(f"--threshold wants a confidence from 0 to 1, not {threshold:g}.")
    paths = _image_paths(images, options.source)
    if paths and (frames or options.fps):
        raise InputError("--frames and --fps are for the camera or a video. Leave them out.")
    shipped = ready_model(target, options)
    for note in shipped.notes:
        remark(note)
    printer = Printer(threshold, options.json, paths)
    if paths:
        _label_files(shipped, paths, top, printer)
    else:
        _label_stream(shipped, options, frames, top, printer)
    sys.exit(ExitCode.BAD_INPUT if printer.failures else ExitCode.OK)


def _image_paths(images: tuple[str, ...], source: str | None) -> list[Path]:
    """Empty where the frames come from a stream."""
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


def _label_files(shipped: "Shipped", paths: list[Path], top: int, printer: "Printer") -> None:
    from edge.frames.images import map_ahead, read_image
    from edge.models.preprocess import source_size
    from edge.tasks.classify.classifier import Copies

    copies = Copies(shipped.model, shipped.threads, len(paths), shipped.spinning)
    size = source_size(shipped.model)
    gc.freeze()  # or the labelling and the exit would search all that was imported for garbage

    def answer(path: Path) -> "Answer":
        try:
            frame = read_image(path, size)
        except InputError as error:
            return error
        return copies.use(lambda classifier: _answer(classifier, str(path), frame, top))

    def answer_all(batch: list[Path]) -> list["Answer"]:
        return [answer(path) for path in batch]

    # Each hand-over between threads costs about a tenth of a small model's time for an image.
    step = max(1, min(_LONGEST_BATCH, len(paths) // _FEWEST_BATCHES))
    batches = (paths[at : at + step] for at in range(0, len(paths), step))
    answers = map_ahead(answer_all, batches, copies.callers) if paths[1:] else [answer_all(paths)]
    names = map(str, paths)
    with printer:
        for batch in answers:
            printer.show(*((next(names), each) for each in batch))


def _answer(classifier: "Classifier", name: str, frame: "Frame", top: int) -> "Answer":
    try:
        return classifier.classify(frame, top)
    except InputError as error:
        return InputError(f"{name}: {error}")


def _label_stream(
    shipped: "Shipped", options: "Options", count: int | None, top: int, printer: "Printer"
) -> None:
    from edge.bench.lock import bench_lock
    from edge.config.settings import load_settings
    from edge.config.suite import DEFAULT_FRAME_SIZE
    from edge.frames.camera import CameraStream
    from edge.frames.source import open_stream
    from edge.frames.stream import once_through
    from edge.tasks.classify.classifier import Classifier

    classifier = Classifier(shipped.model, shipped.threads, shipped.spinning)
    source, fps = str(options.source), options.fps[0] if options.fps else None
    stretch = classifier.model.resize == "stretch"
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.ExitStack() as stack:
        if source == "camera":  # the daemon gives the camera up to whoever waits for the lock
            wait_s = load_settings().lock_wait_s
            stack.enter_context(bench_lock(wait_s, lambda who: remark(f"waiting for {who}.")))
        stream = stack.enter_context(
            open_stream(source, DEFAULT_FRAME_SIZE, fps, classifier.decode_size(), stretch)
        )
        if isinstance(stream, CameraStream):
            stream.settle()
        # Ctrl-C is how a live view ends, so it is no failure.
        with printer, contextlib.suppress(KeyboardInterrupt):
            for number, frame in enumerate(itertools.islice(once_through(stream, fps), count), 1):
                name = f"frame {number}"
                printer.show((name, _answer(classifier, name, frame, top)))


class Printer:
    """Prints the answers as they come, so that memory stays flat.

    As a context manager it closes the JSON list or the live line, however the work ends.
    """

    def __init__(self, threshold: float, as_json: bool, paths: Sequence[Path]) -> None:
        self.failures = 0
        self._threshold = threshold
        self._as_json = as_json
        self._is_live = not paths and not as_json and sys.stdout.isatty()
        self._width = min(_WIDEST_NAME, max((len(str(path)) for path in paths), default=10))
        self._separator = ""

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
            self.failures += 1
            remark(str(predictions), "error")
            error = storable(str(predictions))
            return self._entry(name, predictions=[], error=error) if self._as_json else ""
        if self._as_json:
            sure = [best for best in predictions if best.confidence >= self._threshold]
            return self._entry(name, predictions=sure)
        if self._is_live:
            line = f"{name}  " + "  ".join(map(self._words, predictions))
            return _REWRITE_LINE + line[: shutil.get_terminal_size().columns - len(" ^C")]
        first = one_line(name).ljust(self._width)
        names = [first, *[" " * len(first)] * (len(predictions) - 1)]
        return "".join(f"{a}  {self._words(b)}\n" for a, b in zip(names, predictions, strict=True))

    def _entry(self, name: str, **fields: object) -> str:
        separator, self._separator = self._separator, ",\n"
        return separator + msgspec.json.encode({"image": storable(name), **fields}).decode()

    def _words(self, prediction: "Prediction") -> str:
        words = f"{prediction.confidence:6.1%}  {one_line(prediction.label)}"
        return words + (" (below threshold)" if prediction.confidence < self._threshold else "")
