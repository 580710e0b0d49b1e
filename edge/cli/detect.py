"""`edge detect`: boxes for image files, or for the frames of the camera or a video."""

import os
import threading
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edge.cli import answering
from edge.cli.options import Command
from edge.cli.output import end_with_reader, remark
from edge.errors import InputError
from edge.tasks.detect import DEFAULT_THRESHOLD
from edge.wording import one_line

if TYPE_CHECKING:
    from edge.frames.stream import Frame
    from edge.tasks.answers import Prediction

_CALLERS = 2  # one reads or draws while the other detects


@click.command(cls=Command)
@answering.frame_options
@click.option(
    "--threshold",
    type=float,
    default=DEFAULT_THRESHOLD,
    metavar="0-1",
    help=f"The least confidence of a box. [default: {DEFAULT_THRESHOLD}]",
)
@click.option(
    "--output",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Also draw the boxes, on a copy of each image.",
)
@answering.loading_options
def command(folder: Path | None, **flags: Any) -> None:
    """Find objects in image files, or in the camera's frames.

    MODEL is a model file or a bundle. An IMAGE may be a folder. A box is given as its left, top,
    right and bottom, in pixels of the upright image.

    \b
      edge detect yolo11n.onnx photos --output boxes
    """
    job = answering.checked_job("detect", flags)
    from edge.tasks.detect.detector import Detector

    model, threads, spinning, _ = job.shipped
    if not model.labels:
        remark("nothing names its classes, so they are numbered. Give --labels FILE to name them.")
    drawings = _Drawings(folder, job.paths) if folder else None
    if not drawings:
        end_with_reader()
    detector, turn = Detector(model, threads, spinning), threading.Lock()

    def find(origin: Path | int, frame: "Frame") -> list["Prediction"]:
        with turn:
            objects = detector.objects(frame, job.threshold)
        if drawings:
            drawings.save(origin, frame, objects)
        return objects

    if job.paths:
        answering.answer_files(_Printer(job), find, None, _CALLERS)
    else:
        answering.answer_stream(_Printer(job), find, detector)


class _Drawings:
    """Each is named after its image, under the same subfolders, and replaces no image."""

    def __init__(self, folder: Path, images: list[Path]) -> None:
        self._folder = folder
        whole = {image: image.parent.resolve() / image.name for image in images}
        root = os.path.commonpath([path.parent for path in whole.values()] or [folder])
        stems = Counter(path.with_suffix("") for path in set(whole.values()))
        self._files = {}
        for image, path in whole.items():
            name = path.stem if stems[path.with_suffix("")] == 1 else path.name
            self._files[image] = folder / path.relative_to(root).with_name(f"{name}-boxes.jpg")
        if lost := {*map(Path.resolve, images)} & {*map(Path.resolve, self._files.values())}:
            raise InputError(
                f"a drawing would replace {min(lost)}, which is one of the images. "
                "Give --output a folder outside them."
            )
        folder.mkdir(parents=True, exist_ok=True)

    def save(self, origin: Path | int, frame: "Frame", objects: list["Prediction"]) -> None:
        from edge.store.files import write_file
        from edge.tasks.detect.drawing import drawn_jpeg

        if isinstance(origin, Path):
            file = self._files[origin]
        else:
            file = self._folder / f"frame-{origin:06}-boxes.jpg"
        file.parent.mkdir(parents=True, exist_ok=True)
        write_file(file, drawn_jpeg(frame, objects))


class _Printer(answering.Printer):
    json_key = "detections"

    def lines(self, predictions: Sequence["Prediction"]) -> list[str]:
        words = [answering.in_words(each) for each in predictions]
        width = max(map(len, words), default=0)
        boxes = (" ".join(f"{edge:4.0f}" for edge in each.box or ()) for each in predictions)
        lines = [f"{text:{width}}  {box}" for text, box in zip(words, boxes, strict=True)]
        return lines or ["no objects"]

    def live_line(self, predictions: Sequence["Prediction"]) -> str:
        from edge.tasks.detect.detector import count_in_words

        return one_line(count_in_words([each.label for each in predictions]))
