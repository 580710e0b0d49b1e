"""`edge model list`."""

import click

from edge.cli.output import console, json_option, print_json


@click.command()
@json_option
def command(as_json: bool) -> None:
    """List the zoo's networks, and the bundles that `edge run` knows by name."""
    from rich import box
    from rich.table import Table

    from edge.config.targets import bundle_folders
    from edge.config.zoo import zoo
    from edge.report.text import printable

    entries, built = zoo(), bundle_folders()
    rows = [
        {
            "name": name,
            "size": entry and entry.size,
            "licence": entry and entry.licence,
            "studies": entry.studies if entry else [],
            "weights": entry and entry.timm and f"timm/{entry.timm}",
            "bundle": str(built[name]) if name in built else None,
        }
        for name, entry in (dict.fromkeys(built) | entries).items()
    ]
    if as_json:
        print_json(rows)
        return
    table = Table(
        "Name", "Input", "Licence", "Studies", "Built", box=box.SIMPLE_HEAD, show_edge=False
    )
    for name, entry in (dict.fromkeys(built) | entries).items():
        facts = (str(entry.size), entry.licence, " ".join(entry.studies)) if entry else ("",) * 3
        table.add_row(printable(name), *facts, "yes" * (name in built))
    console().print(table)
    click.echo("\nBuild one with: edge model build NAME. Any of timm's names works too.")
