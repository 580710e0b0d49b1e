import json
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import timm
import torch
from support.workshop import QUICK

from edge.config.bundle import zoo
from edge.errors import EdgeError
from edge.workshop.export import check_export
from edge.workshop.networks import open_bundle, open_network
from edge.workshop.recipe import Design
from edge.workshop.surgery import make_dense


def test_every_timm_entry_names_published_weights_at_their_own_size():
    for entry in zoo().values():
        if entry.timm:
            config = timm.get_pretrained_cfg(entry.timm)
            assert config.hf_hub_id == f"timm/{entry.timm}"
            assert (config.input_size[-1], config.license) == (entry.size, entry.licence.lower())


def test_an_untrained_bundle_runs_by_name_and_shows_no_accuracy(model, edge, discs):
    assert "edge model build yolo12n-lc" in edge("run", "yolo12n-lc", code=2).stderr
    model("build", "yolo12n-lc", "--untrained", "--size", 64)
    assert next(row for row in model.json("list") if row["name"] == "yolo12n-lc")["bundle"]
    flags = ("--data", discs, "--rounds", 1, "--seconds", 0.1, "--json")
    output = edge.start("run", "yolo12n-lc", *flags).communicate()[0]
    rows = json.loads(output)["results"]
    assert sorted(row["precision"] for row in rows) == ["fp32", "fp32", "int8", "int8"]
    assert all(row["images"] and row["accuracy"] is None for row in rows)


def test_a_yolo_class_scores_as_its_best_box_in_ultralytics_own_detector():
    from ultralytics.nn.tasks import DetectionModel

    detector = DetectionModel("yolo11n.yaml", nc=3, verbose=False)
    core = open_network(Design(network="yolo11n", untrained=True), ["a", "b", "c"]).core
    core.layers.load_state_dict(detector.model[:-1].state_dict())
    core.head.load_state_dict(detector.model[-1].cv3.state_dict())
    for norm in core.modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            norm.eps = 1e-3  # as the detector sets it
    images = torch.rand(2, 3, 64, 64)
    wanted = detector.train()(images)["scores"].amax(2)
    assert torch.allclose(core.train()(images), wanted, atol=1e-4)


def test_each_half_of_the_ablation_removes_parameters():
    def count(suffix):
        return open_network(Design(network=f"yolo12n{suffix}", untrained=True)).parameter_count()

    assert count("") > count("-lightconv") > count("-lc")
    assert count("") > count("-lighthead") > count("-lc")


def test_ultralytics_believes_itself_offline():
    code = "import edge.workshop.yolo, ultralytics.utils as u; print(u.ONLINE, u.AUTOINSTALL)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith(
        "False False\n"
    )


def test_phi_scales_the_cost_by_about_two_a_step():
    from torch.utils.flop_counter import FlopCounterMode

    def flops(phi):
        network = open_network(Design(network="efficientnet-b0", untrained=True, phi=phi))
        with FlopCounterMode(display=False) as counter:
            network(network.example())
        return counter.get_total_flops()

    assert flops(0) == pytest.approx(2 * 0.39e9, rel=0.02)
    assert flops(2) / flops(0) == pytest.approx(4, rel=0.2)


def test_a_users_checkpoint_answers_as_it_does_in_pytorch(model, edge, tmp_path):
    theirs = timm.create_model("test_efficientnet", num_classes=2).eval()
    (tmp_path / "weights").mkdir()
    torch.save(theirs.state_dict(), tmp_path / "weights" / "test_efficientnet.pth")
    (tmp_path / "labels.txt").write_text("cat\ndog\n")
    flags = ("--weights", tmp_path / "weights", "--labels", tmp_path / "labels.txt", "--size", 32)
    result = model.json("build", "test_efficientnet", *flags, "--runtime", "onnxruntime")
    pixels = np.random.default_rng(0).integers(0, 256, (1, 32, 32, 3)).astype(np.float32)
    session = onnxruntime.InferenceSession(f"{result['folder']}/test_efficientnet_fp32.onnx")
    config = theirs.pretrained_cfg
    scaled = torch.tensor((pixels / 255 - config["mean"]) / config["std"]).float()
    wanted = theirs(scaled.permute(0, 3, 1, 2)).detach().numpy()
    np.testing.assert_allclose(session.run(None, {"pixels": pixels})[0], wanted, 1e-3, 1e-7)
    assert result["int8"][0]["verdict"] == "unchecked"
    shown = edge("model", "inspect", "test_efficientnet").stdout
    assert "cat, dog" in shown and "timing only" in " ".join(shown.split())


@pytest.mark.parametrize("suffix", [".onnx", ".tflite"])
def test_the_export_check_catches_a_changed_network(trained, suffix):
    network = open_bundle(str(trained))
    frames = [np.full((64, 64, 3), 90, np.uint8)]
    check_export(network, trained / f"discs_fp32{suffix}", frames)
    network.core.fc.bias.data[0] += 0.5
    with pytest.raises(EdgeError, match="differs from PyTorch"):
        check_export(network, trained / f"discs_fp32{suffix}", frames)


def test_nothing_is_written_over_without_force_and_never_a_users_files(model, tmp_path):
    folder = tmp_path / "mine"
    build = ("build", "test_resnet", "--untrained", "--size", 32, "--output", folder)
    model(*build, "--runtime", "onnxruntime")
    (folder / "notes.txt").write_text("mine")
    assert "--force" in model(*build, code=2).stderr
    model(*build, *QUICK, "--force", "--no-checkpoint")
    assert {path.name for path in folder.iterdir()} == {"mine_fp32.onnx", "model.yaml", "notes.txt"}
    assert "is no bundle" in model(*build[:-1], tmp_path, "--force", code=2).stderr


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["resnet-18", "--phi", 1], "Name efficientnet-b0"),
        (["resnet-18", "--weights", __file__], "state_dict"),
        (["resnet-18", "--weights", "nowhere"], "found no weights"),
        (["resnet18.nothing"], "no weights named resnet18.nothing. Did you mean"),
        (["yolo11n", "--untrained", "--size", 50], "multiple of 32"),
    ],
)
def test_bad_input_is_refused_with_the_fix(model, flags, advice):
    assert advice in model("build", *flags, code=2).stderr


def test_without_the_extra_list_works_and_the_rest_say_how_to_install_it(edge, tmp_path, discs):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['torch'] = None")
    edge.env["PYTHONPATH"] = str(tmp_path)
    assert "vit-l16" in edge("model", "list").stdout
    for command in ("build", "train", "prune", "explain"):
        photos = [discs] if command == "explain" else ["--data", discs]
        assert "pip install '.[workshop]'" in edge("model", command, "x", *photos, code=2).stderr


def test_vgg_with_dense_layers_answers_as_timms_does():
    theirs = timm.create_model("vgg11", num_classes=3, mlp_ratio=0.01).eval()
    images = torch.rand(1, 3, 224, 224)
    wanted = theirs(images)
    make_dense(theirs, 224)
    assert not any(isinstance(layer, torch.nn.Conv2d) for layer in theirs.pre_logits.modules())
    assert torch.allclose(theirs(images), wanted, rtol=1e-3, atol=1e-7)


def test_an_untrained_resnet_costs_all_of_its_layers(model):
    from torch.utils.flop_counter import FlopCounterMode

    flags = ("--untrained", "--size", 64, "--runtime", "litert", "--no-int8")
    with FlopCounterMode(display=False) as counter:
        timm.create_model("test_resnet").eval()(torch.zeros(1, 3, 64, 64))
    macs = model.json("build", "test_resnet", *flags)["macs"]
    assert macs == pytest.approx(counter.get_total_flops() / 2, rel=0.01)
