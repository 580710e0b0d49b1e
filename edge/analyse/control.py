"""Puts a slowdown down to the runtime or to the board, by the fixed control workload."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from msgspec.structs import replace

from edge.analyse import conditions
from edge.analyse.baseline import Key, Result, by_variant, is_same_model
from edge.analyse.changes import TIMED, TOO_LARGE, verdict_of, worsening_of
from edge.analyse.noise import standard_error
from edge.records.results import Cause, Change, Summary, VariantComparison, Verdict

# How far a frame's time over the control's moves between nights. With the same software on both,
# a slower runtime is the less likely cause, so it takes more to show one.
_CONTROL_NOISE, _CONTROL_NOISE_UNCHANGED = 0.01, 0.04
_MOST_DRIFT = 0.25  # a board that is this much slower for no known reason gets no verdict
_NIGHTS_OF_A_SLOW_BOARD = 3


@dataclass(frozen=True)
class Slowdown:
    """One variant, tonight and in its baseline."""

    key: Key
    before: Sequence[Result]
    now: Result
    recent: Sequence[Summary]  # the judged runs under this baseline, oldest first
    least: float  # the smallest change that counts
    limit: float  # in standard errors

    def explain(self, entry: VariantComparison) -> VariantComparison:
        """With its cause, and the verdicts that follow from that. Unchanged if there is none."""
        share = next((-c.change for c in entry.changes if c.metric == "throughput_ips"), 0.0)
        is_proven = any(c.verdict == "regression" for c in entry.changes if c.metric in TIMED)
        if share <= self.least or not (found := self._cause(share, is_proven)):
            return entry
        cause, verdict = found
        changes = [
            replace(it, verdict=verdict) if self._accounts_for(it, share) else it
            for it in entry.changes
        ]
        return replace(entry, changes=changes, verdict=verdict_of(changes, []), cause=cause)

    def _accounts_for(self, change: Change, share: float) -> bool:
        """Watts that rose too are no matter for the control."""
        if change.metric not in TIMED or worsening_of(change) <= self.least:
            return False
        watts_ratio = (1 + change.change) * (1 - share)
        return change.metric == "throughput_ips" or watts_ratio <= 1 + self.least

    def _cause(self, share: float, is_proven: bool) -> tuple[Cause, Verdict] | None:
        first, now, least = self.before[0], self.now, self.least
        earlier = [result.row.control for result in self.before if result.row.control]
        is_same_work = is_same_model(first.row, now.row) and (
            first.run.conditions.frame_size == now.run.conditions.frame_size
        )
        if not (earlier and (tonight := now.row.control) and is_same_work):
            return None
        software_changed, board_changed = conditions.setup_changes(first.run, now.run)
        relative = tonight.relative_time.value / median(c.relative_time.value for c in earlier)
        noise = max(
            _CONTROL_NOISE if software_changed else _CONTROL_NOISE_UNCHANGED,
            standard_error(tonight.relative_time, now.row.rounds),
        )
        level_ms = median(control.control_ms.value for control in earlier)
        is_board_slow = tonight.control_ms.value > (1 + least) * level_ms
        is_significant = math.log(relative) > self.limit * noise * math.sqrt(1 + 1 / len(earlier))
        is_upgrade = is_proven and software_changed and not is_board_slow
        if relative > 1 + least and (is_significant or is_upgrade):
            return "runtime", "regression"
        if is_proven and is_board_slow and (board_changed or self._stays_slow(level_ms)):
            return "board", "regression"
        if relative > 1 + least + TOO_LARGE and not is_proven:
            return None
        if share > _MOST_DRIFT:
            return "board" if is_board_slow else "drift", "no verdict"
        return "drift", "unchanged"

    def _stays_slow(self, level_ms: float) -> bool:
        limit_ms = (1 + 2 * self.least) * level_ms

        def was_slow(run: Summary) -> bool:
            row = by_variant(run.results).get(self.key)
            control = row.control if row and row.status == "ok" else None
            is_slow = control is not None and control.control_ms.value > limit_ms
            return is_slow and not conditions.is_busier(run, self.recent[0])

        nights = self.recent[1 - _NIGHTS_OF_A_SLOW_BOARD :]
        return len(nights) == _NIGHTS_OF_A_SLOW_BOARD - 1 and all(map(was_slow, nights))
