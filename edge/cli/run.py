"""`edge run`: measure, store and print."""

import signal
import sys
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import click

from edge.cli.options import Command, bench_options, model_options
from edge.cli.output import console, json_option
from edge.errors import ExitCode

if TYPE_CHECKING:
    from edge.bench.live import Watcher
    from edge.config.suite import Options
    from edge.config.targets import Request
    from edge.records.raw import Origin
    from edge.records.results import Document

check_option = click.option(
    "--check", is_flag=True, help="Judge it against its series' first runs. Exit 3 if it is worse."
)
quiet_option = click.option(
    "--quiet", is_flag=True, help="Print nothing unless something is wrong."
)


class _RunCommand(Command):
    """A check whose command line is refused is a failed night too."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, list(args))
        except click.UsageError:
            from difflib import get_close_matches

            from edge.running import night_of_mistyped

            lenient = click.Context(self, resilient_parsing=True, ignore_unknown_options=True)
            rest = super().parse_args(lenient, list(args))
            given = lenient.params
            words = [*(given.get("targets") or ()), *rest]
            flags = [arg.partition("=")[0] for arg in args]
            is_check = bool(get_close_matches("--check", flags, cutoff=0.85))  # or a typo of it
            with night_of_mistyped(
                words, given.get("name"), is_check, given.get("origin") or "user"
            ):
                raise


@click.command(cls=_RunCommand)
@click.argument("targets", nargs=-1, metavar="[TARGET]...")
@bench_options
@model_options
@click.option("--soak", is_flag=True, help="Run flat out for minutes, to see if heat slows it.")
@check_option
@click.option(
    "--against",
    metavar="OLD",
    help="Judge it against this older file, bundle or folder. Exit 3 if it is worse.",
)
@click.option(
    "--min-accuracy", metavar="SHARE", help="Exit 3 under this top-1, or mAP: 90% or 0.9."
)
@click.option("--accuracy-only", is_flag=True, help="Score it on --data, and skip the timing.")
@quiet_option
@json_option
@click.option("--origin", type=click.Choice(["user", "daemon"]), default="user", hidden=True)
@click.option("--scheduled", is_flag=True, hidden=True)
def command(
    targets: tuple[str, ...], origin: "Origin", scheduled: bool, as_json: bool, **flags: Any
) -> None:
    """Profile image models: joules per image, speed, memory and accuracy.

    A TARGET is a .tflite, .onnx, ncnn .param or OpenVINO .xml file, a bundle (a folder with a
    model.yaml), a folder of them, or a suite (a YAML file of targets and options). With none, the
    built-in starter model is profiled.

    \b
      edge run model.tflite model.onnx --data photos
      edge run new.onnx --against old.onnx
    """
    from edge.running import request_of

    take_run(request_of(targets, {"json": as_json, **flags}, origin), origin, scheduled)


def take_run(request: "Request", origin: "Origin" = "user", scheduled: bool = False) -> None:
    from edge.running import judged_run

    def watching() -> "AbstractContextManager[Watcher]":
        from edge.cli.progress import show_progress

        return show_progress(request.options.quiet)

    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # a dropped ssh connection must not end the run
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    document = judged_run(request, origin, scheduled, watching)
    exit_code = _exit_code(document)
    _print(document, request.options, exit_code)
    sys.exit(exit_code)


def _exit_code(document: "Document") -> int:
    from edge.tasks import quality_of

    statuses = {row.status for row in document.results}
    if document.status == "interrupted":
        return ExitCode.INTERRUPTED
    if document.check:
        return document.check.exit_code
    if "failed" in statuses:
        return ExitCode.FAILED
    is_empty = document.raw.plan.accuracy_only and not any(map(quality_of, document.results))
    return ExitCode.NO_VERDICT if "invalid" in statuses or is_empty else ExitCode.OK


def _print(document: "Document", options: "Options", exit_code: int) -> None:
    from edge.report.conclusion import problems
    from edge.report.terminal import print_table
    from edge.wording import printable

    check = document.check
    verdict = [check.headline, *(f"  {line}" for line in check.details)] if check else []
    if options.json:
        from edge.report.json import render

        click.echo(render(document), nl=False)
    if options.json or options.quiet:
        is_wrong = exit_code != ExitCode.OK
        lines = verdict if verdict and (is_wrong or not options.quiet) else problems(document)
        for line in lines:
            click.echo(printable(line), err=True)
        return
    print_table(document, console())
