import numpy as np
import pytest
from support.networks import CHANNEL_MEANS, channel_tflite, node, onnx_file

from edge.bench.layers import Layers, findings


def counts(layers):
    return {row["operator"]: row["count"] for row in layers["operators"]}


def test_an_operator_that_falls_out_of_int8_is_named(edge, tmp_path):
    def round_trip(source, result):
        there = node("QuantizeLinear", [source, "s", "z"], [f"{source}_q"])
        return [there, node("DequantizeLinear", [f"{source}_q", "s", "z"], [result])]

    nodes = [
        node("DequantizeLinear", ["levels", "s", "zero"], ["k"]),
        *round_trip("image", "a"),
        node("Conv", ["a", "k"], ["b"]),
        *round_trip("b", "c"),
        node("HardSigmoid", ["c"], ["d"]),
        *round_trip("d", "x"),
        CHANNEL_MEANS[0],
        *round_trip("pooled", "y"),
    ]
    constants = {"s": np.float32(0.1), "z": np.uint8(128), "zero": np.int8(0)}
    constants["levels"] = np.ones((8, 3, 3, 3), "int8")
    path = onnx_file(tmp_path / "m.onnx", nodes, {"image": [1, 3, 64, 64]}, {"y": None}, constants)
    one, two = edge.json("layers", path, "--threads", "1,2")
    assert (one["threads"], two["threads"]) == (1, 2)
    assert one["outside_int8"] == {"HardSigmoid": 1}
    assert counts(one)["QLinearConv"] == 1
    assert sum(row["share"] for row in one["operators"]) == pytest.approx(1)
    assert "Outside INT8: 1 HardSigmoid" in edge("layers", path).stdout


def test_operators_outside_xnnpack_are_named(edge, data):
    path = data / "models/coral/mobilenet_v2_1.0_224_quant.tflite"
    (layers,) = edge.json("layers", path, "--threads", 1)
    assert layers["outside_xnnpack"] == {"AVERAGE_POOL_2D": 1, "SOFTMAX": 1}
    assert layers["outside_int8"] == {}
    # MobileNetV2 has 17 blocks, of which 10 have a shortcut.
    assert (counts(layers)["Convolution DWConv"], counts(layers)["Add"]) == (17, 10)
    times_ms = [row["time_ms"] for row in layers["operators"]]
    assert times_ms == sorted(times_ms, reverse=True)
    assert layers["operators"][0]["in_xnnpack"]
    text = edge("layers", path).stdout
    assert "Outside XNNPACK" in text
    assert max(map(len, text.splitlines())) <= 80


def test_a_dynamic_size_on_litert(edge, tmp_path):
    (layers,) = edge.json("layers", channel_tflite(tmp_path / "m.tflite", None), "--size", 512)
    assert layers["operators"][0]["operator"].lower().startswith("mean")
    assert layers["operators"][0]["time_ms"] > 0.005  # more than the placeholder's one pixel takes


def test_a_model_that_the_profiler_refuses_costs_its_own_entry(edge, data):
    paths = [
        data / "models" / name for name in ("coral/keras_lstm_mnist_ptq.tflite", "winml/mnist.onnx")
    ]
    refused, profiled = edge.json("layers", *paths, code=1)
    assert "keeps state" in refused["problem"]
    assert counts(profiled)["MaxPool"] == 2


def test_an_ssd_whose_file_gives_no_output_shapes_is_profiled(edge, data):
    (layers,) = edge.json("layers", data / "not-classifiers/ssd_detector.tflite", "--threads", 1)
    assert counts(layers)["TFLite_Detection_PostProcess"] == 1


@pytest.mark.parametrize(("int8_ms", "is_said"), [(2.5, True), (1.05, False), (0.5, False)])
def test_int8_is_called_slower_only_when_it_clearly_is(int8_ms, is_said):
    def timed(precision, ms):
        return Layers(
            model="m", file="m", runtime="litert", precision=precision, threads=1, fastest_ms=ms
        )

    said = findings(timed("int8", int8_ms), timed("fp32", 1))
    assert any("slower" in line for line in said) == is_said
