"""What the writers make of a float graph, held against the float file on the bare runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from ai_edge_litert.interpreter import Interpreter
from support.detectors import read
from support.networks import node, onnx_file
from support.random_networks import CLASSES, SIDE, WIDTH, builder_for, random_network

from edge.int8.calibration import Calibration
from edge.int8.quantize import FORMATS
from edge.models.pairing import in_families

SUFFIXES = [".onnx", ".tflite"]


def images(model, count=24, seed=0):
    """Noise around a colour of its own."""
    rng = np.random.default_rng(seed)
    colour = (1, 3, 1, 1) if model.input.layout == "nchw" else (1, 1, 1, 3)
    noise = rng.uniform(-0.3, 0.3, (count, *model.input.shape))
    return np.float32(noise + rng.uniform(-0.7, 0.7, (count, *colour)))


def outputs(path, inputs):
    if path.suffix == ".onnx":
        session = onnxruntime.InferenceSession(path)
        return np.array([session.run(None, {"x": each})[0] for each in inputs])
    interpreter, found = Interpreter(str(path)), []
    interpreter.allocate_tensors()
    (image,), (scores,) = interpreter.get_input_details(), interpreter.get_output_details()
    scale, zero_point = image["quantization"]
    for each in inputs:
        fed = np.rint(each / scale + zero_point).clip(-128, 127) if scale else each
        interpreter.set_tensor(image["index"], fed.astype(image["dtype"]))
        interpreter.invoke()
        found.append(interpreter.get_tensor(scores["index"]))
    return np.array(found)


def quantized(path, share_in_float=0.0, method="min-max"):
    """The INT8 file, and its outputs' error against their spread from one image to the next."""
    model = read(path, normalize="signed")
    graph = FORMATS[model.runtime](model, path.parent)
    inputs, count = images(model), len(graph.nodes)
    in_float = np.flatnonzero(np.random.default_rng(count).random(count) < share_in_float)
    plan = Calibration(graph, inputs, (-1, 1)).plan([method] * count, set(in_float.tolist()))
    graph.write(written := path.with_stem("copy"), plan)
    wanted = outputs(path, inputs)
    error = np.sqrt(np.mean((outputs(written, inputs) - wanted) ** 2) / wanted.var(0).mean())
    return written, error


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("seed", range(4))
def test_a_network_answers_alike_whichever_nodes_stay_in_float(tmp_path, suffix, seed):
    path = random_network(tmp_path / f"net{suffix}", seed)
    assert quantized(path, share_in_float=0.3)[1] < 0.1
    written, error = quantized(path)
    assert error < 0.1
    assert read(written).precision == "int8"
    assert len({model.family for model in in_families([read(path), read(written)])}) == 1


@pytest.mark.parametrize("seed", range(3))
def test_no_operator_falls_out_of_xnnpack(tmp_path, seed):
    interpreter = Interpreter(str(quantized(random_network(tmp_path / "n.tflite", seed))[0]))
    interpreter.allocate_tensors()
    (taken,) = [op for op in interpreter._get_ops_details() if op["op_name"] == "DELEGATE"]
    assert interpreter.get_input_details()[0]["index"] in taken["inputs"]
    assert interpreter.get_output_details()[0]["index"] in taken["outputs"]


@pytest.mark.parametrize("seed", range(3))
def test_onnx_runtime_fuses_every_operator_into_an_int8_kernel(tmp_path, seed):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "run.onnx"), 3
    onnxruntime.InferenceSession(quantized(random_network(tmp_path / "n.onnx", seed))[0], options)
    ran = [each.op_type for each in onnx.load(tmp_path / "run.onnx").graph.node]
    assert ran.count("QuantizeLinear") == 1
    assert not {"Conv", "Gemm", "Add", "Mul", "Sigmoid", "HardSigmoid", "ReduceMean"} & set(ran)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_faint_channel_survives_beside_a_strong_one(tmp_path, suffix):
    """On one scale for all its channels, the only one that matters would have two levels."""
    path = tmp_path / f"net{suffix}"
    net, same, zeros = builder_for(path), np.eye(WIDTH)[..., None, None], np.zeros(WIDTH)
    strengths = np.array([0.01, *[1] * (WIDTH - 1)]).reshape(-1, 1, 1, 1)
    maps = net.conv(net.input, np.ones((WIDTH, 3, 1, 1)), zeros)
    maps = net.conv(maps, same * strengths, zeros + 0.005, relu=True)
    maps = net.conv(maps, np.where(strengths < 1, 100.0, 0), zeros, groups=WIDTH)
    for _ in range(3):
        maps = net.conv(maps, same, zeros)
    net.finish(path, maps, np.eye(CLASSES, WIDTH), np.zeros(CLASSES))
    assert quantized(path)[1] < 0.02


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_weights_that_all_round_down_do_not_shift_the_outputs(tmp_path, suffix):
    """Beside one weight of 1, the others round to 0, which would cost over a tenth."""
    path = tmp_path / f"net{suffix}"
    net, weights = builder_for(path), np.full((WIDTH, 64, 1, 1), 0.45 / 127)
    weights[:, 0] = 1
    maps = net.conv(net.input, np.eye(64, 3)[..., None, None], np.full(64, 2.0))
    net.finish(path, net.conv(maps, weights, np.zeros(WIDTH)), np.eye(CLASSES, WIDTH), np.ones(12))
    assert quantized(path)[1] < 0.05


def test_a_batch_norm_that_follows_no_convolution_keeps_its_sums(tmp_path):
    rng = np.random.default_rng(0)
    constants = {name: rng.uniform(0.5, 2, 3).astype("f") for name in "gbmv"}
    nodes = [
        node("BatchNormalization", ["x", *"gbmv"], ["normed"]),
        node("ReduceMean", ["normed"], ["means"], axes=[-1, -2], keepdims=0),
        node("MatMul", ["means", "w"], ["y"]),
    ]
    constants["w"] = rng.normal(0, 1, (3, 5)).astype("f")
    shapes = {"x": ["N", 3, SIDE, SIDE]}, {"y": ["N", 5]}
    written, error = quantized(onnx_file(tmp_path / "n.onnx", nodes, *shapes, constants))
    assert error < 0.03
    assert outputs(written, np.zeros((1, 4, 3, SIDE, SIDE), "f")).shape == (1, 4, 5)


def test_a_head_that_joins_pixels_and_scores_keeps_its_scores(tmp_path):
    rng = np.random.default_rng(0)
    constants = {name: rng.normal(0, 1, (4, 3, 1, 1)).astype("f") for name in ("w1", "w2")}
    nodes = [
        node("Conv", ["x", "w1"], ["edges"]),
        node("Mul", ["edges", "side"], ["pixels"]),
        node("Conv", ["x", "w2"], ["logits"]),
        node("Sigmoid", ["logits"], ["scores"]),
        node("Concat", ["pixels", "scores"], ["y"], axis=1),
    ]
    shapes = {"x": [1, 3, SIDE, SIDE]}, {"y": [1, 8, SIDE, SIDE]}
    path = onnx_file(tmp_path / "n.onnx", nodes, *shapes, constants | {"side": np.float32(640)})
    inputs = images(read(path))
    got, wanted = outputs(quantized(path)[0], inputs), outputs(path, inputs)
    assert np.abs(got - wanted)[:, :, 4:].max() < 0.02
