"""`edge daemon`: the service."""

from pathlib import Path

import click


@click.command("daemon")
@click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The settings file, in place of the usual settings.yaml.",
)
def command(config: Path | None) -> None:
    """Run the service, in the foreground.

    Logs the board's energy for `edge energy`. Profiles the suite in the settings when it has no
    result yet, when it or one of its model files changes, and on a schedule if one is set. It gives
    way to anyone else's run. SIGHUP reloads the settings, and SIGTERM stops it.

    \b
      edge daemon
    """
    from edge.daemon.service import serve
    from edge.daemon.systemd import log_to_stderr

    log_to_stderr()
    serve(config)
