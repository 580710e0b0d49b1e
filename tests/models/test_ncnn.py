"""ncnn's files, and the ways in which it crashes or answers wrongly without a word."""

import os
import subprocess
import sys

import numpy as np
import pytest
from msgspec.structs import replace
from support.converted import (
    DENSE,
    KERNEL,
    SIDE,
    conv_logits,
    conv_ncnn,
    conv_onnx,
    ncnn_file,
    tagged,
)
from support.networks import CHANNEL_MEANS, node, onnx_file

from edge.config.suite import Options
from edge.config.targets import starter_dir
from edge.errors import EdgeError, InputError
from edge.models import counts
from edge.runtimes import RUNTIMES
from edge.runtimes.files import read_graph
from edge.tasks.loading import models_of

NCNN = RUNTIMES["ncnn"]


def read(*targets, **flags):
    return models_of(list(map(str, targets)), Options(**flags), print)


def outputs(model, image):
    session = RUNTIMES[model.runtime].load(model, 1, False)
    session.input()[...] = image
    session.invoke()
    return [output().copy() for output in session.outputs]


def noise(side=SIDE):
    return np.random.default_rng(side).uniform(-1, 1, (3, side, side))


@pytest.mark.parametrize("side", [9, 10])  # ncnn pads a plane of 81 values
@pytest.mark.parametrize("dtype", ["float32", "float64", "uint8"])
def test_any_array_gives_numpy_s_answer(tmp_path, side, dtype):
    (model,) = read(conv_ncnn(tmp_path / "m.param", side))
    transposed = (100 * abs(noise(side))).astype(dtype).transpose(0, 2, 1)
    (logits,) = outputs(model, transposed)
    assert logits.shape == (1, 4)
    assert logits[0] == pytest.approx(conv_logits(transposed), rel=1e-4)


def test_a_first_layer_that_works_in_place_leaves_the_input_alone(tmp_path):
    (model,) = read(
        conv_ncnn(tmp_path / "m.param", first=["BinaryOp twice 1 1 in0 x 0=2 1=1 2=2.0"])
    )
    session = NCNN.load(model, 1, False)
    session.input()[...] = noise()
    for _ in range(2):
        session.invoke()
        assert session.outputs[0]()[0] == pytest.approx(conv_logits(2 * noise()), rel=1e-4)


@pytest.mark.parametrize(("dtype", "precision"), [("float32", "fp32"), ("float16", "fp16")])
def test_the_weights_tags_give_the_precision_and_pair_it_with_its_source(
    tmp_path, dtype, precision
):
    conv_onnx(tmp_path / "a.onnx")
    conv_ncnn(tmp_path / "b.param", dtype=dtype)
    source, model = read(tmp_path)
    assert (model.precision, model.arithmetic, model.family) == (precision, "fp32", source.family)
    assert model.parameters == KERNEL.size + DENSE.size
    assert model.macs == KERNEL.size * (SIDE - 2) ** 2 + DENSE.size
    assert [file.path for file in model.artifact] == ["b.param", "b.bin"]


def test_an_int8_pair_is_int8(tmp_path):
    scales = np.full(8 + 1, 100, "float32")  # of each channel's weights, and of the input
    weights = tagged(np.rint(KERNEL * 100).astype("int8")) + scales.tobytes() + tagged(DENSE)
    layers = conv_ncnn(tmp_path / "m.param").read_text().replace("9=1", "9=1 8=2").splitlines()
    (model,) = read(ncnn_file(tmp_path / "m.param", layers[2:], weights))
    assert (model.precision, model.arithmetic) == ("int8", "int8")
    assert outputs(model, noise())[0][0] == pytest.approx(conv_logits(noise()), abs=0.05)


def test_outputs_keep_the_source_s_order_and_are_all_computed(tmp_path):
    layers = [
        "Input in0 0 1 in0 0=4 1=4 2=3",
        "Split both 1 2 in0 a b",
        "AbsVal size 1 1 a out1",
        "Pooling mean 1 1 b out0 0=1 4=1",
    ]
    path = ncnn_file(tmp_path / "m.param", layers)
    assert [tensor.shape for tensor in read_graph(path).outputs] == [(1, 3), (1, 3, 4, 4)]
    model = replace(read(path)[0], output_index=0, more_outputs=[1])
    means, sizes = outputs(model, noise(4))
    assert means[0] == pytest.approx(noise(4).mean((1, 2)), abs=1e-6)
    assert sizes[0] == pytest.approx(abs(noise(4)), abs=1e-6)


def test_an_input_size_is_never_guessed(tmp_path):
    path = conv_ncnn(tmp_path / "m.ncnn.param", side=None)
    with pytest.raises(InputError, match="Give --size"):
        read(path)
    assert read(path, size=(12, 20))[0].input.shape == (1, 3, 20, 12)
    conv_onnx(tmp_path / "m.onnx", side=14)
    assert [(model.name, model.input.shape) for model in read(path)] == [("m", (1, 3, 14, 14))]


def test_a_size_that_the_weights_rule_out_is_refused(tmp_path):
    layers = ["Input in0 0 1 in0", "InnerProduct dense 1 1 in0 out0 0=2 2=384"]
    path = ncnn_file(tmp_path / "m.param", layers, tagged(np.ones(384, "float32")))
    assert read(path, size=(8, 8))[0].class_count == 2
    with pytest.raises(InputError, match="9x9 does not suit its layer 'dense'"):
        read(path, size=(9, 9))


def test_an_ultralytics_folder_gives_the_name_size_labels_and_scaling(tmp_path):
    folder = conv_ncnn(tmp_path / "yolo11n-cls_ncnn_model/model.ncnn.param", side=None).parent
    (folder / "metadata.yaml").write_text(
        "task: classify\nimgsz: [12, 16]\nnames: {0: a, 1: b, 2: c, 3: d}"
    )
    ncnn_file(folder / "model.pnnx.param", ["pnnx.Input in 0 1 0"])
    (model,) = read(folder)
    assert (model.name, model.labels) == ("yolo11n-cls", list("abcd"))
    assert (model.input.shape, model.normalization.std) == ((1, 3, 12, 16), (255, 255, 255))


@pytest.mark.parametrize(
    ("suffix", "damage", "said"),
    [
        (".bin", None, "keeps its weights in m.bin"),
        (".bin", lambda content: content[:-8], "ends before the layer 'dense'"),
        (".bin", lambda content: content + bytes(8), "more weights than"),
        (".param", lambda content: content[:-60], "cut short or damaged"),
        (".param", lambda content: content.replace(b"4 4", b"4 2"), "cut short or damaged"),
        (".param", lambda content: content.replace(b"Pooling", b"YoloV5Focus"), "YoloV5Focus"),
    ],
)
def test_a_broken_pair_gets_one_error_and_no_chatter(tmp_path, capfd, suffix, damage, said):
    path = conv_ncnn(tmp_path / "m.param")
    part = path.with_suffix(suffix)
    part.write_bytes(damage(part.read_bytes())) if damage else part.unlink()
    with pytest.raises(InputError, match=said):
        read(path)
    assert not capfd.readouterr().err


def test_the_weights_alone_point_to_their_graph(tmp_path):
    with pytest.raises(InputError, match=r"Give m\.param"):
        read(conv_ncnn(tmp_path / "m.param").with_suffix(".bin"))


def test_its_threads_spin_only_briefly_and_other_libraries_keep_their_policy():
    """libgomp prints its settings as it loads."""
    script = "import os, edge.runtimes.ncnn.session; print(os.environ['GOMP_SPINCOUNT'])"
    env = os.environ | {
        "OMP_DISPLAY_ENV": "VERBOSE",
        "GOMP_SPINCOUNT": "7",
        "OMP_WAIT_POLICY": "ACTIVE",
    }
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert "GOMP_SPINCOUNT = '30000'" in done.stderr
    assert done.stdout == "7\n"


def test_the_starter_gives_the_answers_of_its_onnx_file():
    ours, theirs = read(starter_dir() / "starter_fp32.param", starter_dir() / "starter_fp32.onnx")
    image = np.random.default_rng(0).uniform(0, 255, ours.input.shape)
    assert outputs(ours, image)[0] == pytest.approx(outputs(theirs, image)[0], abs=2e-3)
    assert ours.fingerprint == theirs.fingerprint


def test_a_published_pair_has_the_shapes_and_cost_of_its_onnx_file(data):
    folder = data / "detectors/fastestdet"
    ours, theirs = (read_graph(folder / f"FastestDet.{end}") for end in ("param", "onnx"))
    assert [t.shape for t in ours.inputs + ours.outputs] == [(1, 3, 352, 352), (1, 85, 22, 22)]
    assert (counts.precision(ours), counts.macs(ours)) == ("fp16", counts.macs(theirs))


@pytest.fixture
def convert(tmp_path):
    if not NCNN.can_convert(tmp_path / "m.onnx"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs `pip install --no-deps pnnx`")
    return lambda source: NCNN.convert(source, tmp_path / "made", (1, 3, SIDE, SIDE))


def test_a_conversion_keeps_fp32_and_the_size_and_leaves_two_files(convert, tmp_path):
    source = conv_onnx(tmp_path / "given/my net-1.onnx")
    (model,) = read(convert(source))
    assert (model.precision, NCNN.can_convert(source.with_suffix(".tflite"))) == ("fp32", False)
    assert outputs(model, noise())[0][0] == pytest.approx(conv_logits(noise()), rel=1e-4)
    files = {path.name for path in tmp_path.glob("*/*")}
    assert files == {"my net-1.onnx", "my net-1.param", "my net-1.bin"}


def test_an_operator_that_pnnx_passes_over_fails_the_conversion(convert, tmp_path):
    nodes = [*CHANNEL_MEANS, node("Hardmax", ["m"], ["y"])]
    shapes = {"x": [1, 3, SIDE, SIDE]}, {"y": [1, 3]}
    with pytest.raises(EdgeError, match=r"^pnnx cannot convert m\.onnx .*Hardmax\)\. Run it"):
        convert(onnx_file(tmp_path / "m.onnx", nodes, *shapes))
    assert not list((tmp_path / "made").iterdir())


def test_a_conversion_is_ended_at_its_limit(convert, tmp_path, monkeypatch):
    monkeypatch.setattr("edge.runtimes.ncnn.convert.PATIENCE_S", 0.001)
    with pytest.raises(EdgeError, match="took over"):
        convert(starter_dir() / "starter_fp32.onnx")


def test_its_lack_of_a_profiler_fails_layers_only_where_no_other_file_has_one(edge, tmp_path):
    path = conv_ncnn(tmp_path / "net/m.param")
    assert "ncnn has no profiler" in edge.json("layers", path, code=1)[0]["problem"]
    conv_onnx(path.with_suffix(".onnx"))
    assert [each["runtime"] for each in edge.json("layers", path.parent)] == ["onnxruntime"]
