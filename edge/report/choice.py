"""The pick, for the terminal."""

from collections.abc import Iterator

from edge.records.choice import Candidate, Choice
from edge.records.results import Row
from edge.report.terminal import Line
from edge.report.text import (
    basis_sentence,
    energy,
    figure,
    joules_per_image,
    pace,
    tail_latency_phrase,
    variant_name,
)

_EXTRAPOLATED = (
    "The run has no stream at {fps} fps, so this extrapolates from peak, without capture time. "
    "`edge run --fps {fps}` measures it."
)


def choice_lines(choice: Choice) -> Iterator[Line]:
    yield from _winner(choice, choice.winner) if choice.winner else _no_winner(choice)
    for outcomes, heading in (
        (("tied",), "Not told apart from it"),
        (("costlier", "excluded"), "Lost"),
    ):
        group = [each for each in choice.candidates if each.outcome in outcomes]
        if group:
            yield 0, f"\n{heading}:", "bold"
        for candidate in group:
            yield 2, _name_and_cost(candidate, choice), ""
            yield from ((4, reason, "dim") for reason in candidate.reasons)
    yield 0, f"\nRun {choice.run}. Energy is {basis_sentence(choice.power)}.", "dim"
    if choice.extrapolated:
        fps = f"{choice.budget.fps:g}"
        yield 0, _EXTRAPOLATED.format(fps=fps), "yellow"


def _winner(choice: Choice, row: Row) -> Iterator[Line]:
    best = choice.candidates[0]
    yield 0, f"Ship {variant_name(row)}", "bold green"
    yield 2, row.file, ""
    cost = joules_per_image(best.energy_j_per_image, choice.power.basis)
    facts = [f"{cost} at {pace(choice.budget.fps)}"]
    if row.throughput_ips and choice.budget.fps is None:
        facts.append(f"{figure(row.throughput_ips.value)} img/s")
    if row.latency_ms:
        facts += [tail_latency_phrase(row), f"{figure(row.peak_rss_mb, 2)} MB"]
    if row.accuracy:
        facts.append(f"top-1 {row.accuracy.top1:.1%}")
    yield 2, ", ".join(facts), ""
    if battery := choice.battery:
        basis = battery.basis
        mark = "~" if basis == "estimated" else ""
        life = (
            f"{mark}{figure(battery.hours)} hours and {mark}{int(float(f'{battery.images:.3g}')):,}"
        )
        draw = f"{energy(battery.power_w, basis)} W, idle power included"
        yield 2, f"{choice.budget.battery_wh:g} Wh gives {life} images at {draw}", ""
        if battery.camera_w:
            camera = f"~{battery.camera_w:g} W for the camera"
            yield 2, f"That includes {camera}, estimated from the board's profile.", "dim"
        if choice.power.ranks_only:
            yield (
                2,
                "These are a Pi 5's watts, estimated: `edge calibrate` fits this board's.",
                "dim",
            )
    yield from ((2, f"Note: {flag.removesuffix('.')}.", "yellow") for flag in best.flags)


def _no_winner(choice: Choice) -> Iterator[Line]:
    yield 0, "No variant fits." if choice.candidates else "The run measured nothing.", "bold red"
    if nearest := choice.nearest_miss:
        yield 2, f"The nearest miss is {variant_name(nearest)}: {'; '.join(nearest.reasons)}.", ""


def _name_and_cost(candidate: Candidate, choice: Choice) -> str:
    name = variant_name(candidate, choice.candidates)
    joules = candidate.energy_j_per_image
    return f"{name}: {joules_per_image(joules, choice.power.basis)}" if joules else name
