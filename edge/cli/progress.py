"""A run's progress on stderr: one live line on a terminal, a line a round in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.console import Console, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from edge.bench.live import Watcher
from edge.cli.output import console
from edge.records.live import Activity
from edge.report.text import figure
from edge.wording import printable

_REFRESHES_PER_S = 1  # drawing costs CPU time that the sensor would see


class _Progress(Watcher):
    def __init__(self, stderr: Console) -> None:
        self._stderr = stderr
        self._activity = Activity(phase="preparing")
        self._ends_s: float | None = None

    def waiting(self, holder: str) -> None:
        self._say(f"Waiting for {holder} to end.")

    def update(self, activity: Activity) -> None:
        before, self._activity = self._activity, activity
        if activity.remaining_s != before.remaining_s and activity.remaining_s is not None:
            self._ends_s = time.monotonic() + activity.remaining_s
        if not self._stderr.is_terminal and activity.round != before.round:
            self._say(f"Round {activity.round}, {self._time_left() or 'measuring'}")

    def __rich__(self) -> RenderableType:
        activity = self._activity
        stage = f"round {activity.round}" if activity.phase == "measuring" else activity.phase
        has_rate = activity.throughput_ips and not activity.is_command
        rate = f"  {figure(activity.throughput_ips)} img/s" if has_rate else ""
        line = Table.grid(Column(), Column(ratio=1, no_wrap=True), Column(), padding=(0, 1))
        line.expand = True
        line.add_row(
            ProgressBar(total=1, completed=activity.fraction, width=12),
            Text.assemble((stage, "bold"), printable(f" {activity.subject}{rate}")),
            Text(self._time_left(), "dim"),
        )
        return line

    def _time_left(self) -> str:
        if self._ends_s is None:
            return ""
        left_s = max(1, self._ends_s - time.monotonic())
        return f"up to {left_s / 60:.0f} min left" if left_s > 120 else f"up to {left_s:.0f} s left"

    def _say(self, line: str) -> None:
        # The reader may be gone, and the run goes on without it.
        with suppress(OSError):
            print(printable(line), file=self._stderr.file, flush=True)


@contextmanager
def show_progress(quiet: bool = False) -> Iterator[Watcher]:
    if quiet:
        yield Watcher()
        return
    stderr = console(stderr=True)
    progress = _Progress(stderr)
    if not stderr.is_terminal:
        yield progress
        return
    with Live(
        progress,
        console=stderr,
        transient=True,
        refresh_per_second=_REFRESHES_PER_S,
        redirect_stdout=False,
    ):
        yield progress
