"""The reference pages keep up with the code."""

import re
from pathlib import Path

import pytest

from edge.records import fleet, results
from edge.records.board import Machine
from edge.records.raw import Stages
from edge.report.prometheus import METRICS

DOCS = Path(__file__).parents[2] / "docs"
RUN = "Document Power Row Latency Accuracy ClassScores Parity Soak StudyFigures"
RUN += " Against Check CommandRow Controlled Mistake Preprocessing Round Threshold"


@pytest.mark.parametrize(
    "record",
    [
        *(getattr(results, name) for name in RUN.split()),
        *(Machine, Stages, fleet.Fleet, fleet.Board, fleet.FleetVariant, fleet.Spread),
    ],
)
def test_every_json_field_is_described(record):
    text = "".join((DOCS / f"{page}.md").read_text() for page in ("json", "reports", "measure"))
    assert set(record.__struct_fields__) <= set(re.findall(r"[`.](\w+)(?=`)", text))


def test_the_metrics_listed_are_the_metrics_written():
    listed = re.findall(r"^\| `(edge_\w+)`", (DOCS / "reports.md").read_text(), re.MULTILINE)
    assert listed == list(METRICS)
