"""The board, locked and ready: takes one window at a time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from numpy.typing import NDArray

from edge.bench import plan as planning
from edge.bench import prepare
from edge.bench.accuracy.plan import plan_accuracy
from edge.bench.accuracy.scoring import score_models
from edge.bench.cooling import Cooling
from edge.bench.lock import bench_lock
from edge.bench.others import OtherLoad
from edge.bench.publisher import Publisher, Watcher
from edge.bench.window_job import Beat, WindowJob
from edge.bench.workers import call, load_patience_s
from edge.board import cpufreq
from edge.board.identity import board_model, describe_machine, new_identity
from edge.config.boards import board_profile
from edge.config.settings import load_settings
from edge.config.suite import DEFAULT_FRAME_SIZE, Options
from edge.config.targets import Request, file_stamp
from edge.errors import DeviceError, EdgeError
from edge.meter.sampler import Sampler
from edge.meter.sources import open_power
from edge.meter.span import estimate_power_w
from edge.records.raw import METHOD, Evaluation, Origin, Plan, Window

_IDLE_SETTLE_S = 0.2
_IDLE_TRIES = 3
_IDLE_EVERY_S = 120.0  # where each idle window means waiting for the clock to fall
_ESTIMATE_IDLE_S = 0.25  # gives only the CPU baseline: the estimate's idle watts are the profile's


@dataclass
class Bench:
    plan: Plan
    evaluations: list[Evaluation]
    publisher: Publisher
    options: Options
    sampler: Sampler
    cooling: Cooling
    frames: NDArray[Any]
    stamps: dict[str, tuple[int, int] | None]  # of each model file, as it was read
    _rested_s: float | None = None

    def measure(self, plan: Plan, variant_index: int, round_index: int) -> Window:
        """One window in a fresh worker. A failure is a window too."""
        variant = plan.variants[variant_index]
        model = plan.models[variant.model]
        subject = planning.describe_variant(model, variant)
        self.publisher.begin(phase="measuring", subject=subject, round=round_index + 1)
        self.sampler.pace(variant.fps)
        job = WindowJob(
            model=model,
            variant=variant,
            window_s=planning.window_s(self.options, plan.meter, variant.fps),
            margin_s=self._margin_s,
            frames=None if variant.fps and plan.frames == "camera" else self.frames,
        )
        listener = _Listener(self.publisher, plan)
        now_s = time.monotonic()
        window = Window(variant=variant_index, round=round_index, start_s=now_s, end_s=now_s)
        try:
            self._check_unchanged(model.file)
            start_s, end_s, work = call(job, load_patience_s(model.size_bytes), listener.hear)
            self._check_unchanged(model.file)
        except EdgeError as error:
            return replace(window, failure=str(error))
        return replace(
            window,
            start_s=start_s,
            end_s=end_s,
            work=work,
            other_cpu_s=listener.others.cpu_s(end_s - start_s),
            trace=self.sampler.trace(work.load_start_s, end_s),
        )

    def rest(self, round_index: int, seconds: float | None = None) -> Window:
        """An idle window, with no model process alive and the clock settled."""
        self.publisher.begin(phase="idle", round=round_index + 1)
        self.sampler.pace(None)
        if self.plan.meter.basis == "estimated" and seconds is None:
            return self._idle_window(round_index, seconds)
        for _ in range(_IDLE_TRIES):
            has_fallen = cpufreq.settle()
            time.sleep(_IDLE_SETTLE_S + self._margin_s)
            window = self._idle_window(round_index, seconds)
            if not (has_fallen and cpufreq.holds_its_clock()):  # else a burst raised it meanwhile
                break
        self._rested_s = window.end_s
        return window

    @property
    def wants_rest(self) -> bool:
        """False while the last idle window is recent, and another would wait for the clock."""
        is_recent = self._rested_s and time.monotonic() - self._rested_s < _IDLE_EVERY_S
        return not (is_recent and cpufreq.holds_its_clock())

    def _idle_window(self, round_index: int, seconds: float | None) -> Window:
        others = OtherLoad()
        others.mark()
        start_s = time.monotonic()
        time.sleep(seconds or self.idle_s)
        end_s = time.monotonic()
        others.mark()
        return Window(
            variant=None,
            round=round_index,
            start_s=start_s,
            end_s=end_s,
            other_cpu_s=others.cpu_s(end_s - start_s),
            trace=self.sampler.trace(start_s, end_s),
        )

    def cool(self) -> None:
        self.cooling.wait(lambda state: self.publisher.begin(phase="cooling", subject=state))

    @property
    def idle_s(self) -> float:
        meter = self.plan.meter
        return _ESTIMATE_IDLE_S if meter.basis == "estimated" else planning.sensor_window_s(meter)

    @property
    def _margin_s(self) -> float:
        return self.plan.meter.lag_s + 2 * self.plan.meter.period_s

    def _check_unchanged(self, file: str) -> None:
        if file_stamp(Path(file)) != self.stamps[file]:
            raise DeviceError(f"{file} was replaced or removed during the run: run again")


class _Listener:
    """Hears one worker's beats."""

    def __init__(self, publisher: Publisher, plan: Plan) -> None:
        self.others = OtherLoad()
        self._publisher = publisher
        self._plan = plan
        self._first: Beat | None = None

    def hear(self, beat: Beat | None) -> None:
        if beat is None:
            self._publisher.advance()
            return
        self.others.mark(beat.process_cpu_s)
        if self._first is None:
            self._first = beat
            return
        elapsed_s = beat.time_s - self._first.time_s
        power_w = self._publisher.power_w
        if self._plan.meter.basis == "estimated":  # as in the row: the worker's own CPU time
            cores = (beat.process_cpu_s - self._first.process_cpu_s) / elapsed_s
            share = cores / self._plan.machine.cores
            power_w = estimate_power_w(self._plan.profile.estimate, share, None)
        self._publisher.advance(
            throughput_ips=beat.images / elapsed_s,
            energy_j_per_image=power_w and power_w * elapsed_s / beat.images,
            label=beat.label,
            confidence=beat.confidence,
        )


@contextmanager
def open_bench(
    request: Request,
    watcher: Watcher | None = None,
    origin: Origin = "user",
    run_id: str | None = None,
) -> Iterator[Bench]:
    """Takes the lock first, since even reading the models would disturb another run."""
    watcher = watcher or Watcher()
    options = request.options
    planning.check_threads(options)
    settings = load_settings()
    profile = board_profile(board_model(), settings.board)
    fingerprint = request.fingerprint()
    stamps = {str(file.path): file_stamp(file.path) for file in request.files}
    with (
        bench_lock(settings.lock_wait_s, watcher.waiting, announce=origin != "daemon"),
        Sampler(open_power(options.power, settings, profile)) as sampler,
    ):
        publisher = Publisher(request.name, sampler, profile, watcher)
        with publisher.running():
            new_id, started = new_identity()
            notes: list[str] = []
            models = prepare.read_models(request.files, options, publisher, notes)
            accuracy = plan_accuracy(models, options)
            frame_size = options.frame_size or DEFAULT_FRAME_SIZE
            source, frames = prepare.read_frames(options, frame_size)
            evaluations: list[Evaluation] = []
            if accuracy:
                models, evaluations = score_models(models, accuracy, publisher)
            plan = Plan(
                id=run_id or new_id,
                name=request.name,
                started=started,
                origin=origin,
                fingerprint=fingerprint,
                machine=describe_machine(),
                profile=profile,
                meter=sampler.meter,
                frames=source,
                frame_size=frame_size,
                data=str(options.data) if options.data else None,
                models=models,
                variants=planning.variants_of(models, options),
                window_s=planning.window_s(options, sampler.meter),
                rounds=options.rounds or (1 if options.soak else None),
                soak=options.soak,
                method=METHOD,
                notes=[*notes, *(accuracy.notes if accuracy else [])],
            )
            cooling = Cooling(sampler)
            yield Bench(plan, evaluations, publisher, options, sampler, cooling, frames, stamps)
