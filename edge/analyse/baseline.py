"""Which earlier rows a variant is judged against."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from edge.records.raw import Plan
from edge.records.results import Row, Summary, VariantId
from edge.runtimes import is_switched_to_fp16
from edge.tasks import quality_of

BASELINE_RUNS = 5

# The starter's .onnx files as release 0.1.0 had them, with two operators that did nothing, and now.
_SAME_FILES = {
    "1188f2fa97999263b49ec106ab214737200ebebeb2c49a7f02dbade3aba57d11": (
        "827a004824e3676b9a2f8de5710b18fb5198acb2943da17c81c256522f120806"
    ),
    "b17e586afb83be3320b429c66c8e4aae11e76c7497f60f3d02ad77c46b961e6a": (
        "632b07b62c62b1e51445862f5cdd3042c4f34fec8f22306be3de4ab77a1925a2"
    ),
}

Key = tuple[tuple[Any, ...], int]


class Result(NamedTuple):
    run: Summary
    row: Row

    def model_index(self, plan: Plan) -> int:
        return plan.variants[self.run.results.index(self.row)].model


def identity(row: Row) -> dict[str, Any]:
    return {field: getattr(row, field) for field in VariantId.__struct_fields__}


def by_variant(rows: Iterable[Row]) -> dict[Key, Row]:
    """Rows under the key that matches them from run to run. Twins are told apart by order."""
    seen: Counter[object] = Counter()
    keyed = {}
    for row in rows:
        # Only the switch counts, so that a row from before `arithmetic` matches its successor.
        is_fp16 = is_switched_to_fp16(row.runtime, row.arithmetic)
        fields = tuple((identity(row) | {"arithmetic": is_fp16}).values())
        keyed[fields, seen[fields]] = row
        seen[fields] += 1
    return keyed


def references(baseline: Sequence[Summary]) -> dict[Key, list[Result]]:
    """Each variant's first results, so that a model added later gets a baseline of its own."""
    found: dict[Key, list[Result]] = {}
    for run in baseline:
        for key, row in by_variant(run.results).items():
            if _is_wanted(row, found.setdefault(key, [])):
                found[key].append(Result(run, row))
    return found


def adds_to(baseline: Sequence[Summary], run: Summary) -> bool:
    known = references(baseline)
    return any(_is_wanted(row, known.get(key, [])) for key, row in by_variant(run.results).items())


def is_same_file(row: Row, other: Row) -> bool:
    return len({_SAME_FILES.get(it.sha256, it.sha256) for it in (row, other)}) == 1


def is_same_model(row: Row, other: Row) -> bool:
    """The same file, fed in the same way as far as that costs anything and was recorded."""
    fed = [it.preprocessing for it in (row, other) if it.preprocessing]
    shapes = {(it.width, it.height, it.resize, it.crop_fraction) for it in fed}
    return is_same_file(row, other) and len(shapes) <= 1


def is_sound(run: Summary) -> bool:
    return run.status == "complete" and all(row.status == "ok" for row in run.results)


def _is_wanted(row: Row, results: Sequence[Result]) -> bool:
    if not results:
        return True
    is_first_accuracy = bool(quality_of(row)) and not any(quality_of(it.row) for it in results)
    is_first_control = bool(row.control) and not any(it.row.control for it in results)
    has_room = bool(row.images) and sum(bool(it.row.images) for it in results) < BASELINE_RUNS
    return is_first_accuracy or (
        is_same_model(row, results[0].row) and (has_room or is_first_control)
    )
