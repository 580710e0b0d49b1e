"""`edge model train`."""

from pathlib import Path
from typing import Any

import click

from edge.cli import workshop_options as shared
from edge.cli.output import json_option
from edge.workshop.extras import require


@click.command()
@click.argument("network", required=False)
@click.option(
    "--data", type=shared.EXISTING, required=True, help="Class folders, or a CSV of file and label."
)
@shared.classes_option
@shared.test_option
@click.option("--fine-tune", is_flag=True, help="Train the whole network, not just a new head.")
@click.option("--squeeze-excite", is_flag=True, help="Add a block after each stage.")
@shared.design_options
@shared.fit_options
@shared.bundle_options
@json_option
def command(data: Path, classes: Path | None, test: Path | None, **flags: Any) -> None:
    """Train a network on a folder of photos, and make its four variants.

    NETWORK is a name from `edge model list` (default: mobilenet-v4-conv-small), one of timm's,
    a bundle to train further, or a study such as study-a. After a kill, the same command resumes.
    """
    require("workshop")
    from edge.config.targets import find_suite
    from edge.workshop.recipe import Recipe

    if study_file := find_suite(flags["network"] or ""):
        from edge.cli.workshop_study import train_study

        train_study(study_file, (data, classes, test), flags)
        return

    recipe = shared.record_from(flags, Recipe)
    order = shared.order_from(flags, f"{Path(recipe.network).name}-trained")
    from edge.workshop.train import Splits, train

    outcome = train(recipe, Splits.of(data, classes, test, recipe), order)
    shared.finish_bundle(outcome, flags["as_json"])
