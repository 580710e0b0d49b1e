"""A tuning for the terminal, and the lines that apply it in the user's own program."""

from collections.abc import Iterator
from importlib.util import find_spec

from msgspec.structs import replace

from edge.board.cpufreq import CAP_FILE, GOVERNOR_FILE
from edge.records.results import Interval
from edge.records.tuning import Saving, Trial, Tuning
from edge.report.terminal import Line
from edge.report.text import (
    basis_sentence,
    figure,
    joules_per_image,
    pace,
    tail_latency_phrase,
    variant_name,
)
from edge.wording import counted

_POLICIES = "/sys/devices/system/cpu/cpufreq/policy*"


def with_snippets(tuning: Tuning) -> Tuning:
    if (winner := tuning.winner) is None:
        return tuning
    writes = {GOVERNOR_FILE: winner.governor, CAP_FILE: winner.max_mhz and 1000 * winner.max_mhz}
    shell = [f"echo {to} | sudo tee {_POLICIES}/{file}" for file, to in writes.items() if to]
    return replace(tuning, python="\n".join(_python(winner)), shell="\n".join(shell) or None)


def tuning_lines(tuning: Tuning) -> Iterator[Line]:
    if tuning.winner and tuning.result:
        winner, row = tuning.winner, tuning.result
        yield 0, f"At {pace(tuning.fps)}, run {_settings(winner)}", "bold green"
        latency = f", {tail_latency_phrase(row)}" if row.latency_ms else ""
        accuracy = f", top-1 {row.accuracy.top1:.1%}" if row.accuracy else ""
        yield 2, _costs(winner, tuning) + latency + accuracy, ""
        yield from ((2, f"Note: {flag.removesuffix('.')}.", "yellow") for flag in tuning.flags)
        for saving in tuning.savings:
            yield from _saving(saving, tuning)
        if not tuning.savings:
            yield 0, "\nThose are the runtime's defaults: nothing that was tried beats them.", ""
    else:
        yield 0, f"No settings fit at {pace(tuning.fps)}.", "bold red"
    yield from _ruled_out(tuning)
    measured = sum(trial.rounds > 0 for trial in tuning.searched)
    fresh = f"; the figures are from {tuning.winner.rounds} fresh rounds" if tuning.winner else ""
    method = f"Tried {measured} settings, with frames from {tuning.frames}{fresh}."
    yield 0, f"\n{method} Energy is {basis_sentence(tuning.power)}.", "dim"
    yield from ((0, note, "dim") for note in tuning.notes)


def _python(winner: Trial) -> list[str]:
    if winner.runtime == "litert":
        package = "ai_edge_litert" if find_spec("ai_edge_litert") else "tflite_runtime"
        return [
            f"from {package}.interpreter import Interpreter",
            f"path = {winner.file!r}",
            f"interpreter = Interpreter(path, num_threads={winner.threads})",
            "interpreter.allocate_tensors()",
        ]
    spinning = f'"session.intra_op.allow_spinning", "{winner.spinning:d}"'
    return [
        "import os",
        'os.environ["ORT_DISABLE_TELEMETRY"] = "1"',
        "import onnxruntime",
        "options = onnxruntime.SessionOptions()",
        f"options.intra_op_num_threads = {winner.threads}",
        f"options.add_session_config_entry({spinning})",
        f"path = {winner.file!r}",
        'session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])',
    ]


def _settings(trial: Trial) -> str:
    parts = [variant_name(trial, [trial]), counted(trial.threads, "thread")]
    if trial.runtime == "onnxruntime" and trial.threads > 1:
        parts.append(f"spinning {'on' if trial.spinning else 'off'}")
    if trial.governor:
        parts.append(f"governor {trial.governor}")
    if trial.max_mhz:
        parts.append(f"capped at {trial.max_mhz} MHz")
    return ", ".join(parts)


def _costs(trial: Trial, tuning: Tuning) -> str:
    cost, cpu_ms = (
        joules_per_image(trial.energy_j_per_image, tuning.power.basis),
        trial.cpu_ms_per_image,
    )
    return f"{cost}, {figure(cpu_ms.value if cpu_ms else None)} ms of CPU an image"


def _saving(saving: Saving, tuning: Tuning) -> Iterator[Line]:
    default = saving.default
    yield 0, f"\nAgainst the defaults for {_settings(default)}:", "bold"
    yield 2, _costs(default, tuning), "dim"
    if saving.energy is None:
        yield 2, f"No saving can be given ({'; '.join(default.reasons)}).", "yellow"
        return
    yield 2, _share(saving.energy, f"{tuning.power.basis} energy"), ""
    if saving.cpu_time:
        yield 2, _share(saving.cpu_time, "CPU time"), ""


def _share(saved: Interval, what: str) -> str:
    change = f"{abs(saved.value):.1%} {'less' if saved.value >= 0 else 'more'} {what}"
    if saved.low is None or saved.high is None:
        return f"{change}, from one round"
    spread = f"95% interval of the saving: {saved.low:z.1%} to {saved.high:z.1%}"
    return f"{change}{', a tie' * (saved.low <= 0 <= saved.high)} ({spread})"


def _ruled_out(tuning: Tuning) -> Iterator[Line]:
    """A file that was never measured is named once, not for each of its settings."""
    lines = dict.fromkeys(
        f"{_settings(trial) if trial.rounds else variant_name(trial, [trial])}: "
        + "; ".join(trial.reasons)
        for trial in tuning.searched
        if trial.reasons
    )
    if lines:
        yield 0, "\nRuled out:", "bold"
    yield from ((2, line, "") for line in lines)
