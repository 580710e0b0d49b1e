"""A report as one page that needs no network and no script."""

from collections.abc import Callable, Sequence
from functools import partial

import jinja2

from edge import __version__
from edge.analyse.ranking import fp32_over_int8
from edge.analyse.studies import arms_of
from edge.records.fleet import Fleet
from edge.records.results import Document, Summary
from edge.report.page.entries import Entry, by_pace, entries_of
from edge.report.page.fleet import fleet_page
from edge.report.page.gallery import Album
from edge.report.page.run import PlotName, run_page
from edge.report.parts import Page, Plot, split_at_code
from edge.report.plots import bars, scatter, timeline, trends
from edge.report.plots.canvas import house_style
from edge.wording import printable


def render(document: Document, history: Sequence[Summary] = (), album: Album | None = None) -> str:
    """Without `album`, the page holds no photo."""
    with house_style():
        page = run_page(document, entries_of(document), partial(_plots, document, history), album)
    return as_html(page)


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
    template = environment.get_template("page.j2")
    return printable(template.render(page=page, version=__version__, split_at_code=split_at_code))


def _plots(
    document: Document, history: Sequence[Summary], name: PlotName, entries: Sequence[Entry]
) -> list[Plot]:
    """A plot with nothing to show is left out."""
    paces = list(by_pace(entries).values())
    plotters: dict[PlotName, Callable[[], list[Plot]]] = {
        "pareto": lambda: [plot for group in paces for plot in scatter.pareto(group)],
        "cost": lambda: [plot for group in paces for plot in bars.cost(group)],
        "int8": lambda: bars.int8_beside_fp32(entries, fp32_over_int8(document, "throughput")),
        "soak": lambda: timeline.soak(entries),
        "latency": lambda: bars.latency(entries),
        "memory": lambda: bars.memory(entries),
        "macs": lambda: scatter.against_macs(paces[0]),
        "history": lambda: trends.history(document, entries, history),
        "training": lambda: trends.training(arms_of(document)),
        "trace": lambda: timeline.trace(document.raw, entries),
    }
    return plotters[name]()
