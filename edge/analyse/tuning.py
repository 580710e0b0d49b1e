"""What the search's windows and the confirming rounds say."""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

from edge.analyse.baseline import identity
from edge.analyse.pick import Entry, cost_at
from edge.analyse.ranking import is_within_noise
from edge.analyse.series import Figure, compare
from edge.records.choice import Saving, Trial
from edge.records.doubts import Kind
from edge.records.results import Document, Interval


def trial_of(document: Document, entry: Entry) -> Trial:
    row, variant = entry.row, document.raw.plan.variants[entry.index]
    unmeasured = Kind.NOT_MEASURED.doubt()
    ruled_out = replace(entry, doubts=[doubt for doubt in entry.doubts if doubt != unmeasured])
    return Trial(
        **identity(row),
        file=row.file,
        spinning=variant.spinning,
        governor=variant.governor,
        max_mhz=variant.max_mhz,
        status=row.status,
        doubts=row.doubts,
        rounds=row.rounds,
        energy_j_per_image=entry.energy_j,
        cpu_ms_per_image=row.cpu_ms_per_image,
        reasons=ruled_out.reasons or entry.reasons,
    )


def confirmed(document: Document, entries: Sequence[Entry], fps: float | None) -> Entry:
    """The search's best, which is the first variant, unless a default surely beat it."""
    proposed = next(entry for entry in entries if entry.index == 0)
    cheapest = entries[0]
    # Peak does not show what spinning costs between frames.
    is_flattered = cheapest.row.spinning and cheapest.row.fps != fps
    may_upset = cheapest.fits and proposed.fits and not is_flattered
    return cheapest if may_upset and surely_beats(document, cheapest.index, 0, fps) else proposed


def savings_of(
    document: Document, entries: Sequence[Entry], winner: Entry, fps: float | None
) -> list[Saving]:
    """The winner against each default."""

    def saved(default: Entry, figure: Figure) -> Interval | None:
        times = _times(document, winner.index, default.index, figure)
        return times and complement(times)

    defaults = [entry for entry in entries if entry.index not in (0, winner.index)]
    return [
        Saving(
            default=trial_of(document, entry),
            energy=saved(entry, cost_at(fps, document, winner.row)),
            cpu_time=saved(entry, attrgetter("cpu_ms_per_image")),
        )
        for entry in sorted(defaults, key=lambda entry: entry.index)
    ]


def surely_beats(document: Document, challenger: int, incumbent: int, fps: float | None) -> bool:
    energy = cost_at(fps, document, document.results[challenger])
    times = _times(document, challenger, incumbent, energy)
    return times is not None and times.value < 1 and not is_within_noise(times)


def _times(document: Document, a: int, b: int, figure: Figure) -> Interval | None:
    row, other = document.results[a], document.results[b]
    are_ok = row.status == other.status == "ok"
    return compare(row, other, figure, document.raw.plan) if are_ok else None


def complement(interval: Interval) -> Interval:
    """Turns a ratio of costs into the share that is saved, and back."""
    if interval.low is None or interval.high is None:
        return Interval(1 - interval.value)
    return Interval(1 - interval.value, 1 - interval.high, 1 - interval.low)
