"""A run as it is reported, and as it is judged against another."""

from typing import Literal

from msgspec import Struct

from edge.records.board import Basis, Machine, SourceName
from edge.records.detection import Detection
from edge.records.doubts import Claim, Doubt, Status
from edge.records.model import Channels, Resize
from edge.records.raw import FORMAT, Origin, RawRun, RunStatus, Stages

P99_FRAMES = 300
MAX_MISTAKES = 1000


Metric = Literal["energy_j_per_image", "throughput_ips", "peak_rss_mb", "accuracy"]
Verdict = Literal[
    "failed", "missing", "regression", "no verdict", "improvement", "unchanged", "new"
]
# What a slowdown is put down to. "drift" is a slower board that raises no alarm.
Cause = Literal["runtime", "board", "drift"]


class Interval(Struct, frozen=True):
    """A figure and its 95% interval. One round gives no interval, so the ends are then None."""

    value: float
    low: float | None = None
    high: float | None = None


class Latency(Struct, frozen=True):
    mean: float
    p50: float
    p90: float
    p99: float | None  # None under P99_FRAMES
    max: float | None = None


class Preprocessing(Struct, frozen=True, kw_only=True):
    """How a frame became the model's input. The scaling is None where it is unknown."""

    normalize: str | None  # the convention's name, if it has one
    mean: Channels | None
    std: Channels | None
    bgr: bool
    resize: Resize
    crop_fraction: float
    width: int
    height: int
    origin: str | None  # of the scaling, then of an order that was found


class ClassScores(Struct, frozen=True, kw_only=True):
    label: str
    support: int
    precision: float
    recall: float
    f1: float
    average_precision: float
    mean_confidence: float  # a misclassified image counts as 0


class Threshold(Struct, frozen=True, kw_only=True):
    """What a program gets if it ignores answers under this confidence."""

    confidence: float
    answered: int
    correct: int
    coverage: float  # answered ÷ all images
    accuracy: float | None  # correct ÷ answered


class Mistake(Struct, frozen=True, kw_only=True):
    image: str | None  # None in runs from release 0.1.0
    label: str
    predicted: str
    confidence: float


class Accuracy(Struct, frozen=True, kw_only=True):
    top1: float
    top1_low: float
    top1_high: float
    top5: float
    correct: int
    total: int
    macro_f1: float
    map: float
    per_class: list[ClassScores]
    # Rows are true classes and columns predicted ones, both in per_class order. One more column,
    # where needed, counts answers outside the data's classes. None above 1,000 classes.
    confusion: list[list[int]] | None
    unreadable: list[str] = []
    thresholds: list[Threshold] = []
    mistakes: list[Mistake] = []  # the most confident first, up to MAX_MISTAKES


class Parity(Struct, frozen=True, kw_only=True):
    verdict: Literal["pass", "fail", "undecided"]
    reference: str  # its file
    reference_precision: str = "fp32"
    images: int
    agreement: float
    kept: float | None  # accuracy ÷ the reference's; None without labels


class Soak(Struct, frozen=True):
    cold_ips: float
    sustained_ips: float
    throttled_after_s: float | None


class StudyFigures(Struct, frozen=True, kw_only=True):
    """A row in the terms of the published studies. See edge.analyse.studies."""

    gflops: float | None  # two for each multiply-add
    seconds_per_image: float
    assumed_energy_j: float  # 5 W times the latency
    board_cpu_percent: float  # 100 = every core
    normalised_cpu: float
    expected_cpu_percent: float | None
    mean_confidence_percent: float | None
    eff_score: float | None


class VariantId(Struct, frozen=True, kw_only=True):
    """What makes a row the same variant in another run."""

    model: str
    runtime: str
    precision: str
    arithmetic: str = ""
    threads: int
    fps: float | None


class Change(Struct, frozen=True, kw_only=True):
    metric: Metric
    before: float
    after: float
    change: float  # after ÷ before − 1; for accuracy, after − before
    noise: float  # a change up to this size is not significant
    verdict: Verdict


class Against(Struct, frozen=True, kw_only=True):
    """A row over the old file that it was measured in turn with."""

    file: str
    energy_ratio: Interval | None
    throughput_ratio: Interval | None
    verdict: Verdict
    pairs: int
    is_clear: bool  # more pairs would not change the verdict
    changes: list[Change]
    problems: list[str]  # why there is no verdict


class Controlled(Struct, frozen=True):
    control_ms: Interval  # the board's own speed
    relative_time: Interval  # a frame's time over the control's


class Round(Struct, frozen=True):
    """A row's figures in one round."""

    round: int
    energy_j_per_image: float | None
    throughput_ips: float
    cpu_ms_per_image: float


class Row(Struct, frozen=True, kw_only=True):
    """One variant's figures. Rows are in the order of Plan.variants."""

    model: str
    family: str
    file: str
    sha256: str
    runtime: str
    precision: str  # of the file
    arithmetic: str = ""  # fp32, fp16 or int8, as it ran; empty in runs from release 0.1.0
    threads: int
    fps: float | None
    spinning: bool
    status: Status
    problems: list[str]  # why the status is not ok, or a figure is missing
    notes: list[str] = []
    basis: Basis
    size_mb: float
    parameters: int | None = None
    macs: int | None = None
    rounds: int = 0  # windows that the figures pool
    spoiled_windows: int = 0
    images: int = 0
    dropped_frames: int | None = None
    dropped_samples: int = 0
    throughput_ips: Interval | None = None
    power_w: Interval | None = None
    energy_j_per_image: Interval | None = None
    net_energy_j_per_image: Interval | None = None
    cpu_ms_per_image: Interval | None = None
    latency_ms: Latency | None = None
    stages_ms: Stages | None = None
    load_ms: float | None = None
    warmup_ms: float | None = None
    setup_energy_j: float | None = None  # loading and warm-up
    peak_rss_mb: float | None = None
    cpu_percent: float | None = None
    temperature_c: float | None = None  # the highest seen
    clock_mhz: float | None = None
    accuracy: Accuracy | None = None
    detection: Detection | None = None
    at_chance: bool = False  # it has no accuracy because it did no better than guessing
    parity: Parity | None = None  # against its reference, whatever made it
    int8: Parity | None = None  # the same, for a quantised file alone
    soak: Soak | None = None
    studies: StudyFigures | None = None
    doubts: list[Doubt] = []
    by_round: list[Round] = []
    task: str = "classify"
    against: Against | None = None
    control: Controlled | None = None
    seconds: Interval | None = None  # these two are a command's, whose executions count as images
    peak_power_w: float | None = None
    preprocessing: Preprocessing | None = None

    @property
    def is_int8(self) -> bool:
        return "int8" in (self.precision, self.arithmetic)

    def may_claim(self, claim: Claim) -> bool:
        if not self.doubts:
            return self.status == "ok"
        return not any(doubt.blocks(claim) for doubt in self.doubts)


class CommandRow(Struct, frozen=True, kw_only=True):
    """One execution of a command."""

    command: str
    status: Status
    problems: list[str]
    doubts: list[Doubt]
    notes: list[str]
    basis: Basis
    rounds: int
    executions: int
    energy_j: Interval | None
    net_energy_j: Interval | None
    seconds: Interval | None
    power_w: Interval | None
    peak_power_w: float | None
    cpu_percent: float | None
    peak_rss_mb: float | None
    times_cheapest: Interval | None  # its energy over the cheapest command's, round by round


class Power(Struct, frozen=True, kw_only=True):
    source: SourceName
    basis: Basis
    covers: str
    idle_w: float | None
    model_error: float | None  # relative error of the estimate or the PMIC fit
    ranks_only: bool  # an estimate on a machine with no board profile


class Check(Struct, frozen=True, kw_only=True):
    """The outcome of judging a run against its series' baseline."""

    exit_code: int
    headline: str
    details: list[str] = []
    regressed: list[int] = []  # indices into the run's results


class Document(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    id: str
    name: str
    started: str
    status: RunStatus
    machine: Machine
    power: Power
    frames: str
    idle_cpu_percent: float | None
    results: list[Row]
    commands: list[CommandRow] = []
    check: Check | None = None
    raw: RawRun


class Conditions(Struct, frozen=True, kw_only=True):
    """What can move a run's figures, beside the machine and the model files."""

    frames: str = "pattern"
    frame_size: tuple[int, int] = (0, 0)
    data: str | None = None
    calibration: str | None = None  # a hash of the estimate's or the PMIC fit's coefficients
    other_cores: float = 0.0  # kept busy by other processes
    method: int = 1


class Summary(Struct, frozen=True, kw_only=True):
    """A run without its raw windows and per-class figures: enough for history, trends and top."""

    id: str
    name: str
    started: str
    status: RunStatus
    origin: Origin
    machine: Machine
    power: Power
    results: list[Row]
    conditions: Conditions = Conditions()
    check: Check | None = None


class VariantComparison(VariantId, frozen=True, kw_only=True):
    verdict: Verdict
    changes: list[Change]
    problems: list[str]
    cause: Cause | None = None
    task: str = "classify"


class Comparison(Struct, frozen=True, kw_only=True):
    run: str
    baseline: list[str]
    verdict: Verdict
    variants: list[VariantComparison]
    differences: list[str]  # in the board, its software and the model files
