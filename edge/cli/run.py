"""`edge run`: measure, store and print."""

import signal
import sys
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import click

from edge.cli.options import bench_options, model_options, options_from
from edge.cli.output import console, json_option, print_json
from edge.errors import ExitCode

if TYPE_CHECKING:
    from edge.config.suite import Options
    from edge.records.raw import Origin
    from edge.records.results import Check, Document


@click.command()
@click.argument("targets", nargs=-1, metavar="[TARGET]...")
@bench_options
@model_options
@click.option("--soak", is_flag=True, help="One long window: cold against sustained throughput.")
@click.option("--check", is_flag=True, help="Judge the run against its series' baseline.")
@click.option("--quiet", is_flag=True, help="Print nothing unless something is wrong.")
@json_option
@click.option("--origin", type=click.Choice(["user", "daemon"]), default="user", hidden=True)
@click.option("--scheduled", is_flag=True, hidden=True)
def command(targets: tuple[str, ...], origin: "Origin", scheduled: bool, **flags: Any) -> None:
    """Profile classifiers: J/img, throughput, memory and accuracy.

    A TARGET is a .tflite or .onnx file, a bundle, a folder of them, or a suite. With none, the
    built-in starter model is profiled.
    """
    from edge.report.journal import failures_to_journal

    with failures_to_journal() if flags["check"] else nullcontext():
        _run(targets, origin, scheduled, flags)


def _run(
    targets: tuple[str, ...], origin: "Origin", scheduled: bool, flags: dict[str, Any]
) -> None:
    from edge.config.targets import resolve

    request = resolve(targets, options_from(flags))
    options = request.options

    from edge.cli.progress import show_progress
    from edge.measure.session import profile

    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # a dropped ssh connection must not end the run
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with show_progress(options.quiet) as watcher:
        document = profile(request, origin, scheduled, watcher)
        check = _judge(document, options, origin)
    exit_code = _exit_code(document, check)
    _print(document, check, options, exit_code)
    sys.exit(exit_code)


def _judge(document: "Document", options: "Options", origin: "Origin") -> "Check | None":
    if document.status != "complete":
        return None
    if options.check:
        from edge.check import check_run

        return check_run(document, options)
    if origin == "daemon":
        from edge.report.publish import publish

        publish(document)
    return None


def _exit_code(document: "Document", check: "Check | None") -> int:
    statuses = {row.status for row in document.results}
    if document.status == "interrupted":
        return ExitCode.INTERRUPTED
    if check:
        return check.exit_code
    if "failed" in statuses:
        return ExitCode.FAILED
    return ExitCode.NO_VERDICT if "invalid" in statuses else ExitCode.OK


def _print(document: "Document", check: "Check | None", options: "Options", exit_code: int) -> None:
    from edge.report.remarks import problems
    from edge.report.table import print_table
    from edge.report.text import printable

    verdict = [check.headline, *(f"  {line}" for line in check.details)] if check else []
    if options.json:
        print_json(document)
    if options.json or options.quiet:
        is_wrong = exit_code != ExitCode.OK
        lines = verdict if verdict and (is_wrong or not options.quiet) else problems(document)
        for line in lines:
            click.echo(printable(line), err=True)
        return
    print_table(document, console())
    if verdict:
        click.echo("\n" + printable("\n".join(verdict)))
