"""The look that all plots share, and the way from a figure to the page."""

import io
import math
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from unicodedata import east_asian_width

import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from edge.analyse.naming import variant_kind
from edge.records.results import Interval, Row
from edge.report.page.entries import Entry
from edge.report.parts import Plot
from edge.wording import one_line

INK = "#1c2430"
QUIET = "#5f6b7a"
GREY = "#b4bcc7"
RED = "#c83e28"
PALETTE = ("#2563a8", "#e08a1e", "#2a9270", "#9356a8", "#56b0dd", "#8a6237", "#d6679b", "#5f6b7a")
WIDTH_IN = 10.5
UNFIT = "not ranked"

_KIND_COLOURS = {
    "FP32": PALETTE[0],
    "INT8": PALETTE[1],
    "FP16": PALETTE[2],
    "FP32→FP16": PALETTE[4],
    "INT8→FP16": PALETTE[5],
    "FP16→FP16": "#14513d",
    "MIXED": PALETTE[3],
    "MIXED→FP16": PALETTE[6],
}
_WIDEST_NAME_EM = 19
_LEGEND_EM = 82  # the width of a figure
_LEGEND_KEY_EM = 4.8  # a swatch, and the gaps beside it
_STYLE = {
    "font.size": 9,
    "font.sans-serif": ["Arial", "Liberation Sans", "Helvetica", "DejaVu Sans"],
    "text.color": INK,
    "text.parse_math": False,  # a $ in a user's name is a dollar
    "svg.fonttype": "none",
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.titlesize": 9,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.formatter.useoffset": False,
    "grid.color": "#e9ecf0",
    "xtick.color": QUIET,
    "ytick.color": QUIET,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
}


@contextmanager
def house_style() -> Iterator[None]:
    """Ours alone, whatever the user's matplotlibrc says."""
    with matplotlib.style.context(_STYLE, after_reset=True), warnings.catch_warnings():
        # The browser draws the text, so matplotlib's own fonts need not have the glyph.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def new_figure(height_in: float, rows: int = 1, columns: int = 1, **options: Any) -> list[Axes]:
    figure = Figure(figsize=(WIDTH_IN, height_in), layout="constrained")
    return list(figure.subplots(rows, columns, squeeze=False, **options).flat)


def finish(axes: Axes, caption: str, legend: Mapping[str, Artist] | None = None) -> Plot:
    figure = axes.figure
    assert isinstance(figure, Figure)
    if legend:
        labels = list(legend)
        columns = max(1, int(_LEGEND_EM / (max(map(width_em, labels)) + _LEGEND_KEY_EM)))
        figure.legend(list(legend.values()), labels, loc="outside lower center", ncols=columns)
    text = io.StringIO()
    no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    # The salt makes a page repeatable, and keeps its plots' clip paths apart.
    salt = caption + "".join(each.get_text() for panel in figure.axes for each in panel.texts)
    with matplotlib.rc_context({"svg.hashsalt": salt}):
        figure.savefig(text, format="svg", metadata=no_metadata)
    svg = text.getvalue()
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    return Plot(re.sub(r">\s+<", "><", svg), caption)


def colour(entry: Entry) -> str:
    return kind_colour(entry.row) if entry.is_fit else GREY


def kind_colour(row: Row) -> str:
    return _KIND_COLOURS.get(variant_kind(row), INK)


def colour_legend(entries: Iterable[Entry]) -> dict[str, Artist]:
    colours = {variant_kind(it.row) if it.is_fit else UNFIT: colour(it) for it in entries}
    return swatches(dict(sorted(colours.items())))


def swatches(colours: Mapping[str, str]) -> dict[str, Artist]:
    return {label: Patch(color=each) for label, each in colours.items()}


def width_em(text: str) -> float:
    """A rough figure, since the reader's browser chooses the font."""
    wide = sum(each in "MWmw…→" or east_asian_width(each) in ("F", "W") for each in text)
    return 0.56 * len(text) + 0.44 * wide + 0.1 * sum(map(str.isupper, text))


def shorten(name: str) -> str:
    short = name = one_line(name)
    half = min(len(name) // 2, _WIDEST_NAME_EM)
    while width_em(short) > _WIDEST_NAME_EM:
        short = f"{name[: half - 1]}…{name[-half:]}"
        half -= 1
    return short


def short_variant(name: str, model: str) -> str:
    """Only the model's part of the name is cut, since the rest tells its variants apart."""
    return one_line(name).replace(one_line(model), shorten(model), 1)


def label(entry: Entry) -> str:
    return short_variant(entry.name, entry.row.model)


def ends(interval: Interval) -> tuple[float, float]:
    """An interval's ends, cut at zero. With one round they are the value itself."""
    if interval.low is None or interval.high is None:
        return interval.value, interval.value
    return max(interval.low, 0.0), interval.high


def segments(
    axes: Axes, pairs: Iterable[tuple[tuple[float, float], tuple[float, float]]], **style: Any
) -> None:
    """Many separate strokes as one line, which is far quicker to draw than one line each."""
    points = [point for pair in pairs for point in (*pair, (math.nan, math.nan))]
    axes.plot([x for x, _ in points], [y for _, y in points], solid_capstyle="butt", **style)


def scale_for(axis: Axis, values: Sequence[float]) -> None:
    """Logarithmic where the values span too much for a linear axis."""
    if min(values) <= 0 or (span := max(values) / min(values)) < 15:
        return
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if span < 300 else (1,)))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(_plain_number))


def signed_percent(value: float, _position: int) -> str:
    return f"{value:+g}%".replace("-", "−") if abs(value) > 1e-9 else "0"


def _plain_number(value: float, _position: int) -> str:
    return np.format_float_positional(value, precision=6, fractional=False, trim="-")
