"""A layer's weights read alike from every format and precision."""

import numpy as np
import onnx
import pytest
from support.networks import CHANNEL_MEANS, channel_onnx, node, onnx_file

from edge.config.targets import starter_dir
from edge.runtimes.files import read_graph


def weights_of(path):
    return [layer.weights() for layer in read_graph(path).nodes if layer.weights]


def test_the_starter_s_four_files_hold_the_same_weights():
    files = [path for path in starter_dir().iterdir() if path.suffix in (".onnx", ".tflite")]
    first, *others = ({w.shape: w for w in weights_of(path)} for path in files)
    assert (len(others), len(first) > 20) == (3, True)
    for other in others:
        shared = first.keys() & other.keys()
        assert len(shared) >= len(first) - 2  # a 1x1 convolution may have become a dense layer
        for shape in shared:
            assert np.linalg.norm(other[shape] - first[shape]) < 0.1 * np.linalg.norm(first[shape])


def test_weights_in_a_second_file(tmp_path):
    saving = {"save_as_external_data": True, "size_threshold": 0, "location": "m.data"}
    (found,) = weights_of(channel_onnx(tmp_path / "m.onnx", classes=50, **saving))
    assert np.array_equal(found, 10 * np.eye(50, 3))


@pytest.mark.parametrize("form", ["QOperator", "QDQ", "dynamic"])
def test_onnx_runtime_s_quantised_forms(tmp_path, form):
    from onnxruntime import quantization

    real = np.random.default_rng(0).normal(size=(3, 40)).astype("float32")
    nodes = [*CHANNEL_MEANS, node("MatMul", ["m", "w"], ["y"])]
    source = onnx_file(tmp_path / "m.onnx", nodes, {"x": [1, 3, 8, 8]}, {"y": [1, 40]}, {"w": real})
    target = tmp_path / "q.onnx"
    if form == "dynamic":
        quantization.quantize_dynamic(onnx.load(source), target, per_channel=True)
    else:
        batches = iter([{"x": np.ones((1, 3, 8, 8), "float32")}])
        reader = type("Reader", (), {"get_next": lambda _: next(batches, None)})()
        quantization.quantize_static(
            source, target, reader, quantization.QuantFormat[form], per_channel=True
        )
    (found,) = weights_of(target)
    assert found == pytest.approx(real.T, abs=0.02)
