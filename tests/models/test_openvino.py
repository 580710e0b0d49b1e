"""OpenVINO's own files, other runtimes' files on it, and its defaults that must not apply."""

import os
import subprocess
import sys

import numpy as np
import pytest
from msgspec.structs import replace
from support.converted import DENSE, KERNEL, SIDE, conv_logits, conv_onnx, openvino_file
from support.networks import channel_onnx, channel_tflite, plain_image

from edge.config.suite import Options
from edge.config.targets import starter_dir
from edge.errors import DeviceError, InputError, OutOfScopeError
from edge.records.model import Normalization
from edge.runtimes import RUNTIMES
from edge.tasks.loading import models_of

OPENVINO = RUNTIMES["openvino"]
NOISE = np.random.default_rng(0).uniform(-1, 1, (3, SIDE, SIDE))


def read(*targets, on_note=print, **flags):
    return models_of(list(map(str, targets)), Options(**flags), on_note)


def scores(model, image):
    session = RUNTIMES[model.runtime].load(model, 1, False)
    session.input()[...] = image
    session.invoke()
    return session.outputs[0]()[0].copy()


@pytest.fixture
def source(tmp_path):
    return conv_onnx(tmp_path / "a.onnx")


def test_it_computes_in_fp32_whatever_the_cpu_would_have_it_choose(source, tmp_path):
    models = read(source, openvino_file(tmp_path / "b.xml", source), runtime=["openvino"])
    assert [(model.runtime, model.arithmetic) for model in models] == [("openvino", "fp32")] * 2
    for model in models:  # 16 bits would be a hundred times further off
        assert scores(model, NOISE) == pytest.approx(conv_logits(NOISE), abs=1e-5)


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_its_file_pairs_with_its_source(source, tmp_path, precision):
    theirs, ours = read(source, openvino_file(tmp_path / "b.xml", source, precision == "fp16"))
    assert (ours.precision, ours.arithmetic, ours.family) == (precision, "fp32", theirs.family)
    assert ours.parameters == KERNEL.size + DENSE.size
    assert ours.macs == KERNEL.size * (SIDE - 2) ** 2 + DENSE.size


def test_a_quantised_file_is_int8_and_pairs_with_its_reference(tmp_path):
    path = openvino_file(tmp_path / "q.xml", starter_dir() / "starter_int8.onnx")
    reference = tmp_path / "net.onnx"
    reference.symlink_to(starter_dir() / "starter_fp32.onnx")
    ours, theirs = read(path, reference)
    assert (ours.precision, ours.arithmetic, ours.family) == ("int8", "int8", theirs.family)


def test_rt_info_gives_labels_and_scaling_and_ultralytics_file_wins(source, tmp_path):
    said = {"labels": "a b c d", "mean_values": "1 2 3", "scale_values": "255.0"}
    path = openvino_file(tmp_path / "ir/m.xml", source, reverse_input_channels="YES", **said)
    (model,) = read(path)
    assert (model.labels, model.normalization) == (
        list("abcd"),
        Normalization((1, 2, 3), (255,) * 3),
    )
    path.with_name("metadata.yaml").write_text("task: classify\nnames: [w w, x, y, z]")
    assert read(path.parent)[0].labels == ["w w", "x", "y", "z"]


def test_a_dynamic_input_takes_the_size_that_is_given(tmp_path):
    dynamic = channel_onnx(tmp_path / "a.onnx", shape=("n", 3, "h", "w"))
    files = (
        dynamic,
        openvino_file(tmp_path / "b.xml", dynamic),
        channel_tflite(tmp_path / "c.tflite", None),
    )
    for file in files:
        (model,) = read(file, runtime=["openvino"], size=(12, 20))
        assert (model.input.width, model.input.height) == (12, 20)
        assert scores(model, 0.5) == pytest.approx([5, 5, 5])


def test_a_broken_pair_is_named(source, tmp_path):
    path = openvino_file(tmp_path / "m.xml", source)
    path.with_suffix(".bin").write_bytes(bytes(16))
    with pytest.raises(InputError, match=r"OpenVINO cannot read .*m\.xml: .*Copy both"):
        read(path)
    path.with_suffix(".bin").unlink()
    with pytest.raises(InputError, match=r"keeps its weights in m\.bin"):
        read(path)


def test_other_xml_files_are_no_models(source, tmp_path):
    (tmp_path / "photo.xml").write_text('<?xml version="1.0"?><annotation/>')
    assert [model.name for model in read(tmp_path)] == ["a"]
    with pytest.raises(InputError, match="not an OpenVINO model"):
        read(tmp_path / "photo.xml")


def test_a_file_that_it_cannot_take_is_an_error_when_it_is_the_only_one():
    with pytest.raises(OutOfScopeError, match=r"OpenVINO cannot take .*int8\.tflite"):
        read(starter_dir() / "starter_int8.tflite", runtime=["openvino"])


def test_the_profiler_names_its_kernels_precision(source):
    (model,) = read(source)
    steps = OPENVINO.trace(replace(model, runtime="openvino"), 1, NOISE, 3).steps
    assert ("Convolution", "fp32") in {(op.operator, op.precision) for op, _ in steps}


def test_without_the_extra_its_files_get_the_command_that_installs_it(
    source, tmp_path, monkeypatch
):
    path = openvino_file(tmp_path / "m.xml", source)
    for module in [name for name in sys.modules if name.startswith("edge.runtimes.openvino.")]:
        monkeypatch.delitem(sys.modules, module)
    monkeypatch.setitem(sys.modules, "openvino", None)
    notes = []
    assert [model.name for model in read(tmp_path, on_note=notes.append)] == ["a"]
    assert "install.sh --openvino" in notes[0]
    for target, flags in ((path, {}), (source, {"runtime": ["openvino"]})):
        with pytest.raises(DeviceError, match="pip install openvino"):
            read(target, **flags)


def test_it_opens_no_connection_and_leaves_no_identifier(source, tmp_path):
    script = """
import os, sys
def refuse(event, _):
    if event in ("socket.getaddrinfo", "socket.connect", "urllib.Request", "os.fork"):
        os._exit(9)
sys.addaudithook(refuse)
import edge
print(edge.load(sys.argv[1], runtime="OpenVINO", normalize="unit")(sys.argv[2])[0].index)
"""
    home = tmp_path / "home"
    home.mkdir()
    env = {"HOME": str(home), "EDGE_HOME": str(tmp_path), "OPENVINO_TELEMETRY_OPTOUT": "0"}
    env["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")
    photo = plain_image(tmp_path / "red.png", (255, 0, 0))
    answer = subprocess.check_output([sys.executable, "-c", script, source, photo], env=env)
    assert int(answer) == conv_logits(np.ones_like(NOISE) * [[[1]], [[0]], [[0]]]).argmax()
    assert not list(home.iterdir())
