"""`edge doctor`: check the board's set-up."""

import sys

import click

from edge.cli.output import console, json_option, print_json
from edge.errors import ExitCode


@click.command()
@json_option
def command(as_json: bool) -> None:
    """Check this board's set-up, and say how to fix what is wrong.

    Exits 1 if a check fails. --json gives all that a bug report needs.

    \b
      edge doctor
    """
    from edge.doctor.examination import examine
    from edge.doctor.finding import print_findings

    examination = examine()
    if as_json:
        print_json(examination)
    else:
        print_findings(examination.findings, console())
    sys.exit(ExitCode.OK if examination.ok else ExitCode.FAILED)
