"""The fast preprocessing and decoding, against plain numpy, Pillow and scipy."""

import tracemalloc

import numpy as np
import pytest
from PIL import Image
from scipy.special import expit, softmax

from edge.models.preprocess import input_table, make_preprocessor
from edge.records.conventions import CONVENTIONS
from edge.records.model import InputSpec, Model
from edge.runtimes.session import Session
from edge.tasks.classify.classifier import Scores

HEIGHT, WIDTH = 48, 64
QUANTISATION = {"int8": (0.02, -14), "uint8": (0.02, 114), "int16": (0.005, 0)}


def model_with(dtype="float32", layout="nhwc", channels=3, quantisation=None, **fields):
    scale, zero_point = quantisation or QUANTISATION.get(dtype, (None, 0))
    shape = (1, HEIGHT, WIDTH, channels) if layout == "nhwc" else (1, channels, HEIGHT, WIDTH)
    spec = InputSpec(
        shape=shape, layout=layout, height=HEIGHT, width=WIDTH, channels=channels,
        dtype=dtype, scale=scale, zero_point=zero_point,
    )  # fmt: skip
    return Model(
        name="m", family="m", file="m", sha256="", size_bytes=0, runtime="litert", precision="fp32",
        input=spec, **{"output_kind": "logits", "class_count": 2} | fields,
    )  # fmt: skip


def preprocessor(model, convention="raw"):
    tensor = np.zeros(model.input.shape, model.input.dtype)
    run = make_preprocessor(model, CONVENTIONS[convention], lambda: tensor)
    return run, tensor[0] if model.input.layout == "nhwc" else tensor[0].transpose(1, 2, 0)


def noise(height, width):
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)


@pytest.mark.parametrize("dtype", ["float32", "float16", "float64", "int8", "uint8", "int16"])
@pytest.mark.parametrize("layout", ["nhwc", "nchw"])
def test_every_input_type_gets_the_formula_s_values(dtype, layout):
    frame = noise(HEIGHT, WIDTH)
    model = model_with(dtype, layout)
    for name in ("unit", "signed", "imagenet", "caffe"):
        convention = CONVENTIONS[name]
        wanted = (frame[..., :: -1 if convention.bgr else 1] - convention.mean) / convention.std
        if scale := model.input.scale:
            limits = np.iinfo(dtype)
            wanted = np.rint(wanted / scale + model.input.zero_point).clip(limits.min, limits.max)
        run, tensor = preprocessor(model, name)
        run(frame)
        np.testing.assert_allclose(tensor, wanted.astype(dtype), rtol=1e-6, atol=2e-5)


@pytest.mark.parametrize("layout", ["nhwc", "nchw"])
@pytest.mark.parametrize(
    ("dtype", "quantisation", "convention", "shift"),
    [
        ("uint8", (1 / 128, 128), "raw", 0),
        ("uint8", (1 / 128, 128), "signed", 0),
        ("uint8", (1 / 127, 128), "signed", 0),
        ("uint8", (None, 0), "raw", 0),
        ("int8", (1, -128), "raw", -128),
        ("int8", (1 / 255, -128), "unit", -128),
        ("int8", (0.02, -14), "raw", -128),
    ],
)
def test_bytes_reach_an_8_bit_input_unchanged(layout, dtype, quantisation, convention, shift):
    run, tensor = preprocessor(model_with(dtype, layout, 3, quantisation), convention)
    frame = noise(HEIGHT, WIDTH)
    run(frame)
    assert (tensor == frame.astype(int) + shift).all()


def test_a_range_calibrated_short_of_white_is_honoured():
    spec = model_with("uint8", quantisation=(240 / 255, 0)).input
    assert input_table(spec, CONVENTIONS["raw"])[0, [0, 16, 240, 255]].tolist() == [0, 17, 255, 255]


def test_grey_is_pillow_s_grey():
    frame = noise(HEIGHT, WIDTH)
    run, tensor = preprocessor(model_with(channels=1))
    run(frame)
    assert np.abs(tensor[..., 0] - np.asarray(Image.fromarray(frame).convert("L"))).max() <= 1


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize(("resize", "fraction"), [("stretch", 1), ("crop", 1), ("crop", 0.875)])
def test_resizing_is_close_to_pillow_s_at_any_size(dtype, resize, fraction):
    model = model_with(dtype, quantisation=(None, 0), resize=resize, crop_fraction=fraction)
    run, tensor = preprocessor(model)
    scene = Image.fromarray(noise(5, 5))
    for width, height in [(640, 480), (333, 517), (WIDTH, HEIGHT), (2001, 1000), (640, 480)]:
        image = scene.resize((width, height), Image.BICUBIC)
        scale = min(width / WIDTH, height / HEIGHT) * fraction
        kept = (width, height) if resize == "stretch" else (WIDTH * scale, HEIGHT * scale)
        left, top = max(0, width - kept[0]) / 2, max(0, height - kept[1]) / 2
        wanted = image.resize(
            (WIDTH, HEIGHT), Image.BILINEAR, (left, top, width - left, height - top)
        )
        run(np.asarray(image))
        assert np.abs(tensor - np.asarray(wanted, float)).mean() < 2
    run(np.full((1, 1, 3), 77, np.uint8))
    assert (tensor == 77).all()


def test_fine_stripes_do_not_alias():
    frame = np.zeros((480, 700, 3), np.uint8)
    frame[:, ::2] = 255
    run, tensor = preprocessor(model_with())
    run(frame)
    assert np.abs(tensor - 127.5).max() < 1


@pytest.mark.parametrize(
    ("dtype", "layout"), [("int8", "nhwc"), ("float32", "nhwc"), ("float32", "nchw")]
)
def test_a_frame_allocates_no_image(dtype, layout):
    run, _ = preprocessor(model_with(dtype, layout), "imagenet")
    frame = noise(480, 640)
    run(frame)
    tracemalloc.start()
    run(frame)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < HEIGHT * WIDTH


@pytest.mark.parametrize("count", [1, 2, 20_000])
@pytest.mark.parametrize(
    ("dtype", "scale", "zero_point"),
    [("float32", None, 0), ("float16", None, 0), ("int8", 0.1, -20), ("uint8", 0.1, 58)],
)
def test_decoding_logits(count, dtype, scale, zero_point):
    chance = np.random.default_rng(count)
    fields = {"output_scale": scale, "output_zero_point": zero_point, "class_count": max(2, count)}
    output = np.zeros((1, count), dtype)
    scores = Scores(model_with(**fields), Session(None, None, [lambda: output]))
    for _ in range(10):
        output[:] = (
            chance.integers(-128, 128, count).astype(dtype)
            if scale
            else chance.normal(0, 40, count)
        )
        logits = (output[0].astype(float) - zero_point) * (scale or 1)
        wanted = softmax(logits) if count > 1 else expit([-logits[0], logits[0]])
        np.testing.assert_allclose(scores.probabilities(), wanted, atol=1e-12)
        assert scores.best() == (wanted.argmax(), pytest.approx(wanted.max(), rel=1e-4))


def test_decoding_quantised_probabilities():
    model = model_with(output_kind="probabilities", output_scale=1 / 256, output_zero_point=-128)
    scores = Scores(model, Session(None, None, [lambda: np.int8([[-64, 64]])]))
    assert scores.best() == (1, 0.75)
    assert scores.probabilities().tolist() == [0.25, 0.75]
