import shutil

import pytest
import yaml
from support.colours import colour_labels, colour_model, colour_photos
from support.networks import CHANNEL_MEANS, node, onnx_file

from edge.config.targets import starter_dir

QUICKLY = ("--seconds", 0.1, "--rounds", 2, "--threads", 1)


def only_file(folder, name):
    folder.mkdir()
    for each in ("model.yaml", name):
        shutil.copy(starter_dir() / each, folder)
    return folder / name


def right_answers(edge, model, photos):
    merged = yaml.safe_load((starter_dir() / "model.yaml").read_text())["classes"]
    label_of = {source: label for label, sources in merged.items() for source in sources}
    files = sorted(photos.glob("*/*.jpg"))
    answers = edge.json("classify", model, *files, "--top", 1)
    return sum(
        answer["predictions"][0]["label"] == label_of.get(file.parent.name, file.parent.name)
        for file, answer in zip(files, answers, strict=True)
    )


@pytest.fixture
def colours(tmp_path):
    labels = colour_labels(tmp_path / "names.txt")
    (tmp_path / "given").mkdir()
    return colour_model(tmp_path / "given/colours.onnx"), "--labels", labels


def test_one_fp32_file_becomes_a_cheaper_bundle_that_keeps_the_accuracy(edge, data, tmp_path):
    given, ship = only_file(tmp_path / "given", "starter_fp32.tflite"), tmp_path / "ship"
    photos, others = data / "clothing/validation", data / "clothing/train"
    flags = ("--data", photos, "--output", ship, "--runtime", "litert")
    tuning = edge.json("tune", given, *flags, *QUICKLY)
    assert (tuning["winner"]["precision"], tuning["fps"]) == ("int8", None)
    assert tuning["winner"]["file"] == str(ship / "starter_int8.tflite")
    assert tuning["result"]["parity"]["images"] == 341 - 110  # the others calibrated it
    (saving,) = tuning["savings"]
    assert (saving["default"]["file"], saving["default"]["threads"]) == (str(given), 1)
    assert sorted(path.name for path in given.parent.iterdir()) == ["model.yaml", given.name]
    assert not list(edge.home.glob(".tune-*"))
    unseen = tmp_path / "unseen"
    for file in sorted(others.glob("*/*.jpg"))[::10]:
        (unseen / file.parent.name).mkdir(parents=True, exist_ok=True)
        (unseen / file.parent.name / file.name).symlink_to(file)
    assert right_answers(edge, ship, unseen) >= 0.985 * right_answers(edge, given, unseen)


def test_without_photos_it_tries_what_needs_none(edge, colours, tmp_path):
    flags = ("--normalize", "unit", "--source", "pattern", "--output", tmp_path / "ship")
    tuning = edge.json("tune", *colours, *flags, *QUICKLY)
    tried = {(trial["runtime"], trial["precision"]) for trial in tuning["searched"]}
    assert tried == {("onnxruntime", "fp32"), ("ncnn", "fp32"), ("openvino", "fp32")}
    assert any("INT8 was not tried" in note and "--data" in note for note in tuning["notes"])
    photo = colour_photos(tmp_path / "photos", each=1) / "orange/0.png"
    assert edge.json("classify", tmp_path / "ship", photo)[0]["predictions"][0]["label"] == "orange"


@pytest.mark.parametrize("runtime", ["ncnn", "openvino"])
def test_a_winner_on_another_runtime_is_shipped_with_the_scaling_that_photos_showed(
    edge, colours, tmp_path, runtime
):
    photos, ship = colour_photos(tmp_path / "photos", each=2), tmp_path / "ship"
    flags = ("--data", photos, "--output", ship, "--runtime", runtime)
    tuning = edge.json("tune", *colours, *flags, *QUICKLY)
    assert tuning["savings"][0]["default"]["runtime"] == "onnxruntime"
    (row,) = edge.json("run", ship, "--data", photos, *QUICKLY)["results"]
    assert (row["runtime"], row["accuracy"]["top1"]) == (runtime, 1)


def test_unlabelled_photos_give_agreement(edge, colours, tmp_path):
    flat = tmp_path / "flat"
    flat.mkdir()
    for number, file in enumerate(sorted(colour_photos(tmp_path / "p", each=6).glob("*/*"))):
        file.rename(flat / f"IMG_{number:03}.png")
    flags = ("--data", flat, "--normalize", "unit", "--runtime", "onnxruntime")
    tuning = edge.json("tune", *colours, *flags, "--output", tmp_path / "ship", *QUICKLY)
    assert {trial["precision"] for trial in tuning["searched"]} == {"fp32", "int8"}
    assert "INT8 was calibrated on 14 photos. The other 28 judged every variant." in tuning["notes"]


def test_a_conversion_that_fails_costs_one_line(edge, tmp_path):
    (tmp_path / "given").mkdir()
    nodes = [*CHANNEL_MEANS, node("Hardmax", ["m"], ["y"])]
    model = onnx_file(tmp_path / "given/odd.onnx", nodes, {"x": [1, 3, 8, 8]}, {"y": [1, 3]})
    flags = ("--source", "pattern", "--normalize", "unit", "--runtime", "onnxruntime,ncnn")
    tuning = edge.json("tune", model, *flags, "--output", tmp_path / "ship", *QUICKLY)
    assert len([note for note in tuning["notes"] if "ncnn" in note]) == 1
    assert (tmp_path / "ship/odd.onnx").read_bytes() == model.read_bytes()


@pytest.mark.parametrize("place", ["given", "names.txt", "names.txt/ship", "other", "a.onnx"])
def test_a_folder_that_cannot_take_the_bundle_is_refused_before_any_work(
    edge, colours, tmp_path, place
):
    (tmp_path / "other").mkdir()
    colour_model(tmp_path / "other/mine.onnx")
    refusal = edge("tune", *colours, "--output", tmp_path / place, code=2)
    assert "Round" not in refusal.stderr
    assert "ame a" in refusal.stderr


def test_int8_is_calibrated_in_the_channel_order_that_the_photos_show(edge, tmp_path):
    (tmp_path / "given").mkdir()
    model = colour_model(tmp_path / "given/net.onnx", bgr=True)
    flags = ("--labels", colour_labels(tmp_path / "names.txt"), "--normalize", "unit")
    flags += ("--data", colour_photos(tmp_path / "photos", each=9), "--runtime", "onnxruntime")
    tuning = edge.json("tune", model, *flags, "--output", tmp_path / "ship", *QUICKLY)
    assert {(it["precision"], it["status"]) for it in tuning["searched"]} == {
        ("fp32", "ok"),
        ("int8", "ok"),
    }


def test_a_runtime_that_cannot_take_the_file_is_bad_input(edge, tmp_path):
    given = only_file(tmp_path / "given", "starter_fp32.tflite")
    flags = ("--runtime", "ncnn", "--output", tmp_path / "ship", "--source", "pattern")
    assert "runs on ncnn" in edge("tune", given, *flags, code=2).stderr


def test_without_photos_an_int8_file_that_was_given_is_not_shipped(edge, tmp_path):
    flags = ("--runtime", "litert", "--output", tmp_path / "ship", "--source", "pattern")
    assert edge.json("tune", "starter", *flags, *QUICKLY)["winner"]["precision"] == "fp32"


def test_a_bundle_that_would_guess_its_scaling_is_refused_before_any_work(edge, colours, tmp_path):
    flags = ("--source", "pattern", "--output", tmp_path / "ship", "--runtime", "onnxruntime")
    refusal = edge("tune", *colours, *flags, *QUICKLY, code=2)
    assert "colours.onnx" in refusal.stderr and "--normalize" in refusal.stderr
    assert "Round" not in refusal.stderr and not refusal.stdout
    assert not (tmp_path / "ship").exists()


def test_photos_that_cannot_show_the_scaling_give_no_bundle(edge, colours, tmp_path):
    photos = colour_photos(tmp_path / "photos", each=3, names=["red"])
    refusal = edge("tune", *colours, "--data", photos, "--output", tmp_path / "ship", code=2)
    assert "add a second class" in " ".join(refusal.stderr.split())
    assert not (tmp_path / "ship").exists()


def test_beside_a_model_that_says_its_scaling_one_that_does_not_cannot_win(edge, tmp_path):
    given = only_file(tmp_path / "given", "starter_fp32.tflite")
    cheaper = colour_model(tmp_path / "other/colours.onnx")
    flags = ("--source", "pattern", "--output", tmp_path / "ship")
    tuning = edge.json("tune", given, cheaper, *flags, "--runtime", "litert,onnxruntime", *QUICKLY)
    assert tuning["winner"]["file"] == str(tmp_path / "ship" / given.name)
