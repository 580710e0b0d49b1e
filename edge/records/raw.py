"""A run as it is stored: observations only. Every reported figure is a function of these."""

from typing import Literal

from msgspec import Struct

from edge.records.board import BoardProfile, Machine, Meter, Span
from edge.records.detection import BoxAnswers
from edge.records.model import Model

FORMAT = 1
COMMAND = "command"  # the task and the runtime of a row that `edge measure` took
# How windows are taken and judged. Rules that came with a method leave earlier runs alone.
# 2: idle and streams wait for the clock to settle, stand-in frames are decoded beforehand, stalls
# and a blind sensor spoil a window, and a p99 needs 300 frames.
METHOD = 2

Origin = Literal["user", "daemon", "import"]
RunStatus = Literal["complete", "interrupted"]


class Variant(Struct, frozen=True, kw_only=True):
    model: int  # index into Plan.models
    threads: int
    fps: float | None = None  # None: peak pace
    spinning: bool = False  # the runtime's idle threads busy-wait
    governor: str | None = None  # these two are set only by `edge tune`
    max_mhz: int | None = None
    against: int | None = None  # index into Plan.models: the old file that it is paired with
    against_threads: int | None = None  # where the old bundle has a count of its own


class Stages(Struct, frozen=True):
    capture: float
    preprocess: float
    inference: float
    decode: float
    nms: float = 0.0  # of a detector; `decode` leaves it out


class Slice(Struct, frozen=True, array_like=True):
    """A few frames, taken in turn with another worker's."""

    frames: int
    quickest_ms: float
    total_ms: float  # less the time spent queueing for a CPU
    cpu_ms: float


class Control(Struct, frozen=True):
    """Median times of a fixed workload that uses no runtime, and of the frames in between."""

    control_ms: float
    frame_ms: float


class Work(Struct, frozen=True, kw_only=True):
    """A worker's own account of a window. Times are on the monotonic clock."""

    load_start_s: float
    load_end_s: float  # the warm-up runs from here to the window's start
    setup_cpu_s: float  # loading and warm-up
    images: int
    dropped: int = 0
    cpu_s: float
    busy_s: float  # spent on frames, not waiting for them
    cpu_wait_s: float | None  # the longest that one of its threads queued for a CPU
    latency_mean_ms: float
    latency_quantiles_ms: list[float]  # evenly spaced order statistics; all of them if few
    stages_ms: Stages  # medians
    peak_rss_mb: float
    progress: list[tuple[float, int]] = []  # (time_s, images so far), about twice a second
    slowest_ms: float | None = None
    settling_s: float = 0.0  # the end of the warm-up, spent waiting for the clock to fall
    stalled_s: float = 0.0  # the longest wait for a label, beyond what its pace explains
    was_stopped: bool = False  # by a signal
    suspended_s: float = 0.0
    throttled_s: float = 0.0  # by a CPU quota
    allowed_cores: int | None = None
    slices: list[Slice] = []
    control: Control | None = None
    is_chatty: bool = False  # a command whose standard output was discarded
    left_processes: bool = False  # a command that left some running, which were killed


class Window(Span, frozen=True, kw_only=True):
    """Its trace starts with the loading."""

    variant: int | None  # index into Plan.variants; None: the board was idle
    round: int
    work: Work | None = None
    failure: str | None = None  # the worker or its camera gave no result
    old: "Window | None" = None  # in a paired round: the old file's window


class Evaluation(Struct, frozen=True, kw_only=True):
    """One model file's answers over the images. The lists of numbers have an entry per image."""

    model: int
    classes: list[str] = []  # the data's classes, in the model's order; empty without labels
    truth: list[int] = []  # index into classes
    predicted: list[int] = []  # index into classes, -1 for any other; unlabelled: the output
    outputs: list[int] = []  # the best output, whichever class it belongs to
    confidence: list[float] = []
    truth_rank: list[int] = []  # 0 when the true class scored best
    class_rank: list[int] = []  # images that score at least as high in this image's true class
    wrong_images: list[str] = []  # the file of each wrong answer; empty from release 0.1.0
    other_labels: dict[int, str] = {}  # output -> label, for answers outside the data's classes
    unreadable: list[str] = []
    problem: str | None = None  # why there are no answers
    at_chance: bool = False  # no usual preprocessing made it beat guessing
    boxes: BoxAnswers | None = None  # a detector's answers, in place of the lists of numbers


class Limits(Struct, frozen=True):
    """What a check holds a run to. All are fractions."""

    min_effect: float = 0.05
    min_accuracy_effect: float = 0.01
    min_accuracy: float | None = None


class Plan(Struct, frozen=True, kw_only=True):
    """What a run set out to do, and where."""

    id: str
    name: str
    started: str  # UTC, ISO 8601
    origin: Origin
    scheduled: bool = False  # started by the daemon's timer, so retention may thin it
    fingerprint: str = ""  # of the suite and its model files
    machine: Machine
    profile: BoardProfile
    meter: Meter
    frames: str  # "camera", "pattern" or a path
    frame_size: tuple[int, int]
    data: str | None = None
    classes: str | None = None  # the file that merged the data's classes
    models: list[Model]
    variants: list[Variant]
    window_s: float
    rounds: int | None = None  # None: adaptive
    soak: bool = False
    notes: list[str] = []
    method: int = 1
    limits: Limits = Limits()
    is_gate: bool = False  # `--against`: every round is a paired one
    accuracy_only: bool = False
    needs_parity: bool = False  # `tune --output`: no quantised file wins without a verdict
    commands: list[list[str]] = []  # `edge measure`: the words of each entry in `models`


class RawRun(Struct, kw_only=True):
    plan: Plan
    status: RunStatus = "interrupted"
    windows: list[Window] = []
    evaluations: list[Evaluation] = []
