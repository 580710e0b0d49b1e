"""The report of one run, section by section."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType

from edge.analyse.ranking import rank
from edge.analyse.studies import arms_of
from edge.records.results import Document
from edge.report.columns import check_status, results_for
from edge.report.commands import command_conclusions, command_table
from edge.report.conclusion import conclusions, notes, problems
from edge.report.page import results
from edge.report.page.entries import Entry
from edge.report.page.studies import arm_tables, study_tables
from edge.report.parts import Cell, Page, Plot, Section, Statement, Table
from edge.report.text import energy_note, idle_note, is_estimate, utc_time
from edge.wording import counted

_NO_FIGURES = "No variant gave figures that can be relied on."


def run_page(
    document: Document,
    entries: Sequence[Entry],
    plots: Mapping[str, Sequence[Plot]] = MappingProxyType({}),
) -> Page:
    """`plots` is keyed by section title. Formats with no pictures leave it out."""
    tables = _tables(document, entries)
    sheets = {"Accuracy": results.class_sheets(entries)}
    facts = {"Method": _method_facts(document)}
    sections = (
        Section(title, own, plots.get(title, ()), sheets.get(title, ()), facts.get(title, {}))
        for title, own in tables.items()
    )
    machine = document.machine
    return Page(
        title=document.name,
        subtitle=f"{machine.board} ({machine.hostname}), {utc_time(document.started)}",
        basis=energy_note(document.power),
        conclusion=list((command_conclusions if document.commands else conclusions)(document))
        or [Statement(_NO_FIGURES)],
        problems=_problems(document),
        sections=[section for section in sections if section],
        highlights=_highlights(document),
        notes=notes(document),
    )


def _tables(document: Document, entries: Sequence[Entry]) -> dict[str, list[Table]]:
    if document.commands:
        return {"Results": command_table(entries), "Power and temperature": [], "Method": []}
    return {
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


def _problems(document: Document) -> list[Statement]:
    found = [Statement(problem, tone="warn") for problem in problems(document)]
    if check := document.check:
        found.insert(0, Statement(check.headline, check.details, check_status(check).tone))
    return found


def _highlights(document: Document) -> dict[str, Cell]:
    """The figures of the variant that the conclusion opens with."""
    if not (rankings := rank(document)):
        return {}
    row = rankings[0].cheapest
    return {
        it.highlight: cell for it in results_for([row]) if it.highlight and (cell := it.cell(row))
    }


def _method_facts(document: Document) -> dict[str, str]:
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
    if document.commands:
        del facts["Frames"], facts["Accuracy"]
    return facts | _machine(document)


def _energy(document: Document) -> str:
    power, meter = document.power, document.raw.plan.meter
    how = (
        "No sensor was read: watts come from the worker's CPU time and the board profile's curve."
        if is_estimate(power.basis)
        else f"Power was sampled every {1000 * meter.period_s:.0f} ms and integrated between the "
        "worker's own start and end marks."
    )
    return f"{energy_note(power)} {how}{idle_note(power)}"


def _windows(document: Document) -> str:
    plan = document.raw.plan
    if plan.soak:
        return (
            f"Each variant ran flat out for {plan.window_s:g} s in a process of its own. "
            "Throttling is the result here, so it spoils nothing."
        )
    counts = {row.rounds for row in document.results if row.rounds} or {0}
    rounds = ("Up to " if len(counts) > 1 else "") + counted(max(counts), "round")
    return (
        f"{rounds} of {plan.window_s:g} s "
        "windows. Variants take turns in a balanced order, each in a new process. "
        "Figures pool the clean windows: one spoiled by heat, the supply, the "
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
