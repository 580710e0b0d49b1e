"""The report of one run: what to ship, what it costs and what it gets wrong, and then the rest.

Sections in a row that have one title stand under one heading.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Literal

from edge.analyse.ranking import rank
from edge.analyse.studies import arms_of
from edge.records.results import Document
from edge.report.columns import check_status, results_for
from edge.report.commands import command_conclusions, command_table
from edge.report.conclusion import answers, conclusions, notes, warnings
from edge.report.page import classifiers, detectors, results
from edge.report.page.entries import Entry, by_task
from edge.report.page.gallery import Album
from edge.report.page.studies import arm_tables, study_tables
from edge.report.parts import Cell, Page, Plot, Section, Statement
from edge.report.text import idle_note, is_estimate, run_energy_note, utc_time
from edge.tasks.classify import Classify
from edge.wording import counted

PlotName = Literal[
    "pareto", "cost", "int8", "soak", "latency", "memory", "macs", "history", "training", "trace"
]
Plotter = Callable[[PlotName, Sequence[Entry]], Sequence[Plot]]

_SHIP, _COST, _WRONG = "What to ship", "What it costs", "What it gets wrong"


def run_page(
    document: Document,
    entries: Sequence[Entry],
    plot: Plotter = lambda name, entries: (),
    album: Album | None = None,
) -> Page:
    """A format with no pictures gives no `plot`. Photos are read only through `album`."""
    first, *rest = _sections(document, entries, plot, album)
    machine = document.machine
    return Page(
        title=document.name,
        subtitle=f"{machine.board} ({machine.hostname}), {utc_time(document.started)}",
        basis=run_energy_note(document),
        conclusion=list((command_conclusions if document.commands else conclusions)(document)),
        problems=_problems(document),
        sections=[first, *filter(None, rest)],
        highlights=_highlights(document),
        notes=notes(document),
    )


def _sections(
    document: Document, entries: Sequence[Entry], plot: Plotter, album: Album | None
) -> Iterator[Section]:
    """The conclusion goes under the first one's title."""
    facts = _method_facts(document)
    if document.commands:
        yield Section(_COST, command_table(entries))
        yield Section("Method", plots=plot("trace", entries), facts=facts)
        return
    yield Section(_SHIP)
    yield from _for_each_task(entries, lambda own: _choice(own, plot))
    yield from _for_each_task(entries, lambda own: _costs(document, own, plot))
    yield from _for_each_task(entries, lambda own: _errors(document, own, album))
    yield Section("History", plots=plot("history", entries))
    yield Section("Training", arm_tables(arms_of(document)), plot("training", entries))
    yield Section("Method", results.condition_tables(entries), plot("trace", entries), facts=facts)
    classifying = [entry for entry in entries if entry.row.task == Classify.name]
    yield Section("Beside published studies", study_tables(document, classifying))


def _for_each_task(
    entries: Sequence[Entry], sections_of: Callable[[Sequence[Entry]], Iterator[Section]]
) -> Iterator[Section]:
    """Models of different tasks are no alternatives, so they share no table or plot."""
    tasks = by_task(entries)
    for words, own in tasks.items():
        lead = f"{words.models}: " if len(tasks) > 1 else ""
        for section in sections_of(own):
            tables = [replace(it, title=lead + it.title) for it in section.tables]
            plots = [replace(it, caption=lead + it.caption) for it in section.plots]
            yield replace(section, tables=tables, plots=plots)


def _choice(entries: Sequence[Entry], plot: Plotter) -> Iterator[Section]:
    yield Section(_SHIP, results.cost_tables(entries), plot("pareto", entries))
    yield Section(_SHIP, results.verdict_tables(entries))


def _costs(document: Document, entries: Sequence[Entry], plot: Plotter) -> Iterator[Section]:
    yield Section(_COST, plots=plot("cost", entries))
    yield Section(_COST, results.int8_tables(document, entries), plot("int8", entries))
    yield Section(_COST, results.soak_tables(entries), plot("soak", entries))
    yield Section(_COST, results.latency_tables(entries), plot("latency", entries))
    yield Section(_COST, plots=[*plot("memory", entries), *plot("macs", entries)])


def _errors(document: Document, entries: Sequence[Entry], album: Album | None) -> Iterator[Section]:
    yield Section(_WRONG, classifiers.mistake_tables(entries, has_photos=bool(album)))
    if album:
        yield from classifiers.mistake_galleries(_WRONG, entries, album)
    yield Section(_WRONG, classifiers.accuracy_tables(entries) + detectors.map_tables(entries))
    yield from detectors.box_galleries(_WRONG, document.raw, entries, album)
    sheets = classifiers.class_sheets(entries) + detectors.class_sheets(entries)
    yield Section(_WRONG, sheets=sheets)


def _problems(document: Document) -> list[Statement]:
    found = warnings(document)
    if check := document.check:
        found.insert(0, Statement(check.headline, check.details, check_status(check).tone))
    return found


def _highlights(document: Document) -> dict[str, Cell]:
    """The figures of the variant that the conclusion opens with."""
    if not (rankings := rank(document)):
        return {}
    row = rankings[0].cheapest if document.commands else answers(document)[0].row
    return {
        it.highlight: cell
        for it in results_for(document.results)
        if it.highlight and (cell := it.cell(row))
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
    if plan.accuracy_only:
        del facts["Energy"], facts["Windows"], facts["Frames"]
    return facts | _machine(document)


def _energy(document: Document) -> str:
    power, meter = document.power, document.raw.plan.meter
    how = (
        "No sensor was read: watts come from the process's CPU time and the board profile's curve."
        if is_estimate(power.basis)
        else f"Power was read every {1000 * meter.period_s:.0f} ms, and summed over each window."
    )
    return f"{run_energy_note(document)} {how}{idle_note(power)}"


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
