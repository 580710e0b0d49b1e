"""What a worker does for one window: load, warm up, run between two marks, and report."""

import signal
from array import array
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from time import monotonic, process_time
from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.typing import NDArray

from edge.bench.paces import Pace, Peak, Read, Stream
from edge.bench.timings import Timings
from edge.board import cpu, cpufreq
from edge.models.classifier import Classifier
from edge.records.model import Model
from edge.records.raw import Variant, Work

if TYPE_CHECKING:
    from edge.bench.workers import Send

_WARMUP_S = 0.15
_BEAT_S = 0.5
_PATIENCE_S = 20.0
_CAMERA_START_PATIENCE_S = 60.0


class Beat(NamedTuple):
    """Sent at the start mark, at the end mark and in between."""

    time_s: float
    images: int
    process_cpu_s: float
    label: str
    confidence: float


@dataclass(frozen=True)
class WindowJob:
    model: Model
    variant: Variant
    window_s: float
    margin_s: float  # of load outside each mark, so that the samples there are of the same load
    frames: NDArray[Any] | None  # None: a stream from the camera

    def __call__(self, send: "Send") -> tuple[float, float, Work]:
        load_start_s, load_start_cpu_s = monotonic(), process_time()
        classifier = Classifier(self.model, self.variant.threads, self.variant.spinning)
        load_end_s = monotonic()
        classifier.infer()  # the first call allocates, and shows how slow a frame can be
        first_s = monotonic() - load_end_s
        patience_s = _PATIENCE_S + 10 * first_s

        with ExitStack() as stack:
            pace, settling_s = self._open_pace(classifier, stack, send, patience_s)
            send(None, patience_s + self.margin_s)

            def beat(time_s: float) -> float:
                index, confidence = pace.answer
                cpu_s = process_time()
                label = classifier.label(index)
                send(Beat(time_s, timings.images, cpu_s, label, confidence), patience_s)
                return cpu_s

            start_s = end_s = pace.run(monotonic() + max(_WARMUP_S, self.margin_s), array("d"))
            timings = Timings(start_s)
            waits_s, before = cpu.cpu_waits_s(), (cpu.suspended_s(), cpu.throttled_s())
            resumed: list[int] = []
            signal.signal(signal.SIGCONT, lambda number, _: resumed.append(number))
            start_cpu_s = end_cpu_s = beat(start_s)
            pace.dropped = 0
            progress = []
            stop_s = start_s + self.window_s
            while not timings.images or end_s < stop_s - self._period_s / 2:
                end_s = pace.run(min(end_s + _BEAT_S, stop_s), timings.stamps_s)
                timings.fold()
                end_cpu_s = beat(end_s)
                progress.append((end_s, timings.images))
            dropped, cpu_wait_s = pace.dropped, cpu.longest_wait_since_s(waits_s)
            peak_rss_mb, was_stopped = cpu.peak_rss_mb(), bool(resumed)
            suspended_s, throttled_s = cpu.suspended_s() - before[0], cpu.throttled_s() - before[1]
            if self.margin_s:
                pace.run(end_s + self.margin_s, array("d"))

        quantiles_ms = timings.latency_quantiles_ms()
        # The first call stands in where the stalled frame is the only one.
        usual_s = quantiles_ms[len(quantiles_ms) // 2] / 1000 if timings.images > 2 else first_s
        work = Work(
            load_start_s=load_start_s,
            load_end_s=load_end_s,
            setup_cpu_s=start_cpu_s - load_start_cpu_s,
            images=timings.images,
            dropped=dropped,
            cpu_s=end_cpu_s - start_cpu_s,
            busy_s=timings.busy_s,
            cpu_wait_s=cpu_wait_s,
            latency_mean_ms=timings.latency_mean_ms(),
            latency_quantiles_ms=quantiles_ms,
            stages_ms=timings.stages_ms(),
            peak_rss_mb=peak_rss_mb,
            progress=progress,
            slowest_ms=round(timings.slowest_ms, 5),
            settling_s=settling_s,
            stalled_s=max(0.0, timings.longest_gap_s - 2 * (self._period_s + usual_s)),
            was_stopped=was_stopped,
            suspended_s=max(0.0, round(suspended_s, 3)),
            throttled_s=throttled_s,
            allowed_cores=cpu.usable_cores(),
        )
        return start_s, end_s, work

    @property
    def _period_s(self) -> float:
        return 1 / self.variant.fps if self.variant.fps else 0.0

    def _open_pace(
        self, classifier: Classifier, stack: ExitStack, send: "Send", patience_s: float
    ) -> tuple[Pace, float]:
        """Also how long it waited for the clock, which loading has raised, to settle."""
        fps = self.variant.fps
        if self.frames is not None:
            if fps is None:
                return Peak(classifier, self.frames), 0.0
            pool = cycle([(frame, None) for frame in self.frames])
            read: Read = pool.__next__
            paces_itself = False
        else:
            from edge.frames.camera import CameraStream

            send(None, _CAMERA_START_PATIENCE_S)
            stretch = self.model.resize == "stretch"
            camera = stack.enter_context(CameraStream(classifier.decode_size(), fps, stretch))
            read, paces_itself = camera.read, camera.paces_itself
        assert fps
        send(None, patience_s + cpufreq.longest_hold_s())
        loaded_s = monotonic()
        cpufreq.settle()
        settling_s = monotonic() - loaded_s
        waiting = partial(send, None, patience_s)
        return Stream(classifier, read, fps, paces_itself, waiting), settling_s
