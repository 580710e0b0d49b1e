"""Prints `edge classify`'s answers as they come, so that memory stays flat."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import click
import msgspec

from edge.cli.output import remark
from edge.errors import InputError
from edge.frames.stream import Frame
from edge.report.text import one_line
from edge.tasks.classify.classifier import Classifier, Prediction
from edge.wording import storable

_WIDEST_NAME = 48
_REWRITE_LINE = "\r\x1b[K"


class Printer:
    """As a context manager it closes the JSON list or the live line, however the work ends."""

    def __init__(
        self,
        classifier: Classifier,
        top: int,
        threshold: float,
        as_json: bool,
        paths: Sequence[Path],
    ) -> None:
        self.failures = 0
        self._classifier = classifier
        self._top = top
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

    def show(self, name: str, frame: Frame) -> None:
        try:
            predictions = self._classifier.classify(frame, self._top)
        except InputError as error:
            self.fail(name, f"{name}: {error}")
            return
        if self._as_json:
            sure = [best for best in predictions if best.confidence >= self._threshold]
            self._entry(name, predictions=sure)
        elif self._is_live:
            line = f"{name}  " + "  ".join(map(self._words, predictions))
            click.echo(
                _REWRITE_LINE + line[: shutil.get_terminal_size().columns - len(" ^C")], nl=False
            )
        else:
            names = [one_line(name).ljust(self._width)]
            names += [" " * len(names[0])] * (len(predictions) - 1)
            rows = zip(names, map(self._words, predictions), strict=True)
            click.echo("\n".join(map("  ".join, rows)))

    def fail(self, name: str, reason: str) -> None:
        self.failures += 1
        remark(reason, "error")
        if self._as_json:
            self._entry(name, predictions=[], error=storable(reason))

    def _entry(self, name: str, **fields: object) -> None:
        entry = msgspec.json.encode({"image": storable(name), **fields})
        click.echo(self._separator.encode() + entry, nl=False)
        self._separator = ",\n"

    def _words(self, prediction: Prediction) -> str:
        words = f"{prediction.confidence:6.1%}  {one_line(prediction.label)}"
        return words + (" (below threshold)" if prediction.confidence < self._threshold else "")
