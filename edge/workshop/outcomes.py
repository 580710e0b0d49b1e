"""What the workshop's commands hand back."""

from msgspec import Struct

from edge.int8.outcome import Int8Outcome
from edge.records.model import Training
from edge.records.results import Interval


class Holdout(Struct, frozen=True):
    """The FP32 network on photos that it was not trained on."""

    photos: int
    top1: float
    mean_recall: float


class Unpruned(Struct, frozen=True):
    parameters: int
    holdout: Holdout


class BundleOutcome(Struct, frozen=True, kw_only=True):
    name: str
    folder: str
    files: list[str]
    parameters: int
    macs: int | None
    int8: list[Int8Outcome]
    holdout: Holdout | None = None
    unpruned: Unpruned | None = None
    training: Training | None = None


class ArmOutcome(Struct, frozen=True, kw_only=True):
    arm: str
    folders: list[str]
    parameters: int | None
    macs: int | None
    training_s: float
    top1: Interval  # across seeds, each on its own validation photos
    int8: list[Int8Outcome]  # of the bundles that this run built
