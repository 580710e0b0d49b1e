"""A loaded model and its profile, as every runtime presents them."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from msgspec import Struct
from numpy.typing import NDArray

Array = NDArray[Any]


class Session(NamedTuple):
    """`input` and `outputs` give views of the runtime's buffers. Drop them before `invoke`."""

    input: Callable[[], Array]
    invoke: Callable[[], object]
    outputs: list[Callable[[], Array]]  # one for each of Model.outputs


class Operator(Struct, frozen=True):
    operator: str
    precision: str | None  # None where the profiler does not say
    is_conversion: bool = False  # it only changes a tensor's type
    in_xnnpack: bool | None = None  # None where the runtime does not use it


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
