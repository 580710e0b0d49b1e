"""The report of one run, section by section."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from types import MappingProxyType

from edge.analyse.arms import arms_of
from edge.analyse.ranking import rank
from edge.errors import ExitCode
from edge.records.results import Document
from edge.report.conclusion import conclusions, notes, problems
from edge.report.page import results
from edge.report.page.classes import class_sheets
from edge.report.page.entries import Entry
from edge.report.page.studies import arm_tables, study_tables
from edge.report.parts import Cell, Page, Plot, Section, Statement, Tone, with_margin
from edge.report.text import basis_sentence, energy, figure, tail_latency
from edge.wording import counted

_CHECK_TONES: dict[int, Tone] = {ExitCode.OK: "good", ExitCode.NO_VERDICT: "warn"}


def run_page(
    document: Document,
    entries: Sequence[Entry],
    plots: Mapping[str, Sequence[Plot]] = MappingProxyType({}),
) -> Page:
    """`plots` is keyed by section title. Formats with no pictures leave it out."""
    tables = {
        "Results": results.cost_tables(entries),
        "Study arms": arm_tables(arms_of(document)),
        "Trade-offs": [],
        "FP32 beside INT8": results.int8_tables(document, entries),
        "Soak": results.soak_tables(entries),
        "Latency": results.latency_tables(entries),
        "Memory": [],
        "Power and temperature": [],
        "Accuracy": results.accuracy_tables(entries),
        "Training": [],
        "History": [],
        "In the studies' terms": study_tables(document, entries),
        "Method": results.condition_tables(entries),
    }
    sheets = {"Accuracy": class_sheets(entries)}
    facts = {"Method": method_facts(document)}
    sections = (
        Section(title, own, plots.get(title, ()), sheets.get(title, ()), facts.get(title, {}))
        for title, own in tables.items()
    )
    machine = document.machine
    return Page(
        title=document.name,
        subtitle=f"{machine.board} ({machine.hostname}), {utc_time(document.started)}",
        basis=f"Energy is {basis_sentence(document.power)}.",
        conclusion=_conclusion(document),
        problems=[*_verdict(document), *_problems(document)],
        sections=[section for section in sections if section],
        highlights=_highlights(document),
        notes=notes(document),
    )


def _conclusion(document: Document) -> list[Statement]:
    groups: list[list[str]] = []
    for line in conclusions(document):
        if line.startswith("  ") and groups:
            groups[-1].append(line.strip())
        else:
            groups.append([line])
    statements = [Statement(text, details) for text, *details in groups]
    return statements or [Statement("No variant gave figures that can be relied on.")]


def _verdict(document: Document) -> list[Statement]:
    if (check := document.check) is None:
        return []
    return [Statement(check.headline, check.details, _CHECK_TONES.get(check.exit_code, "bad"))]


def _problems(document: Document) -> list[Statement]:
    return [Statement(problem, tone="warn") for problem in problems(document)]


def _highlights(document: Document) -> dict[str, Cell]:
    """The figures of the variant that the conclusion opens with."""
    if not (rankings := rank(document)):
        return {}
    row = rankings[0].cheapest
    cells = {
        "joules per image": with_margin(row.energy_j_per_image, row.basis),
        "images per second": with_margin(row.throughput_ips),
        "ms latency, p99": Cell(*tail_latency(row)) if row.latency_ms else None,
        "MB peak memory": Cell(figure(row.peak_rss_mb, digits=2)),
        "top-1 accuracy": results.top1(row),
    }
    return {label: cell for label, cell in cells.items() if cell}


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
