"""The findings, for the terminal."""

import re
import textwrap

from rich.console import Console
from rich.text import Text

from edge.doctor.finding import Finding
from edge.report.text import printable

_STYLES = {"ok": "green", "info": "dim", "warn": "yellow", "fail": "bold red"}


def print_findings(findings: list[Finding], out: Console) -> None:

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
