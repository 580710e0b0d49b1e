import shutil

import numpy as np
import pytest
from msgspec.structs import replace
from support.colours import QUICKLY
from support.runs import Spec, build_run

from edge.analyse.document import analyse
from edge.analyse.pick import pick
from edge.config.targets import starter_dir
from edge.records.choice import Budget


@pytest.fixture
def ruined(tmp_path):
    """The starter for ONNX Runtime, and for ncnn with one class's bias far too high."""
    folder = tmp_path / "bundle"
    shutil.copytree(starter_dir(), folder, ignore=shutil.ignore_patterns("*.tflite", "*int8*"))
    weights = next(folder.glob("*.bin"))
    weights.write_bytes(weights.read_bytes()[:-20] + np.float32([50, 0, 0, 0, 0]).tobytes())
    return folder


@pytest.mark.parametrize("flag", ["--data", "--source", None])
def test_a_converted_file_that_answers_wrongly_fails_and_never_wins(
    edge, data, ruined, tmp_path, flag
):
    # Over half are tops, so always saying so agrees with the reference on most.
    for kind, count in {"t-shirt": 30, "pants": 10, "shoes": 10}.items():
        (tmp_path / "photos" / kind).mkdir(parents=True)
        for file in sorted((data / "clothing/validation" / kind).iterdir())[:count]:
            (tmp_path / "photos" / kind / file.name).symlink_to(file)
    frames = (flag, tmp_path / "photos") if flag else ("--source", "pattern")
    rows = edge.json("run", ruined, *frames, *QUICKLY, code=1)["results"]
    assert {row["runtime"]: row["status"] for row in rows} == {
        "onnxruntime": "ok",
        "ncnn": "failed",
    }
    assert edge.json("pick")["winner"]["runtime"] == "onnxruntime"


def analysed(*specs, arithmetic=None, labelled=True, images=400):
    raw = build_run(*specs, images=images)
    kinds = arithmetic or [spec.precision for spec in specs]
    models = [replace(it, arithmetic=kind) for it, kind in zip(raw.plan.models, kinds, strict=True)]
    raw.plan = replace(raw.plan, models=models)
    if not labelled:
        raw.evaluations = [replace(each, truth=[], classes=[]) for each in raw.evaluations]
    return analyse(raw)


@pytest.mark.parametrize("worse", ["litert", "onnxruntime", "ncnn"])
def test_labels_show_which_fp32_file_is_at_fault(worse):
    runtimes = ("litert", "onnxruntime", "ncnn")
    specs = [
        Spec(
            name,
            name,
            family="net",
            accuracy=0.3 if name == worse else 0.9,
            ips=500 if name == worse else 100,
        )
        for name in runtimes
    ]
    document = analysed(*specs)
    assert [row.runtime for row in document.results if row.status == "failed"] == [worse]
    assert pick(document, Budget()).winner.runtime != worse


def test_a_broken_fp32_file_is_no_yardstick_for_its_int8():
    document = analysed(
        Spec(runtime="litert", accuracy=0.9),
        Spec(runtime="onnxruntime", accuracy=0.7),
        Spec(runtime="onnxruntime", precision="int8", accuracy=0.7),
    )
    assert [row.status for row in document.results] == ["ok", "failed", "failed"]


@pytest.mark.parametrize(("accuracy", "wins"), [(0.895, True), (0.88, False), (0.8, False)])
def test_fp16_may_win_only_if_it_keeps_99_percent(accuracy, wins):
    specs = Spec(accuracy=0.9), Spec(precision="fp16", accuracy=accuracy, ips=200)
    choice = pick(analysed(*specs), Budget())
    assert (choice.winner.precision == "fp16") == wins
    assert any("undecided" in flag for flag in choice.candidates[0].flags) == wins


@pytest.mark.parametrize(("same", "wins"), [(0.98, True), (0.9, False)])
def test_without_labels_a_variant_must_agree_on_95_percent(same, wins):
    specs = Spec(accuracy=1), Spec(precision="int8", accuracy=same, ips=200)
    winner = pick(analysed(*specs, labelled=False), Budget()).winner
    assert (winner.precision == "int8") == wins
