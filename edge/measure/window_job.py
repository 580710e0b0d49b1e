"""What a worker does for one window: load, warm up, run between two marks, and report."""

from array import array
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from time import monotonic, process_time
from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.typing import NDArray

from edge.measure import usage
from edge.measure.paces import Pace, Peak, Stream
from edge.measure.timings import Timings
from edge.models.classifier import Classifier
from edge.records.model import Model
from edge.records.raw import Variant, Work

if TYPE_CHECKING:
    from edge.measure.process import Send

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
    source: str
    frame_size: tuple[int, int]
    frames: NDArray[Any] | None  # at peak only

    def __call__(self, send: "Send") -> tuple[float, float, Work]:
        load_start_s, load_start_cpu_s = monotonic(), process_time()
        classifier = Classifier(self.model, self.variant.threads, self.variant.spinning)
        load_end_s = monotonic()
        classifier.infer()  # the first call allocates, and shows how slow a frame can be
        patience_s = _PATIENCE_S + 10 * (monotonic() - load_end_s)

        with ExitStack() as stack:
            pace = self._open_pace(classifier, stack, send, patience_s)
            send(None, patience_s + self.margin_s)
            timings = Timings()

            def beat(time_s: float) -> float:
                index, confidence = pace.answer
                cpu_s = process_time()
                label = classifier.label(index)
                send(Beat(time_s, timings.images, cpu_s, label, confidence), patience_s)
                return cpu_s

            start_s = end_s = pace.run(monotonic() + max(_WARMUP_S, self.margin_s), array("d"))
            waits_s = usage.cpu_waits_s()
            start_cpu_s = end_cpu_s = beat(start_s)
            pace.dropped = 0
            progress = []
            stop_s = start_s + self.window_s
            while not timings.images or end_s < stop_s - self._period_s / 2:
                end_s = pace.run(min(end_s + _BEAT_S, stop_s), timings.stamps_s)
                timings.fold()
                end_cpu_s = beat(end_s)
                progress.append((end_s, timings.images))
            dropped, cpu_wait_s = pace.dropped, usage.longest_wait_since_s(waits_s)
            peak_rss_mb = usage.peak_rss_mb()
            if self.margin_s:
                pace.run(end_s + self.margin_s, array("d"))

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
            latency_quantiles_ms=timings.latency_quantiles_ms(),
            stages_ms=timings.stages_ms(),
            peak_rss_mb=peak_rss_mb,
            progress=progress,
        )
        return start_s, end_s, work

    @property
    def _period_s(self) -> float:
        return 1 / self.variant.fps if self.variant.fps else 0.0

    def _open_pace(
        self, classifier: Classifier, stack: ExitStack, send: "Send", patience_s: float
    ) -> Pace:
        fps = self.variant.fps
        if fps is None:
            assert self.frames is not None
            return Peak(classifier, self.frames)
        # Imported here to keep the decoders out of a peak window's memory figure.
        from edge.frames.source import open_stream

        send(None, _CAMERA_START_PATIENCE_S)
        stretch = self.model.resize == "stretch"
        stream = stack.enter_context(
            open_stream(self.source, self.frame_size, fps, classifier.decode_size(), stretch)
        )
        return Stream(
            classifier, stream.read, fps, stream.paces_itself, partial(send, None, patience_s)
        )
