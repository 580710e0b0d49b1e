import subprocess
import sys
from pathlib import Path

import pytest
from support.colours import QUICKLY, colour_model
from support.runs import Spec, build_run, import_runs, write_run

ROOT = Path(__file__).parents[2]


def stored(edge):
    return [run["id"] for run in edge.json("history")]


def test_the_end_of_an_id_names_a_run(edge):
    ids = ["20270101-030000-ab12cb", "20270102-030000-ff12cb"]
    import_runs(edge, *(build_run(id=each) for each in ids))
    assert edge.json("report", "ab12cb")["id"] == ids[0]
    assert edge.json("report", "20270102")["id"] == ids[1]
    assert "more than one run ends with" in edge("report", "12cb", code=2).stderr


def test_an_exported_file_works_as_a_run_and_is_not_stored(edge, tmp_path):
    old, new = (write_run(tmp_path, build_run(Spec(ips=ips), noise=0.005)) for ips in (100, 80))
    assert edge.json("report", old)["results"][0]["throughput_ips"]["value"] == pytest.approx(
        100, rel=0.02
    )
    assert edge.json("pick", new)["winner"]["model"] == "net"
    assert edge.json("compare", old, new, code=3)["verdict"] == "regression"
    assert "edge import" in edge("history", "--delete", old, code=2).stderr
    assert stored(edge) == []


def test_two_exports_with_one_id_are_still_two_runs(edge, tmp_path):
    files = []
    for ips in (100, 80):
        (tmp_path / str(ips)).mkdir()
        files.append(write_run(tmp_path / str(ips), build_run(Spec(ips=ips), id="same")))
    assert edge.json("compare", *files, code=3)["verdict"] == "regression"


@pytest.mark.parametrize("bad", ["missing", ""])
def test_runs_are_deleted_all_or_none(edge, bad):
    first, second, third = import_runs(edge, build_run(), build_run(), build_run())
    edge("history", "--delete", first, bad, code=2)
    assert stored(edge) == [third, second, first]
    assert edge.json("history", "--delete", first, third[-6:]) == [{"id": first}, {"id": third}]
    assert stored(edge) == [second]


def test_a_baseline_is_deleted_only_once_it_has_moved(edge, tmp_path):
    model = colour_model(tmp_path / "m.onnx")
    first, second = (
        edge.json("run", model, "--source", "pattern", *QUICKLY)["id"] for _ in range(2)
    )
    edge("history", "--accept", first)
    assert "edge history --accept" in edge("history", "--delete", second, first, code=2).stderr
    edge("history", "--accept", second)
    edge("history", "--delete", first)
    assert stored(edge) == [second]


def test_a_deleted_run_leaves_the_reports_and_metrics(edge, tmp_path):
    model = colour_model(tmp_path / "m.onnx")
    first, second = (
        edge.json("run", model, "--source", "pattern", *QUICKLY)["id"] for _ in range(2)
    )
    (edge.home / "reports").mkdir(exist_ok=True)
    edge("report", second, "--output", edge.home / "reports/m.json")  # as the daemon leaves it
    edge("history", "--delete", second)
    assert first in (edge.home / "reports/m.json").read_text()
    edge("history", "--delete", first)
    assert not list((edge.home / "reports").iterdir())
    assert 'series="m"' not in (edge.home / "metrics/edge_runs.prom").read_text()


@pytest.mark.parametrize(("typed", "offered"), [("de", "detect"), ("tune --ou", "--output")])
def test_bash_completes_commands_and_flags(typed, offered):
    program = Path(sys.executable).with_name("edge")
    script = f". $1; COMP_WORDS=(edge {typed}); COMP_CWORD={len(typed.split())}; _edge $2"
    words = ["bash", "-c", script + '; echo "${COMPREPLY[@]}"', "-"]
    completion = ROOT / "systemd/edge.bash-completion"
    assert subprocess.check_output([*words, completion, program], text=True).split() == [offered]
