"""The report of one run, section by section."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType

from edge.analyse.arms import arms_of
from edge.analyse.ranking import rank
from edge.errors import ExitCode
from edge.records.results import Document
from edge.report import remarks
from edge.report.conclusion import conclusions
from edge.report.page import results
from edge.report.page.classes import class_sheets
from edge.report.page.entries import Entry
from edge.report.page.method import method_facts, utc_time
from edge.report.page.parts import Cell, Page, Plot, Section, Statement, Tone, with_margin
from edge.report.page.studies import arm_tables, study_tables
from edge.report.text import basis_sentence, figure, tail_latency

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
        notes=remarks.notes(document),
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
    return [Statement(problem, tone="warn") for problem in remarks.problems(document)]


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
