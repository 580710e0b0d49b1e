"""What variants are called, wherever one is named. The daemon imports this: keep it light."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, TypeVar

from edge.records.raw import COMMAND
from edge.records.results import Row, VariantId
from edge.runtimes import RUNTIMES, is_switched_to_fp16
from edge.wording import counted, one_line, printable, rate

K = TypeVar("K")
V = TypeVar("V")
Named = TypeVar("Named", bound=Row | VariantId)


def pace(fps: float | None) -> str:
    return "peak" if fps is None else rate(fps)


class Computed(Protocol):
    @property
    def runtime(self) -> str: ...
    @property
    def precision(self) -> str: ...
    @property
    def arithmetic(self) -> str: ...


def variant_kind(variant: Computed) -> str:
    """The file's precision, and then the arithmetic if it was switched: INT8, or FP32→FP16."""
    is_fp16 = is_switched_to_fp16(variant.runtime, variant.arithmetic)
    return variant.precision.upper() + ("→FP16" if is_fp16 else "")


def variant_name(row: Row | VariantId, among: Sequence[Row | VariantId] = ()) -> str:
    """A row's name. Threads and pace are left out where all of `among` share them."""
    if row.runtime == COMMAND:
        return f"`{one_line(row.model)}`"
    name = f"{printable(row.model)} {variant_kind(row)} on {RUNTIMES[row.runtime].title}"
    if len({other.threads for other in among}) != 1:
        name += f", {counted(row.threads, 'thread')}"
    if row.fps is not None and len({other.fps for other in among}) != 1:
        name += f", {pace(row.fps)}"
    return name


def grouped(pairs: Iterable[tuple[K, V]]) -> dict[K, list[V]]:
    groups: dict[K, list[V]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups


def names_of(some: Sequence[Named], rows: Sequence[Named], most_named: int | None = None) -> str:
    """A model's name stands for its variants where there are several, and all are meant."""
    if len(some) == len(rows) > 1:
        return "All variants"
    has_streams = any(row.fps for row in rows)
    meant, total = (Counter(row.model for row in each) for each in (some, rows))
    names = (
        printable(row.model)
        if meant[row.model] == total[row.model] > 1
        else variant_name(row, rows) + (", at peak" if has_streams and row.fps is None else "")
        for row in some
    )
    return first_of(list(dict.fromkeys(names)), most_named)


def subjects_of(
    rows: Sequence[Named], remarks_of: Callable[[Named], list[str]], most_named: int | None = None
) -> dict[str, str]:
    """Each remark once, with the variants that it concerns."""
    concerned = grouped(
        (printable(remark), row) for row in rows for remark in dict.fromkeys(remarks_of(row))
    )
    return {remark: names_of(some, rows, most_named) for remark, some in concerned.items()}


def remark_lines(
    rows: Sequence[Named], remarks_of: Callable[[Named], list[str]], most_named: int | None = None
) -> list[str]:
    subjects = subjects_of(rows, remarks_of, most_named)
    return [f"{subject}: {remark}" for remark, subject in subjects.items()]


def first_of(names: Sequence[str], most: int | None) -> str:
    rest = len(names) - len(names[:most])
    return "; ".join(names[:most]) + (f" and {rest} more" if rest else "")
