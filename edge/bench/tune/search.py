"""The whole of `edge tune`: files and threads, then the CPU's settings, then fresh rounds."""

from contextlib import ExitStack

import psutil
from msgspec.structs import replace

from edge.analyse.pick import Entry
from edge.analyse.tuning import confirmed, savings_of, surely_beats, trial_of
from edge.bench.bench import open_bench
from edge.bench.publisher import Watcher
from edge.bench.tune.race import Race, Track
from edge.board import cpufreq
from edge.board.cpu import usable_cores
from edge.config.targets import Request
from edge.records.choice import Budget
from edge.records.doubts import Kind
from edge.records.raw import Plan, Variant
from edge.records.tuning import Trial, Tuning

CONFIRMING_ROUNDS = 5
_MOST_SPOILED = 6


def tune(request: Request, budget: Budget, may_set_cpu: bool, watcher: Watcher) -> Tuning:
    assert budget.fps
    why_fixed = cpufreq.why_fixed() if may_set_cpu else "--keep-cpu-settings was given"
    notes = [f"The governor and the cap were not searched: {why_fixed}."] if why_fixed else []
    rounds = request.options.rounds or CONFIRMING_ROUNDS
    with open_bench(request, watcher) as bench, ExitStack() as stack:
        set_cpu = (lambda _: None) if why_fixed else stack.enter_context(cpufreq.borrowed())
        settings = [] if why_fixed else cpufreq.alternatives()
        track = Track(bench, budget, set_cpu)
        race = Race(track, _candidates(bench.plan, request.options.threads, budget.fps))
        contenders = [entry.index for entry in race.entries() if _may_win(entry)]
        track.windows_planned = 2 * len(contenders) + 3 * len(settings) + 3 * rounds
        leader = race.narrow(contenders)
        tuning = Tuning(
            fps=budget.fps,
            power=race.document.power,
            frames=bench.plan.frames,
            winner=None,
            searched=_trials(race),
            notes=[*filter(None, [bench.plan.meter.note]), *bench.plan.notes, *notes],
        )
        if leader is None:
            return tuning
        best, trials = _search_cpu(track, race.variants[leader], settings)
        return _confirm(track, best, rounds, replace(tuning, searched=tuning.searched + trials))


def _candidates(plan: Plan, threads: list[int] | None, fps: float) -> list[Variant]:
    cores = usable_cores()
    counts = threads or sorted({cores, *(2**power for power in range(cores.bit_length()))})
    return [
        Variant(model=index, threads=count, fps=fps, spinning=spinning)
        for index, model in enumerate(plan.models)
        for count in counts
        for spinning in (False, True)
        if not spinning or (model.runtime == "onnxruntime" and count > 1)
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
        if still_fits and surely_beats(race.document, leader, 0):
            best = race.variants[leader]
    return best, [trial for trial in _trials(race) if trial.governor or trial.max_mhz]


def _confirm(track: Track, best: Variant, rounds: int, tuning: Tuning) -> Tuning:
    """The search's own figures flatter its winner, so none of them is used again."""
    race = Race(track, list(dict.fromkeys([best, *_defaults(track.bench.plan, best)])), rounds)
    for _ in range(rounds):
        working = sorted(entry.index for entry in race.entries() if _is_worth_a_round(entry))
        if 0 in working:
            race.take_round(working)
    document, entries = race.document, race.entries()
    entry = confirmed(document, entries)
    if not entry.fits:
        note = f"The search's best did not hold in fresh rounds: {'; '.join(entry.reasons)}."
        return replace(tuning, notes=[note, *tuning.notes])
    return replace(
        tuning,
        power=document.power,
        winner=trial_of(document, entry),
        result=entry.row,
        flags=entry.flags,
        savings=savings_of(document, entries, entry),
    )


def _is_worth_a_round(entry: Entry) -> bool:
    row = entry.row
    return row.status == "ok" or (row.status == "invalid" and row.spoiled_windows < _MOST_SPOILED)


def _defaults(plan: Plan, best: Variant) -> list[Variant]:
    """The network as it is first exported, and the winning file, as their runtimes run them."""
    originals = [
        (model.runtime != "onnxruntime", index)
        for index, model in enumerate(plan.models)
        if (model.family, model.precision) == (plan.models[best.model].family, "fp32")
        and not model.failure
    ]
    indices = [min(originals)[1], best.model] if originals else [best.model]
    return [_default(plan, index, best.fps) for index in indices]


def _default(plan: Plan, model: int, fps: float | None) -> Variant:
    """LiteRT takes one thread. ONNX Runtime takes one for each physical core, and they spin."""
    if plan.models[model].runtime == "litert":
        return Variant(model=model, threads=1, fps=fps)
    threads = min(psutil.cpu_count(logical=False) or 1, usable_cores())
    return Variant(model=model, threads=threads, fps=fps, spinning=threads > 1)


def _trials(race: Race) -> list[Trial]:
    document = race.document
    return [trial_of(document, entry) for entry in race.entries()]
