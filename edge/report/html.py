"""A report as one page that needs no network and no script."""

from collections.abc import Sequence

import jinja2

from edge import __version__
from edge.records.fleet import Fleet
from edge.records.results import Document, Summary
from edge.report.page.entries import entries_of
from edge.report.page.fleet import fleet_page
from edge.report.page.run import run_page
from edge.report.parts import Page
from edge.report.plots.fleet import fleet_plots
from edge.report.plots.run import run_plots
from edge.report.text import printable


def render(document: Document, history: Sequence[Summary] = ()) -> str:
    entries = entries_of(document)
    return as_html(run_page(document, entries, run_plots(document, entries, history)))


def render_fleet(fleet: Fleet) -> str:
    return as_html(fleet_page(fleet, fleet_plots(fleet)))


def as_html(page: Page) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("edge.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return printable(environment.get_template("page.j2").render(page=page, version=__version__))
