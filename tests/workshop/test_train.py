import shutil

import numpy as np
import pytest
import timm
import torch
import yaml
from safetensors.torch import load_file
from support.workshop import QUICK

from edge.photos import Splits
from edge.tasks.classify.labelled import load_labelled_set
from edge.workshop.fit import rate_factor, size_at
from edge.workshop.recipe import Recipe

SCRATCH = ("test_resnet", "--untrained", "--size", 32, "--batch", 8, *QUICK)


def weights_of(folder):
    return load_file(f"{folder}/network.safetensors")


def test_all_four_variants_label_new_photos_under_edge_run(edge, trained, other_discs):
    run = edge.start(
        "run", trained, "--data", other_discs, "--rounds", 1, "--seconds", 0.1, "--json"
    )
    rows = yaml.safe_load(run.communicate()[0])["results"]
    assert {(row["runtime"], row["precision"]) for row in rows} == {
        (runtime, precision)
        for runtime in ("litert", "onnxruntime")
        for precision in ("fp32", "int8")
    }
    assert all(row["accuracy"]["top1"] > 0.9 for row in rows)


def test_a_bundle_has_its_curves_and_no_path_of_the_machine(trained, discs):
    bundle = yaml.safe_load((trained / "model.yaml").read_text())
    curves = bundle["training"]["curves"]
    assert [scores["epoch"] for scores in curves] == list(range(1, 11))
    assert curves[-1]["train_loss"] < curves[0]["train_loss"] / 2
    assert bundle["command"].startswith(f"edge model train test_resnet --data {discs.name} ")
    for path in trained.iterdir():
        assert str(discs.parent).encode() not in path.read_bytes()
        assert b"site-packages" not in path.read_bytes()


@pytest.mark.parametrize("optimizer", ["adam", "adagrad", "rmsprop", "adadelta", "muon"])
def test_each_optimiser_fits_a_head_and_leaves_the_body(model, trained, discs, tmp_path, optimizer):
    classes = tmp_path / "classes.yaml"
    classes.write_text("warm: [red]\ncool: [blue, green]\n")
    flags = ("--data", discs, "--classes", classes, "--optimizer", optimizer, "--balance", "both")
    result = model.json("train", trained, *flags, *QUICK)
    assert result["holdout"]["mean_recall"] > 0.9
    before, after = weights_of(trained), weights_of(result["folder"])
    changed = {key for key in before if not torch.equal(before[key], after[key])}
    assert changed == {"core.fc.weight", "core.fc.bias"}


def test_a_killed_run_resumes_to_the_same_weights(model, edge, trained, discs):
    flags = (*SCRATCH, "--data", discs, "--strong-augment", "--balance", "oversample")
    flags += ("--teacher", trained, "--epochs", 12, "--optimizer", "muon", "--cutmix")
    flags += ("--size", 64, "--start-size", 32)
    with edge.start("model", "train", *flags, "--name", "killed") as process:
        assert any(line.startswith("Epoch 2/") for line in process.stderr)
        process.kill()
    assert "killed" not in model("list").stdout
    assert "Resuming after epoch" in model("train", *flags, "--name", "killed").stderr
    model("train", *flags, "--name", "whole")
    assert sorted(path.name for path in (edge.home / "models").iterdir()) == ["killed", "whole"]
    killed, whole = (weights_of(edge.home / "models" / name) for name in ("killed", "whole"))
    assert all(torch.equal(killed[key], whole[key]) for key in whole)


def test_qat_and_squeeze_excite_give_a_plain_network(model, discs):
    flags = ("--untrained", "--size", 32, "--batch", 8, "--epochs", 8, "--runtime", "litert")
    result = model.json(
        "train", "test_efficientnet", *flags, "--qat", "--squeeze-excite", "--data", discs
    )
    assert result["holdout"]["top1"] > 0.8
    assert result["int8"][0]["verdict"] == "kept"
    plain = timm.create_model("test_efficientnet", num_classes=3)
    assert result["parameters"] > sum(parameter.numel() for parameter in plain.parameters())
    again = model.json("build", result["folder"], "--name", "again", *QUICK)
    assert again["parameters"] == result["parameters"]


def test_splits_are_seeded_disjoint_and_keep_each_class(discs):
    def files(seed):
        splits = Splits.of(discs, None, None, Recipe(seed=seed))
        parts = (splits.train, splits.validation, splits.test)
        assert [np.bincount(part.truth).tolist() for part in parts] == [[32] * 3, [4] * 3, [4] * 3]
        return [file for part in parts for file in part.files]

    assert sorted(files(0)) == sorted(load_labelled_set(discs).files)
    assert files(0) == files(0) != files(1)


def test_the_step_schedule_matches_pytorchs():
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1.0)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 10, 0.9)
    for epoch in range(100):
        wanted = scheduler.get_last_lr()[0]
        assert rate_factor(Recipe(schedule="step"), epoch + 0.5) == pytest.approx(wanted)
        optimizer.step()
        scheduler.step()


def test_the_trapezoid_rises_holds_and_falls_to_nothing():
    recipe = Recipe(schedule="trapezoid", epochs=100)
    factors = [rate_factor(recipe, done) for done in (0, 5, 40, 70, 100)]
    assert factors == pytest.approx([0.1, 1, 1, 0.5, 0])


@pytest.mark.parametrize("epochs", [1, 2, 10, 100])
def test_pictures_only_grow_and_end_at_the_networks_size(epochs):
    sizes = [size_at(Recipe(start_size=64, epochs=epochs), 140, epoch) for epoch in range(epochs)]
    assert sizes == sorted(sizes) and sizes[-1] == 140
    assert epochs < 10 or set(sizes) == {64, 96, 128, 140}


def test_an_unreadable_photo_is_named_and_left_out(model, discs, tmp_path):
    photos = shutil.copytree(discs, tmp_path / "photos")
    (photos / "red" / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    assert "red/cut.jpg" in model("train", *SCRATCH, "--data", photos, "--epochs", 1).stderr


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["resnet-81"], "Did you mean 'resnet-"),
        (
            ["--epochs", 0],
            "--epochs wants a whole number from 1 to 10000, not 0.",
        ),
        (["--holdout", "nan"], "--holdout wants a number"),
        (["--name", "../up"], "A path goes in --output"),
        (["yolo11n"], "Add --untrained"),
        (["test_vit", "--untrained", "--size", 64, "--start-size", 32], "Drop --start-size"),
        ([*SCRATCH, "--start-size", 64], "Drop --start-size"),
        (["--max-photos", 4], "too few photos"),
        (
            [*SCRATCH, "--learning-rate", 100, "--optimizer", "rmsprop", "--teacher", "starter"],
            "no usable",
        ),
    ],
)
def test_bad_input_is_refused_with_the_fix(model, discs, flags, advice):
    assert advice in model("train", *flags, "--data", discs, code=2).stderr


def test_the_test_photos_may_not_be_the_training_photos(model, discs):
    assert "Give others" in model("train", "--data", discs, "--test", discs, code=2).stderr
