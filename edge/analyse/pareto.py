"""The variants that no other beats in both energy and accuracy."""

from collections.abc import Sequence

from edge.analyse.ranking import is_fit
from edge.records.results import Row


def pareto_front(rows: Sequence[Row], fps: float | None) -> list[Row]:
    """Of the rows at this pace that are fit to ship, cheapest first."""
    points = [
        (row.energy_j_per_image.value, row.accuracy.top1, row)
        for row in rows
        if row.fps == fps and is_fit(row) and row.energy_j_per_image and row.accuracy
    ]
    front = []
    best_top1 = -1.0
    for _, top1, row in sorted(points, key=lambda point: (point[0], -point[1])):
        if top1 > best_top1:
            front.append(row)
            best_top1 = top1
    return front
