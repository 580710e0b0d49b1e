import fcntl
import os
import pty
import select
import struct
import termios
import time

import pyte
import pytest


class Viewer:
    """`edge top` on a pseudo-terminal, seen through a terminal emulator."""

    def __init__(self, edge, columns, lines):
        self.master, self.slave = pty.openpty()
        self.modes_before = termios.tcgetattr(self.slave)
        self.screen = pyte.Screen(columns, lines)
        self.output = b""
        self._stream = pyte.ByteStream(self.screen)
        self.resize(columns, lines)
        self.process = edge.start(
            "top",
            stdin=self.slave,
            stdout=self.slave,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    @property
    def text(self):
        return "\n".join(self.screen.display)

    def until(self, condition):
        deadline_s = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline_s, self.text
            while select.select([self.master], [], [], 0.02)[0]:
                data = os.read(self.master, 65536)
                self.output += data
                self._stream.feed(data)

    def shows(self, *texts):
        self.until(lambda: all(text in self.text for text in (*texts, "q quit")))
        return self.text

    def press(self, keys):
        os.write(self.master, keys.encode())

    def resize(self, columns, lines):
        self.screen.resize(lines, columns)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", lines, columns, 0, 0))

    def is_restored(self):
        left_its_screen = self.output.rfind(b"\x1b[?1049l") > self.output.rfind(b"\x1b[?1049h")
        same_modes = termios.tcgetattr(self.slave) == self.modes_before
        return left_its_screen and same_modes and not self.screen.cursor.hidden

    def hang_up(self):
        os.close(self.master)
        self.master = None

    def close(self):
        self.process.kill()
        stderr = self.process.communicate()[1]
        for descriptor in filter(None, (self.master, self.slave)):
            os.close(descriptor)
        assert not stderr


@pytest.fixture
def top(edge, monkeypatch):
    """Opens viewers on the `edge` fixture's home, which code in this process shares."""
    monkeypatch.setenv("EDGE_HOME", str(edge.home))
    for name in ("NO_COLOR", "LC_ALL", "LC_CTYPE", "PYTHONUTF8", "PYTHONIOENCODING"):
        edge.env.pop(name, None)
    edge.env |= {"TERM": "xterm-256color", "LANG": "C.UTF-8"}
    edge.shorten(REFRESH_S=0.2)
    viewers = []

    def open_viewer(columns=80, lines=24):
        viewers.append(Viewer(edge, columns, lines))
        return viewers[-1]

    yield open_viewer
    for viewer in viewers:
        viewer.close()
