"""Watches the whole board for a while, in pieces, so that a silent sensor costs only its gap."""

import time
from collections.abc import Callable, Iterator, Sequence

from edge.errors import DeviceError
from edge.meter.watch import Usage, Watch
from edge.records.board import Meter
from edge.records.energy import Watched

_PIECE_S = 1.0
_MOST_PIECES = 3600  # a longer watch has longer pieces...
_LONGEST_PIECE_S = 4.0  # ...but two of them must fit in the samples that a Watch keeps


def watch_board(
    watch: Watch, duration_s: float, wait: Callable[[float], bool]
) -> Iterator[Sequence[Usage]]:
    """Yields the pieces so far. `wait` sleeps that long, or returns True to end the watch."""
    piece_s = max(_PIECE_S, 2 * watch.shortest_s, min(duration_s / _MOST_PIECES, _LONGEST_PIECE_S))
    pieces: list[Usage] = []
    start = latest = watch.mark()
    end_s = start.time_s + duration_s
    is_over = False
    while not is_over:
        is_over = wait(min(latest.time_s + piece_s, end_s) - time.monotonic())
        now = watch.mark()
        is_over = is_over or now.time_s >= end_s
        if pieces and now.time_s - latest.time_s < piece_s / 2:
            pieces.pop()  # the rest is too short to stand alone, so it joins the last piece
        else:
            start = latest
        pieces.append(watch.between(start, now))
        latest = now
        yield pieces


def summed(pieces: Sequence[Usage], meter: Meter) -> Watched:
    covered = [piece for piece in pieces if piece.energy_j is not None]
    gaps = [piece for piece in pieces if piece.energy_j is None]
    problem = gaps[0].problem if gaps else None
    if not (seconds := sum(piece.seconds for piece in covered)):
        raise DeviceError(f"no energy was measured: {problem}")
    energy_j = sum(piece.energy_j or 0.0 for piece in covered)
    return Watched(
        basis=meter.basis,
        source=meter.source,
        covers=meter.covers,
        seconds=seconds,
        gap_s=sum((piece.seconds for piece in gaps), 0.0),
        energy_j=energy_j,
        power_w=energy_j / seconds,
        peak_power_w=max(piece.peak_power_w or 0.0 for piece in covered),
        problem=problem,
    )
