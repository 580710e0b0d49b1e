"""`edge report`: render a stored run, or the fleet's latest runs."""

import os
import shlex
import stat
from pathlib import Path

import click

from edge.cli.output import console, json_option
from edge.errors import InputError
from edge.report import formats
from edge.store.files import descriptor_behind, write_file


@click.command()
@click.argument("run", required=False)
@click.option(
    "-f",
    "--format",
    type=click.Choice(list(formats.FORMATS), case_sensitive=False),
    metavar="FORMAT",
    help=f"{', '.join(formats.FORMATS)}. [default: by --output's suffix, else table]",
)
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Write to this file.")
@click.option("--fleet", is_flag=True, help="Set every board's latest run side by side.")
@click.option(
    "--photos", is_flag=True, help="Put small copies of a few of the run's photos in the page."
)
@json_option
def command(
    run: str | None,
    format: str | None,
    output: Path | None,
    fleet: bool,
    photos: bool,
    as_json: bool,
) -> None:
    """Show a run again, or write it as a page, CSV, JSON or metrics.

    RUN is a run's id (its start or end will do), a series' name, or an exported .json file. The
    default is the latest run. With --fleet it is a series' name, and the default is the series
    that most boards ran.

    \b
      edge report nightly --output nightly.html
      edge report --photos --output mistakes.html
      edge report --format csv
      edge report --fleet nightly
    """
    if output == Path("-"):
        output = None
    if output:
        _check_writable(output)
    format = _choose_format(format, as_json, output)
    if photos and fleet:
        raise InputError("a fleet's report has no photos: leave out --photos or --fleet")
    if photos and format != "html":
        raise InputError("--photos is for the HTML page alone: use it with --output run.html")
    if fleet:
        _report_fleet(run, format, output)
    else:
        _report_run(run, format, output, photos)


def _choose_format(format: str | None, as_json: bool, output: Path | None) -> str:
    if as_json and format not in (None, "json"):
        raise InputError(f"--json and --format {format} disagree: give one of them")
    if as_json:
        return "json"
    return format or (formats.format_of(output) if output else "table")


def _check_writable(output: Path) -> None:
    try:
        is_folder = stat.S_ISDIR(output.stat().st_mode)
        target = output
    except (FileNotFoundError, NotADirectoryError):
        is_folder, target = False, output.resolve().parent
        if not target.is_dir():
            message = f"cannot write {output}: there is no folder {target}. Create it first."
            raise InputError(message) from None
    except OSError as error:
        raise InputError(f"cannot write {output}: {error.strerror}. Choose another path.") from None
    if is_folder:
        raise InputError(f"--output {output} is a folder: name a file, such as {output}/run.html")
    if not os.access(target, os.W_OK):
        raise InputError(f"cannot write {output}: it is read-only for you. Choose another path.")
    folder = output.resolve().parent
    if output.is_file() and descriptor_behind(output) is None and not os.access(folder, os.W_OK):
        raise InputError(
            f"cannot replace {output} safely: {folder} is read-only for you. "
            f"Choose another path, or write over it with `> {output}`."
        )


def _report_run(reference: str | None, format: str, output: Path | None, photos: bool) -> None:
    from edge.runs import find_run

    raw, summary, history = find_run(reference, formats.HISTORY_RUNS)

    from edge.analyse.document import analyse
    from edge.report.comparison import gated

    document = gated(analyse(raw, summary.check))
    if format == "table" and not output:
        from edge.report.terminal import print_table

        # An exported file's run is not in the store, so its id would name nothing.
        is_foreign = reference and raw.plan.origin == "import"
        print_table(document, console(), shlex.quote(str(reference)) if is_foreign else "")
    elif photos:
        from edge.report import html
        from edge.report.page.photos import RunPhotos

        _deliver(html.render(document, history, RunPhotos(raw.plan)), output)
    else:
        _deliver(formats.render(document, format, history), output)


def _report_fleet(series: str | None, format: str, output: Path | None) -> None:
    from edge.analyse.fleet import survey
    from edge.store.series import latest_by_board
    from edge.store.store import open_store

    if (render := formats.fleet_renderer(format)) is None:
        raise InputError(
            f"a fleet has no {format} report, as each board serves its own metrics. "
            "Choose another --format."
        )
    with open_store(write=False) as store:
        runs = latest_by_board(store, series)
    if not runs:
        which = "any series" if series is None else f"a series called {series!r}"
        raise InputError(
            f"no complete run of {which} is stored. `edge import` adds other boards' runs, and "
            "`edge history` lists them."
        )
    if format == "table" and not output:
        from edge.report.terminal import print_fleet

        print_fleet(survey(runs), console())
    else:
        _deliver(render(survey(runs)), output)


def _deliver(text: str, output: Path | None) -> None:
    data = text.encode()
    if output is None:
        click.echo(data, nl=False)
    else:
        write_file(output, data, world_readable=output.suffix == ".prom")  # for node_exporter
