"""The search for the cheapest: files and threads, then the CPU's settings, then fresh rounds."""

import time
from collections.abc import Container, Sequence
from contextlib import nullcontext
from pathlib import Path

import psutil
from msgspec.structs import replace

from edge.analyse.day import day_of
from edge.analyse.pick import Entry, entries_of
from edge.analyse.tuning import confirmed, savings_of, surely_beats, trial_of
from edge.bench.bench import Bench
from edge.bench.plan import SLOWEST_STREAM_FPS
from edge.bench.schedule import Schedule
from edge.board import cpufreq
from edge.board.cpu import usable_cores
from edge.models.execution import is_fp16_variant
from edge.models.family import is_as_given, is_full_precision
from edge.records.choice import Budget, Trial, Tuning
from edge.records.doubts import Kind
from edge.records.model import Model
from edge.records.raw import Variant, Window
from edge.records.results import Document
from edge.runtimes import RUNTIMES

CONFIRMING_ROUNDS = 5


class Track:
    """What a search's races share: the bench, the budget and the count of windows."""

    def __init__(
        self,
        bench: Bench,
        budget: Budget,
        given: Sequence[Model],
        runtimes: Container[str] = RUNTIMES,
        is_shipping: bool = False,
    ):
        """`given` are the models as the user has them, and only `runtimes` may win."""
        self.bench, self.budget, self.given = bench, budget, given
        self.runtimes, self.is_shipping = runtimes, is_shipping
        self.fps = budget.fps
        self.windows_planned = 0
        self._windows = 0
        self._started_s = time.monotonic()

    def count(self, window: Window) -> None:
        if window.variant is not None and self.windows_planned:
            self._windows += 1
            fraction = min(self._windows / self.windows_planned, 0.99)
            remaining_s = (time.monotonic() - self._started_s) * (1 / fraction - 1)
            self.bench.publisher.advance(fraction=fraction, remaining_s=remaining_s)


class Race(Schedule):
    """Drops the worse half of its variants after each round."""

    def __init__(self, track: Track, variants: Sequence[Variant], rounds_needed: int = 1) -> None:
        self.variants = list(variants)
        self._budget = track.budget
        plan = replace(track.bench.plan, variants=self.variants, rounds=rounds_needed)
        plan = replace(plan, needs_parity=track.is_shipping)
        super().__init__(track.bench, plan, track.count)
        self.analysis.raw.status = "complete"

    @property
    def document(self) -> Document:
        return self.analysis.document()

    def entries(self) -> list[Entry]:
        """Every variant, the best first."""
        return entries_of(self.document, self._budget)

    def narrow(self, contenders: Sequence[int], pacer: int | None = None) -> int | None:
        """The index of the cheapest that fits the budget. `pacer` runs in every round."""
        alive = list(contenders)
        while alive:
            self.take_round(alive if pacer is None else [pacer, *alive])
            fitting = [entry.index for entry in self.entries() if entry.fits]
            # If the leaders have all broken the budget, one that was dropped is next.
            leaders = [index for index in fitting if index in alive]
            if not leaders:
                alive = [index for index in fitting if index in contenders][:2]
            elif len(alive) <= 2:
                return leaders[0]
            else:
                alive = leaders[: (len(alive) + 1) // 2]
        return None


def race(track: Track, may_set_cpu: bool) -> tuple[Tuning, Document]:
    """Also gives the run that the winner's figures are from."""
    bench, fps = track.bench, track.fps
    pace = fps if fps and fps >= SLOWEST_STREAM_FPS else None
    why_fixed = _why_fixed(may_set_cpu, pace)
    notes = (
        [f"The CPU's governor and frequency cap were not searched: {why_fixed}."]
        if why_fixed
        else []
    )
    rounds = bench.options.rounds or CONFIRMING_ROUNDS
    with nullcontext(bench.set_cpu) if why_fixed else cpufreq.borrowed() as set_cpu:
        bench.set_cpu = set_cpu
        settings = [] if why_fixed else cpufreq.alternatives()
        first = _first_race(track, _candidates(track, pace))
        contenders = _contenders(first)
        track.windows_planned = 2 * len(contenders) + 3 * len(settings) + 3 * rounds
        leader = first.narrow(contenders)
        tuning = Tuning(
            fps=fps,
            power=first.document.power,
            frames=bench.plan.frames,
            winner=None,
            extrapolated=pace != fps,
            searched=_trials(first),
            notes=[
                *filter(None, [bench.plan.meter.note]),
                *bench.plan.notes,
                *(notes if fps else []),
            ],
        )
        if leader is None:
            return tuning, first.document
        best, trials = _search_cpu(track, first.variants[leader], settings)
        return _confirm(track, best, rounds, replace(tuning, searched=tuning.searched + trials))


def _why_fixed(may_set_cpu: bool, pace: float | None) -> str | None:
    if not may_set_cpu:
        return "--keep-cpu-settings was given"
    return cpufreq.why_fixed() if pace else "the rate is too slow to measure directly"


def _first_race(track: Track, candidates: list[Variant]) -> Race:
    """A light stream cannot show that a sensor is blind to load, so one peak window goes first."""
    race = Race(track, candidates)
    streams = [candidates[index] for index in _contenders(race) if candidates[index].fps]
    if streams and race.analysis.meter.sees_the_board:
        heaviest = max(streams, key=lambda variant: variant.threads)
        race = Race(track, [*candidates, replace(heaviest, fps=None)])
        race.take_round([len(candidates)])
    return race


def _contenders(race: Race) -> list[int]:
    return [entry.index for entry in race.entries() if _may_win(entry)]


def _candidates(track: Track, pace: float | None) -> list[Variant]:
    cores, models = usable_cores(), track.bench.plan.models
    powers = sorted({cores, *(2**power for power in range(cores.bit_length()))})
    may_spin = pace == track.fps  # peak does not show what spinning costs between frames
    return [
        Variant(model=index, threads=count, fps=pace, spinning=spinning)
        for index, model in enumerate(models)
        if model.runtime in track.runtimes or model.failure
        for count in track.bench.options.threads or powers
        for spinning in (False, True)
        if not spinning or (may_spin and RUNTIMES[model.runtime].spins and count > 1)
    ]


def _may_win(entry: Entry) -> bool:
    """Accuracy is known before any window, so no time goes on a file that it rules out."""
    return not entry.misses and all(doubt.kind is Kind.NOT_MEASURED for doubt in entry.blockers)


def _search_cpu(
    track: Track, best: Variant, settings: list[cpufreq.CpuSetting]
) -> tuple[Variant, list[Trial]]:
    """A setting of the whole system is worth making only if it surely saves energy."""
    if not settings:
        return best, []
    race = Race(track, [best, *(replace(best, **setting._asdict()) for setting in settings)])
    leader = race.narrow(range(1, len(race.variants)), pacer=0)
    if leader is not None:
        race.take_round([0, leader])
        still_fits = any(entry.index == leader and entry.fits for entry in race.entries())
        if still_fits and surely_beats(race.document, leader, 0, track.fps):
            best = race.variants[leader]
    return best, [trial for trial in _trials(race) if trial.governor or trial.max_mhz]


def _confirm(track: Track, best: Variant, rounds: int, tuning: Tuning) -> tuple[Tuning, Document]:
    """The search's own figures flatter its winner, so none of them is used again."""
    race = Race(track, list(dict.fromkeys([best, *_defaults(track, best)])), rounds)
    for _ in range(rounds):
        if 0 in (working := race.active()):
            race.take_round(working)
    document, entries = race.document, race.entries()
    allowed = [entry for entry in entries if entry.row.runtime in track.runtimes]
    entry = confirmed(document, allowed, track.fps)
    if not entry.fits:
        reasons = "; ".join(reason.removesuffix(".") for reason in entry.reasons)
        note = f"The search's best did not hold in fresh rounds, as {reasons}."
        return replace(tuning, notes=[note, *tuning.notes]), document
    tuning = replace(
        tuning,
        power=document.power,
        winner=trial_of(document, entry),
        result=entry.row,
        day=day_of(document, entry.row, entry.joules, track.fps) if track.fps else None,
        flags=entry.flags,
        savings=savings_of(document, entries, entry, track.fps),
    )
    return tuning, document


def _defaults(track: Track, best: Variant) -> list[Variant]:
    """The network as it is first exported, and the winning file, as their runtimes run them."""
    models = track.bench.plan.models
    originals = [
        (not is_full_precision(model), not is_as_given(model), not _is_usual_export(model), index)
        for index, model in enumerate(track.given)
        if model.family == models[best.model].family and not model.failure
    ]
    indices = [min(originals)[-1]] if originals else []
    indices += [] if track.is_shipping else [best.model]
    return [_default(models, index, best.fps) for index in indices]


def _is_usual_export(model: Model) -> bool:
    return any(Path(model.file).suffix.lower() in it.converts for it in RUNTIMES.values())


def _default(models: Sequence[Model], index: int, fps: float | None) -> Variant:
    runtime, file = RUNTIMES[models[index].runtime], models[index].file
    in_fp16 = (
        at
        for at, model in enumerate(models)
        if runtime.prefers_fp16 and is_fp16_variant(model) and not model.failure
        if (model.file, model.runtime) == (file, runtime.name)
    )
    cores = min(psutil.cpu_count(logical=False) or 1, usable_cores())
    threads = cores if runtime.uses_all_cores else 1
    spinning = runtime.spins and threads > 1
    return Variant(model=next(in_fp16, index), threads=threads, fps=fps, spinning=spinning)


def _trials(race: Race) -> list[Trial]:
    document = race.document
    return [trial_of(document, entry) for entry in race.entries()]
