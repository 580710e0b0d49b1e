"""`edge model train STUDY`."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rich import box
from rich.table import Table

from edge.cli import workshop_options as shared
from edge.cli.output import console
from edge.errors import InputError
from edge.report.text import figure
from edge.workshop.recipe import Recipe
from edge.workshop.study import ArmOutcome, Sources, recipes_of, run_study


def train_study(path: Path, sources: Sources, flags: Mapping[str, Any]) -> None:
    if flags["name"] or flags["output"]:
        raise InputError("a study's bundles go where `edge run` looks. Drop --name and --output.")
    shared.record_from(flags, Recipe)  # so that a wrong flag is not blamed on the file
    given = {key: flags[key] for key in Recipe.__struct_fields__ if key != "network"}
    given = {key: value for key, value in given.items() if value is not None and value is not False}
    order = shared.order_from(flags, path.stem, check=False)
    arms = run_study(recipes_of(path, given), sources, order)
    if not flags["as_json"]:
        console().print(_table(arms))
    after = [f"Profile it with: edge run {shlex.quote(flags['network'])} --data PHOTOS"]
    variants = [variant for arm in arms for variant in arm.int8]
    shared.finish(arms, variants, flags["as_json"], after=after)


def _table(arms: list[ArmOutcome]) -> Table:
    table = Table("Arm", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in ("Top-1", "95% interval", "M params", "M MACs", "Train s"):
        table.add_column(heading, justify="right")
    for arm in arms:
        low, high = arm.top1.low, arm.top1.high
        span = "-" if low is None or high is None else f"{max(low, 0):.1%}–{min(high, 1):.1%}"
        millions = (figure(count and count / 1e6) for count in (arm.parameters, arm.macs))
        table.add_row(arm.arm, f"{arm.top1.value:.1%}", span, *millions, figure(arm.training_s))
    return table
