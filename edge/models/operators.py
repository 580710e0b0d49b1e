"""What a runtime's profiler says about a model, in terms that hold for both."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct


class Operator(Struct, frozen=True):
    operator: str
    precision: str | None  # None where the profiler does not say
    is_conversion: bool = False  # it only changes a tensor's type
    in_xnnpack: bool | None = None  # None on ONNX Runtime


class Step(NamedTuple):
    operator: Operator
    times_ms: list[float]  # one for each run


class Trace(NamedTuple):
    steps: list[Step]
    in_float: Counter[str]  # the graph's operators that compute in floating point


def precision_of(dtypes: Iterable[str]) -> str | None:
    """Of an operator with these operands."""
    names = {"int8": "int8", "uint8": "int8", "float16": "fp16", "float": "fp32", "float32": "fp32"}
    return next((names[dtype] for dtype in dtypes if dtype in names), None)
