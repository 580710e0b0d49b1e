import shutil

import numpy as np
import pytest
from msgspec.structs import replace
from support.colours import QUICKLY
from support.runs import Spec, build_run

from edge.analyse.document import analyse
from edge.analyse.pick import pick
from edge.bench.originals import mismatch, original_of, parts_of
from edge.config.targets import starter_dir
from edge.models.family import reference_of
from edge.records.choice import Budget
from edge.records.model import BLANK_MODEL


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


@pytest.fixture
def yolox(data, tmp_path):
    def folder_of(*endings):
        (tmp_path / "yolox").mkdir()
        for ending in endings:
            shutil.copy(data / f"detectors/yolox/yolox_nano{ending}", tmp_path / "yolox")
        return tmp_path / "yolox"

    return folder_of


def test_with_no_fp32_file_the_fp16_one_is_the_reference(edge, data, yolox):
    folder = yolox("_float16_quantize.tflite", "_only_int8_quantize.tflite")
    flags = ("--data", data / "detectors/coco", "--accuracy-only")
    sound, broken = edge.json("run", folder, *flags, code=1)["results"]
    assert (sound["status"], broken["status"]) == ("ok", "failed")
    assert "FP32" not in broken["problems"][0]


def test_a_rounded_detector_that_nothing_checked_never_wins(edge, yolox):
    folder = yolox(".onnx", "_only_int8_quantize.tflite")
    edge("run", folder, "--source", "pattern", *QUICKLY)
    winner, loser = edge.json("pick")["candidates"]
    assert (winner["runtime"], loser["outcome"]) == ("onnxruntime", "excluded")


def test_fp16_is_judged_by_the_original_and_not_by_the_conversion_that_it_runs():
    def variant(file, runtime, arithmetic):
        return replace(
            BLANK_MODEL, file=file, runtime=runtime, precision="fp32", arithmetic=arithmetic
        )

    models = [
        variant("net.param", "ncnn", "fp16"),
        variant("net.param", "ncnn", "fp32"),
        variant("net.onnx", "openvino", "fp16"),
        variant("net.onnx", "onnxruntime", "fp32"),
    ]
    assert [reference_of(models, index) for index in range(4)] == [3, 3, 3, None]
    assert [original_of(model, models) for model in models] == [models[3]] * 3 + [None]


@pytest.mark.parametrize("fault", ["none", "shuffled", "no objectness", "classes reversed"])
@pytest.mark.parametrize("arithmetic", ["fp32", "fp16"])
def test_a_raw_head_is_compared_value_by_value(fault, arithmetic):
    random = np.random.default_rng(0)
    head = np.hstack([640 * random.random((3549, 4)), random.random((3549, 81)) ** 30])
    other = np.float32(head.astype(arithmetic.replace("fp", "float")))
    if fault == "shuffled":
        random.shuffle(other)
    elif fault == "no objectness":
        other[:, 4] = 0
    elif fault == "classes reversed":
        other[:, 5:] = other[:, :4:-1]
    original = replace(BLANK_MODEL, runtime="onnxruntime", arithmetic="fp32")
    ours, theirs = ([parts_of(original, [each[None]])] for each in (other, head))
    found = mismatch(replace(original, arithmetic=arithmetic), original, ours, theirs)
    assert (found is None) == (fault == "none")
