"""The board, locked and ready: takes one window at a time."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from numpy.typing import NDArray

from edge.analyse.series import wattmeter_of
from edge.bench import plan as planning
from edge.bench import prepare
from edge.bench.accuracy import plan_accuracy, score_models
from edge.bench.live import Publisher, Watcher
from edge.bench.lock import bench_lock
from edge.bench.window import Beat, WindowJob
from edge.bench.workers import call, load_patience_s, stop_servers
from edge.board import cpufreq
from edge.board.cpufreq import CpuSetting
from edge.board.identity import board_model, describe_machine, new_identity
from edge.config.boards import board_profile
from edge.config.settings import load_settings
from edge.config.suite import DEFAULT_FRAME_SIZE, Options
from edge.config.targets import Request, file_stamp
from edge.errors import DeviceError, EdgeError
from edge.meter.sampler import Sampler
from edge.meter.sources import open_power
from edge.meter.span import OtherLoad
from edge.records.model import Model
from edge.records.raw import METHOD, Evaluation, Origin, Plan, Variant, Window
from edge.workloads.model import Peak, Stream
from edge.workloads.workload import Workload

_IDLE_SETTLE_S = 0.2
_IDLE_TRIES = 3
_CPU_BASELINE_S = 0.25  # all that an idle window gives, where no sensor reads it


@dataclass
class Bench:
    plan: Plan
    evaluations: list[Evaluation]
    publisher: Publisher
    options: Options
    sampler: Sampler
    frames: NDArray[Any]
    stamps: dict[str, tuple[int, int] | None]  # of each model file, as it was read
    set_cpu: Callable[[CpuSetting], None] = lambda _: None

    def measure(self, plan: Plan, index: int, round_index: int) -> Window:
        """One window of a variant in a fresh worker. A failure is a window too."""
        variant = plan.variants[index]
        model = plan.models[variant.model]
        subject = planning.describe_variant(model, variant)
        self.publisher.begin(phase="measuring", subject=subject, round=round_index + 1)
        self.sampler.pace(variant.fps)
        job = WindowJob(self._workload(model, variant), self.window_s(variant), self._margin_s)
        listener = _Listener(self.publisher, plan)
        now_s = time.monotonic()
        window = Window(variant=index, round=round_index, start_s=now_s, end_s=now_s)
        try:
            self.set_cpu(CpuSetting(variant.governor, variant.max_mhz))
            self._check_unchanged(model.file)
            start_s, end_s, work = call(
                job, load_patience_s(model.size_bytes), listener.hear, model.runtime
            )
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
        """An idle window, with no model loaded and the clock settled."""
        self.publisher.begin(phase="idle", round=round_index + 1)
        self.sampler.pace(None)
        self.set_cpu(CpuSetting())
        meter = wattmeter_of(self.plan)
        if not (meter.sees_the_board or seconds):
            return self._idle_window(round_index, _CPU_BASELINE_S)
        for _ in range(_IDLE_TRIES):
            has_fallen = cpufreq.settle()
            time.sleep(_IDLE_SETTLE_S + self._margin_s)
            window = self._idle_window(round_index, seconds or meter.window_s)
            if not (has_fallen and cpufreq.holds_its_clock()):  # else a burst raised it meanwhile
                break
        return window

    def window_s(self, variant: Variant) -> float:
        return planning.window_s(self.options, self.plan.meter, self.plan.profile, variant.fps)

    def _workload(self, model: Model, variant: Variant) -> Workload:
        if variant.fps:
            return Stream(model, variant, self.frames, films=self.plan.frames == "camera")
        return Peak(model, variant, self.frames)

    def _idle_window(self, round_index: int, seconds: float) -> Window:
        others = OtherLoad()
        others.mark()
        start_s = time.monotonic()
        time.sleep(seconds)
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
        self._cores = plan.machine.cores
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
        busy_cores = (beat.process_cpu_s - self._first.process_cpu_s) / elapsed_s
        power_w = self._publisher.power_w(busy_cores / self._cores)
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
        ExitStack() as stack,
    ):
        stack.callback(stop_servers)
        publisher = Publisher(request.name, sampler, profile, watcher)
        with publisher.running():
            new_id, started = new_identity()
            notes: list[str] = []
            models = prepare.read_models(request.files, options, publisher, notes)
            accuracy = plan_accuracy(models, options)
            frame_size = options.frame_size or DEFAULT_FRAME_SIZE
            source, frames = prepare.read_frames(options, frame_size, models)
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
                window_s=planning.window_s(options, sampler.meter, profile),
                rounds=options.rounds or (1 if options.soak else None),
                soak=options.soak,
                method=METHOD,
                notes=[*notes, *(accuracy.notes if accuracy else [])],
            )
            yield Bench(plan, evaluations, publisher, options, sampler, frames, stamps)
