import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics
from support.colours import COLOURS, QUICKLY, colour_labels, colour_model, colour_photos, swatch

UNIT = ("--normalize", "unit")
IMAGENET = {"mean": np.array([123.675, 116.28, 103.53]), "std": np.array([58.395, 57.12, 57.375])}
CLOTHES = {
    **dict.fromkeys(["t-shirt", "shirt", "longsleeve", "dress"], "tops"),
    **dict.fromkeys(["pants", "shorts", "skirt"], "bottoms"),
    "shoes": "shoes",
    "outwear": "outerwear",
    "hat": "accessories",
}


@pytest.fixture
def model(tmp_path):
    (tmp_path / "nets").mkdir()
    colour_labels(tmp_path / "nets" / "labels.txt")
    return colour_model(tmp_path / "nets" / "m.onnx")


def run(edge, *args, code=0):
    return edge.json("run", *args, *QUICKLY, code=code)


def assert_agrees_with_scikit_learn(accuracy, answers, class_of):
    labels = [scores["label"] for scores in accuracy["per_class"]]
    truth = np.array([class_of(Path(answer["image"]).parent.name) for answer in answers])
    ranked = [[each["label"] for each in answer["predictions"]] for answer in answers]
    predicted = np.array([names[0] for names in ranked])
    by_label = [{p["label"]: p["confidence"] for p in answer["predictions"]} for answer in answers]
    scores = np.array([[confidences[label] for label in labels] for confidences in by_label])
    truth_columns = truth[:, None] == np.array(labels)

    assert accuracy["total"] == len(answers)
    assert accuracy["top1"] == pytest.approx(metrics.accuracy_score(truth, predicted))
    assert accuracy["top5"] == np.mean([t in r[:5] for t, r in zip(truth, ranked, strict=True)])
    f1 = metrics.f1_score(truth, predicted, labels=labels, average="macro")
    assert accuracy["macro_f1"] == pytest.approx(f1)
    mean_ap = metrics.average_precision_score(truth_columns, scores)
    assert accuracy["map"] == pytest.approx(mean_ap, abs=1e-3)
    matrix = metrics.confusion_matrix(truth, predicted, labels=labels)
    assert [row[: len(labels)] for row in accuracy["confusion"]] == matrix.tolist()
    confidence = (scores * truth_columns * (truth == predicted)[:, None]).sum(0)
    expected = [
        *metrics.precision_recall_fscore_support(truth, predicted, labels=labels),
        confidence / truth_columns.sum(0),
    ]
    fields = ("precision", "recall", "f1", "support", "mean_confidence")
    for field, values in zip(fields, expected, strict=True):
        assert [each[field] for each in accuracy["per_class"]] == pytest.approx(values, abs=1e-4)


def test_the_starter_agrees_with_scikit_learn_on_the_clothing_photos(edge, data):
    photos = data / "clothing" / "validation"
    for row in run(edge, "starter", "--data", photos)["results"]:
        flags = ("--top", "5", "--threshold", "0")
        answers = edge.json("classify", row["file"], *sorted(photos.glob("*/*")), *flags)
        assert_agrees_with_scikit_learn(row["accuracy"], answers, CLOTHES.get)
        assert row["accuracy"]["top1"] > 0.955


def test_a_model_with_more_classes_than_the_data_agrees_with_scikit_learn(edge, model, tmp_path):
    photos = colour_photos(tmp_path / "d", 25, noise=70, names=["grey", "orange", "red"])
    accuracy = run(edge, model, "--data", photos, *UNIT)["results"][0]["accuracy"]
    flags = ("--top", "7", "--threshold", "0", *UNIT)
    answers = edge.json("classify", model, *sorted(photos.glob("*/*")), *flags)
    assert_agrees_with_scikit_learn(accuracy, answers, str)
    assert accuracy["top1"] < 0.8
    assert [(len(row), sum(row)) for row in accuracy["confusion"]] == [(4, 25)] * 3


def test_a_csv_with_a_class_map_merges_the_models_outputs(edge, model, tmp_path):
    rows = [("red", "orange"), ("orange", "red"), ("blue", "blue"), ("red", "blue"), ("grey", "x")]
    for index, (colour, _) in enumerate(rows):
        swatch(tmp_path / f"{index}.png", colour)
    (tmp_path / "t.csv").write_text("".join(f"{i}.png;{row[1]}\n" for i, row in enumerate(rows)))
    (tmp_path / "map.yaml").write_text("warm: [red, orange]\ncold: [blue, green]")
    flags = ("--data", tmp_path / "t.csv", "--classes", tmp_path / "map.yaml", *UNIT)
    document = run(edge, model, *flags)
    accuracy = document["results"][0]["accuracy"]
    assert [scores["label"] for scores in accuracy["per_class"]] == ["cold", "warm"]
    assert accuracy["confusion"] == [[1, 1], [0, 2]]
    assert "does not list x" in document["raw"]["plan"]["notes"][0]


def test_unreadable_images_are_named_and_counted(edge, model, tmp_path):
    photos = colour_photos(tmp_path / "d", names=["blue", "red"])
    cut = swatch(photos / "blue" / "0 cut.jpg", "blue", (400, 400))
    os.truncate(cut, cut.stat().st_size // 2)
    (photos / "red" / os.fsdecode(b"\xff.png")).symlink_to("gone")
    accuracy = run(edge, model, "--data", photos, *UNIT)["results"][0]["accuracy"]
    assert (accuracy["correct"], accuracy["total"]) == (4, 4)
    assert [name.split(" (")[0] for name in accuracy["unreadable"]] == [
        "blue/0 cut.jpg",
        "red/?.png",
    ]
    assert "0 cut.jpg" in " ".join(edge("report").stdout.split())


def test_a_partial_match_is_refused_before_anything_is_measured(edge, model, tmp_path):
    swatch(colour_photos(tmp_path / "d") / "pink" / "0.png", "red")
    message = edge("run", model, "--data", tmp_path / "d", code=2).stderr
    assert "pink" in message and "--classes" in message
    assert edge.json("history") == []


def test_unrelated_and_untrained_models_are_timed_with_no_accuracy(edge, model, tmp_path):
    photos = colour_photos(tmp_path / "d")
    other, blank = (colour_model(tmp_path / name / f"{name}.onnx") for name in ("other", "blank"))
    colour_labels(other.with_name("labels.txt"), "abcdefg")
    blank.with_name("model.yaml").write_text(f"untrained: true\nlabels: {list(COLOURS)}")
    rows = run(edge, model, other, blank.parent, "--data", photos, *UNIT)["results"]
    assert [row["accuracy"] and row["accuracy"]["top1"] for row in rows] == [1, None, None]
    assert all(row["images"] for row in rows)
    assert "no label for 7" in " ".join(rows[1]["problems"])
    assert "no label for 7" in edge("run", other, "--data", photos, code=2).stderr


def test_with_no_labels_sorted_order_is_used_and_said_once(edge, tmp_path):
    flags = ("--data", colour_photos(tmp_path / "d"), *UNIT)
    models = [colour_model(tmp_path / f"{name}.onnx") for name in "mn"]
    output = " ".join(edge("run", *models, *flags, *QUICKLY).stdout.split())
    assert output.count("sorted order") == 1 and "m, n: the outputs" in output
    assert " 100% " in output


@pytest.mark.parametrize(
    ("trained_on", "name"),
    [
        (IMAGENET, "imagenet, RGB"),
        ({"mean": 127.5, "std": 127.5}, "signed, RGB"),
        ({"mean": 0, "std": 1, "bgr": True}, "raw, BGR"),
    ],
)
def test_unknown_preprocessing_is_found_and_named(edge, model, tmp_path, trained_on, name):
    colour_model(model, **trained_on)
    row = run(edge, model, "--data", colour_photos(tmp_path / "d", 12, noise=15))["results"][0]
    assert row["accuracy"]["top1"] == 1
    assert name in " ".join(edge("report").stdout.split())


def test_a_model_that_no_convention_helps_gets_no_accuracy(edge, model, tmp_path):
    unrelated_to_their_labels = colour_photos(tmp_path / "d", 12, noise=10_000)
    row = run(edge, model, "--data", unrelated_to_their_labels, code=4)["results"][0]
    assert (row["status"], row["accuracy"]) == ("invalid", None) and row["images"]
    assert "--normalize" in " ".join(row["problems"])


def test_a_constant_guess_on_lopsided_data_is_not_accuracy(edge, model, tmp_path):
    for index in range(20):
        swatch(tmp_path / "d" / ("red" if index else "blue") / f"{index}.png", "red")
    assert run(edge, model, "--data", tmp_path / "d", code=4)["results"][0]["accuracy"] is None


def test_a_stated_scaling_at_chance_is_timed_and_invalid_with_its_figures(edge, model, tmp_path):
    flags = ("--data", colour_photos(tmp_path / "d", 4), "--normalize", "raw")
    (row,) = run(edge, model, *flags, code=4)["results"]
    assert (row["status"], row["accuracy"]["total"]) == ("invalid", 28) and row["images"]
    assert edge.json("pick", code=4)["winner"] is None


@pytest.mark.parametrize(
    ("file", "photos", "mean", "bgr"),
    [
        (
            "winml/SqueezeNet_fp16.onnx",
            {"tabby": "kitten_224.png", "tench": "fish.png"},
            None,
            True,
        ),
        ("winml/mnist.onnx", {"8": "mnist_28.png", "9": "../coral/mnist_nine.bmp"}, None, False),
        (
            "tflite-support/v1_float_no_labels.tflite",
            {"Cheeseburger": "burger.jpg", "macaw": "../coral/parrot.jpg"},
            127.5,
            False,
        ),
    ],
)
def test_two_photos_settle_a_real_models_preprocessing(
    edge, data, tmp_path, file, photos, mean, bgr
):
    model = data / "models" / file
    for label, photo in photos.items():
        (tmp_path / "d" / label).mkdir(parents=True)
        shutil.copy(model.parent / photo, tmp_path / "d" / label)
    document = run(edge, model, "--data", tmp_path / "d")
    found = document["raw"]["plan"]["models"][0]["normalization"]
    assert document["results"][0]["accuracy"]["correct"] == 2
    assert found["bgr"] == bgr and mean in (None, found["mean"][0])


def test_int8_with_spoiled_scales_fails_and_cannot_win(edge, model, tmp_path):
    colour_model(model.with_name("m_int8.onnx"), input_scale=1 / 127)
    colour_model(model.with_name("m_quant.onnx"), input_scale=1 / 2000)
    document = run(edge, model.parent, "--data", colour_photos(tmp_path / "d", 50), code=1)
    fp32, good, spoiled = document["results"]
    assert [fp32["int8"], good["int8"]["verdict"], spoiled["int8"]["verdict"]] == [
        None,
        "pass",
        "fail",
    ]
    assert [row["status"] for row in document["results"]] == ["ok", "ok", "failed"]
    assert spoiled["int8"]["kept"] == pytest.approx(1 / 7)
    assert spoiled["accuracy"]["total"] == spoiled["int8"]["images"] == 350
    assert "m_quant" not in edge.json("pick")["winner"]["file"]


def test_unlabelled_photos_give_agreement_and_never_accuracy(edge, model, tmp_path):
    colour_model(model.with_name("m_int8.onnx"), input_scale=1 / 127)
    colour_model(model.with_name("m_quant.onnx"), input_scale=1 / 2000)
    photos = colour_photos(tmp_path / "d", 5)
    rows = run(edge, model.parent, "--source", photos, *UNIT, code=1)["results"]
    assert [row["accuracy"] for row in rows] == [None] * 3
    verdicts = [(row["int8"]["verdict"], row["int8"]["agreement"]) for row in rows[1:]]
    assert verdicts == [("undecided", 1), ("fail", pytest.approx(1 / 7))]
