"""A tuning for the terminal, and the lines that apply it in the user's own program."""

from collections.abc import Iterator

from msgspec.structs import replace

from edge.analyse.naming import first_of, grouped, pace, variant_name
from edge.analyse.ranking import gap_in_words
from edge.analyse.tuning import complement
from edge.board.cpufreq import CAP_FILE, GOVERNOR_FILE
from edge.records.choice import Saving, Trial, Tuning
from edge.report.choice import (
    FROM_PEAK,
    MOST_REASONS,
    bundle_statements,
    flag_notes,
    program_statement,
    runtime_lines,
)
from edge.report.columns import TAIL_LATENCY, joules_per_image, phrases, quality_phrase
from edge.report.conclusion import passes_the_bar
from edge.report.day import day_advice, day_statement
from edge.report.parts import Need, Statement, listed
from edge.report.text import energy_note, figure
from edge.runtimes import RUNTIMES
from edge.wording import counted, rate

_POLICIES = "/sys/devices/system/cpu/cpufreq/policy*"


def with_snippets(tuning: Tuning) -> Tuning:
    if (winner := tuning.winner) is None:
        return tuning
    writes = {GOVERNOR_FILE: winner.governor, CAP_FILE: winner.max_mhz and 1000 * winner.max_mhz}
    shell = [f"echo {to} | sudo tee {_POLICIES}/{file}" for file, to in writes.items() if to]
    return replace(
        tuning, python=runtime_lines(winner, winner.file), shell="\n".join(shell) or None
    )


def tuning_paragraphs(tuning: Tuning) -> Iterator[list[Statement]]:
    at = f"at {pace(tuning.fps)}"
    if (winner := tuning.winner) and (row := tuning.result):
        facts = [_costs(winner, tuning), *phrases(row, TAIL_LATENCY), quality_phrase(row)]
        details = [
            Statement(", ".join(filter(None, facts))),
            *passes_the_bar(row),
            *flag_notes(tuning.flags),
        ]
        headline = f"{at.capitalize()}, run {_settings(winner)}"
        savings = [_saving(it, tuning, is_first=it is tuning.savings[0]) for it in tuning.savings]
        yield [
            Statement(headline, details, "" if tuning.flags else "good", is_bold=True),
            *(savings or [Statement("Those are the runtime's defaults, and nothing beat them.")]),
        ]
        if tuning.day and tuning.fps:
            day = day_statement(tuning.day, tuning.fps, tuning.power)
            yield [day, *day_advice(tuning.day, battery_wh=None)]
    else:
        yield [Statement(_no_winner(tuning, at), tone="bad", is_bold=True)]
    yield listed(
        "Ruled out:", _ruled_out(tuning), Need.USEFUL if winner else Need.ESSENTIAL, MOST_REASONS
    )
    yield list(_method(tuning))
    if tuning.bundle:
        yield bundle_statements(tuning.bundle)
    elif tuning.python:
        yield [program_statement(tuning.python)]
    if tuning.shell:
        yield [Statement(f"# In a shell, after each boot:\n{tuning.shell}", is_code=True)]


def _no_winner(tuning: Tuning, at: str) -> str:
    if {trial.status for trial in tuning.searched if trial.rounds} == {"invalid"}:
        return f"Every measurement {at} was spoiled, so no settings can be recommended."
    return f"No settings fit {at}."


def _method(tuning: Tuning) -> Iterator[Statement]:
    tried = counted(sum(trial.rounds > 0 for trial in tuning.searched), "setting")
    fresh = (
        f"; the figures are from {counted(tuning.winner.rounds, 'fresh round')}"
        if tuning.winner
        else ""
    )
    yield Statement(energy_note(tuning.power), tone="quiet")
    if tuning.extrapolated and tuning.fps:
        yield Statement(FROM_PEAK.format(rate=rate(tuning.fps)), tone="quiet", need=Need.USEFUL)
    need = Need.USEFUL if tuning.winner else Need.ESSENTIAL
    yield from (Statement(note, tone="quiet", need=need) for note in tuning.notes)
    method = f"Tried {tried}, with frames from {tuning.frames}{fresh}."
    yield Statement(method, tone="quiet", need=Need.SPARE)


def _settings(trial: Trial) -> str:
    parts = [variant_name(trial, [trial]), counted(trial.threads, "thread")]
    if RUNTIMES[trial.runtime].spins and trial.threads > 1:
        parts.append(f"spinning {'on' if trial.spinning else 'off'}")
    if trial.governor:
        parts.append(f"governor {trial.governor}")
    if trial.max_mhz:
        parts.append(f"capped at {trial.max_mhz} MHz")
    return ", ".join(parts)


def _costs(trial: Trial, tuning: Tuning) -> str:
    cost = joules_per_image(trial.energy_j_per_image, tuning.power.basis)
    cpu_ms = trial.cpu_ms_per_image
    return f"{cost}, {figure(cpu_ms.value if cpu_ms else None)} ms of CPU an image"


def _saving(saving: Saving, tuning: Tuning, is_first: bool) -> Statement:
    default = saving.default
    if saving.energy is None:
        reasons = [Statement(reason, tone="warn") for reason in default.reasons]
        details = [Statement("No saving can be given. With those defaults:", reasons, "warn")]
    else:
        gaps = [gap_in_words(complement(saving.energy), f"{tuning.power.basis} energy")]
        gaps += [gap_in_words(complement(saving.cpu_time), "CPU time")] if saving.cpu_time else []
        details = [Statement("; ".join(gaps))]
    need = Need.MINOR if saving.energy and not is_first else Need.ESSENTIAL
    return Statement(f"Against the defaults for {_settings(default)}:", details, need=need)


def _ruled_out(tuning: Tuning) -> list[str]:
    """A file that was never measured is named once, not for each of its settings."""
    named = grouped(
        (reason, _settings(trial) if trial.rounds else variant_name(trial, [trial]))
        for trial in tuning.searched
        for reason in trial.reasons
    )
    return [f"{first_of([*dict.fromkeys(names)], 2)}: {reason}" for reason, names in named.items()]
