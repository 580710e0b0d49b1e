"""`edge compare`: two runs, with a verdict for each variant."""

import sys
from typing import Any

import click

from edge.cli.options import options_from, shared_options
from edge.cli.output import console, json_option, print_json


@click.command()
@click.argument("before", metavar="A")
@click.argument("after", metavar="B")
@shared_options("min-effect", "min-accuracy-effect")
@json_option
def command(before: str, after: str, **flags: Any) -> None:
    """Compare run B with run A, variant by variant.

    Each is an id, the start of one, or a series' name for its latest run. The exit code is 3 if B
    is worse, and 4 if the runs allow no verdict.
    """
    from edge.store.store import open_store

    options = options_from(flags)
    with open_store(write=False) as store:
        ids = [store.find(before), store.find(after)]
        raws = {run_id: store.load(run_id) for run_id in ids}

    from edge.analyse.document import analyse, summarise
    from edge.analyse.verdicts import EXIT_CODES, Judge, compare_two
    from edge.report.comparison import print_comparison

    a, b = (summarise(analyse(raws[run_id])) for run_id in ids)
    judge = Judge(raws.__getitem__, options.limits)
    comparison = compare_two(judge, a, b)
    if options.json:
        print_json(comparison)
    else:
        print_comparison(comparison, a, b, console())
    sys.exit(EXIT_CODES[comparison.verdict])
