"""A tuning for the terminal, and the lines that apply it in the user's own program."""

from collections.abc import Iterator

from msgspec.structs import replace

from edge.analyse.naming import first_of, grouped, variant_name
from edge.analyse.parity import evidence_of
from edge.analyse.ranking import gap_in_words
from edge.board.cpufreq import CAP_FILE, GOVERNOR_FILE
from edge.records.choice import Saving, Trial, Tuning
from edge.records.results import Interval
from edge.report.choice import FROM_PEAK, bundle_statement, flag_notes, listed
from edge.report.columns import TAIL_LATENCY, joules_per_image, phrases, quality_phrase
from edge.report.day import day_advice, day_statement
from edge.report.parts import Statement
from edge.report.text import energy_note, figure
from edge.runtimes import RUNTIMES, is_switched_to_fp16
from edge.wording import counted, rate, sentence

_POLICIES = "/sys/devices/system/cpu/cpufreq/policy*"


def with_snippets(tuning: Tuning) -> Tuning:
    if (winner := tuning.winner) is None:
        return tuning
    writes = {GOVERNOR_FILE: winner.governor, CAP_FILE: winner.max_mhz and 1000 * winner.max_mhz}
    shell = [f"echo {to} | sudo tee {_POLICIES}/{file}" for file, to in writes.items() if to]
    is_fp16 = is_switched_to_fp16(winner.runtime, winner.arithmetic)
    python = RUNTIMES[winner.runtime].program(winner.file, winner.threads, winner.spinning, is_fp16)
    return replace(tuning, python="\n".join(python), shell="\n".join(shell) or None)


def tuning_paragraphs(tuning: Tuning) -> Iterator[list[Statement]]:
    pace = f"at {rate(tuning.fps)}" if tuning.fps else "at peak"
    if (winner := tuning.winner) and (row := tuning.result):
        facts = [_costs(winner, tuning), *phrases(row, TAIL_LATENCY), quality_phrase(row)]
        details = [Statement(", ".join(filter(None, facts)))]
        if row.parity and row.parity.verdict == "pass":
            evidence = evidence_of(row, row.parity, is_brief=True)
            details.append(Statement(f"It passes the 99% bar: it {evidence}."))
        details += flag_notes(tuning.flags)
        headline = f"{pace.capitalize()}, run {_settings(winner)}"
        yield [Statement(headline, details, "" if tuning.flags else "good", is_bold=True)]
        yield [_saving(saving, tuning) for saving in tuning.savings]
        if not tuning.savings:
            yield [
                Statement("Those are the runtime's defaults: nothing that was tried beats them.")
            ]
        if tuning.day and tuning.fps:
            day = day_statement(tuning.day, tuning.fps, tuning.power)
            yield [day, *day_advice(tuning.day, battery_wh=None)]
    else:
        yield [Statement(f"No settings fit {pace}.", tone="bad", is_bold=True)]
    yield listed("Ruled out:", _ruled_out(tuning))
    measured = sum(trial.rounds > 0 for trial in tuning.searched)
    fresh = f"; the figures are from {counted(winner.rounds, 'fresh round')}" if winner else ""
    method = f"Tried {counted(measured, 'setting')}, with frames from {tuning.frames}{fresh}."
    notes = [f"{method} {energy_note(tuning.power)}", *tuning.notes]
    notes += [FROM_PEAK.format(rate=rate(tuning.fps))] if tuning.extrapolated and tuning.fps else []
    yield [Statement(note, tone="quiet") for note in notes]
    if tuning.bundle:
        yield [bundle_statement(tuning.bundle)]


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


def _saving(saving: Saving, tuning: Tuning) -> Statement:
    default = saving.default
    if saving.energy is None:
        reasons = [Statement(sentence(reason), tone="warn") for reason in default.reasons]
        details = [Statement("No saving can be given.", tone="warn"), *reasons]
    else:
        gaps = [_gap(saving.energy, f"{tuning.power.basis} energy")]
        gaps += [_gap(saving.cpu_time, "CPU time")] if saving.cpu_time else []
        details = [Statement("; ".join(gaps))]
    return Statement(f"Against the defaults for {_settings(default)}:", details, is_bold=True)


def _gap(saved: Interval, what: str) -> str:
    ends = () if saved.low is None or saved.high is None else (1 - saved.high, 1 - saved.low)
    return gap_in_words(Interval(1 - saved.value, *ends), what)


def _ruled_out(tuning: Tuning) -> list[str]:
    """A file that was never measured is named once, not for each of its settings."""
    named = grouped(
        (reason, _settings(trial) if trial.rounds else variant_name(trial, [trial]))
        for trial in tuning.searched
        for reason in trial.reasons
    )
    return [f"{first_of([*dict.fromkeys(names)], 2)}: {reason}" for reason, names in named.items()]
