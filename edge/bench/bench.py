"""The board, locked and ready: takes one window, or one pair of them, at a time."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from numpy.typing import NDArray

from edge.analyse.series import wattmeter_of
from edge.bench import plan as planning
from edge.bench.live import Publisher
from edge.bench.window import Beat, WindowJob
from edge.bench.workers import Worker, load_patience_s
from edge.board import cpufreq
from edge.board.cpufreq import CpuSetting
from edge.config.model_files import file_stamp
from edge.config.suite import Options
from edge.errors import DeviceError, EdgeError
from edge.meter.sampler import Sampler
from edge.meter.span import OtherLoad
from edge.records.model import Model
from edge.records.raw import Evaluation, Plan, Variant, Window, Work
from edge.workloads.command import Command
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
    _latest: dict[int, Work] = field(default_factory=dict)  # by model

    def measure(self, plan: Plan, index: int, round_index: int, paired: bool = False) -> Window:
        """One window of a variant in a fresh worker. A failure is a window too.

        If `paired`, a worker of its old file takes turns with it, and then has a window too.
        """
        variant = plan.variants[index]
        subject = planning.describe_variant(plan.models[variant.model], variant)
        self.publisher.begin(
            phase="measuring",
            subject=subject,
            round=round_index + 1,
            is_command=bool(plan.commands),
        )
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
        variants = [variant, replace(variant, threads=variant.against_threads or variant.threads)]
        cores = sorted(os.sched_getaffinity(0))
        core = cores[blank.round % len(cores)] if all(it.threads == 1 for it in variants) else None
        # Neither side is always the first.
        order = list(range(len(models)))[:: -1 if blank.round % 2 else 1]
        windows = {}
        with ExitStack() as stack:

            def start(side: int) -> Worker:
                model = models[side]
                job = self._job(model, variants[side], takes_turns, core)
                whose = f" on the old {model.file}" if side else ""
                patience_s = load_patience_s(model.size_bytes)
                return stack.enter_context(Worker(job, patience_s, model.runtime, whose))

            workers = {side: start(side) for side in order} if takes_turns else {}
            if workers:
                self._alternate(list(workers.values()))
            for side in order:
                worker = workers.get(side) or start(side)
                if workers:
                    worker.order(False)
                listener = _Listener(self.publisher, plan)
                start_s, end_s, work = worker.result(listener.hear)
                self._latest[variant.model] = work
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
        self, model: Model, variant: Variant, takes_turns: bool, turn_core: int | None
    ) -> WindowJob:
        if self.plan.commands:
            words, latest = self.plan.commands[variant.model], self._latest.get(variant.model)
            return WindowJob(
                Command(words, os.environ, latest), self.window_s(variant), self._margin_s
            )
        if variant.fps:
            stream = Stream(model, variant, self.frames, films=self.plan.frames == "camera")
            return WindowJob(stream, self.window_s(variant), self._margin_s)
        if not takes_turns:
            peak, has_control = Peak(model, variant, self.frames), self.options.check
            return WindowJob(peak, self.window_s(variant), self._margin_s, has_control=has_control)
        return WindowJob(
            # Threads that spin after their turn would take a core from the other side.
            Peak(model, replace(variant, spinning=False), self.frames),
            self.window_s(variant) if wattmeter_of(self.plan).sees_the_board else _PAIRED_WINDOW_S,
            self._margin_s,
            takes_turns=True,
            turn_core=turn_core,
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
