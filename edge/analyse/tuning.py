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
    energy = cost_at(fps, document, winner.row)
    defaults = [entry for entry in entries if entry.index not in (0, winner.index)]
    return [
        Saving(
            default=trial_of(document, entry),
            energy=_saved(_times(document, winner.index, entry.index, energy)),
            cpu_time=_saved(
                _times(document, winner.index, entry.index, attrgetter("cpu_ms_per_image"))
            ),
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


def _saved(times: Interval | None) -> Interval | None:
    if times is None:
        return None
    if times.low is None or times.high is None:
        return Interval(1 - times.value)
    return Interval(1 - times.value, 1 - times.high, 1 - times.low)
