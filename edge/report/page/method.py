"""How and where a run's figures were taken."""

from datetime import UTC, datetime

from edge.records.results import Document
from edge.report.text import basis_sentence, energy
from edge.wording import counted


def method_facts(document: Document) -> dict[str, str]:
    plan = document.raw.plan
    width, height = plan.frame_size
    facts = {
        "Energy": _energy(document),
        "Windows": _windows(document),
        "Frames": f"{document.frames} at {width}×{height}.",
        "Accuracy": (
            f"Taken on {plan.data}, outside the timed windows, through the same preprocessing."
            if plan.data
            else "Not measured: the run had no labelled images (--data)."
        ),
    }
    return facts | _machine(document)


def utc_time(started: str) -> str:
    """A report is read elsewhere, so it does not use this machine's time zone."""
    return datetime.fromisoformat(started).astimezone(UTC).strftime("%Y-%m-%d %H:%M UTC")


def _energy(document: Document) -> str:
    power, meter = document.power, document.raw.plan.meter
    how = (
        "No sensor was read: watts come from the worker's CPU time and the board profile's curve."
        if power.basis == "estimated"
        else f"Power was sampled every {1000 * meter.period_s:.0f} ms and integrated between the "
        "worker's own start and end marks."
    )
    idle = "" if power.idle_w is None else f" Idle: {energy(power.idle_w, power.basis)} W."
    return f"Energy is {basis_sentence(power)}. {how}{idle}"


def _windows(document: Document) -> str:
    plan = document.raw.plan
    if plan.soak:
        return (
            f"Each variant ran flat out for {plan.window_s:g} s in a process of its own. "
            "Throttling is the result here, so it spoils nothing."
        )
    counts = {row.rounds for row in document.results if row.rounds} or {0}
    rounds = "Up to " * (len(counts) > 1) + counted(max(counts), "round")
    return (
        f"{rounds} of {plan.window_s:g} s "
        "windows. Variants take turns in rotating order, each in a new process, with idle windows "
        "between rounds. Figures pool the clean windows: one spoiled by heat, the supply, the "
        "sensor or other load is left out. Intervals are 95%, across rounds."
    )


def _machine(document: Document) -> dict[str, str]:
    machine = document.machine
    system = {
        "": machine.os,
        "kernel ": machine.kernel,
        "governor ": machine.governor,
        "firmware ": machine.firmware,
    }
    return {
        "Machine": (
            f"{machine.board} ({machine.hostname}), {machine.cores} cores, "
            f"{machine.memory_mb:,.0f} MB."
        ),
        "System": ", ".join(term + value for term, value in system.items() if value) + ".",
        "Packages": ", ".join(f"{name} {version}" for name, version in machine.packages.items()),
        "Run": f"{document.id}, started {utc_time(document.started)}, {document.status}.",
    }
