"""A run set against another run, or against its series' baseline."""

from typing import Literal

from msgspec import Struct

from edge.records.results import VariantId

Metric = Literal["energy_j_per_image", "throughput_ips", "peak_rss_mb", "accuracy"]
Verdict = Literal[
    "failed", "missing", "regression", "no verdict", "improvement", "unchanged", "new"
]


class Change(Struct, frozen=True, kw_only=True):
    metric: Metric
    before: float
    after: float
    change: float  # after ÷ before − 1; for accuracy, after − before
    noise: float  # a change up to this size is not significant
    verdict: Verdict


class VariantComparison(VariantId, frozen=True, kw_only=True):
    verdict: Verdict
    changes: list[Change]
    problems: list[str]


class Comparison(Struct, frozen=True, kw_only=True):
    run: str
    baseline: list[str]
    verdict: Verdict
    variants: list[VariantComparison]
    differences: list[str]  # in the board, its software and the model files
