"""What a model says of a frame, and the refusal of a model that cannot say it."""

from msgspec import Struct

from edge.errors import InputError
from edge.records.model import Model
from edge.tasks import TASKS, why_withheld
from edge.tasks.other import Other


class Prediction(Struct, frozen=True, omit_defaults=True, repr_omit_defaults=True):
    index: int
    label: str
    confidence: float
    box: tuple[float, float, float, float] | None = None  # a detector's: left, top, right, bottom


def require_answers(model: Model, task: str | None = None) -> None:
    """Of that task, which is also the name of its command, or of any."""
    if model.task == Other.name:
        raise InputError(
            f"{model.file} is neither a classifier nor an object detector of a family that edge "
            "knows: it may be a segmentation model, a pose model or another kind of detector. "
            "Its outputs cannot be read, but `edge run` can time it."
        )
    if task and model.task != task:
        raise InputError(f"{model.file} is {TASKS[model.task].kind}. Use `edge {model.task}`.")
    if reason := why_withheld(model):
        raise InputError(reason)
