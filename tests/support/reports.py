"""Reads reports back as their readers would: a browser, a spreadsheet, Prometheus."""

import csv
import io
import subprocess
from html.parser import HTMLParser

from markdown_it import MarkdownIt
from prometheus_client.parser import text_string_to_metric_families
from support.programs import program

AWKWARD = '=1+1 <i>"[bold]é'


class Html(HTMLParser):
    """`tables` maps a table's heading to its rows, and `plots` a caption to the plot's texts."""

    def __init__(self, source):
        super().__init__()
        self.elements, self.texts, self.sections = [], [], []
        self.tables, self.plots = {}, {}
        self._text = ""
        self.feed(source)
        self.tags = {tag for tag, _ in self.elements}

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag == "table":
            self._rows = []
        elif tag == "tr":
            self._rows.append([])
        elif tag == "svg":
            self._labels = []
        elif tag not in ("small", "span"):
            self._text = ""

    def handle_data(self, data):
        self._text += data

    def handle_endtag(self, tag):
        text = " ".join(self._text.split())
        if tag in ("td", "th"):
            self._rows[-1].append(text)
        elif tag == "table":
            headers, *rows = self._rows
            found = [dict(zip(headers, row, strict=True)) for row in rows]
            self.tables.setdefault(self._heading, found)
        elif tag == "h2":
            self.sections.append(text)
        elif tag == "h3":
            self._heading = text
        elif tag == "text":
            self._labels.append(text)
        elif tag == "figcaption":
            self.plots[text] = self._labels
        elif tag in ("h1", "p", "li", "dd"):
            self.texts.append(text)

    def plot(self, caption_start):
        (labels,) = (v for caption, v in self.plots.items() if caption.startswith(caption_start))
        return labels


def page(edge, *args):
    result = edge("report", *args, "--format", "html")
    assert result.stderr == ""
    return Html(result.stdout)


def rendered(markdown):
    return Html(MarkdownIt().enable(["table", "strikethrough"]).render(markdown))


def csv_rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def samples(text, name):
    """(labels, value) of each of a metric's samples."""
    families = text_string_to_metric_families(text)
    return [(it.labels, it.value) for each in families for it in each.samples if it.name == name]


def check_metrics(text):
    result = subprocess.run(
        [program("promtool"), "check", "metrics"], input=text, capture_output=True, text=True
    )
    assert (result.returncode, result.stdout + result.stderr) == (0, "")
