"""The flags that the workshop's commands share, and what those commands print."""

import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click
from click.core import ParameterSource

from edge.cli.output import print_json
from edge.errors import ExitCode, InputError

if TYPE_CHECKING:
    from edge.workshop.bundling import Order
    from edge.workshop.outcomes import BundleOutcome, Int8Outcome

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")

EXISTING = click.Path(exists=True, path_type=Path)
_UNRECORDED = ("as_json", "force")
_PATHS = ("network", "bundle", "weights", "teacher")


def _together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _choice(*names: str) -> "click.Choice[str]":
    return click.Choice(names, case_sensitive=False)


classes_option = click.option(
    "--classes", type=EXISTING, help="A YAML map that merges or drops the photos' classes."
)
test_option = click.option(
    "--test", type=EXISTING, help="Photos for the final verdict. [default: held out of --data]"
)
keep_option = click.option(
    "--keep",
    type=click.FloatRange(0, 1),
    default=0.99,
    show_default=True,
    help="The share of FP32's accuracy that INT8 must keep.",
)
force_option = click.option("--force", is_flag=True, help="Replace what was built before.")

design_options = _together(
    click.option("--weights", metavar="PATH", help="A checkpoint, or a folder of them."),
    click.option("--untrained", is_flag=True, help="Start from random weights."),
    click.option("--size", type=int, help="The input's side. [default: the network's own]"),
    click.option("--phi", type=float, help="Compound scaling, for efficientnet-b0."),
)
fit_options = _together(
    click.option("--epochs", type=int, help="[default: 30, or 10 when the whole network learns]"),
    click.option("--batch", type=int, help="[default: 32]"),
    click.option(
        "--optimizer",
        type=_choice("adam", "adagrad", "rmsprop", "adadelta"),
        help="[default: adam]",
    ),
    click.option("--learning-rate", type=float, help="[default: to suit the optimiser]"),
    click.option(
        "--schedule",
        type=_choice("cosine", "step"),
        help="Step is 0.9 times every 10 epochs. [default: cosine]",
    ),
    click.option("--augment", is_flag=True, help="Flip, rotate, scale and recolour the photos."),
    click.option(
        "--strong-augment", is_flag=True, help="Also zoom, erase and swap hues. For long runs."
    ),
    click.option(
        "--balance",
        type=_choice("none", "oversample", "weights", "both"),
        help="How small classes are lifted. [default: none]",
    ),
    click.option("--label-smoothing", type=float, help="[default: 0]"),
    click.option("--teacher", metavar="NETWORK", help="Distil from a larger network or a bundle."),
    click.option("--qat", is_flag=True, help="Train with INT8's rounding simulated."),
    click.option("--holdout", type=float, help="The share kept out of training. [default: 0.2]"),
    click.option("--max-photos", type=int, help="Use a sample of about this many."),
    click.option("--seed", type=int, help="[default: 0]"),
)
bundle_options = _together(
    click.option("--name", help="What `edge run` will know the bundle by."),
    click.option(
        "--output",
        type=click.Path(file_okay=False, path_type=Path),
        help="The bundle's folder. [default: NAME in the models folder]",
    ),
    click.option(
        "--runtime",
        type=_choice("litert", "onnxruntime"),
        multiple=True,
        help="Export for just this one.",
    ),
    click.option("--no-int8", is_flag=True, help="Make the FP32 variants alone."),
    click.option("--no-checkpoint", is_flag=True, help="Leave out the PyTorch weights."),
    keep_option,
    force_option,
)


def record_from(flags: Mapping[str, Any], record: type[T]) -> T:
    """A Design or a Recipe from the flags that were given."""
    import msgspec

    fields = record.__struct_fields__  # type: ignore[attr-defined]
    try:
        return msgspec.convert({k: flags[k] for k in fields if flags.get(k) is not None}, record)
    except msgspec.ValidationError as error:
        reason, _, field = str(error).partition(" - at `$.")
        wanted = reason.removeprefix("Expected ").replace("`int`", "a whole number")
        flag = field.strip("`").replace("_", "-")
        raise InputError(f"--{flag} wants {wanted.replace('`float`', 'a number')}.") from None


def order_from(flags: Mapping[str, Any], default_name: str, check: bool = True) -> "Order":
    from edge.config.places import places
    from edge.workshop.bundling import NAME_PATTERN, SUFFIXES, Order

    if flags["name"] is not None and flags["output"]:
        raise InputError("--output names the bundle too, after its folder. Drop --name.")
    if flags["name"] is not None and not NAME_PATTERN.fullmatch(flags["name"]):
        raise InputError("--name wants letters, digits, dots and dashes. A path goes in --output.")
    if flags["name"] in ("starter", "models"):
        raise InputError(f"`edge run` has its own use for {flags['name']}. Give another --name.")
    order = Order(
        folder=(flags["output"] or places().models_dir / (flags["name"] or default_name)).resolve(),
        command=typed_command(),
        runtimes=tuple(dict.fromkeys(flags["runtime"] or SUFFIXES)),
        int8=not flags["no_int8"],
        keep=flags["keep"],
        checkpoint=not flags["no_checkpoint"],
        force=flags["force"],
    )
    if check:
        order.check()
    return order


def typed_command() -> str:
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


def finish_bundle(outcome: "BundleOutcome", as_json: bool) -> None:
    from edge.config.places import places
    from edge.report.text import figure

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


def finish(
    document: object,
    variants: Sequence["Int8Outcome"],
    as_json: bool,
    before: Sequence[str] = (),
    after: Sequence[str] = (),
) -> None:
    from edge.report.text import printable

    if as_json:
        print_json(document)
    else:
        lines = [*before, *(f"{each.file} {each.sentence()}" for each in variants), *after]
        click.echo(printable("\n".join(lines)))
    rejected = any(each.verdict == "rejected" for each in variants)
    sys.exit(ExitCode.FAILED if rejected else ExitCode.OK)
