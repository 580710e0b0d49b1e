"""`edge model prune`."""

from pathlib import Path
from typing import Any

import click

from edge.cli import workshop_options as shared
from edge.cli.output import json_option
from edge.workshop.extras import require


@click.command()
@click.argument("bundle")
@click.option("--data", type=shared.EXISTING, required=True, help="The photos it was trained on.")
@shared.classes_option
@shared.test_option
@click.option(
    "--ratio",
    type=click.FloatRange(0, 0.95, min_open=True),
    default=0.2,
    show_default=True,
    help="The share of each layer's channels to remove.",
)
@shared.fit_options
@shared.bundle_options
@json_option
def command(
    bundle: str, data: Path, classes: Path | None, test: Path | None, ratio: float, **flags: Any
) -> None:
    """Remove a trained CNN's weakest channels, then fine-tune what is left.

    BUNDLE comes from `edge model train`, and teaches the smaller network unless --teacher does.
    """
    require("workshop")
    from edge.workshop.recipe import Recipe

    fixed = {"network": bundle, "fine_tune": True, "teacher": flags["teacher"] or bundle}
    recipe = shared.record_from(flags | fixed, Recipe)
    order = shared.order_from(flags, f"{Path(bundle).absolute().name}-pruned")
    from edge.workshop.prune import prune
    from edge.workshop.train import Splits

    outcome = prune(recipe, ratio, Splits.of(data, classes, test, recipe), order)
    shared.finish_bundle(outcome, flags["as_json"])
