"""The commands and links in the manual work."""

import re
import shlex
from pathlib import Path

import click
import pytest

from edge.cli.main import edge as root_command

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def commands_in(text):
    """The words after `edge`, from shell blocks and from inline code."""
    blocks = [body for kind, body in FENCE.findall(text) if kind in ("sh", "console")]
    lines = "\n".join(blocks).replace("\\\n", " ").splitlines()
    inline = re.findall(r"`(edge [^`]+)`", FENCE.sub("", text))
    for line in [*lines, *inline]:
        if match := re.match(
            r"(?:\$ |sudo )?(?:\S*/)?edge ([a-z][^|>#;]*)", " ".join(line.split())
        ):
            yield shlex.split(match[1])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_flag_exists(page):
    for words in commands_in(page.read_text()):
        command, rest = root_command, words
        while isinstance(command, click.Group) and rest:
            command, rest = command.get_command(None, rest[0]), rest[1:]
            assert command, words
        flags = {flag for parameter in command.params for flag in parameter.opts} | {"--help"}
        assert {word for word in rest if re.match(r"--\w", word)} <= flags, words


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()

    assert [page.name for page in PAGES[2:] if f"docs/{page.name}" not in readme] == []
