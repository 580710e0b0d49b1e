"""`edge model build`."""

from pathlib import Path
from typing import Any

import click

from edge.cli import workshop_options as shared
from edge.cli.output import json_option
from edge.workshop.extras import require


@click.command()
@click.argument("network")
@click.option("--data", type=shared.EXISTING, help="Photos, labelled or not, to calibrate INT8 on.")
@shared.classes_option
@click.option("--labels", type=shared.EXISTING, help="The class names that go with --weights.")
@shared.design_options
@shared.bundle_options
@json_option
def command(data: Path | None, classes: Path | None, labels: Path | None, **flags: Any) -> None:
    """Make FP32 and INT8 variants of a network for both runtimes.

    NETWORK is a name from `edge model list`, one of timm's, or a bundle to export again.
    Without --data, the INT8 variants are good for timing only.
    """
    require("workshop")
    from edge.workshop.recipe import Design

    design = shared.record_from(flags, Design)
    scaled = "" if design.phi is None else f"-phi{design.phi:g}"
    order = shared.order_from(flags, Path(design.network).name + scaled)
    from edge.workshop.build import build

    shared.finish_bundle(build(design, order, data, classes, labels), flags["as_json"])
