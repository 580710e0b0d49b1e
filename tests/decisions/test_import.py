import json

import msgspec
import pytest
from conftest import Edge
from hypothesis import given, settings
from hypothesis import strategies as st
from support.runs import Spec, build_run, write_run
from support.tiny import BRIEF, tiny_model

from edge.analyse.document import analyse
from edge.analyse.foreign import read_run
from edge.analyse.pick import pick
from edge.errors import InputError
from edge.records.choice import Budget
from edge.records.raw import RawRun
from edge.records.results import Summary
from edge.report.formats import render

SPECS = (Spec(accuracy=0.9), Spec(precision="int8", fps=5, accuracy=0.8))
SAMPLE = msgspec.json.encode(
    {"format": 1, "raw": build_run(*SPECS, rounds=2, window_s=0.4, images=5)}
)


def altered(path, value):
    document = place = json.loads(SAMPLE)
    for step in path[:-1]:
        place = place[step]
    place[path[-1]] = value
    return json.dumps(document).encode()


def test_a_real_run_arrives_whole_and_only_once(edge, tmp_path):
    (tmp_path / "other").mkdir()
    other = Edge(tmp_path / "other")
    original = other.json("run", tiny_model(tmp_path / "tiny.onnx"), *BRIEF)
    file = tmp_path / "run.json"
    other("report", "--output", file)
    assert [each["status"] for each in edge.json("import", file, file)] == ["imported", "present"]
    with file.open() as stdin:
        assert "Already here" in edge("import", "-", stdin=stdin).stdout
    (listed,) = edge.json("history")
    assert (listed["id"], listed["origin"]) == (original["id"], "import")
    assert edge.json("report")["results"] == original["results"]


def test_figures_come_from_the_raw_windows(edge, tmp_path):
    document = msgspec.to_builtins(analyse(build_run()))
    document["results"][0]["throughput_ips"]["value"] = 1e6
    (tmp_path / "run.json").write_text(json.dumps(document))
    edge("import", tmp_path / "run.json")
    assert edge.json("report")["results"][0]["throughput_ips"]["value"] == pytest.approx(100)


def test_a_run_can_be_relabelled_at_the_top_of_its_file():
    document = msgspec.to_builtins(analyse(build_run()))
    document |= {"id": "copy-1", "name": "shed", "started": "2026-03-01T08:30:00+05:30"}
    document["machine"]["hostname"] = "shed"
    raw, summary = read_run(json.dumps(document).encode(), "run.json")
    assert (summary.id, summary.name, summary.machine.hostname) == ("copy-1", "shed", "shed")
    assert (raw.plan.id, raw.plan.started) == ("copy-1", "2026-03-01T03:00:00Z")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(encoding):
    text = json.dumps(json.loads(SAMPLE), indent=2).replace("\n", "\r\n")
    assert read_run(text.encode(encoding), "run.json") == read_run(SAMPLE, "run.json")


def test_a_bad_file_costs_only_itself(edge, tmp_path):
    good = write_run(tmp_path, build_run())
    (tmp_path / "cut.json").write_bytes(SAMPLE[:-200])
    with (tmp_path / "huge.json").open("wb") as huge:
        huge.truncate(10**10)
    files = [tmp_path / "cut.json", good, tmp_path / "huge.json", tmp_path / "absent", tmp_path]
    errors = edge("import", *files, code=2).stderr.splitlines()
    assert len(errors) == 4
    assert "cut.json is not a whole run document" in errors[0]
    assert "limit of 64 MB" in errors[1]
    assert [run["id"] for run in edge.json("history")] == [good.stem]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"", "not a whole run document"),
        (b'[{"id": "from edge history"}]', "edge report"),
        (b'{"format": 1, "x": ' + b"[" * 100_000, "not a whole run document"),
        (b'{"format": 2, "raw": "changed"}', "Upgrade"),
        (altered(["raw", "plan", "id"], "../up"), "its id"),
        (altered(["raw", "plan", "name"], "\x1b[2J"), "its series"),
        (altered(["raw", "plan", "started"], "yesterday"), "yesterday"),
        (altered(["raw", "windows", 1, "variant"], -1), "window 2: its variant"),
        (altered(["raw", "windows", 1, "work", "images"], 0), "window 2"),
        (altered(["raw", "windows", 1, "end_s"], float("nan")), "not a whole run document"),
        (altered(["raw", "evaluations", 0, "truth", 0], 10**12), "class"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_true_is_refused(content, said):
    with pytest.raises(InputError, match=said):
        read_run(content, "run.json")


def _number_paths(value, path=()):
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else list(enumerate(value))[:3]
        return [found for key, item in items for found in _number_paths(item, (*path, key))]
    return [path] if type(value) in (int, float) else []


@settings(max_examples=150)
@given(
    st.sampled_from(_number_paths(json.loads(SAMPLE))),
    st.sampled_from([0, -1, 7, 10**12, 2**70, 1e-320, 1e308, -1e308]),
)
def test_whatever_is_taken_can_be_stored_and_read(path, value):
    try:
        raw, summary = read_run(altered(path, value), "run.json")
    except InputError:
        return
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(summary), type=Summary) == summary
    document = analyse(msgspec.msgpack.decode(msgspec.msgpack.encode(raw), type=RawRun))
    assert raw.plan.id in render(document, "table")
    assert pick(document, Budget(fps=2, battery_wh=10)).run == raw.plan.id
