"""`edge measure`: the joules of any command."""

import os
import re
import shlex
import shutil
from typing import Any

import click

from edge.cli.options import options_from, shared_options
from edge.cli.output import json_option
from edge.cli.run import check_option, quiet_option, take_run
from edge.errors import InputError
from edge.wording import storable

_MOST_COMMANDS = 100
_NEEDS_A_SHELL = re.compile(r"""[|&;<>()$`\\*?\[\]{}#~!\n]|^\s*\w+=""")


class _Measure(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """click would drop the `--` that makes the words after it one command."""
        cut = args.index("--") if "--" in args else len(args)
        try:
            rest = super().parse_args(ctx, args[:cut])
        except click.NoSuchOption as error:
            ctx.fail(f"{error.format_message()} If it is the command's own, quote the command.")
        ctx.params["program"] = args[cut + 1 :]
        return rest


@click.command(cls=_Measure)
@click.argument("texts", nargs=-1, metavar="'COMMAND'... | -- PROGRAM [ARG]...")
@shared_options("rounds", "seconds", "max-seconds", "power", "name", "min-effect")
@check_option
@quiet_option
@json_option
def command(texts: tuple[str, ...], program: list[str], **flags: Any) -> None:
    """Measure the joules of any command.

    Gives the energy, time, power, CPU and memory of one execution, with all the processes that it
    starts. Each command is executed many times, and several are compared round by round.

    \b
      edge measure 'python wake.py' 'python wake.py --int8'
      edge measure -- ffmpeg -y -i clip.mp4 frame.jpg
    """
    from edge.config.targets import Request, commands_name

    commands = [(text, _words(text)) for text in texts]
    commands += [(shlex.join(program), program)] if program else []
    if not 0 < len(commands) <= _MOST_COMMANDS or not all(text.strip() for text, _ in commands):
        raise InputError(
            f"give 1 to {_MOST_COMMANDS} commands, none of them empty, such as "
            "`edge measure 'python wake.py'`."
        )
    if odd := next((text for text, _ in commands if storable(text) != text), None):
        raise InputError(f"the command {storable(odd)} is not UTF-8. Put it in a script.")
    _refuse_unquoted(texts)
    options = options_from(flags)
    name = options.name or commands_name(text for text, _ in commands)
    take_run(Request(name, [], options, commands=commands))


def _refuse_unquoted(texts: tuple[str, ...]) -> None:
    """`edge measure python wake.py` would otherwise measure two commands, and rank them."""
    if not texts or len(texts[0].split()) > 1:
        return
    for text in texts[1:]:
        if not text.startswith((".", "/")) and not shutil.which(text) and os.path.exists(text):  # noqa: PTH110
            raise InputError(
                f"{text} is a file and not a command, and each word here is measured on its own. "
                f"Did you mean `edge measure -- {shlex.join(texts)}`?"
            )


def _words(text: str) -> list[str]:
    """A shell's own start would count, so one is used only where the text needs it."""
    shell = ["/bin/sh", "-c", text]
    try:
        words = shlex.split(text)
    except ValueError:
        return shell
    return words if words and not _NEEDS_A_SHELL.search(text) and shutil.which(words[0]) else shell
