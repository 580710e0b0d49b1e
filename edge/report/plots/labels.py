"""Names beside a scatter plot's points, placed so that they do not cover one another."""

from collections.abc import Sequence
from itertools import product

from matplotlib.axes import Axes
from matplotlib.transforms import Affine2D, Bbox

from edge.report.plots import canvas

_INCH_TO_PT = Affine2D().scale(72)
_SIZE_PT = 8
_CHARACTER_PT = 0.56 * _SIZE_PT
_MARKER_PT = 3
_SIDES = ((-1, 1), (0, 1), (1, -1), (0, -1), (1, 1), (-1, -1), (1, 0), (-1, 0))
_GAPS_PT = (6, 15, 25)


def place_labels(
    axes: Axes,
    labels: Sequence[tuple[str, tuple[float, float]]],
    points: Sequence[tuple[float, float]],
) -> None:
    """Each label takes the nearest free spot. One with no room is left out."""
    figure = axes.figure
    figure.draw_without_rendering()  # type: ignore[union-attr]
    to_pt = axes.transData + figure.dpi_scale_trans.inverted() + _INCH_TO_PT
    frame = (axes.transAxes + figure.dpi_scale_trans.inverted() + _INCH_TO_PT).transform_bbox(
        Bbox.unit()
    )
    taken = [_box(x, y, _MARKER_PT, _MARKER_PT) for x, y in to_pt.transform(points)]
    for text, point in labels:
        x, y = to_pt.transform(point)
        half_width, half_height = _CHARACTER_PT * len(text) / 2 + 1, _SIZE_PT / 2
        for gap, (right, up) in product(_GAPS_PT, _SIDES):
            offset = right * (gap + half_width), up * (gap + half_height)
            box = _box(x + offset[0], y + offset[1], half_width, half_height)
            is_inside = frame.contains(*box.min) and frame.contains(*box.max)
            if is_inside and not box.count_overlaps(taken):
                taken.append(box)
                _write(axes, text, point, offset, has_leader=gap > _GAPS_PT[0])
                break


def _box(x: float, y: float, half_width: float, half_height: float) -> Bbox:
    return Bbox.from_extents(x - half_width, y - half_height, x + half_width, y + half_height)


def _write(
    axes: Axes, text: str, point: tuple[float, float], offset: tuple[float, float], has_leader: bool
) -> None:
    leader = {"arrowstyle": "-", "color": canvas.QUIET, "linewidth": 0.5, "shrinkA": 0}
    axes.annotate(
        text,
        point,
        offset,
        textcoords="offset points",
        ha="center",
        va="center",
        size=_SIZE_PT,
        zorder=5,
        in_layout=False,
        bbox={"boxstyle": "square,pad=0", "facecolor": "#ffffffc0", "linewidth": 0},
        arrowprops=leader if has_leader else None,
    )
