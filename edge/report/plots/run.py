"""Which plots a run's page has, by section. A plot with nothing to show is left out."""

from collections.abc import Sequence

from edge.analyse.arms import arms_of
from edge.analyse.ranking import fp32_over_int8
from edge.records.results import Document, Summary
from edge.report.page.entries import Entry, by_pace
from edge.report.parts import Plot
from edge.report.plots import bars, scatter, timeline, trends
from edge.report.plots.canvas import house_style


def run_plots(
    document: Document, entries: Sequence[Entry], history: Sequence[Summary]
) -> dict[str, list[Plot]]:
    paces = list(by_pace(entries).values())
    with house_style():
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
