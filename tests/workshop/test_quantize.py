"""The quantiser on the workshop's own exports. tests/int8 has the rest."""

import onnx
import pytest
import torch
from torch import nn

from edge.int8.quantize import quantize
from edge.photos import synthetic_pixels
from edge.runtimes import RUNTIMES
from edge.workshop.export import export, raw_pixel_model
from edge.workshop.network import Card, Network
from edge.workshop.recipe import Design


def exported(path, *layers):
    """`export` itself checks the file against PyTorch."""
    core = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 3))
    scaling = {"mean": (0.5,) * 3, "std": (0.2,) * 3}
    card = Card(design=Design(), size=16, class_count=3, licence="", origin="", **scaling)
    export(Network(card, core), path, synthetic_pixels(card.view(), 2))
    return path


def test_pooling_is_exported_with_no_gather(tmp_path):
    graph = onnx.load(exported(tmp_path / "small.onnx", nn.Conv2d(3, 8, 3))).graph
    assert "Gather" not in {node.op_type for node in graph.node}


def test_a_wide_depthwise_convolution_is_split_for_xnnpack_with_the_same_answers(tmp_path):
    torch.manual_seed(0)
    wide = nn.Conv2d(8, 8, 7, padding=3, groups=8)
    path = exported(tmp_path / "wide.tflite", nn.Conv2d(3, 8, 1), nn.ReLU(), wide, nn.ReLU())
    layers = RUNTIMES["litert"].read_graph(path, None).layers()
    assert [each.fan_in for each in layers if "DEPTHWISE" in each.operator] == [21] * 3


@pytest.mark.parametrize(("suffix", "dtype"), [(".onnx", "uint8"), (".tflite", "int8")])
def test_an_int8_variant_takes_bytes(trained, tmp_path, suffix, dtype):
    path = tmp_path / f"made{suffix}"
    quantize(raw_pixel_model(trained / f"discs_fp32{suffix}"), path, None, 0.99)
    assert raw_pixel_model(path).input.dtype == dtype


def test_pretrained_mobilenet_v3_is_saved_where_min_max_destroys_it(model, data, tmp_path):
    photos = ("--data", data / "clothing/validation", "--keep", 0.9)
    flags = ("--size", 128, "--runtime", "litert", "--no-int8", "--output", tmp_path / "v3")
    model("train", "mobilenet-v3-small", *photos, *flags)
    (result,) = model.json("quantize", tmp_path / "v3", *photos, "--compare")
    assert result["fp32_accuracy"] > 0.75
    assert result["default_kept"] < 0.6 and result["kept"] > 0.85
