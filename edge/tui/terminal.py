"""The terminal: taken over, redrawn line by line, and always given back."""

import contextlib
import os
import re
import sys
import termios
import tty
from collections.abc import Sequence
from typing import Any

from rich.console import Console
from rich.segment import Segment, Segments
from rich.text import Text

from edge.tui.drawing import in_ascii

# The alternate screen, with no cursor and no line wrapping.
_ENTER = "\x1b[?1049h\x1b[?25l\x1b[?7l"
_LEAVE = "\x1b[0m\x1b[?7h\x1b[?25h\x1b[?1049l"
_CLEAR = "\x1b[2J"

_KEY = re.compile(r"\x1b\[[0-9;]*[A-Za-z~]|\x1bO[A-Z]|.", re.DOTALL)
_KEY_NAMES = {"A": "up", "B": "down", "C": "right", "D": "left", "5~": "page up", "6~": "page down"}


def for_this_terminal(output: str) -> str:
    # Python answers the C locale by switching itself to UTF-8, which the terminal has not done.
    c_locale = sys.flags.utf8_mode and not os.environ.get("PYTHONUTF8")
    return in_ascii(output) if c_locale or sys.stdout.encoding != "utf-8" else output


class Terminal:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._saved_modes: list[Any] | None = None
        self._entered = False
        self._drawn: Sequence[Text] = ()
        self.keyboard = [sys.stdin.fileno()] if sys.stdin and sys.stdin.isatty() else []

    def enter(self) -> None:
        self._entered = True
        for descriptor in self.keyboard:
            self._saved_modes = self._saved_modes or termios.tcgetattr(descriptor)
            tty.setcbreak(descriptor, termios.TCSANOW)
        self._write(_ENTER)
        self._drawn = ()

    def leave(self) -> None:
        if not self._entered:
            return
        self._entered = False
        # After a hang-up there is no terminal left to restore.
        with contextlib.suppress(OSError, termios.error):
            if self._saved_modes:
                termios.tcsetattr(self.keyboard[0], termios.TCSANOW, self._saved_modes)
            self._write(_LEAVE)

    def size(self) -> tuple[int, int]:
        columns, lines = os.get_terminal_size(sys.stdout.fileno())
        return columns or 80, lines or 24  # a serial console reports zeros

    def draw(self, lines: Sequence[Text]) -> None:
        """Send only the lines that changed: that spares both the CPU and a slow link."""
        same_shape = len(lines) == len(self._drawn)
        output = [] if same_shape else [Segment(_CLEAR)]
        for row, line in enumerate(lines):
            if not same_shape or line != self._drawn[row]:
                output += [Segment(f"\x1b[{row + 1}H"), *line.render(self._console)]
        with self._console.capture() as capture:
            self._console.print(Segments(output), end="", soft_wrap=True)
        self._drawn = lines
        self._write(capture.get())

    def read_keys(self) -> list[str]:
        typed = os.read(self.keyboard[0], 1024).decode(errors="replace")
        if not typed:
            return ["q"]  # the terminal has gone
        return [_KEY_NAMES.get(key[2:], key.lower()) for key in _KEY.findall(typed)]

    def _write(self, output: str) -> None:
        # Unbuffered, so that nothing is left to fail at exit if the terminal has gone.
        data = for_this_terminal(output).encode(errors="replace")
        while data:
            data = data[os.write(sys.stdout.fileno(), data) :]
