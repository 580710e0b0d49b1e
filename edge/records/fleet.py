"""One series across many boards."""

from msgspec import Struct

from edge.records.board import Basis
from edge.records.results import VariantId


class Board(Struct, frozen=True, kw_only=True):
    name: str  # its hostname, with its serial where hostnames are shared
    model: str
    basis: Basis
    run: str
    started: str
    temperature_c: float | None  # the highest in its run
    problems: list[str]


class Outlier(Struct, frozen=True):
    board: str
    value: float
    change: float  # value ÷ the median − 1


class Spread(Struct, frozen=True, kw_only=True):
    median: float
    least: float
    most: float
    by_board: dict[str, float]
    outliers: list[Outlier]


class FleetVariant(VariantId, frozen=True, kw_only=True):
    """One variant on the boards that share a model and a basis."""

    board_model: str
    basis: Basis
    energy_j_per_image: Spread
    throughput_ips: Spread


class Fleet(Struct, frozen=True, kw_only=True):
    series: str
    boards: list[Board]
    variants: list[FleetVariant]
