"""Two benchmarks never overlap."""

from itertools import pairwise

from support.tiny import BRIEF, tiny_model
from support.waiting import live_state, until


def test_runs_started_together_take_turns(edge, tmp_path):
    model = tiny_model(tmp_path / "tiny.onnx")

    runs = [edge.start("run", model, *BRIEF, "--name", f"run{n}") for n in range(3)]
    outputs = [run.communicate() for run in runs]

    assert [run.returncode for run in runs] == [0] * 3, outputs
    stored = [edge.json("report", f"run{n}")["raw"]["windows"] for n in range(3)]
    spans = sorted((windows[0]["start_s"], windows[-1]["end_s"]) for windows in stored)
    assert all(before[1] < after[0] for before, after in pairwise(spans))


def test_a_wait_is_bounded_and_names_the_holder(edge, tmp_path):
    (edge.home / "settings.yaml").write_text("lock_wait_s: 0.3\n")
    model = tiny_model(tmp_path / "tiny.onnx")
    with edge.start("run", model, "--rounds", 1000, "--name", "marathon") as holder:
        try:
            until(lambda: live_state(edge))
            refused = edge("run", model, *BRIEF, code=1)
        finally:
            holder.kill()

    assert "'marathon'" in refused.stderr
    assert f"pid {holder.pid}" in refused.stderr
    edge("run", model, *BRIEF)
