"""Stand-ins for what surrounds the daemon: systemd, a sensor, and the passing of time."""

import socket
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass

from msgspec.structs import replace
from support.runs import Spec, build_run

from edge.analyse.document import analyse, summarise
from edge.config.suite import Options
from edge.config.targets import resolve
from edge.daemon import child, idle
from edge.daemon.service import Service
from edge.store.store import open_store


@contextmanager
def systemd_socket(path):
    """Yields a function that returns the notifications sent since its last call."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as listener:
        listener.bind(str(path))

        def received():
            lines = []
            try:
                while True:
                    lines += listener.recv(65536).decode().split("\n")
            except BlockingIOError:
                return lines

        yield received


def plug_in_sensor(sysfs, watts=4.0):
    chip = sysfs / "class/hwmon/hwmon3"
    chip.mkdir(parents=True)
    (chip / "name").write_text("ina219\n")
    (chip / "power1_input").write_text(f"{watts * 1e6:.0f}\n")
    return chip


@dataclass
class Start:
    time_s: float
    arguments: list[str]

    @property
    def scheduled(self):
        return "--scheduled" in self.arguments


class FastForward:
    """The daemon on a clock of its own, with runs that end at once as the test says."""

    def __init__(self, home, monkeypatch):
        self.home = home
        self.now_s = 1000.0
        self.starts = []
        self.service = None
        self.runs_will(store=[Spec()])
        self._popen = subprocess.Popen
        monkeypatch.setattr(child.subprocess, "Popen", self._run)
        monkeypatch.setattr(idle, "FIRST_LOAD_SAMPLE_S", 0.0)

    def runs_will(self, store=None, status="complete", script="exit 0", linger=False):
        """Store a run of these Specs, then do what the shell script does."""
        self._raw = store and build_run(*store, rounds=2, status=status, origin="daemon")
        self._summary = store and summarise(analyse(self._raw))
        self._script, self._linger = script, linger

    def start(self, settings=""):
        (self.home / "settings.yaml").write_text(settings)
        self.service = Service(None, self.now_s)

    def pass_time(self, seconds, step_s=2.0):
        end_s = self.now_s + seconds
        while self.now_s < end_s:
            self.service.step(self.now_s)
            self.now_s += step_s

    def _run(self, command, **options):
        if tuple(command[: len(child.EDGE_RUN)]) != child.EDGE_RUN:
            return self._popen(command, **options)
        start = Start(self.now_s, command)
        self.starts.append(start)
        if self._raw:
            self._store(start)
        self.process = self._popen(["sh", "-c", self._script], **options)
        if not self._linger:
            self.process.wait()
        return self.process

    def _store(self, start):
        arguments = start.arguments
        request = resolve(arguments[arguments.index("--") + 1 :], Options())
        identity = {
            "id": f"run-{len(self.starts)}",
            "name": arguments[arguments.index("--name") + 1],
            "started": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time())),
        }
        plan = replace(
            self._raw.plan, scheduled=start.scheduled, fingerprint=request.fingerprint(), **identity
        )
        with open_store() as store:
            store.insert(replace(self._raw, plan=plan), replace(self._summary, **identity))
