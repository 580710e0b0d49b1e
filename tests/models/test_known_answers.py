"""Other people's models, against answers that were worked out with the runtimes alone."""

import numpy as np
import pytest
from PIL import Image
from support.networks import best

from edge.config.targets import starter_dir

CAT, HOPPER, PARROT = "coral/cat.bmp", "coral/grace_hopper.bmp", "coral/parrot.jpg"
BURGER, KITTEN, NINE = "tflite-support/burger.jpg", "winml/kitten_224.png", "coral/mnist_nine.bmp"
SUNFLOWER, FISH = "coral/sunflower.bmp", "winml/fish.png"
CHEESEBURGER = {BURGER: (934, "cheeseburger", 0.97)}

# Model, flags, and for each image its index, the start of its label and its confidence.
ANSWERS = [
    ("coral/mobilenet_v2_1.0_224_quant.tflite", "", {
        CAT: (286, "Egyptian cat", 0.79),
        HOPPER: (653, "military uniform", 0.92),
        PARROT: (89, "macaw", 1.0),
    }),
    ("coral/mobilenet_v2_1.0_224_inat_bird_quant.tflite", "", {PARROT: (923, "Ara macao", 0.70)}),
    ("coral/mobilenet_v1_0.5_160_quant.tflite", "", {
        CAT: (286, "Egyptian cat", 0.61),
        PARROT: (89, "macaw", 0.97),
    }),
    ("coral/mobilenet_v1_0.25_128_quant.tflite", "", {PARROT: (89, "macaw", 0.76)}),
    ("coral/keras_lstm_mnist_ptq.tflite", "", {NINE: (9, "class 9", 1.0)}),
    ("tflite-support/v1_float_metadata.tflite", "", CHEESEBURGER),
    ("tflite-support/v1_float_no_labels.tflite", "--normalize signed", CHEESEBURGER),
    ("tflite-support/v1_quant_metadata.tflite", "", CHEESEBURGER),
    ("tflite-support/v1_quant_metadata.tflite", "--normalize raw", CHEESEBURGER),
    ("tflite-support/v1_quant_partial_metadata.tflite", "", CHEESEBURGER),
    ("tflite-support/v2_quant_no_metadata.tflite", "", CHEESEBURGER),
    ("tflite-support/automl_flowers.tflite", "", {SUNFLOWER: (3, "sunflowers", 0.91)}),
    ("mlperf-tiny/resnet8_float.tflite", "--normalize raw", {
        CAT: (3, "class 3", 0.95),
        KITTEN: (3, "class 3", 0.99),
    }),
    ("mlperf-tiny/resnet8_int8.tflite", "", {
        CAT: (3, "class 3", 0.93),
        KITTEN: (3, "class 3", 0.98),
    }),
    ("mlperf-tiny/person_96.onnx", "--normalize unit", {
        HOPPER: (1, "class 1", 0.89),
        BURGER: (0, "class 0", 0.96),
    }),
    ("winml/SqueezeNet_fp16.onnx", "--normalize raw --bgr", {
        KITTEN: (281, "tabby", 0.93),
        FISH: (0, "tench", 0.74),
    }),
    ("winml/mnist.onnx", "", {"winml/mnist_28.png": (8, "class 8", 1), NINE: (9, "class 9", 1)}),
    ("st/flowers_128.onnx", "--mean 127.5 --std 127.5", {SUNFLOWER: (3, "class 3", 1.0)}),
]  # fmt: skip


@pytest.mark.parametrize(("model", "flags", "answers"), ANSWERS, ids=[row[0] for row in ANSWERS])
def test_known_answer(edge, data, model, flags, answers):
    images = [data / "models" / image for image in answers]
    entries = edge.json("classify", data / "models" / model, *images, *flags.split())
    assert [entry["image"] for entry in entries] == list(map(str, images))
    for entry, (index, label, confidence) in zip(entries, answers.values(), strict=True):
        (found,) = entry["predictions"]
        assert found["index"] == index
        assert found["label"].startswith(label)
        assert found["confidence"] == pytest.approx(confidence, abs=0.15)  # it moves with resizing


@pytest.mark.parametrize(
    ("model", "image", "flags", "index"),
    [
        ("tflite-support/v1_float_metadata.tflite", BURGER, "--normalize raw", 112),
        ("mlperf-tiny/resnet8_float.tflite", CAT, "--normalize unit", 0),
        ("winml/SqueezeNet_fp16.onnx", FISH, "--normalize raw", 389),
        ("winml/SqueezeNet_fp16.onnx", FISH, "--normalize unit", 669),
        ("st/flowers_128.onnx", SUNFLOWER, "--normalize unit", 1),
    ],
)
def test_a_wrong_flag_is_obeyed_and_gives_the_known_wrong_answer(
    edge, data, model, image, flags, index
):
    folder = data / "models"
    assert best(edge, folder / model, folder / image, *flags.split())["index"] == index


def test_state_is_reset_between_images(edge, data):
    folder = data / "models"
    images = [folder / name for name in ("winml/mnist_28.png", CAT, NINE, "winml/mnist_28.png")]
    model = folder / "coral/keras_lstm_mnist_ptq.tflite"
    entries = edge.json("classify", model, *images, "--top", 10, "--threshold", 0)
    assert entries[0] == entries[-1]
    assert entries[2]["predictions"][0]["index"] == 9


@pytest.mark.parametrize(
    ("model", "precision", "parameters", "macs"),
    [
        # The MobileNet papers' figures.
        ("coral/mobilenet_v2_1.0_224_quant.tflite", "int8", 3.47e6, 300e6),
        ("coral/mobilenet_v1_0.5_160_quant.tflite", "int8", 1.34e6, 77e6),
        ("tflite-support/v1_float_metadata.tflite", "fp32", 0.47e6, 41e6),
        ("mlperf-tiny/resnet8_int8.tflite", "int8", 78e3, 12.5e6),
        ("mlperf-tiny/person_96.onnx", "fp32", 0.21e6, 7.5e6),
        ("winml/SqueezeNet_fp16.onnx", "fp16", 1.235e6, 0.35e9),
    ],
)
def test_counts_match_the_published_ones(edge, data, model, precision, parameters, macs):
    (found,) = edge.json("model", "inspect", data / "models" / model)
    assert found["precision"] == precision
    assert found["parameters"] == pytest.approx(parameters, rel=0.02)
    assert found["macs"] == pytest.approx(macs, rel=0.02)


def test_a_recurrent_network_has_no_mac_count_rather_than_a_low_one(edge, data):
    (found,) = edge.json("model", "inspect", data / "models/coral/keras_lstm_mnist_ptq.tflite")
    assert found["macs"] is None


@pytest.mark.parametrize(
    ("file", "words"),
    [
        ("edgetpu.tflite", "Edge TPU"),
        ("ssd_detector.tflite", "object detector"),
        ("ssd_detector.onnx", "object detector"),
        ("segmentation.tflite", "segmentation model"),
        ("lfs_pointer.onnx", "git lfs pull"),
    ],
)
def test_what_is_no_classifier_is_named(edge, data, file, words):
    path = data / "not-classifiers" / file
    result = edge("classify", path, data / "models" / CAT, code=2)
    assert file in result.stderr
    assert words in result.stderr
    assert not result.stdout


@pytest.mark.parametrize(
    ("file", "words"), [("embedding.tflite", "embedding"), ("audio_keywords.tflite", "audio")]
)
def test_a_look_alike_gets_a_note(edge, data, file, words):
    path = data / "not-classifiers" / file
    (note,) = edge.json("model", "inspect", path)[0]["notes"]
    assert words in note
    assert note in edge("classify", path, data / "models" / CAT, "--normalize", "raw").stderr


def test_no_real_classifier_gets_a_note(edge, data):
    models = edge.json("model", "inspect", data / "models")
    assert len(models) == 17
    assert not [note for model in models for note in model["notes"]]


@pytest.mark.parametrize("name", ["Labels.txt", "Labels.json"])
def test_imagenet_labels_fit_with_or_without_the_background(edge, data, name):
    folder = data / "models"
    with_background = folder / "tflite-support/v2_quant_no_metadata.tflite"
    found = best(edge, with_background, folder / BURGER, "--labels", folder / "winml" / name)
    assert (found["index"], found["label"]) == (934, "cheeseburger")
    flags = ("--normalize", "raw", "--bgr", "--labels", folder / "tflite-support/labels.txt")
    found = best(edge, folder / "winml/SqueezeNet_fp16.onnx", folder / FISH, *flags)
    assert (found["index"], found["label"]) == (0, "tench")


@pytest.mark.parametrize("file", ["starter_int8.tflite", "starter_fp32.onnx"])
def test_classify_and_the_accuracy_pass_agree(edge, data, tmp_path, file):
    for name in ("hat", "shoes"):
        (tmp_path / "photos" / name).mkdir(parents=True)
        for size, photo in enumerate(
            sorted((data / "clothing/validation" / name).iterdir())[:6], 1
        ):
            # Large enough, from the third on, to be reduced as they are decoded.
            scaled = Image.open(photo).resize((200 * size, 260 * size))
            scaled.save(tmp_path / "photos" / name / photo.name)
    model = starter_dir() / file
    entries = edge.json("classify", model, tmp_path / "photos", "--threshold", 0)
    quickly = ("--rounds", 1, "--seconds", 0.05)
    (evaluation,) = edge.json("run", model, "--data", tmp_path / "photos", *quickly)["raw"][
        "evaluations"
    ]
    ours = sorted(
        (p["index"], round(p["confidence"], 6)) for e in entries for p in e["predictions"]
    )
    theirs = sorted(zip(evaluation["outputs"], evaluation["confidence"], strict=True))
    assert len(ours) == 12
    np.testing.assert_allclose(ours, theirs, atol=2e-6)
