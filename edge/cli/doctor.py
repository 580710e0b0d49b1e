"""`edge doctor`: check the board's set-up."""

import re
import sys
import textwrap
from typing import TYPE_CHECKING

import click

from edge.cli.output import console, json_option, print_json
from edge.errors import ExitCode

if TYPE_CHECKING:
    from edge.doctor.finding import Finding

_STYLES = {"ok": "green", "info": "dim", "warn": "yellow", "fail": "bold red"}


@click.command()
@json_option
def command(as_json: bool) -> None:
    """Check this board's set-up, and say how to fix what is wrong.

    Exits 1 if a check fails. --json gives all that a bug report needs.
    """
    from edge.doctor.examination import examine

    examination = examine()
    if as_json:
        print_json(examination)
    else:
        _print(examination.findings)
    sys.exit(ExitCode.OK if examination.ok else ExitCode.FAILED)


def _print(findings: "list[Finding]") -> None:
    from rich.text import Text

    from edge.report.text import printable

    out = console()
    width = max(len(finding.check) for finding in findings)
    indent = "\n" + " " * (width + 8)
    for finding in findings:
        lines = _wrap(printable(finding.detail), max(20, out.width - len(indent)))
        text = Text.assemble(
            (f"{finding.status:6}", _STYLES[finding.status]),
            f"{finding.check:{width + 2}}{indent.join(lines)}",
            (indent + printable(finding.fix) if finding.fix else "", "bold"),
        )
        out.print(text, soft_wrap=True)
    statuses = [finding.status for finding in findings]
    failed, warned = statuses.count("fail"), statuses.count("warn")
    verdict = f"{failed} failed" if failed else "Ready to measure"
    out.print(f"\n{verdict}" + (f", with {warned} to look at." if warned else "."))


def _wrap(text: str, width: int) -> list[str]:
    """Commands stay on one line, so that they can be pasted."""
    glued = re.sub(r"`[^`]*`|\((?:sudo|echo) [^)]*\)", lambda m: m[0].replace(" ", "\0"), text)
    lines = textwrap.wrap(glued, width, break_long_words=False, break_on_hyphens=False)
    return [line.replace("\0", " ") for line in lines]
