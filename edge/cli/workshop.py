"""The `edge model` commands that need the workshop: build, train, prune and explain."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

import click
from click.core import ParameterSource
from rich import box
from rich.table import Table

from edge.cli.options import together
from edge.cli.output import console, json_option, print_json
from edge.cli.quantize import (
    EXISTING,
    classes_option,
    finish,
    force_option,
    keep_option,
    test_option,
)
from edge.config.places import places
from edge.config.suite import flag_for
from edge.config.targets import find_suite
from edge.errors import InputError
from edge.report.text import figure
from edge.runtimes import RUNTIMES
from edge.wording import printable
from edge.workshop import require
from edge.workshop.outcomes import ArmOutcome, BundleOutcome
from edge.workshop.recipe import (
    NAME_PATTERN,
    Balance,
    Design,
    Optimizer,
    Order,
    Recipe,
    Record,
    Schedule,
    Sources,
    record_from,
)

_UNRECORDED = ("as_json", "force")
_PATHS = ("network", "bundle", "weights", "teacher")


def _choice(*names: str) -> "click.Choice[str]":
    return click.Choice(names, case_sensitive=False)


design_options = together(
    click.option("--weights", metavar="PATH", help="A checkpoint, or a folder of them."),
    click.option("--untrained", is_flag=True, help="Start from random weights."),
    click.option("--size", type=int, help="The input's side. [default: the network's own]"),
    click.option("--phi", type=float, help="Compound scaling, for efficientnet-b0."),
)
fit_options = together(
    click.option("--epochs", type=int, help="[default: 30, or 10 when the whole network learns]"),
    click.option("--start-size", type=int, help="Begin on pictures this small, which is quicker."),
    click.option("--batch", type=int, help="[default: 32]"),
    click.option("--optimizer", type=_choice(*get_args(Optimizer)), help="[default: adam]"),
    click.option("--learning-rate", type=float, help="[default: to suit the optimiser]"),
    click.option(
        "--schedule",
        type=_choice(*get_args(Schedule)),
        help="Step is 0.9 times every 10 epochs; trapezoid holds, then falls. [default: cosine]",
    ),
    click.option("--augment", is_flag=True, help="Flip, rotate, scale and recolour the photos."),
    click.option(
        "--strong-augment", is_flag=True, help="Also zoom, erase and swap hues. For long runs."
    ),
    click.option("--cutmix", is_flag=True, help="Also paste in parts of other photos."),
    click.option(
        "--balance",
        type=_choice(*get_args(Balance)),
        help="How small classes are lifted. [default: none]",
    ),
    click.option("--label-smoothing", type=float, help="[default: 0]"),
    click.option("--teacher", metavar="NETWORK", help="Distil from a larger network or a bundle."),
    click.option("--qat", is_flag=True, help="Train with INT8's rounding simulated."),
    click.option("--holdout", type=float, help="The share kept out of training. [default: 0.2]"),
    click.option("--max-photos", type=int, help="Use a sample of about this many."),
    click.option("--seed", type=int, help="[default: 0]"),
)
bundle_options = together(
    click.option("--name", help="What `edge run` will know the bundle by."),
    click.option(
        "--output",
        type=click.Path(file_okay=False, path_type=Path),
        help="The bundle's folder. [default: NAME in the models folder]",
    ),
    click.option(
        "--runtime",
        type=_choice(*(name for name, runtime in RUNTIMES.items() if runtime.quantizes)),
        multiple=True,
        help="Export for just this one.",
    ),
    click.option("--no-int8", is_flag=True, help="Make the FP32 variants alone."),
    click.option("--no-checkpoint", is_flag=True, help="Leave out the PyTorch weights."),
    keep_option,
    force_option,
)


@click.command("build")
@click.argument("network")
@click.option("--data", type=EXISTING, help="Photos, labelled or not, to calibrate INT8 on.")
@classes_option
@click.option("--labels", type=EXISTING, help="The class names that go with --weights.")
@design_options
@bundle_options
@json_option
def build_command(
    data: Path | None, classes: Path | None, labels: Path | None, **flags: Any
) -> None:
    """Make FP32 and INT8 variants of a network, as .tflite and .onnx.

    NETWORK is a name from `edge model list`, one of timm's, or a bundle to export again.
    Without --data, the INT8 variants are good for timing only.

    \b
      edge model build resnet-18 --data photos
    """
    require("workshop")
    design = _record_from(flags, Design)
    scaled = "" if design.phi is None else f"-phi{design.phi:g}"
    order = _order_from(flags, Path(design.network).name + scaled)
    from edge.workshop.build import build

    _finish_bundle(build(design, order, data, classes, labels), flags["as_json"])


@click.command("train")
@click.argument("network", required=False)
@click.option(
    "--data", type=EXISTING, required=True, help="Class folders, or a CSV of file and label."
)
@classes_option
@test_option
@click.option("--fine-tune", is_flag=True, help="Train the whole network, not just a new head.")
@click.option("--squeeze-excite", is_flag=True, help="Add a block after each stage.")
@design_options
@fit_options
@bundle_options
@json_option
def train_command(data: Path, classes: Path | None, test: Path | None, **flags: Any) -> None:
    """Train a network on a folder of photos, and make its four variants.

    NETWORK is a name from `edge model list` (default: mobilenet-v4-conv-small), one of timm's,
    a bundle to train further, or a study such as study-a. After a kill, the same command resumes.

    \b
      edge model train --data photos --name garments
    """
    require("workshop")
    if study_file := find_suite(flags["network"] or ""):
        _train_study(study_file, (data, classes, test), flags)
        return

    recipe = _record_from(flags, Recipe)
    order = _order_from(flags, f"{Path(recipe.network).name}-trained")
    from edge.photos import Splits
    from edge.workshop.train import start_network, train

    splits = Splits.of(data, classes, test, recipe)
    outcome = train(start_network(recipe, splits), recipe, splits, order)
    _finish_bundle(outcome, flags["as_json"])


@click.command("prune")
@click.argument("bundle")
@click.option("--data", type=EXISTING, required=True, help="The photos it was trained on.")
@classes_option
@test_option
@click.option(
    "--ratio",
    type=click.FloatRange(0, 0.95, min_open=True),
    default=0.2,
    show_default=True,
    help="The share of each layer's channels to remove.",
)
@fit_options
@bundle_options
@json_option
def prune_command(
    bundle: str, data: Path, classes: Path | None, test: Path | None, ratio: float, **flags: Any
) -> None:
    """Remove a trained CNN's weakest channels, then fine-tune what is left.

    BUNDLE comes from `edge model train`, and teaches the smaller network unless --teacher does.

    \b
      edge model prune garments --data photos
    """
    require("workshop")
    fixed = {"network": bundle, "fine_tune": True, "teacher": flags["teacher"] or bundle}
    recipe = _record_from(flags | fixed, Recipe)
    order = _order_from(flags, f"{Path(bundle).absolute().name}-pruned")
    from edge.photos import Splits
    from edge.workshop.prune import prune

    outcome = prune(recipe, ratio, Splits.of(data, classes, test, recipe), order)
    _finish_bundle(outcome, flags["as_json"])


@click.command("explain")
@click.argument("network")
@click.argument("images", nargs=-1, required=True, type=EXISTING)
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="explained",
    show_default=True,
    help="The folder for the pictures.",
)
@json_option
def explain_command(network: str, images: tuple[Path, ...], output: Path, as_json: bool) -> None:
    """Draw what a network looks at: attention rollout for a ViT, Grad-CAM for a CNN.

    NETWORK is a bundle that the workshop made, a name from `edge model list`, or one of timm's.
    IMAGES are files or folders.

    \b
      edge model explain garments photo.jpg
    """
    require("workshop")
    from edge.workshop.explain import explain

    pictures = explain(network, images, output)
    if as_json:
        print_json(list(pictures))
        return
    for each in pictures:
        click.echo(printable(f"{each.picture}: {each.label} {each.confidence:.0%} ({each.method})"))


def _train_study(path: Path, sources: Sources, flags: Mapping[str, Any]) -> None:
    from edge.workshop.study import recipes_of, run_study

    if flags["name"] or flags["output"]:
        raise InputError("a study's bundles go where `edge run` looks. Drop --name and --output.")
    _record_from(flags, Recipe)  # so that a wrong flag is not blamed on the file
    given = {key: flags[key] for key in Recipe.__struct_fields__ if key != "network"}
    given = {key: value for key, value in given.items() if value is not None and value is not False}
    order = _order_from(flags, path.stem, check=False)
    arms = run_study(recipes_of(path, given), sources, order)
    if not flags["as_json"]:
        _print_arms(arms)
    after = [f"Profile it with: edge run {shlex.quote(flags['network'])} --data PHOTOS"]
    variants = [variant for arm in arms for variant in arm.int8]
    finish(arms, variants, flags["as_json"], after=after)


def _print_arms(arms: list[ArmOutcome]) -> None:
    table = Table("Arm", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in ("Top-1", "95% interval", "M params", "M MACs", "Train s"):
        table.add_column(heading, justify="right")
    for arm in arms:
        low, high = arm.top1.low, arm.top1.high
        span = "-" if low is None or high is None else f"{max(low, 0):.1%}–{min(high, 1):.1%}"
        millions = (figure(count and count / 1e6) for count in (arm.parameters, arm.macs))
        table.add_row(arm.arm, f"{arm.top1.value:.1%}", span, *millions, figure(arm.training_s))
    console().print(table)


def _record_from(flags: Mapping[str, Any], record: type[Record]) -> Record:
    """A Design or a Recipe from the flags that were given."""
    given = {key: flags[key] for key in record.__struct_fields__ if flags.get(key) is not None}
    return record_from(given, record, flag_for)


def _order_from(flags: Mapping[str, Any], default_name: str, check: bool = True) -> Order:
    if flags["name"] is not None and flags["output"]:
        raise InputError("--output names the bundle too, after its folder. Drop --name.")
    if flags["name"] is not None and not NAME_PATTERN.fullmatch(flags["name"]):
        raise InputError("--name wants letters, digits, dots and dashes. A path goes in --output.")
    if flags["name"] in ("starter", "models"):
        raise InputError(f"`edge run` has its own use for {flags['name']}. Give another --name.")
    order = Order(
        folder=(flags["output"] or places().models_dir / (flags["name"] or default_name)).resolve(),
        command=_typed_command(),
        runtimes=tuple(dict.fromkeys(flags["runtime"])),
        int8=not flags["no_int8"],
        keep=flags["keep"],
        checkpoint=not flags["no_checkpoint"],
        force=flags["force"],
    )
    if check:
        order.check()
    return order


def _typed_command() -> str:
    """The running command with each path cut to its last part, since bundles get passed on."""
    context = click.get_current_context()
    words = ["edge", "model", context.info_name or ""]
    for parameter in context.command.params:
        name = parameter.name or ""
        if name in _UNRECORDED or context.get_parameter_source(name) is ParameterSource.DEFAULT:
            continue
        given = context.params[name]
        for value in given if isinstance(given, tuple) else [given]:
            words += parameter.opts[:1] if isinstance(parameter, click.Option) else []
            if isinstance(value, Path) or name in _PATHS:
                words.append(Path(value).absolute().name)
            elif value is not True:
                words.append(str(value))
    return shlex.join(words)


def _finish_bundle(outcome: BundleOutcome, as_json: bool) -> None:
    macs = f", {figure(outcome.macs / 1e6)} M multiply-adds" if outcome.macs else ""
    lines = [f"{outcome.name}: {figure(outcome.parameters / 1e6)} M parameters{macs}."]
    if (held := outcome.holdout) and outcome.training:
        lines.append(
            f"Trained in {outcome.training.seconds:,.0f} s. Top-1 {held.top1:.1%} and mean recall "
            f"{held.mean_recall:.1%} on {held.photos:,} held-out photos."
        )
    if before := outcome.unpruned:
        lines.append(
            f"Before pruning: {figure(before.parameters / 1e6)} M parameters, "
            f"top-1 {before.holdout.top1:.1%} on the same photos."
        )
    by_name = Path(outcome.folder).parent == places().models_dir.resolve()
    target = shlex.quote(outcome.name if by_name else outcome.folder)
    after = [f"Written to {outcome.folder}", f"Profile it with: edge run {target}"]
    finish(outcome, outcome.int8, as_json, lines, after)
