"""What release 0.1.0 (commit cbe72c8) wrote still opens, whole, with the same figures.

That commit wrote every file in `0.1.0/`, on an x86-64 machine with a simulated Pi's /sys and
INA219. None is a Pi's measurement, and none may be written again.
"""

import json
import re
import shutil
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families
from support.reports import Html, csv_rows, rendered

RELEASE = Path(__file__).parent / "0.1.0"
RUNS = ("estimate", "baseline", "nightly")


def golden(name):
    text = (RELEASE / name).read_text()
    return json.loads(text) if name.endswith(".json") else text


def report(edge, run, format):
    return edge("report", golden(f"{run}.json")["id"], "--format", format).stdout


def assert_keeps(old, new, path="document"):
    """Fields may be added, and none may go or change."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_keeps(value, new[key], f"{path}.{key}")
    elif isinstance(old, list):
        for index, pair in enumerate(zip(old, new, strict=True)):
            assert_keeps(*pair, f"{path}[{index}]")
    else:
        assert new == (pytest.approx(old, rel=1e-9) if isinstance(old, float) else old), path


def assert_shows(old, new, scale=1):
    """The same words and figures, though a figure may be rounded further or be in mJ."""
    number = r"(\d+(?:\.\d+)?)"
    old_parts, new_parts = re.split(number, old), re.split(number, new)
    assert old_parts[::2] == new_parts[::2], (old, new)
    for before, after in zip(old_parts[1::2], new_parts[1::2], strict=True):
        whole, _, decimals = after.partition(".")
        zeros = len(whole[2:]) - len(whole[2:].rstrip("0"))
        step = 10 ** (-len(decimals) if decimals else zeros)
        is_least_margin = (before, after) == ("0.0", "0.1")
        assert is_least_margin or abs(scale * float(before) - float(after)) <= 0.55 * step, (
            old,
            new,
        )
        scale = 1  # what follows is its margin


def assert_says(ratio, words):
    if words.startswith("the same"):
        assert 1 / 1.5 < ratio < 1.5
        return
    number, unit, side = re.search(r"([\d.]+)(%| times) (less|more)", words).groups()
    assert side == ("less" if ratio < 1 else "more")
    if unit == "%":
        assert float(number) == pytest.approx(100 * abs(ratio - 1), abs=1.5)
    else:
        assert float(number) == pytest.approx(
            max(ratio, 1 / ratio), abs=0.1 if "." in number else 0.6
        )


@pytest.fixture
def released(edge):
    shutil.copy(RELEASE / "edge.sqlite", edge.home)
    return edge


@pytest.mark.parametrize("run", RUNS)
def test_a_stored_run_gives_the_same_document(released, run):
    assert_keeps(golden(f"{run}.json"), json.loads(report(released, run, "json")))


def test_exported_runs_give_the_same_figures(edge):
    edge("import", *(RELEASE / f"{run}.json" for run in RUNS))
    for run in RUNS:
        old = golden(f"{run}.json")
        old["raw"]["plan"]["origin"] = "import"
        assert_keeps(old, json.loads(report(edge, run, "json")))


def test_the_history_keeps_its_verdicts_and_baseline(released):
    assert_keeps(golden("history.json"), released.json("history"))
    assert [run["baseline"] for run in golden("history.json")] == [True, True, False]


def test_two_stored_runs_compare_as_they_did(released):
    old = golden("compare.json")
    assert_keeps(old, released.json("compare", *old["baseline"], old["run"]))


@pytest.mark.parametrize("run", ["estimate", "nightly"])
def test_the_csv_keeps_its_columns_in_order(released, run):
    old, new = csv_rows(golden(f"{run}.csv")), csv_rows(report(released, run, "csv"))
    assert list(new[0])[: len(old[0])] == list(old[0])
    assert_keeps(old, new)


@pytest.mark.parametrize("run", ["estimate", "nightly"])
def test_prometheus_keeps_every_sample(released, run):
    def samples(text):
        families = text_string_to_metric_families(text)
        return {(it.name, *it.labels.items()): it.value for each in families for it in each.samples}

    assert_keeps(samples(golden(f"{run}.prom")), samples(report(released, run, "prom")))


@pytest.mark.parametrize(
    ("run", "format", "read"),
    [("estimate", "md", rendered), ("nightly", "md", rendered), ("nightly", "html", Html)],
)
def test_a_page_keeps_its_tables(released, run, format, read):
    old, new = read(golden(f"{run}.{format}")), read(report(released, run, format))
    assert len(old.tables) > 8
    # Ratios are now given in words.
    for before, after in zip(*(it.tables["What INT8 gained"] for it in (old, new)), strict=True):
        for was, now in (("Less energy", "Energy"), ("Faster", "Time")):
            assert_says(1 / float(before.pop(was).partition("×")[0]), after[now])
    for title, rows in old.tables.items():
        for before, after in zip(rows, new.tables[title], strict=True):
            is_in_mj = "mJ/img" in after
            for heading, cell in before.items():
                scale = 1000 if is_in_mj and heading in ("J/img", "Above idle") else 1
                now = after["mJ/img" if is_in_mj and heading == "J/img" else heading]
                assert_shows(cell, now, scale)
    assert old.plots.keys() <= new.plots.keys()


@pytest.mark.parametrize("run", ["estimate", "nightly"])
def test_the_terminal_keeps_its_table(released, run):
    def rows(text):
        lines = text.replace("ONNX Runtime", "ORT").lower().splitlines()
        return [line.split() for line in lines if re.match(r"garments +\w+ \w+ +[~\d]", line)]

    old = [row for row in rows(golden(f"{run}.txt")) if row[-1] == "ok"]
    text = report(released, run, "table")
    assert old and "mJ/img" in text
    for before, after in zip(old, rows(text)[: len(old)], strict=True):
        assert before[:3] == after[:3]
        assert_shows(" ".join(before[3:]), " ".join(after[3:]), scale=1000)


def missing_fields(value, path):
    """A field inside a null or an empty list is not missing: that part has nothing to say."""
    if not path or value is None:
        return False
    step, rest = re.fullmatch(r"(\[\]|\.[^.[]+)(.*)", path).groups()
    if step == "[]":
        return any(missing_fields(item, rest) for item in value)
    return step[1:] not in value or missing_fields(value[step[1:]], rest)


STARTER = Path(__file__).parents[2] / "profiles/starter/starter_int8.tflite"
BRIEF = ("--threads", 1, "--rounds", 1, "--seconds", 0.2, "--source", "pattern")


@pytest.mark.parametrize(
    ("command", "arguments"),
    [
        ("pick", ("nightly", "--fps", 10, "--battery-wh", 37)),
        ("report --fleet", ("nightly",)),
        ("import", (RELEASE / "nightly.json",)),
        ("top", ()),
        ("doctor", ()),
        ("classify", (STARTER, "--source", "pattern", "--frames", 1, "--threshold", 0)),
        ("layers", (STARTER, "--threads", 1)),
        ("model inspect", (STARTER,)),
        ("model list", ()),
        ("tune", (STARTER, "--fps", 10, "--keep-cpu-settings", *BRIEF)),
    ],
)
def test_every_json_field_stays(released, command, arguments):
    answer = released.json(*command.split(), *arguments)
    fields = golden("fields.json")[command].split()
    assert answer
    assert [field for field in fields if missing_fields(answer, field)] == []
