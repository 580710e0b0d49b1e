"""A model that was seen to be useless is never recommended, and never passes a nightly."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support.colours import QUICKLY, colour_labels, colour_model, colour_photos


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "nets").mkdir()
    colour_labels(tmp_path / "nets" / "labels.txt")
    return colour_photos(tmp_path / "photos", each=4)


def calibrated_on_unit_pixels(path):
    """Puts a quantiser for 0-1 in front of the input, as calibrating on x/255 does."""
    model = onnx.load(path)
    for node in model.graph.node:
        node.input[:] = ["clipped" if name == "x" else name for name in node.input]
    quantiser = ("step_in", "zero_in")
    for operator, source, target in (("Dequantize", "q", "clipped"), ("Quantize", "x", "q")):
        node = onnx.helper.make_node(f"{operator}Linear", [source, *quantiser], [target])
        model.graph.node.insert(0, node)
    values = (np.array(1 / 255, "f4"), np.array(0, "u1"))
    model.graph.initializer.extend(map(numpy_helper.from_array, values, quantiser))
    onnx.save(model, path)


def test_a_miscalibrated_int8_file_does_not_set_its_siblings_preprocessing(edge, photos, tmp_path):
    colour_model(tmp_path / "nets/m.onnx", std=1.0)
    calibrated_on_unit_pixels(colour_model(tmp_path / "nets/m_int8.onnx", std=1.0, input_scale=2))

    run = ("run", tmp_path / "nets", "--data", photos, *QUICKLY)
    fp32, int8 = edge.json(*run, code=1)["results"]

    assert fp32["accuracy"]["top1"] == 1
    assert "--normalize raw" in " ".join(fp32["notes"])
    assert (int8["status"], int8["int8"]["verdict"]) == ("failed", "fail")
    assert edge.json("pick")["winner"]["precision"] == "fp32"


def test_an_int8_file_takes_the_colour_order_found_for_its_sibling(edge, photos, tmp_path):
    colour_model(tmp_path / "nets/m.onnx", bgr=True)
    int8_file = colour_model(tmp_path / "nets/m_int8.onnx", bgr=True, input_scale=1 / 127)
    calibrated_on_unit_pixels(int8_file)

    rows = edge.json("run", tmp_path / "nets", "--data", photos, *QUICKLY)["results"]

    assert [row["accuracy"]["top1"] for row in rows] == [1, 1]


def test_a_model_that_answers_nan_fails(edge, photos, tmp_path):
    model = colour_model(tmp_path / "nets/m.onnx", mean=np.nan)

    run = ("run", model, "--data", photos, "--normalize", "unit", *QUICKLY)
    (row,) = edge.json(*run, code=1)["results"]

    assert row["status"] == "failed"
    assert "NaN" in row["problems"][0]


def test_a_fall_to_guessing_is_a_regression_and_cannot_meet_a_budget(edge, photos, tmp_path):
    edge.use_double("journal", FAKE_JOURNAL=tmp_path / "journal")
    model = colour_model(tmp_path / "nets/m.onnx")
    check = ("run", model, "--data", photos, *QUICKLY, "--check", "--quiet")
    edge(*check)
    colour_model(model, mean=1e6)

    assert "guessing" in edge(*check, code=3).stderr
    assert edge.json("pick", "--min-accuracy", "50%", code=4)["winner"] is None
