"""The loop of `edge top`: look, draw, and wait for a key or the next second."""

import errno
import os
import signal
import time
from collections.abc import Sequence
from typing import TypeVar

from rich.console import Console

from edge.board.identity import board_model
from edge.signals import Signals, catching
from edge.tui.live import REFRESH_S
from edge.tui.results import ORDERS
from edge.tui.terminal import Terminal, for_this_terminal
from edge.tui.views import NARROWEST, VIEWS, Choices, frame
from edge.tui.watch import Snapshot, Watcher

T = TypeVar("T")

_ENDING = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT}
_LINES_BY_KEY = {"down": 1, "j": 1, "up": -1, "k": -1, "page down": 10, " ": 10, "page up": -10}
_VIEWS_BY_KEY = {key: view for n, view in enumerate(VIEWS, 1) for key in (str(n), view[0])}
_VIEW_STEPS_BY_KEY = {"\t": 1, "right": 1, "left": -1}
_CORE_LOAD_S = 0.1


def one_look() -> Snapshot:
    watcher = Watcher()
    time.sleep(_CORE_LOAD_S)
    return watcher.look()


def plain_frame(width: int) -> str:
    lines = frame(one_look(), Choices(), _where(), max(NARROWEST, width), None)
    return for_this_terminal("\n".join(line.plain.rstrip() for line in lines))


def watch(console: Console) -> None:
    terminal = Terminal(console)
    with catching(*_ENDING, signal.SIGWINCH, signal.SIGTSTP, signal.SIGCONT) as signals:
        try:
            terminal.enter()
            _loop(terminal, signals)
        except OSError as error:
            if error.errno != errno.EIO:  # the terminal has gone, and so has the viewer
                raise
        finally:
            terminal.leave()


def _loop(terminal: Terminal, signals: Signals) -> None:
    watcher, choices, where = Watcher(), Choices(), _where()
    next_look_s = 0.0
    while True:
        if time.monotonic() >= next_look_s:
            snapshot, next_look_s = watcher.look(), time.monotonic() + REFRESH_S
        terminal.draw(frame(snapshot, choices, where, *terminal.size()))
        arrived, typed = signals.wait(next_look_s - time.monotonic(), *terminal.keyboard)
        if signal.SIGTSTP in arrived:
            terminal.leave()
            os.kill(os.getpid(), signal.SIGSTOP)
            arrived, typed = arrived | signals.wait(0)[0], []
        if arrived & _ENDING:
            return
        keys = terminal.read_keys() if typed else []
        if "q" in keys:
            return
        for key in keys:
            _press(key, choices)
        if arrived or "\f" in keys:  # resized, continued, or Ctrl-L
            terminal.enter()


def _press(key: str, choices: Choices) -> None:
    choices.first_line += _LINES_BY_KEY.get(key, 0)
    if key == "s":
        choices.order = _after(choices.order, list(ORDERS), 1)
    elif key in _VIEWS_BY_KEY:
        choices.view, choices.first_line = _VIEWS_BY_KEY[key], 0
    elif key in _VIEW_STEPS_BY_KEY:
        choices.view, choices.first_line = _after(choices.view, VIEWS, _VIEW_STEPS_BY_KEY[key]), 0


def _after(current: T, among: Sequence[T], step: int) -> T:
    return among[(among.index(current) + step) % len(among)]


def _where() -> str:
    return " · ".join(filter(None, [os.uname().nodename, board_model()]))
