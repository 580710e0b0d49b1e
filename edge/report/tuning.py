"""A tuning for the terminal, and the lines that apply it in the user's own program."""

from collections.abc import Iterator

from msgspec.structs import replace

from edge.analyse.parity import evidence_of
from edge.board.cpufreq import CAP_FILE, GOVERNOR_FILE
from edge.records.choice import Saving, Trial, Tuning
from edge.records.results import Interval
from edge.report.choice import FROM_PEAK, bundle_statement, flag_notes
from edge.report.columns import TAIL_LATENCY, TOP1, phrases
from edge.report.day import day_advice, day_statement
from edge.report.parts import Statement
from edge.report.text import energy_note, figure, joules_per_image, variant_name
from edge.runtimes import RUNTIMES, is_switched_to_fp16
from edge.wording import counted, rate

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
    pace = f"at {rate(tuning.fps)}" if tuning.fps else "flat out"
    if (winner := tuning.winner) and (row := tuning.result):
        facts = [_costs(winner, tuning), *phrases(row, TAIL_LATENCY, TOP1)]
        details = [Statement(", ".join(facts))]
        if row.parity and row.parity.verdict == "pass":
            details.append(Statement(f"It {evidence_of(row, row.parity)}: it passes the 99% bar."))
        details += flag_notes(tuning.flags)
        headline = f"{pace.capitalize()}, run {_settings(winner)}"
        yield [Statement(headline, details, "good", is_bold=True)]
        yield from ([_saving(saving, tuning)] for saving in tuning.savings)
        if not tuning.savings:
            yield [
                Statement("Those are the runtime's defaults: nothing that was tried beats them.")
            ]
        if tuning.day and tuning.fps:
            yield [day_statement(tuning.day, tuning.fps, tuning.power)]
            yield list(day_advice(tuning.day, battery_wh=None))
    else:
        yield [Statement(f"No settings fit {pace}.", tone="bad", is_bold=True)]
    if ruled_out := _ruled_out(tuning):
        yield [Statement("Ruled out:", ruled_out, is_bold=True)]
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
    details = [Statement(_costs(default, tuning), tone="quiet")]
    if saving.energy is None:
        reasons = "; ".join(default.reasons)
        details.append(Statement(f"No saving can be given ({reasons}).", tone="warn"))
    else:
        details.append(Statement(_share(saving.energy, f"{tuning.power.basis} energy")))
        if saving.cpu_time:
            details.append(Statement(_share(saving.cpu_time, "CPU time")))
    return Statement(f"Against the defaults for {_settings(default)}:", details, is_bold=True)


def _share(saved: Interval, what: str) -> str:
    if abs(saved.value) < 0.001:
        return f"the same {what}, to within 0.1%"
    change = f"{abs(saved.value):.1%} {'less' if saved.value >= 0 else 'more'} {what}"
    if saved.low is None or saved.high is None:
        return f"{change}, from one round"
    spread = f"95% interval of the saving: {saved.low:z.1%} to {saved.high:z.1%}"
    return f"{change}{', a tie' if saved.low <= 0 <= saved.high else ''} ({spread})"


def _ruled_out(tuning: Tuning) -> list[str]:
    """A file that was never measured is named once, not for each of its settings."""
    lines = dict.fromkeys(
        f"{_settings(trial) if trial.rounds else variant_name(trial, [trial])}: "
        + "; ".join(trial.reasons)
        for trial in tuning.searched
        if trial.reasons
    )
    return list(lines)
