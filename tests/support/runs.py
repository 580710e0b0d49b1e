"""Synthetic runs whose true figures are known, for tests of all that reads a stored run.

raw = build_run(Spec(ips=100, power_w=5), Spec(precision="int8", ips=250), noise=0.01)
import_runs(edge, raw)
"""

import hashlib
import itertools
import math
import random
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import msgspec

from edge.records.board import (
    BoardProfile,
    Estimate,
    Health,
    Machine,
    Meter,
    PmicFit,
    PowerSample,
    Trace,
)
from edge.records.model import InputSpec, Model, Normalization
from edge.records.raw import (
    FORMAT,
    METHOD,
    Control,
    Evaluation,
    Plan,
    RawRun,
    Stages,
    Variant,
    Window,
    Work,
)

CLASSES = ["tops", "bottoms", "shoes", "outerwear", "accessories"]
BASES = {"ina219": "measured", "hwmon": "measured", "pmic": "derived", "estimate": "estimated"}
PROFILE = BoardProfile(
    name="test board",
    estimate=Estimate(idle_w=2.8, load_w=4.8, error=0.3),
    pmic=PmicFit(slope=1.25, offset_w=0.5, error=0.1),
)
MACHINE = Machine(
    board="Test board",
    hostname="bench",
    os="Debian 12",
    kernel="6.6.51",
    firmware="2024-09-23",
    governor="ondemand",
    cores=4,
    memory_mb=4096,
    packages={"ai-edge-litert": "2.4.1", "onnxruntime": "1.32.0", "numpy": "1.24.2"},
)
SAMPLE_PERIOD_S = 0.1
SETUP_S = 0.5

_serial = itertools.count(1)


@dataclass(frozen=True)
class Spec:
    """One variant's truth. Specs with the same name, runtime and precision share a model file."""

    name: str = "net"
    runtime: str = "litert"
    precision: str = "fp32"
    threads: int = 4
    fps: float | None = None
    ips: float = 100.0  # flat out; with fps, it sets the latency and caps the frame rate
    power_w: float = 5.0  # board input over the window; the estimate goes by CPU time instead
    memory_mb: float = 60.0
    accuracy: float | None = None  # the first images are the right ones
    weights: str = ""  # changes the file's hash
    family: str | None = None
    throttled: bool = False
    failure: str | None = None
    control_ms: float | None = None  # the fixed control workload's time


def build_run(
    *specs,
    name="nightly",
    source="ina219",
    idle_w=2.8,
    rounds=5,
    window_s=2.0,
    noise=0.0,
    seed=0,
    images=400,
    temperature_c=55.0,
    status="complete",
    machine=None,
    **plan_fields,
):
    """A RawRun. `noise` is each window's relative spread in speed and in power.

    `machine` is a dict of Machine fields to replace. Each call gets a new id and a later start.
    """
    specs = specs or (Spec(),)
    files = {_file_name(spec): spec for spec in reversed(specs)}
    order = list(dict.fromkeys(map(_file_name, specs)))
    serial = next(_serial)
    started = datetime(2026, 1, 1, 3, tzinfo=UTC) + timedelta(days=serial)
    fields = {
        "id": hashlib.sha256(str(serial).encode()).hexdigest()[:12],
        "name": name,
        "started": started.strftime("%Y-%m-%dT%H:%M:%SZ"),
        "origin": "user",
        "machine": msgspec.structs.replace(MACHINE, **machine or {}),
        "profile": PROFILE,
        "meter": Meter(
            source=source,
            basis=BASES[source],
            covers="the board's input",
            period_s=0.0 if source == "estimate" else SAMPLE_PERIOD_S,
        ),
        "frames": "pattern",
        "frame_size": (640, 480),
        "data": "/photos" if any(spec.accuracy is not None for spec in specs) else None,
        "models": [_model(files[file]) for file in order],
        "variants": [
            Variant(model=order.index(_file_name(spec)), threads=spec.threads, fps=spec.fps)
            for spec in specs
        ],
        "window_s": window_s,
        "rounds": rounds,
        "method": METHOD,
    }
    board = _Board(source, window_s, noise, temperature_c, random.Random(seed))
    windows = []
    for round_ in range(rounds):
        windows.append(board.rest(round_, idle_w))
        windows += [board.work(round_, index, spec) for index, spec in enumerate(specs)]
    evaluations = [
        _evaluation(index, files[file].accuracy, images)
        for index, file in enumerate(order)
        if files[file].accuracy is not None
    ]
    return RawRun(
        plan=Plan(**fields | plan_fields), status=status, windows=windows, evaluations=evaluations
    )


def write_run(folder, raw):
    """The least that `edge import` needs, as a file."""
    path = folder / f"{raw.plan.id}.json"
    path.write_bytes(msgspec.json.encode({"format": FORMAT, "raw": raw}))
    return path


def import_runs(edge, *raws):
    """Put runs into the `edge` fixture's store as another board's, and return their ids."""
    edge("import", *(write_run(edge.home.parent, raw) for raw in raws))
    return [raw.plan.id for raw in raws]


def _file_name(spec):
    suffix = "tflite" if spec.runtime == "litert" else "onnx"
    return f"/models/{spec.name}_{spec.precision}.{suffix}"


def _model(spec):
    return Model(
        name=spec.name,
        family=spec.family or spec.name,
        file=_file_name(spec),
        sha256=hashlib.sha256((_file_name(spec) + spec.weights).encode()).hexdigest(),
        size_bytes=2_500_000 if spec.precision == "int8" else 10_000_000,
        runtime=spec.runtime,
        precision=spec.precision,
        input=InputSpec(
            shape=(1, 224, 224, 3), layout="nhwc", height=224, width=224, channels=3, dtype="uint8"
        ),
        output_kind="logits",
        class_count=len(CLASSES),
        labels=CLASSES,
        normalization=Normalization((0, 0, 0), (1, 1, 1)),
        parameters=2_500_000,
        macs=190_000_000,
    )


def _evaluation(model, accuracy, images):
    correct = round(accuracy * images)
    truth = [index % len(CLASSES) for index in range(images)]
    wrong = [int(index >= correct) for index in range(images)]
    return Evaluation(
        model=model,
        classes=CLASSES,
        truth=truth,
        predicted=[(true + miss) % len(CLASSES) for true, miss in zip(truth, wrong, strict=True)],
        confidence=[0.9 - 0.3 * miss for miss in wrong],
        truth_rank=wrong,
        class_rank=[index // len(CLASSES) + 1 for index in range(images)],
    )


@dataclass
class _Board:
    source: str
    window_s: float
    noise: float
    temperature_c: float
    rng: random.Random
    now_s: float = 1000.0

    def rest(self, round_, idle_w):
        start_s, end_s = self._next_window()
        trace = self._trace(start_s, end_s, idle_w * self._jitter(), throttled=False)
        return Window(variant=None, round=round_, start_s=start_s, end_s=end_s, trace=trace)

    def work(self, round_, index, spec):
        start_s, end_s = self._next_window()
        place = {"variant": index, "round": round_, "start_s": start_s}
        if spec.failure:
            return Window(**place, end_s=start_s, failure=spec.failure)
        latency_ms = 1000 / spec.ips * self._jitter()
        rate = min(1000 / latency_ms, spec.fps or math.inf)
        images = max(1, round(rate * self.window_s))
        end_s = self.now_s = start_s + images / rate
        busy_s = images * latency_ms / 1000
        work = Work(
            load_start_s=start_s - SETUP_S,
            load_end_s=start_s - SETUP_S / 2,
            setup_cpu_s=SETUP_S,
            images=images,
            dropped=round(spec.fps * (end_s - start_s)) - images if spec.fps else 0,
            cpu_s=busy_s * spec.threads,
            busy_s=busy_s,
            cpu_wait_s=0.0,
            latency_mean_ms=latency_ms,
            latency_quantiles_ms=[latency_ms * (0.95 + step / 200) for step in range(21)],
            stages_ms=Stages(*(latency_ms * share for share in (0.0, 0.1, 0.89, 0.01))),
            peak_rss_mb=spec.memory_mb,
            progress=[(start_s, 0), (end_s, images)],
            control=spec.control_ms and Control(spec.control_ms * self._jitter(), latency_ms),
        )
        trace = self._trace(start_s - SETUP_S, end_s, spec.power_w * self._jitter(), spec.throttled)
        return Window(**place, end_s=end_s, work=work, trace=trace)

    def _next_window(self):
        start_s = self.now_s + 2 * SETUP_S
        self.now_s = start_s + self.window_s
        return start_s, self.now_s

    def _jitter(self):
        return math.exp(self.rng.gauss(0, self.noise))

    def _trace(self, start_s, end_s, power_w, throttled):
        steps = math.ceil((end_s - start_s) / SAMPLE_PERIOD_S) + 2
        times = [start_s + (step - 0.5) * SAMPLE_PERIOD_S for step in range(steps)]
        health = [
            Health(time_s, self.temperature_c, 2400.0, 0x60006 if throttled else 0)
            for time_s in [*times[:-1:5], times[-1]]
        ]
        if self.source == "estimate":
            return Trace(health=health)
        if self.source == "pmic":
            power_w = (power_w - PROFILE.pmic.offset_w) / PROFILE.pmic.slope
        # A ripple that integrates to nothing, since a real sensor never repeats one reading.
        power = [
            PowerSample(time_s, power_w + 0.001 * (-1) ** step) for step, time_s in enumerate(times)
        ]
        return Trace(power=power, health=health)
