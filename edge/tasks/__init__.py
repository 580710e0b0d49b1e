"""The table of tasks. A new one is a folder here, and an entry in `TASKS`."""

from edge.records.model import Model
from edge.records.results import Row
from edge.tasks.classify import Classify
from edge.tasks.detect import Detect
from edge.tasks.other import Other
from edge.tasks.task import Quality, Task

TASKS: dict[str, Task] = {task.name: task for task in (Classify(), Detect(), Other())}


def quality_of(row: Row) -> Quality | None:
    """None if the row's model was not scored on labelled images."""
    return next(filter(None, (task.quality(row) for task in TASKS.values())), None)


def why_withheld(model: Model) -> str | None:
    """None if its answers rest on no guess."""
    return TASKS[model.task].why_withheld(model)
