"""A study: a YAML matrix of recipes, each trained with several seeds."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace as changed
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import replace

from edge.analyse.statistics import mean_interval
from edge.config.bundle import is_bundle, load_bundle
from edge.config.suite import load_suite
from edge.errors import InputError
from edge.int8.outcome import Int8Outcome
from edge.parsing.yaml_file import key_name
from edge.photos import Splits
from edge.progress import say
from edge.workshop.batches import Features
from edge.workshop.distil import Lessons
from edge.workshop.outcomes import ArmOutcome
from edge.workshop.recipe import NAME_PATTERN, Design, Order, Recipe, Sources, record_from
from edge.workshop.train import start_network, train

Seeds = Annotated[int, Meta(ge=1, le=100)]


class Matrix(Struct, frozen=True):
    arms: dict[str, dict[str, Any]] = {}
    every_arm: dict[str, Any] = {}
    seeds: Seeds = 3


class Arm(Recipe, frozen=True, kw_only=True):
    seeds: Seeds


def recipes_of(path: Path, flags: Mapping[str, Any]) -> dict[str, list[Recipe]]:
    """For each arm, a recipe a seed. A flag wins over an arm's key, and that over every_arm's."""
    matrix = record_from(load_suite(path).train or {}, Matrix, lambda key: f"{path}: train's {key}")
    if not matrix.arms:
        raise InputError(
            f"{path} has nothing to train. Add `train: {{arms: {{NAME: {{network: resnet-18}}}}}}`."
        )
    recipes = {}
    for name, keys in matrix.arms.items():
        arm = _arm(f"{path}: arm {name}", {"seeds": matrix.seeds}, matrix.every_arm, keys, flags)
        if not NAME_PATTERN.fullmatch(name):
            raise InputError(f"{path}: name the arm '{name}' with letters, digits and dashes.")
        recipe = Recipe(**{field: getattr(arm, field) for field in Recipe.__struct_fields__})
        recipes[name] = [replace(recipe, seed=arm.seed + step) for step in range(arm.seeds)]
    return recipes


def _arm(where: str, *layers: Mapping[str, Any]) -> Arm:
    keys = {key_name(key): value for layer in layers for key, value in layer.items()}
    return record_from(keys, Arm, lambda key: f"{where}: the key '{key}'")


def run_study(arms: dict[str, list[Recipe]], sources: Sources, order: Order) -> list[ArmOutcome]:
    """Each arm and seed becomes a bundle under the order's folder, which names the study.

    Only an arm's first seed is quantised: the others would cost the same to run.
    """
    jobs = []
    for arm, recipes in arms.items():
        for recipe in recipes:
            folder, is_first = order.folder / f"{arm}-s{recipe.seed}", recipe is recipes[0]
            jobs.append((arm, recipe, changed(order, folder=folder, int8=order.int8 and is_first)))
    waiting = [job for job in jobs if not _is_done(job[2])]
    for _, _, each in waiting:
        each.check()
    if kept := len(jobs) - len(waiting):
        say(f"Keeping {kept} bundles from an earlier run; --force trains them again")
    features: dict[Design, Features] = defaultdict(Features)
    lessons_of = cache(Lessons)
    int8: dict[str, list[Int8Outcome]] = defaultdict(list)
    for number, (arm, recipe, each) in enumerate(waiting, 1):
        say(f"{arm}, seed {recipe.seed} ({number} of {len(waiting)})")
        splits = Splits.of(*sources, recipe)
        network = start_network(recipe, splits)
        shared = features[recipe.design()]
        if recipe.frozen:  # off the clock, or the first arm would pay for them all
            for photos in (splits.train, splits.validation):
                shared.of(network, photos)
        lessons = lessons_of(recipe.teacher) if recipe.teacher else None
        int8[arm] += train(network, recipe, splits, each, shared, lessons, arm).int8
    return [
        _outcome(arm, [each.folder for name, _, each in jobs if name == arm], int8[arm])
        for arm in arms
    ]


def _is_done(order: Order) -> bool:
    is_built = is_bundle(order.folder) and not order.force
    return is_built and load_bundle(order.folder).command == order.command


def _outcome(arm: str, folders: list[Path], int8: list[Int8Outcome]) -> ArmOutcome:
    bundles = list(map(load_bundle, folders))
    trainings = [bundle.training for bundle in bundles if bundle.training]
    return ArmOutcome(
        arm=arm,
        folders=list(map(str, folders)),
        parameters=bundles[0].parameters,
        macs=bundles[0].macs,
        training_s=fmean(training.seconds for training in trainings),
        top1=mean_interval([training.curves[-1].validation_accuracy for training in trainings]),
        int8=int8,
    )
