"""`edge run`: measure, store and print."""

import signal
import sys
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import click

from edge.cli.options import bench_options, model_options, options_from
from edge.cli.output import console, json_option
from edge.errors import EdgeError, ExitCode

if TYPE_CHECKING:
    from edge.config.suite import Options
    from edge.config.targets import Request
    from edge.records.raw import Origin
    from edge.records.results import Document
    from edge.report.nights import Night

check_option = click.option(
    "--check", is_flag=True, help="Judge the run against its series' baseline."
)
quiet_option = click.option(
    "--quiet", is_flag=True, help="Print nothing unless something is wrong."
)


@click.command()
@click.argument("targets", nargs=-1, metavar="[TARGET]...")
@bench_options
@model_options
@click.option("--soak", is_flag=True, help="One long window: cold against sustained throughput.")
@check_option
@click.option("--against", metavar="OLD", help="Judge it against this file, bundle or folder.")
@click.option("--min-accuracy", metavar="90%", help="Exit 3 under this accuracy.")
@click.option("--accuracy-only", is_flag=True, help="Skip the timing.")
@quiet_option
@json_option
@click.option("--origin", type=click.Choice(["user", "daemon"]), default="user", hidden=True)
@click.option("--scheduled", is_flag=True, hidden=True)
def command(targets: tuple[str, ...], origin: "Origin", scheduled: bool, **flags: Any) -> None:
    """Profile classifiers: J/img, throughput, memory and accuracy.

    A TARGET is a .tflite or .onnx file, a bundle, a folder of them, or a suite. With none, the
    built-in starter model is profiled.
    """
    from edge.config.targets import resolve
    from edge.report.nights import guarded_night

    try:
        request = resolve(targets, options_from(flags))
    except (EdgeError, OSError):
        from edge.config.targets import intended_series

        series, suite_checks = intended_series(targets, flags["name"])
        with guarded_night(series, origin) if flags["check"] or suite_checks else nullcontext():
            raise
    take_run(request, origin, scheduled)


def take_run(request: "Request", origin: "Origin" = "user", scheduled: bool = False) -> None:
    from edge.report.nights import guarded_night, record_dead_nights

    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # a dropped ssh connection must not end the run
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    record_dead_nights()
    options = request.options

    with guarded_night(request.name, origin) if options.check else nullcontext() as night:
        from edge.bench.workers import start_servers
        from edge.runtimes import runtime_by_suffix

        files = request.files + request.old_files
        start_servers({runtime_by_suffix(file.path).name for file in files})
        from edge.bench.run import profile
        from edge.cli.progress import show_progress

        with show_progress(options.quiet) as watcher:
            if night:
                from edge.check import with_old_files

                document = profile(request, origin, scheduled, watcher, night.id, with_old_files)
            else:
                document = profile(request, origin, scheduled, watcher)
            document = _judged(document, options, night)
    exit_code = _exit_code(document)
    _print(document, options, exit_code)
    sys.exit(exit_code)


def _judged(document: "Document", options: "Options", night: "Night | None") -> "Document":
    from msgspec.structs import replace

    from edge.report.comparison import gated
    from edge.report.nights import record_interruption

    if document.status != "complete":
        return replace(document, check=record_interruption(night) if night else None)
    if night:
        from edge.check import check_run

        return replace(document, check=check_run(document, options))
    if document.raw.plan.origin == "daemon":
        from edge.report.publish import publish, publish_metrics

        publish_metrics()
        publish(gated(document))
    return gated(document)


def _exit_code(document: "Document") -> int:
    statuses = {row.status for row in document.results}
    if document.status == "interrupted":
        return ExitCode.INTERRUPTED
    if document.check:
        return document.check.exit_code
    if "failed" in statuses:
        return ExitCode.FAILED
    return ExitCode.NO_VERDICT if "invalid" in statuses else ExitCode.OK


def _print(document: "Document", options: "Options", exit_code: int) -> None:
    from edge.report.conclusion import problems
    from edge.report.terminal import print_table
    from edge.report.text import printable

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
