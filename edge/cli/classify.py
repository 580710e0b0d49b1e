"""`edge classify`: labels for image files, or for the camera's frames."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from edge.cli import answering
from edge.cli.options import Command, count

if TYPE_CHECKING:
    from edge.tasks.answers import Prediction


@click.command(cls=Command)
@answering.frame_options
@click.option(
    "--top", callback=count, default="1", metavar="K", help="The K best classes. [default: 1]"
)
@click.option(
    "--threshold",
    type=float,
    default=0.3,
    metavar="0-1",
    help="The confidence below which a class is no answer. [default: 0.3]",
)
@answering.loading_options
def command(top: int, **flags: Any) -> None:
    """Label image files, or the camera's frames.

    MODEL is a model file, a bundle, or `starter`. An IMAGE may be a folder.

    \b
      edge classify starter photo.jpg --top 3
    """
    job = answering.checked_job("classify", flags)
    from edge.models.preprocess import source_size
    from edge.tasks.classify.classifier import Classifier
    from edge.tasks.pipeline import Copies

    model, threads, spinning, _ = job.shipped
    if job.paths:
        copies = Copies(Classifier, model, threads, len(job.paths), spinning)
        answering.answer_files(
            _Printer(job),
            lambda _, frame: copies.use(lambda copy: copy.classify(frame, top)),
            source_size(model),
            copies.callers,
        )
    else:
        classifier = Classifier(model, threads, spinning)
        answering.answer_stream(
            _Printer(job), lambda _, frame: classifier.classify(frame, top), classifier
        )


class _Printer(answering.Printer):
    json_key = "predictions"

    def lines(self, predictions: Sequence["Prediction"]) -> list[str]:
        return [
            answering.in_words(each)
            + (" (below threshold)" if each.confidence < self.job.threshold else "")
            for each in predictions
        ]
