from pathlib import Path

import pytest
import timm
import yaml
from scipy import stats
from support.workshop import QUICK

from edge.config.bundle import zoo
from edge.config.places import shipped_dir
from edge.workshop.study import recipes_of

STUDY = """
train:
  seeds: 2
  every_arm: {network: test_resnet, untrained: true, size: 32, epochs: 9}
  arms:
    plain: {}
    augmented: {augment: true}
"""


def test_one_command_trains_a_study_and_one_profiles_it(model, edge, discs, tmp_path):
    study = tmp_path / "mine.yaml"
    study.write_text(STUDY)
    assert "edge model train mine" in edge("run", study, code=2).stderr
    train = ("train", study, "--data", discs, "--epochs", 2, *QUICK)
    arms = model.json(*train)
    assert [arm["arm"] for arm in arms] == ["plain", "augmented"]
    for arm in arms:
        trainings = [
            yaml.safe_load(Path(f, "model.yaml").read_text())["training"] for f in arm["folders"]
        ]
        assert [(each["seed"], len(each["curves"])) for each in trainings] == [(0, 2), (1, 2)]
        scores = [each["curves"][-1]["validation_accuracy"] for each in trainings]
        half = stats.t.ppf(0.975, 1) * stats.sem(scores)
        assert arm["top1"]["high"] == pytest.approx(sum(scores) / 2 + half, abs=1e-3)
    again = model(*train)
    assert "Epoch" not in again.stderr and "augmented" in again.stdout
    edge.start("run", study, "--data", discs, "--rounds", 1, "--seconds", 0.1).communicate()
    pooled = edge("report", "--format", "html").stdout.partition("Across seeds")[2]
    assert ">augmented<" in pooled


def test_the_shipped_studies_name_real_networks_at_one_budget():
    paths = sorted(shipped_dir("bench_configs").glob("study-*.yaml"))
    assert len(paths) == 5
    for path in paths:
        arms = recipes_of(path, {})
        recipes = [recipe for seeds in arms.values() for recipe in seeds]
        assert all(each.network in zoo() or timm.is_model(each.network) for each in recipes)
        budgets = {
            ((each.frozen, name.endswith("-long")), each.epoch_count, each.max_photos)
            for name, seeds in arms.items()
            for each in seeds
        }
        assert len(budgets) == len({group for group, *_ in budgets})


def test_an_arm_may_have_its_own_seeds_and_its_first_is_quantised(model, discs, tmp_path):
    study = tmp_path / "mine.yaml"
    study.write_text(STUDY.replace("{augment: true}", "{seeds: 1, seed: 7}"))
    arms = model.json("train", study, "--data", discs, "--runtime", "onnxruntime", "--keep", 0.01)
    folders = [Path(folder) for arm in arms for folder in arm["folders"]]
    quantised = {folder.name: any(folder.glob("*_int8.*")) for folder in folders}
    assert quantised == {"plain-s0": True, "plain-s1": False, "augmented-s7": True}


@pytest.mark.parametrize(
    ("old", "new", "advice"),
    [
        ("augment:", "augmnet:", "Did you mean 'augment'"),
        (
            "epochs: 9",
            "epochs: many",
            "whole number from 1 to 10000, not many",
        ),
        ("epochs: 9", "optimizer: sgd", "wants one of adadelta, adagrad, adam"),
        ("plain:", "../plain:", "letters, digits"),
        ("arms:", "legs:", "arms, every_arm, seeds"),
    ],
)
def test_a_mistyped_study_is_refused_before_training(model, discs, tmp_path, old, new, advice):
    (tmp_path / "mine.yaml").write_text(STUDY.replace(old, new))
    stderr = model("train", tmp_path / "mine.yaml", "--data", discs, code=2).stderr
    assert advice in stderr and "Epoch" not in stderr
