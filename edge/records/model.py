"""What is known about a model file."""

from typing import Literal

from msgspec import Struct

# Both letterboxes fit the whole frame on grey: in the centre, or in the top left corner.
Resize = Literal["stretch", "crop", "letterbox", "letterbox-corner"]
Channels = tuple[float, float, float]
Size = tuple[int, int]  # width, height
Fact = Literal["scaling", "channel order", "labels"]
Family = Literal["ssd", "yolov5", "yolov8", "yolox", "yolox-decoded", "end-to-end", "rt-detr"]
BoxUnits = Literal["pixels", "fractions"]  # of the model's input
Convention = Literal["family", "box units", "scaling", "channel order", "resize"]
Role = Literal["model", "weights", "bundle", "labels", "preprocessing"]


class Normalization(Struct, frozen=True):
    """The model wants (pixel - mean) / std, with pixels on 0-255, in its own channel order."""

    mean: Channels
    std: Channels
    bgr: bool = False


class InputSpec(Struct, frozen=True, kw_only=True):
    shape: tuple[int, ...]  # as fed, with dynamic axes filled in
    layout: Literal["nhwc", "nchw"]
    height: int
    width: int
    channels: int
    dtype: str
    scale: float | None = None
    zero_point: int = 0


class DetectorSpec(Struct, frozen=True, kw_only=True):
    """How to turn `Model.outputs` into boxes. An SSD's are boxes, classes, scores and count."""

    family: Family
    box_units: BoxUnits = "pixels"
    boxes_last: bool = False  # its output has a column for each box, not a row
    quantization: list[tuple[float, int]] = []  # each output's scale and zero point, if any has one
    # What no evidence has settled. Until this is empty, those values are only the likeliest.
    unsettled: list[Convention] = []
    other_families: list[Family] = []  # that fit as well, while the family is unsettled


class EpochScores(Struct, frozen=True):
    epoch: int
    train_loss: float
    train_accuracy: float
    validation_loss: float
    validation_accuracy: float


class Training(Struct, frozen=True):
    seconds: float
    seed: int
    curves: list[EpochScores] = []
    study: str | None = None
    arm: str | None = None


class LayerSketch(Struct, frozen=True, array_like=True):
    """A convolution or dense layer."""

    outputs: int  # channels
    fan_in: int  # weights for each of them
    channels: list[tuple[int, int, int]]  # a few, each as `edge.models.fingerprint` sketches it


class Fingerprint(Struct, frozen=True):
    structure: str = ""  # a digest of all the layers' sizes; empty if it has no layers
    layers: list[LayerSketch] = []  # a few, ending with the last


class ArtifactFile(Struct, frozen=True):
    """One of the files that a model was read from."""

    role: Role
    path: str  # relative to the model file's folder, or absolute if it lies elsewhere
    sha256: str


class Model(Struct, frozen=True, kw_only=True):
    """One model file, with all that is needed to turn a frame into an answer."""

    name: str  # the bundle's name or the file's stem
    family: str  # shared by the precisions of one network
    file: str  # absolute
    sha256: str  # of the model file and then its weight files, end to end
    size_bytes: int
    artifact: list[ArtifactFile] = []  # the model file first; empty in runs from release 0.1.0
    runtime: str  # a key of edge.runtimes.RUNTIMES
    task: str = "classify"  # a key of edge.tasks.TASKS
    precision: str  # of the file
    arithmetic: str = ""  # what its runtime computes in; empty in runs from release 0.1.0
    input: InputSpec
    output_index: int = 0
    more_outputs: list[int] = []  # the others that are computed and read, if there are several
    output_keys: list[str | int] = []  # where the output is a map: each class's key in it
    output_kind: Literal["logits", "probabilities"]
    output_scale: float | None = None
    output_zero_point: int = 0
    detector: DetectorSpec | None = None
    stateful: bool = False  # it carries values from one run to the next, unless reset
    class_count: int  # 0 until it is probed, if the graph leaves it open
    labels: list[str] | None = None
    class_sources: dict[str, list[str]] = {}  # label -> the data set classes it was trained on
    normalization: Normalization | None = None  # None: unknown, so it is timed but not trusted
    normalization_inferred: bool = False  # from a quantiser's range, which may be miscalibrated
    # What the user, a bundle, metadata or a side file said. The rest is inferred or a default.
    stated: list[Fact] = []
    stated_bgr: bool = False  # blue first was stated, even if the scaling is unknown
    resize: Resize = "stretch"
    crop_fraction: float = 1.0
    threads: int | None = None  # these two are its bundle's; a flag wins
    spinning: bool | None = None
    parameters: int | None = None
    macs: int | None = None
    fingerprint: Fingerprint = Fingerprint()
    untrained: bool = False
    training: Training | None = None
    origins: dict[str, str] = {}  # "labels", "normalization", "size" -> where that came from
    notes: list[str] = []
    failure: str | None = None  # it cannot be read, or its runtime crashed, hung or is missing

    @property
    def outputs(self) -> list[int]:
        return [self.output_index, *self.more_outputs]


BLANK_MODEL = Model(
    name="",
    family="",
    file="",
    sha256="",
    size_bytes=0,
    runtime="",
    precision="unknown",
    input=InputSpec(shape=(), layout="nhwc", height=0, width=0, channels=0, dtype=""),
    output_kind="logits",
    class_count=0,
)
