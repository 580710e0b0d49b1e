"""The board, locked and ready: takes one window at a time."""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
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
from edge.bench.workers import Worker, load_patience_s, stop_servers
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

_IDLE_SETTLE_S = 0.2
_IDLE_TRIES = 3
_TURN_CYCLES = 4  # of A B B A
_LONGEST_TURNS_S = 1.0
_PAIRED_WINDOW_S = 0.03  # with no sensor to read, the turns give the ratios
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

    def measure(self, plan: Plan, index: int, round_index: int, paired: bool = False) -> Window:
        """One window of a variant in a fresh worker. A failure is a window too.

        If `paired`, a worker of its old file takes turns with it, and then has a window too.
        """
        variant = plan.variants[index]
        subject = planning.describe_variant(plan.models[variant.model], variant)
        self.publisher.begin(phase="measuring", subject=subject, round=round_index + 1)
        self.sampler.pace(variant.fps)
        now_s = time.monotonic()
        blank = Window(variant=index, round=round_index, start_s=now_s, end_s=now_s)
        models = [plan.models[variant.model]]
        if paired and variant.against is not None:
            models.append(plan.models[variant.against])
        try:
            self.set_cpu(CpuSetting(variant.governor, variant.max_mhz))
            self._check_unchanged(models)
            windows = self._take_windows(plan, variant, models, blank)
            self._check_unchanged(models)
        except EdgeError as error:
            return replace(blank, failure=str(error), old=blank if paired else None)
        return replace(windows[0], old=windows[1] if paired else None)

    def _take_windows(
        self, plan: Plan, variant: Variant, models: list[Model], blank: Window
    ) -> list[Window]:
        takes_turns = len(models) > 1 and variant.fps is None
        # Neither side is always the first.
        order = list(range(len(models)))[:: -1 if blank.round % 2 else 1]
        windows = {}
        with ExitStack() as stack:

            def start(side: int) -> Worker:
                model = models[side]
                job = self._job(model, variant, takes_turns, blank.round)
                return stack.enter_context(
                    Worker(job, load_patience_s(model.size_bytes), model.runtime)
                )

            workers = {side: start(side) for side in order} if takes_turns else {}
            if workers:
                self._alternate(list(workers.values()))
            for side in order:
                worker = workers.get(side) or start(side)
                if workers:
                    worker.order(False)
                listener = _Listener(self.publisher, plan)
                start_s, end_s, work = worker.result(listener.hear)
                windows[side] = replace(
                    blank,
                    start_s=start_s,
                    end_s=end_s,
                    work=work,
                    other_cpu_s=listener.others.cpu_s(end_s - start_s),
                    trace=self.sampler.trace(work.load_start_s, end_s),
                )
        return [windows[side] for side in sorted(windows)]

    def _job(
        self, model: Model, variant: Variant, takes_turns: bool, round_index: int
    ) -> WindowJob:
        if variant.fps:
            stream = Stream(model, variant, self.frames, films=self.plan.frames == "camera")
            return WindowJob(stream, self.window_s(variant), self._margin_s)
        if not takes_turns:
            peak, has_control = Peak(model, variant, self.frames), self.options.check
            return WindowJob(peak, self.window_s(variant), self._margin_s, has_control=has_control)
        cores = sorted(os.sched_getaffinity(0))
        return WindowJob(
            # Threads that spin after their turn would take a core from the other side.
            Peak(model, replace(variant, spinning=False), self.frames),
            self.window_s(variant) if wattmeter_of(self.plan).sees_the_board else _PAIRED_WINDOW_S,
            self._margin_s,
            takes_turns=True,
            turn_core=cores[round_index % len(cores)] if variant.threads == 1 else None,
        )

    def _alternate(self, workers: list[Worker]) -> None:
        for worker in workers:
            worker.result()
        until_s = time.monotonic() + _LONGEST_TURNS_S
        for _ in range(_TURN_CYCLES):
            for worker in (*workers, *reversed(workers)):
                worker.order(True)
                worker.result()
            self.publisher.advance()
            if time.monotonic() > until_s:
                break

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

    def _check_unchanged(self, models: list[Model]) -> None:
        for file in (model.file for model in models if model.file in self.stamps):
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
    stamps = {str(file.path): file_stamp(file.path) for file in request.files + request.old_files}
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
            sides = _read_sides(request, publisher, notes)
            variants = planning.variants_of(sides[0], options)
            if request.old_files:
                variants = planning.paired_with(variants, *sides)
            notes += [
                f"A rate of {fps:.3g} fps is not waited for: `edge pick --fps {fps:.3g}` costs it "
                "from peak and idle."
                for fps in options.fps or []
                if fps < planning.SLOWEST_STREAM_FPS
            ]
            passes = [plan_accuracy(side, options) for side in sides]
            frame_size = options.frame_size or DEFAULT_FRAME_SIZE
            source, camera_note, frames = prepare.read_frames(options, frame_size, sides[0])
            # Only on a board does anyone expect a camera that they did not name.
            if camera_note and (source == "camera" or board_model()):
                notes.append(camera_note)
            models: list[Model] = []
            evaluations: list[Evaluation] = []
            for side, accuracy in zip(sides, passes, strict=True):
                side, answers = score_models(side, accuracy, publisher) if accuracy else (side, [])
                evaluations += [replace(each, model=each.model + len(models)) for each in answers]
                models += map(planning.as_old, side) if models else side
                notes += accuracy.notes if accuracy else []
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
                variants=variants,
                window_s=planning.window_s(options, sampler.meter, profile),
                rounds=options.rounds or (1 if options.soak else None),
                soak=options.soak,
                method=METHOD,
                notes=list(dict.fromkeys(notes)),
                limits=options.limits,
                is_gate=bool(request.old_files),
                accuracy_only=options.accuracy_only,
            )
            yield Bench(plan, evaluations, publisher, options, sampler, frames, stamps)


def _read_sides(request: Request, publisher: Publisher, notes: list[str]) -> list[list[Model]]:
    """The run's models, and then any old ones, which share no labels or scaling with them."""
    read = partial(prepare.read_models, options=request.options, publisher=publisher, notes=notes)
    pool = ThreadPoolExecutor()
    try:
        return list(pool.map(read, filter(None, [request.files, request.old_files])))
    finally:
        pool.shutdown(wait=False)
