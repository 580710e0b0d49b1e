import cv2
import numpy as np
import pytest
import torch
import yaml
from support.workshop import QUICK

from edge.workshop.explain import attention_rollout, grad_cam
from edge.workshop.networks import open_bundle, open_network
from edge.workshop.recipe import Design


def test_pruning_removes_work_keeps_accuracy_and_can_be_reopened(model, trained, discs):
    flags = ("--data", discs, "--ratio", 0.4, "--batch", 8, "--learning-rate", 0.003)
    result = model.json("prune", trained, *flags, *QUICK)
    assert result["macs"] < yaml.safe_load((trained / "model.yaml").read_text())["macs"] / 2
    assert result["holdout"]["top1"] > 0.9
    assert model.json("build", "discs-pruned", "--name", "again", *QUICK)["macs"] == result["macs"]


def test_pruned_depthwise_layers_reopen(model, discs):
    flags = ("--data", discs, "--epochs", 1, *QUICK)
    model("train", "test_efficientnet", "--untrained", "--size", 32, "--name", "wide", *flags)
    result = model.json("prune", "wide", *flags)
    network = open_bundle("wide-pruned")
    assert network(network.example()).shape == (1, 3)
    assert network.parameter_count() == result["parameters"] < result["unpruned"]["parameters"]


def test_a_vit_is_explained_by_rollout_and_is_not_pruned(model, discs, tmp_path):
    flags = ("--data", discs, "--epochs", 1)
    model("train", "test_vit", "--untrained", "--size", 32, "--name", "vit", *flags, "--keep", 0)
    (picture,) = model.json("explain", "vit", discs / "red/0.png", "--output", tmp_path)
    assert picture["method"] == "attention rollout"
    assert "plain CNN" in model("prune", "vit", *flags, code=2).stderr


def test_grad_cam_points_at_the_disc(trained, discs):
    network = open_bundle(str(trained))
    for colour in ("blue", "green", "red"):
        pixels = torch.tensor(cv2.imread(str(discs / colour / "0.png"), cv2.IMREAD_COLOR_RGB))
        logits, heat = grad_cam(network, pixels[None].float())
        assert network.card.labels[logits.argmax()] == colour
        assert heat[0, 0] > heat[-1, -1]


def test_rollout_of_uniform_attention_has_its_closed_form():
    network = open_network(Design(network="test_vit", untrained=True, size=64))
    for block in network.core.blocks:
        torch.nn.init.zeros_(block.attn.qkv.weight)
    _, heat = attention_rollout(network, network.example())
    share = (1 - 0.5 ** len(network.core.blocks)) / (heat.numel() + 1)
    assert heat.numpy() == pytest.approx(np.full((4, 4), share), rel=1e-4)


def test_pictures_never_replace_a_file(model, trained, discs, tmp_path):
    (tmp_path / "0.png").write_text("mine")
    photos = (discs / "red/0.png", discs / "blue/0.png")
    pictures = model.json("explain", trained, *photos, "--output", tmp_path)
    assert [each["label"] for each in pictures] == ["red", "blue"]
    assert [cv2.imread(each["picture"]).shape for each in pictures] == [(448, 896, 3)] * 2
    assert len({each["picture"] for each in pictures}) == 2
    assert (tmp_path / "0.png").read_text() == "mine"
