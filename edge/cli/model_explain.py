"""`edge model explain`."""

from pathlib import Path

import click

from edge.cli.output import json_option, print_json
from edge.cli.workshop_options import EXISTING
from edge.workshop.extras import require


@click.command()
@click.argument("network")
@click.argument("images", nargs=-1, required=True, type=EXISTING)
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="explained",
    show_default=True,
    help="The folder for the pictures.",
)
@json_option
def command(network: str, images: tuple[Path, ...], output: Path, as_json: bool) -> None:
    """Draw what a network looks at: attention rollout for a ViT, Grad-CAM for a CNN.

    NETWORK is a bundle that the workshop made, a name from `edge model list`, or one of timm's.
    IMAGES are files or folders.
    """
    require("workshop")
    from edge.report.text import printable
    from edge.workshop.explain import explain

    pictures = explain(network, images, output)
    if as_json:
        print_json(list(pictures))
        return
    for each in pictures:
        click.echo(printable(f"{each.picture}: {each.label} {each.confidence:.0%} ({each.method})"))
