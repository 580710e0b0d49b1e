"""The pane about what is going on now."""

from rich.text import Text

from edge.records.live import Activity, LiveState
from edge.report.text import energy, figure
from edge.tui.drawing import ACCENT, GOOD, QUIET, WARNING, Pane, bar, duration, text, wrapped
from edge.tui.watch import Snapshot

HEIGHT = 3

_PHASES = {
    "preparing": "Preparing",
    "accuracy": "Checking accuracy",
    "cooling": "Cooling",
    "idle": "Measuring idle power",
    "measuring": "Measuring",
}
_CONFIDENCE_BAR = 10
_STALL_S, _STALL_FRAMES = 2.5, 3


def activity_pane(snapshot: Snapshot, width: int) -> Pane:
    live = snapshot.live
    if live is None:
        return Pane("Now", [text("Nothing is running. Start a benchmark with `edge run`.", QUIET)])
    if snapshot.status == "stale":
        silence = f"Stale: the {live.writer} (pid {live.pid}) has said nothing for "
        lines = wrapped(silence + duration(snapshot.age_s or 0) + ".", width, WARNING)
    elif live.activity:
        news = _trouble(live, live.activity, snapshot.stalled_s) or _figures(live, live.activity)
        lines = [_subject(live.activity), _progress(live.activity, width), news]
    else:
        lines = wrapped(live.message or "", width)
    owner = f"{live.name or 'a run'} by {live.user}" if live.writer == "run" else "the daemon"
    return Pane("Now", lines[:HEIGHT], text(owner))


def _subject(activity: Activity) -> Text:
    return Text.assemble(_PHASES[activity.phase], " ", text(activity.subject, "bold"))


def _progress(activity: Activity, width: int) -> Text:
    left = "" if activity.remaining_s is None else f"{duration(activity.remaining_s)} left"
    return Text.assemble(
        bar(activity.fraction, max(0, width - 18), GOOD),
        f"{activity.fraction:5.0%}",
        (f"{left:>13}", QUIET),
    )


def _trouble(live: LiveState, activity: Activity, stalled_s: float) -> Text:
    rate = activity.throughput_ips
    if rate and stalled_s >= max(_STALL_S, _STALL_FRAMES / rate):
        return text(f"0 frames/s: no new frame for {duration(stalled_s)}", f"bold {WARNING}")
    return text(live.message or "", WARNING)


def _figures(live: LiveState, activity: Activity) -> Text:
    parts = []
    if activity.throughput_ips is not None:
        parts.append(Text.assemble((figure(activity.throughput_ips), "bold"), " frames/s"))
    if activity.energy_j_per_image is not None and live.meter:
        joules = energy(activity.energy_j_per_image, live.meter.basis)
        parts.append(Text.assemble((joules, "bold"), " J/img"))
    if activity.label is not None and activity.confidence is not None:
        confidence = bar(activity.confidence, _CONFIDENCE_BAR, ACCENT)
        label = text(activity.label, f"bold {ACCENT}")
        parts.append(Text.assemble(confidence, f"{activity.confidence:5.0%} ", label))
    return Text("    ").join(parts)
