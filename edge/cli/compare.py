"""`edge compare`: two runs, with a verdict for each variant."""

import sys
from typing import Any

import click
from msgspec.structs import replace

from edge.cli.options import options_from, shared_options
from edge.cli.output import console, json_option, print_json


@click.command()
@click.argument("before", metavar="A")
@click.argument("after", metavar="B")
@shared_options("min-effect", "min-accuracy-effect")
@json_option
def command(before: str, after: str, **flags: Any) -> None:
    """Compare run B with run A, variant by variant.

    Each is a run's id (its start or end will do), a series' name for its latest run, or an
    exported .json file. The exit code is 3 if B is worse, and 4 if the runs allow no verdict.

    \b
      edge compare last-week.json nightly
    """
    from edge.runs import find_run

    options = options_from(flags)
    old, new = find_run(before).raw, find_run(after).raw
    if old.plan.id == new.plan.id and old != new:  # an export that was edited
        new.plan = replace(new.plan, id=f"{new.plan.id}-b")
    raws = {raw.plan.id: raw for raw in (old, new)}

    from edge.analyse.document import analyse, summarise
    from edge.analyse.verdicts import EXIT_CODES, Judge, compare_two
    from edge.report.side_by_side import print_comparison

    a, b = (summarise(analyse(raw)) for raw in (old, new))
    judge = Judge(raws.__getitem__, options.limits)
    comparison = compare_two(judge, a, b)
    if options.json:
        print_json(comparison)
    else:
        print_comparison(comparison, a, b, console())
    sys.exit(EXIT_CODES[comparison.verdict])
