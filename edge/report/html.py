"""A report as one page that needs no network and no script."""

from collections.abc import Sequence

import jinja2

from edge import __version__
from edge.analyse.ranking import fp32_over_int8
from edge.analyse.studies import arms_of
from edge.records.fleet import Fleet
from edge.records.results import Document, Summary
from edge.report.page.entries import Entry, by_pace, entries_of
from edge.report.page.fleet import fleet_page
from edge.report.page.run import run_page
from edge.report.parts import Page, Plot
from edge.report.plots import bars, scatter, timeline, trends
from edge.report.plots.canvas import house_style
from edge.report.text import printable


def render(document: Document, history: Sequence[Summary] = ()) -> str:
    entries = entries_of(document)
    return as_html(run_page(document, entries, _run_plots(document, entries, history)))


def render_fleet(fleet: Fleet) -> str:
    with house_style():
        return as_html(fleet_page(fleet, bars.fleet_spread(fleet)))


def as_html(page: Page) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("edge.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return printable(environment.get_template("page.j2").render(page=page, version=__version__))


def _run_plots(
    document: Document, entries: Sequence[Entry], history: Sequence[Summary]
) -> dict[str, list[Plot]]:
    """By section. A plot with nothing to show is left out."""
    paces = list(by_pace(entries).values())
    with house_style():
        if document.commands:
            return {"Power and temperature": timeline.trace(document.raw, entries)}
        return {
            "Results": [plot for group in paces for plot in bars.cost(group)],
            "Trade-offs": [
                *(plot for group in paces for plot in scatter.pareto(group)),
                *scatter.against_macs(paces[0] if paces else []),
            ],
            "FP32 beside INT8": bars.int8_beside_fp32(fp32_over_int8(document, "throughput")),
            "Soak": timeline.soak(entries),
            "Latency": bars.latency(entries),
            "Memory": bars.memory(entries),
            "Power and temperature": timeline.trace(document.raw, entries),
            "Training": trends.training(arms_of(document)),
            "History": trends.history(document, entries, history),
        }
