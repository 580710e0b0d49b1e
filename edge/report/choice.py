"""The pick, for the terminal."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath

from msgspec.structs import replace

from edge.analyse.naming import remark_lines, variant_name
from edge.bench.plan import SLOWEST_STREAM_FPS
from edge.records.choice import Candidate, Choice, Trial, Written
from edge.records.results import Row
from edge.report.columns import (
    MEMORY,
    TAIL_LATENCY,
    THROUGHPUT,
    joules_per_image,
    phrases,
    quality_phrase,
)
from edge.report.day import NO_PROFILE, battery_statement, day_advice, day_statement
from edge.report.parts import Need, Statement, listed
from edge.report.text import energy_note
from edge.runtimes import RUNTIMES, is_switched_to_fp16
from edge.tasks.classify import Classify
from edge.tasks.detect import Detect
from edge.wording import rate, sentence, storable

FROM_PEAK = "At {rate} it is worked out from peak and idle power, without capture time."
_FRAME = "# frame: an RGB array, a PIL image or a path"
_USES = {
    Classify.name: f"best = model(frame)[0]  {_FRAME}",
    Detect.name: f"for found in model(frame):  {_FRAME}\n    print(found.label, found.box)",
}
_MOST_RIVALS = 4
MOST_REASONS = 6


def choice_paragraphs(choice: Choice) -> Iterator[list[Statement]]:
    yield [_winner(choice, choice.winner) if choice.winner else _no_winner(choice)]
    advice = day_advice(choice.day, choice.budget.battery_wh) if choice.day else []
    yield [*_energy(choice), *advice]
    yield list(_losers(choice))
    method = [Statement(f"Run {choice.run}. {energy_note(choice.power)}", tone="quiet")]
    if choice.extrapolated and (fps := choice.budget.fps):
        note = FROM_PEAK.format(rate=rate(fps))
        if fps >= SLOWEST_STREAM_FPS:
            note += f" `edge run --fps {rate(fps).removesuffix(' fps')}` measures it."
        method.append(Statement(note, tone="quiet", need=Need.USEFUL))
    yield method
    if choice.bundle:
        yield bundle_statements(choice.bundle)


def bundle_statements(bundle: Written) -> list[Statement]:
    wrote = Statement(
        f"Wrote the bundle {bundle.folder}", flag_notes(bundle.notes), "good", is_bold=True
    )
    return [wrote, program_statement(bundle.python)]


def program_statement(python: str) -> Statement:
    return Statement(f"# In your program:\n{python}", is_code=True)


def written(folder: str, notes: list[str], row: Row) -> Written:
    if use := _USES.get(row.task):
        python = f"import edge\nmodel = edge.load({folder!r})\n{use}"
    else:  # `edge.load` takes only the models whose outputs it can read
        python = runtime_lines(row, str(PurePath(folder, storable(PurePath(row.file).name))))
    return Written(folder=folder, python=python, notes=notes)


def runtime_lines(variant: Row | Trial, file: str) -> str:
    """Python that loads the file straight into its runtime, with the variant's settings."""
    is_fp16 = is_switched_to_fp16(variant.runtime, variant.arithmetic)
    program = RUNTIMES[variant.runtime].program
    return "\n".join(program(file, variant.threads, variant.spinning, is_fp16))


def flag_notes(flags: Sequence[str]) -> list[Statement]:
    return [Statement(sentence(flag), tone="warn") for flag in flags]


def _winner(choice: Choice, row: Row) -> Statement:
    best, fps = choice.candidates[0], choice.budget.fps
    cost = joules_per_image(best.energy_j_per_image, choice.power.basis)
    facts = [f"{cost} with idle at {rate(fps)}" if fps else f"{cost} at peak"]
    facts += phrases(row, THROUGHPUT) if fps is None else []
    facts += filter(None, [*phrases(row, TAIL_LATENCY, MEMORY), quality_phrase(row)])
    details = [Statement(row.file), Statement(", ".join(facts))]
    details += flag_notes(best.flags)
    name = variant_name(replace(row, fps=None))
    return Statement(f"Ship {name}", details, "good", is_bold=True)


def _energy(choice: Choice) -> Iterator[Statement]:
    day, budget = choice.day, choice.budget
    if day and budget.fps:
        yield day_statement(day, budget.fps, choice.power)
    if choice.battery and budget.battery_wh:
        yield battery_statement(choice.battery, budget.battery_wh)
        if choice.power.ranks_only and not day:
            yield Statement(NO_PROFILE, tone="quiet")


def _no_winner(choice: Choice) -> Statement:
    budget = choice.budget
    has_limits = budget.min_accuracy or budget.max_latency_ms or budget.max_memory_mb or budget.fps
    headline = "No variant fits." if has_limits else "No variant can be recommended from this run."
    details = []
    if miss := choice.nearest_miss:
        name = variant_name(replace(miss, fps=None)) + _which_file(miss, choice)
        details.append(f"The nearest miss is {name}: {'; '.join(miss.reasons)}.")
    return Statement(
        headline if choice.candidates else "The run measured nothing.", details, "bad", is_bold=True
    )


def _which_file(candidate: Candidate, choice: Choice) -> str:
    """Files in two folders may share a name, which their series keeps."""
    folders = {PurePath(it.file).parent for it in choice.candidates if it.model == candidate.model}
    return f" ({candidate.file})" if len(folders) > 1 else ""


def _losers(choice: Choice) -> Iterator[Statement]:
    """Each reason once, from the cheapest variant on."""
    named = [replace(it, model=it.model + _which_file(it, choice)) for it in choice.candidates]

    def lines(*outcomes: str) -> list[str]:
        return remark_lines(named, lambda it: it.reasons if it.outcome in outcomes else [], 2)

    yield from listed(
        "Also within the budget:", lines("tied", "costlier"), Need.SPARE, _MOST_RIVALS
    )
    yield from listed(
        "Ruled out:",
        lines("excluded"),
        Need.MINOR if choice.winner else Need.ESSENTIAL,
        MOST_REASONS,
    )
