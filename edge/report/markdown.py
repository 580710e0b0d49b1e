"""A report as GitHub-flavoured Markdown: the page's text and tables, without its pictures."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from edge.records.fleet import Fleet
from edge.records.results import Document, Summary
from edge.report.page.entries import entries_of
from edge.report.page.fleet import fleet_page
from edge.report.page.gallery import Gallery
from edge.report.page.run import run_page
from edge.report.parts import Page, Section, Statement, Table, split_at_code
from edge.wording import one_line

# An underscore inside a word is not markup, and most file names have one.
_INLINE_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_MARKUP = re.compile(r"#|^[-+]|^\d+[.)](?= |$)")


def render(document: Document, history: Sequence[Summary] = ()) -> str:
    return as_markdown(run_page(document, entries_of(document)))


def render_fleet(fleet: Fleet) -> str:
    return as_markdown(fleet_page(fleet))


def as_markdown(page: Page) -> str:
    return "\n\n".join(filter(None, _blocks(page))) + "\n"


def _blocks(page: Page) -> Iterator[str]:
    yield f"# {_escape(page.title)}"
    yield _escape(f"{page.subtitle}. {page.basis}")
    by_title = groupby(page.sections, key=lambda section: section.title)
    for place, (title, sections) in enumerate(by_title):
        blocks = [_bullets([*page.conclusion, *page.problems])] if place == 0 else []
        blocks += [block for section in sections for block in _section(section) if block]
        if blocks:
            yield from (f"## {_escape(title)}", *blocks)
    if page.notes:
        yield "## Notes"
        yield _bullets(Statement(note) for note in page.notes)


def _section(section: Section) -> Iterator[str]:
    yield "\n".join(f"- **{term}:** {_escape(text)}" for term, text in section.facts.items())
    for table in section.tables:
        yield f"### {_escape(table.title)}"
        yield _table(table)
        yield _escape(table.note)
    if isinstance(section, Gallery):
        yield f"### {_escape(section.heading)}"
        yield _bullets(Statement(f"{it.name}: {it.caption}") for it in section.pictures)


def _bullets(statements: Iterable[Statement]) -> str:
    return "\n".join(
        "- " + "\n  - ".join(_escape(str(line)) for line in (statement, *statement.details))
        for statement in statements
    )


def _table(table: Table) -> str:
    lines = [
        [_inline(header.strip()) for header in table.headers],
        ["---" if column < table.text_columns else "--:" for column in range(len(table.headers))],
        *([_inline(f"{cell.text} {cell.aside}".strip()) for cell in row] for row in table.rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _inline(text: str) -> str:
    return html.escape(_INLINE_MARKUP.sub(r"\\\g<0>", one_line(text)), quote=False)


def _escape(text: str) -> str:
    """For a sentence, which begins a line and so could also start a list or end a heading."""
    parts = split_at_code(one_line(text).strip())
    return "".join(_code(part) if at % 2 else _words(part) for at, part in enumerate(parts))


def _words(text: str) -> str:
    return _BLOCK_MARKUP.sub(lambda found: f"{found[0][:-1]}\\{found[0][-1]}", _inline(text))


def _code(text: str) -> str:
    fence = "`" * (1 + text.count("`"))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
