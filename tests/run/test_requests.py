"""What is settled from a request before anything is measured."""

import shlex

import pytest
from msgspec.structs import replace
from support.colours import COLOURS, QUICKLY, colour_labels, colour_model, colour_photos

from edge.bench.plan import describe_variant, notes_on
from edge.config.suite import Options
from edge.records.model import BLANK_MODEL
from edge.records.raw import Variant


def test_an_old_file_of_another_task_is_refused_before_any_round(edge, data, tmp_path):
    old = data / "not-classifiers/ssd_detector.tflite"
    refusal = edge("run", colour_model(tmp_path / "m.onnx"), "--against", old, *QUICKLY, code=2)
    said = " ".join(refusal.stderr.split())
    assert "is a classifier" in said and "is an object detector" in said and "Round" not in said


def test_a_variant_being_measured_is_named_as_in_the_table():
    model = replace(BLANK_MODEL, name="starter", runtime="onnxruntime", precision="int8")
    name = describe_variant(model, Variant(model=0, threads=1, fps=5))
    assert name == "starter INT8 on ONNX Runtime, 1 thread, 5 fps"


@pytest.mark.parametrize("fps", [0.23, 0.2, 1 / 3600])
def test_the_command_for_a_slow_rate_has_that_rate_as_one_word(fps):
    (note,) = notes_on([], Options(fps=[fps]))
    assert shlex.split(note.split("`")[1])[:-1] == ["edge", "pick", "--fps"]


def test_a_change_of_labels_alone_is_a_regression_even_with_an_unstated_scaling(edge, tmp_path):
    names = list(COLOURS)
    for side, labels in {"old": names, "new": names[1:] + names[:1]}.items():
        colour_labels(colour_model(tmp_path / side / "m.onnx").with_name("labels.txt"), labels)
    flags = ("--against", tmp_path / "old", "--data", colour_photos(tmp_path / "d", 4))
    (row,) = edge.json("run", tmp_path / "new", *flags, "--accuracy-only", code=3)["results"]
    assert (row["preprocessing"]["normalize"], row["accuracy"]["top1"]) == ("unit", 0)


def test_the_command_that_remakes_a_broken_int8_runs_as_printed(edge, tmp_path):
    colour_model(tmp_path / "m/net.onnx")
    colour_model(tmp_path / "m/net_int8.onnx", input_scale=5)  # every colour rounds to black
    photos = colour_photos(tmp_path / "d", 12)
    (photos / "red").rename(photos / "crimson")
    merges = tmp_path / "classes.yaml"
    merges.write_text("".join(f"{it}: [{it.replace('red', 'crimson')}]\n" for it in COLOURS))
    flags = ("--data", photos, "--classes", merges, "--normalize", "unit", "--accuracy-only")
    flags += ("--labels", colour_labels(tmp_path / "names.txt"))
    rows = edge.json("run", tmp_path / "m", *flags, code=1)["results"]
    (problem,) = (problem for row in rows for problem in row["problems"])
    assert "accuracy" in edge(*shlex.split(problem.split("`")[1])[1:]).stdout
    assert (tmp_path / "m/net_remade_int8.onnx").exists()
