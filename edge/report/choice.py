"""The pick, for the terminal."""

from collections.abc import Iterator, Sequence

from edge.records.choice import Candidate, Choice
from edge.records.results import Row
from edge.report.columns import MEMORY, TAIL_LATENCY, THROUGHPUT, TOP1, phrases
from edge.report.parts import Statement
from edge.report.text import (
    energy,
    energy_note,
    estimate_mark,
    figure,
    joules_per_image,
    pace,
    variant_name,
)

_CAMERA = "That includes ~{watts:g} W for the camera, estimated from the board's profile."
_NO_PROFILE = "These are a Pi 5's watts, estimated: `edge calibrate` fits this board's."
_EXTRAPOLATED = (
    "The run has no stream at {fps} fps, so this extrapolates from peak, without capture time. "
    "`edge run --fps {fps}` measures it."
)


def choice_paragraphs(choice: Choice) -> Iterator[list[Statement]]:
    yield [_winner(choice, choice.winner) if choice.winner else _no_winner(choice)]
    for heading, outcomes in (
        ("Not told apart from it:", ("tied",)),
        ("Lost:", ("costlier", "excluded")),
    ):
        if group := [_loser(it, choice) for it in choice.candidates if it.outcome in outcomes]:
            yield [Statement(heading, group, is_bold=True)]
    method = [Statement(f"Run {choice.run}. {energy_note(choice.power)}", tone="quiet")]
    if choice.extrapolated:
        method.append(Statement(_EXTRAPOLATED.format(fps=f"{choice.budget.fps:g}"), tone="warn"))
    yield method


def flag_notes(flags: Sequence[str]) -> list[Statement]:
    return [Statement(f"Note: {flag.removesuffix('.')}.", tone="warn") for flag in flags]


def _winner(choice: Choice, row: Row) -> Statement:
    best, fps = choice.candidates[0], choice.budget.fps
    facts = [f"{joules_per_image(best.energy_j_per_image, choice.power.basis)} at {pace(fps)}"]
    facts += phrases(row, THROUGHPUT) if fps is None else []
    facts += phrases(row, TAIL_LATENCY, MEMORY, TOP1)
    details = [Statement(row.file), Statement(", ".join(facts))]
    details += [*_battery(choice), *flag_notes(best.flags)]
    return Statement(f"Ship {variant_name(row)}", details, "good", is_bold=True)


def _battery(choice: Choice) -> Iterator[Statement]:
    if (battery := choice.battery) is None:
        return
    mark, images = estimate_mark(battery.basis), int(float(f"{battery.images:.3g}"))
    life = f"{mark}{figure(battery.hours)} hours and {mark}{images:,} images"
    draw = f"{energy(battery.power_w, battery.basis)} W, idle power included"
    yield Statement(f"{choice.budget.battery_wh:g} Wh gives {life} at {draw}")
    if battery.camera_w:
        yield Statement(_CAMERA.format(watts=battery.camera_w), tone="quiet")
    if choice.power.ranks_only:
        yield Statement(_NO_PROFILE, tone="quiet")


def _no_winner(choice: Choice) -> Statement:
    headline = "No variant fits." if choice.candidates else "The run measured nothing."
    details = []
    if miss := choice.nearest_miss:
        details.append(f"The nearest miss is {variant_name(miss)}: {'; '.join(miss.reasons)}.")
    return Statement(headline, details, "bad", is_bold=True)


def _loser(candidate: Candidate, choice: Choice) -> Statement:
    name = variant_name(candidate, choice.candidates)
    if joules := candidate.energy_j_per_image:
        name += f": {joules_per_image(joules, choice.power.basis)}"
    return Statement(name, [Statement(reason, tone="quiet") for reason in candidate.reasons])
