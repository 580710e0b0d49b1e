"""Which files are judged as the precisions of one network."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support.networks import CHANNEL_MEANS, node, onnx_file

from edge.config.suite import Options
from edge.config.targets import starter_dir
from edge.models.family import reference_of
from edge.tasks.loading import models_of


def network(path, body=0, head=0, int8=False, spoil=1.0, classes=6):
    """Three dense layers, drawn from the seeds `body` and `head`. `spoil` multiplies the scales."""
    random = np.random.default_rng(body)
    layers = [random.normal(size=(24, 3)), random.normal(size=(24, 24))]
    layers.append(np.random.default_rng([head, 1]).normal(size=(classes, 24)))
    nodes, constants, value = list(CHANNEL_MEANS), {"zero": np.int8(0), "s": np.float32(0.1)}, "m"
    for i, weights in enumerate(layers):
        if int8:
            step = np.abs(weights).max() / 127
            constants[f"levels{i}"] = np.int8(np.rint(weights / step))
            constants[f"step{i}"] = np.float32(step * spoil)
            nodes += [
                node("DequantizeLinear", [f"levels{i}", f"step{i}", "zero"], [f"w{i}"]),
                node("QuantizeLinear", [value, "s", "zero"], [f"q{i}"]),
                node("DequantizeLinear", [f"q{i}", "s", "zero"], [value := f"real{i}"]),
            ]
        else:
            constants[f"w{i}"] = np.float32(weights)
        nodes.append(node("Gemm", [value, f"w{i}"], [value := f"y{i}"], transB=1))
    return onnx_file(path, nodes, {"x": [1, 3, 32, 32]}, {value: [1, classes]}, constants)


def read(*targets):
    return models_of(list(map(str, targets)), Options(), print)


def pairs(models):
    references = {model.file: reference_of(models, i) for i, model in enumerate(models)}
    return {
        Path(file).name: Path(models[index].file).name
        for file, index in references.items()
        if index is not None
    }


@pytest.mark.parametrize(
    ("fp32", "int8", "facts", "is_pair"),
    [
        ("a/big.onnx", "b/small.onnx", {}, True),
        ("a/big.onnx", "b/small.onnx", {"spoil": 40}, True),
        ("net.onnx", "net_int8.onnx", {"body": 1, "head": 1}, True),
        ("net_unquant.onnx", "net.onnx", {"body": 1, "head": 1}, True),
        ("fp32/net.onnx", "int8/net.onnx", {"body": 1, "head": 1}, True),
        ("a/net.onnx", "b/net_int8.onnx", {"body": 1, "head": 1}, False),
        ("cats.onnx", "dogs_int8.onnx", {"body": 1, "head": 1}, False),
        ("cats.onnx", "dogs_int8.onnx", {"head": 1}, False),
        ("net.onnx", "net_int8.onnx", {"classes": 7}, False),
    ],
)
def test_weights_decide_and_names_hint(tmp_path, fp32, int8, facts, is_pair):
    models = read(network(tmp_path / fp32), network(tmp_path / int8, int8=True, **facts))
    assert reference_of(models, 1) == (0 if is_pair else None)
    assert (models[0].family == models[1].family) == is_pair


@pytest.mark.parametrize("classes", [1, 2, 6])
def test_each_head_on_one_backbone_finds_its_own_reference(tmp_path, classes):
    for head in range(8):
        network(tmp_path / f"a{head}.onnx", head=head, classes=classes)
        network(tmp_path / f"b{head}.onnx", head=head + 4, classes=classes, int8=True)
    assert pairs(read(tmp_path)) == {f"b{head}.onnx": f"a{head + 4}.onnx" for head in range(4)}


def test_copies_of_a_network_keep_their_own_int8_files(tmp_path):
    for name in ("old", "new"):
        network(tmp_path / f"{name}.onnx")
        network(tmp_path / f"{name}_int8.onnx", int8=True)
    assert pairs(read(tmp_path)) == {"old_int8.onnx": "old.onnx", "new_int8.onnx": "new.onnx"}


def test_a_bundles_files_are_one_network(tmp_path):
    network(tmp_path / "b/one.onnx")
    network(tmp_path / "b/two_int8.onnx", body=1, head=1, int8=True)
    (tmp_path / "b/model.yaml").write_text("name: b")
    assert pairs(read(tmp_path / "b")) == {"two_int8.onnx": "one.onnx"}


def test_labels_go_only_to_the_true_sibling(tmp_path):
    fp32 = network(tmp_path / "a/net.onnx")
    fp32.with_name("labels.txt").write_text("\n".join("uvwxyz"))
    true = network(tmp_path / "b/small.onnx", int8=True)
    false = network(tmp_path / "c/net_int8.onnx", head=1, int8=True)
    _, true, false = read(fp32, true, false)
    assert (true.labels, true.stated) == (list("uvwxyz"), ["labels"])
    assert (false.labels, false.stated) == (None, [])


def test_the_starters_files_are_recognised_under_any_names(tmp_path):
    files = sorted(starter_dir().glob("starter_*.[ot]*"))
    for file, name in zip(files, "wxyz", strict=True):
        shutil.copy(file, tmp_path / f"{name}{file.suffix}")
    models = read(tmp_path)
    assert {model.family for model in models} == {"w"}
    assert pairs(models) == {"w.onnx": "x.tflite", "y.onnx": "w.onnx", "z.tflite": "x.tflite"}
    assert pairs(read(tmp_path / "w.onnx", tmp_path / "z.tflite")) == {"z.tflite": "w.onnx"}


@pytest.mark.parametrize(
    ("folders", "families"),
    [("ab", ["a/model", "b/model"]), ("aa", ["model.tflite", "model.onnx"])],
)
def test_one_name_and_one_architecture_make_no_pair(data, tmp_path, folders, families):
    # Both are MobileNet v2 0.35 for five flowers, trained apart.
    sources = "tflite-support/automl_flowers.tflite", "st/flowers_128.onnx"
    paths = [tmp_path / f / f"model{Path(s).suffix}" for f, s in zip(folders, sources, strict=True)]
    for source, path in zip(sources, paths, strict=True):
        path.parent.mkdir(exist_ok=True)
        shutil.copy(data / "models" / source, path)
    models = read(*paths)
    assert [(model.name, model.family) for model in models] == [("model", f) for f in families]
    assert models[1].labels is None


def test_published_models_pair_only_with_their_own(data):
    folders = (data / "models" / name for name in ("coral", "mlperf-tiny", "tflite-support"))
    assert pairs(read(*folders)) == {
        "resnet8_int8.tflite": "resnet8_float.tflite",
        "v1_quant_metadata.tflite": "v1_float_metadata.tflite",
        "v1_quant_partial_metadata.tflite": "v1_float_metadata.tflite",
    }
