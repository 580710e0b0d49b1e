"""The `edge` command: finds a subcommand, and turns errors into a message and an exit code."""

import importlib
import sys
from collections.abc import Callable, Mapping
from typing import Any

import click

from edge import __version__
from edge.cli.output import end_with_reader, guard_streams, remark
from edge.errors import EdgeError, ExitCode, explained

# The summaries live here so that `edge --help` imports no command.
COMMANDS = {
    "Choose a variant": {
        "run": "Profile models: joules per image, speed, memory and accuracy.",
        "tune": "Make the cheapest safe variant of a model, and find its settings.",
        "pick": "Choose the variant to ship from a run, under a budget.",
        "layers": "Show where a model's time goes, by operator.",
    },
    "Use a model": {
        "classify": "Label image files, or the camera's frames.",
        "detect": "Find objects in image files, a video or the camera's frames.",
        "model": "Inspect, quantise, build and train models.",
    },
    "Measure anything else": {
        "measure": "Measure the joules of any command.",
        "energy": "Show what the board used, by day and hour, or watch it now.",
    },
    "Look at results": {
        "top": "Watch the board and the running benchmark.",
        "report": "Show a run again, or write it as a page, CSV or JSON.",
        "history": "List stored runs and their trends, or delete runs.",
        "compare": "Compare two runs, variant by variant.",
        "import": "Merge other boards' runs into this store.",
    },
    "Set up the board": {
        "doctor": "Check this board's set-up.",
        "calibrate": "Correct this board's watts against a power meter.",
        "daemon": "Profile on a schedule, and log the board's energy.",
    },
}
# A closed pipe ends these. The others finish, since they have a verdict to give or files to write.
_STREAMING = ("classify",)


class LazyGroup(click.Group):
    """Loads a command only when it is asked for."""

    def __init__(
        self,
        *args: Any,
        summaries: Mapping[str, Mapping[str, str]],  # by job, then by command
        load: Callable[[str], click.Command],
        **kwargs: Any,
    ):
        super().__init__(*args, **kwargs)
        self._jobs = summaries
        self._summaries = {name: text for job in summaries.values() for name, text in job.items()}
        self._load = load

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._summaries)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return self._load(cmd_name) if cmd_name in self._summaries else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in self._summaries and not ctx.resilient_parsing:
            model = self.get_command(ctx, "model")
            if isinstance(model, LazyGroup) and args[0] in model.list_commands(ctx):
                ctx.fail(f"No such command '{args[0]}'. Did you mean `edge model {args[0]}`?")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self._summaries))
        for job, commands in self._jobs.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(width), text) for name, text in commands.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[Any]:
        """From the summaries, since importing every command would make the Tab key slow."""
        from click.shell_completion import CompletionItem

        names = (name for name in self._summaries if name.startswith(incomplete))
        commands = [CompletionItem(name, help=self._summaries[name]) for name in names]
        return [*commands, *click.Command.shell_complete(self, ctx, incomplete)]


@click.group(
    cls=LazyGroup,
    summaries=COMMANDS,
    load=lambda name: importlib.import_module(f"edge.cli.{name}").command,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="edge")
@click.pass_context
def edge(context: click.Context) -> None:
    """Which image model to ship on a Raspberry Pi, and what each image costs in joules.

    \b
      edge run
      edge tune model.onnx --data photos --output ship
      edge COMMAND --help
    """
    if context.invoked_subcommand in _STREAMING:
        end_with_reader()


def main() -> None:
    guard_streams()
    try:
        sys.exit(edge.main(prog_name="edge", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort:
        sys.exit(ExitCode.INTERRUPTED)
    except EdgeError as error:
        _fail(str(error), error.exit_code)
    except OSError as error:
        _fail(explained(error), ExitCode.FAILED)


def _fail(message: str, exit_code: ExitCode) -> None:
    remark(message, "error")
    sys.exit(exit_code)
