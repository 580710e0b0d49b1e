"""The outcome of one check, and how the terminal shows it."""

import re
import textwrap
from typing import Literal

from msgspec import Struct
from rich.console import Console
from rich.text import Text

from edge.wording import printable

_STYLES = {"ok": "green", "info": "dim", "warn": "yellow", "fail": "bold red"}


class Finding(Struct, frozen=True):
    check: str
    # info: something optional is absent. warn: figures may suffer. fail: runs will go wrong.
    status: Literal["ok", "info", "warn", "fail"]
    detail: str  # for a problem, its cause and the fix
    fix: str | None = None  # a command or a setting to paste, where the detail gives none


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
