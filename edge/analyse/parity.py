"""Whether each variant answers as well as its reference, whatever made it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import permutations
from pathlib import PurePath

from msgspec.structs import replace

from edge.models.family import is_full_precision, reference_of
from edge.records.model import Model
from edge.records.raw import Evaluation
from edge.records.results import Parity, Row
from edge.tasks import TASKS
from edge.tasks.task import PARITY_BAR

_FEWEST_FOR_SAME = 8  # images


def parities(models: Sequence[Model], evaluations: Mapping[int, Evaluation]) -> dict[int, Parity]:
    """By model. The FP32 variants come first, since one that fails is no yardstick."""
    known: dict[tuple[int, int], Parity | None] = {}

    def verdict(index: int, reference: int | None) -> Parity | None:
        if reference is None or reference not in evaluations:
            return None
        if (index, reference) not in known:
            task, other = TASKS[models[index].task], models[reference]
            found = task.verdict(evaluations[index], evaluations[reference], other.file)
            known[index, reference] = found and replace(found, reference_precision=other.precision)
        return known[index, reference]

    # Runs from release 0.1.0 record no arithmetic, and judged only their INT8 files.
    judged = [at for at in evaluations if models[at].arithmetic or models[at].precision == "int8"]
    full = [at for at in judged if is_full_precision(models[at])]
    unsound = {
        index
        for index, rival in _rivals(models, full)
        if (found := verdict(index, rival)) and found.verdict == "fail" and _is_worse(found)
    }
    verdicts = {}
    for index in sorted(judged, key=lambda at: at not in full):
        if found := verdict(index, reference_of(models, index, unsound)):
            # In FP32 nothing is rounded away, so the same answers show the same network.
            is_same = index in full and found.agreement == 1 and found.images >= _FEWEST_FOR_SAME
            if is_same and found.verdict == "undecided" and not is_under_the_bar(found):
                found = replace(found, verdict="pass")
            verdicts[index] = found
            if found.verdict == "fail":
                unsound.add(index)
    return verdicts


def _rivals(models: Sequence[Model], indices: Sequence[int]) -> list[tuple[int, int]]:
    """Each network's FP32 variants on two runtimes. Labels can show that either is at fault."""
    families = defaultdict(list)
    for index in indices:
        families[models[index].family, models[index].task].append(index)
    pairs = (pair for family in families.values() for pair in permutations(family, 2))
    return [(a, b) for a, b in pairs if models[a].runtime != models[b].runtime]


def _is_worse(verdict: Parity) -> bool:
    return verdict.kept is not None and verdict.kept < 1


def is_under_the_bar(verdict: Parity) -> bool:
    return verdict.kept is not None and verdict.kept < PARITY_BAR


def evidence_of(row: Row, verdict: Parity, is_brief: bool = False) -> str:
    """To follow the variant's name: "keeps 99.4% of FP32's accuracy and agrees with…"."""
    is_rounded = row.precision != verdict.reference_precision or row.arithmetic == "fp16"
    is_plain = is_rounded and verdict.reference_precision == "fp32"
    reference = "FP32" if is_plain else PurePath(verdict.reference).name
    task = TASKS[row.task]
    compared = task.compared.format(images=verdict.images)
    agreement = f"agrees with {reference} on {verdict.agreement:.1%} of {compared}"
    if verdict.kept is None:
        return agreement
    kept = f"keeps {verdict.kept:.1%} of {reference}'s {task.quality_noun}"
    return f"{kept} on {verdict.images} images" if is_brief else f"{kept} and {agreement}"
