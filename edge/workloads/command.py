"""A command, executed again and again, with all the processes that it starts."""

import os
import re
import resource
import select
import shutil
import signal
import subprocess
from array import array
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from time import clock_gettime, monotonic

from edge.board import cpu
from edge.board.sysfs import read_text
from edge.errors import DeviceError
from edge.records.raw import Work
from edge.signals import adopt_orphans
from edge.workloads.workload import Workload

# A process starts with its parent's peak memory, so a small shell forks each execution, not
# Python. The fork ends its parent to become our child (`&` would make it ignore SIGINT), and waits
# for a line, so that the clock starts with its exec.
_LAUNCHER = """
exec 3</proc/self/fd/{gate} 4>/dev/null
while read -r _output; do
    ( (
        read -r _pid _ _ _parent _ </proc/self/stat
        echo $_pid
        kill -PIPE $_parent
        read -r _ <&3 && exec "$@" </dev/null >&$_output 3<&- 4>&-
    ); : )
    echo
done
kill -KILL 0  # the worker is gone
"""
_BRIEF_S = 1.0
_LIGHT_CORES = 0.5
_LOOK_S = 0.25  # between looks at the memory of a command that has several processes
_LONGEST_S = 3600.0  # or a command that hangs would hold the bench for good
# What a command leaves in the background is waited for, unless it rests or lasts longer than this.
_LONGEST_REST_S, _LINGER_S = 2.0, 10.0
_ALIVE_S = 5.0
_MOST_READS = 20  # of one execution's output; reading more would cost what is measured
_TAIL_BYTES, _TAIL_LINES = 2000, 5


class Command(Workload):
    is_steady = False

    def __init__(self, words: list[str], environment: Mapping[str, str], last: Work | None) -> None:
        """`last` is its latest window, which saves a slow command a warm-up in each round."""
        self._words, self._environment = words, dict(environment)
        self._cpu_s = self._peak_mb = 0.0
        self._needs_trial = last is None
        if last:
            self.is_chatty, self.left_processes = last.is_chatty, last.left_processes
            self._learn(last.busy_s / last.images, last.cpu_s / last.images)

    def prepare(self, stack: ExitStack, still_waiting: Callable[[], None]) -> tuple[float, float]:
        if not shutil.which(self._words[0], path=self._environment.get("PATH")):
            raise DeviceError(f"there is no program {self._words[0]} to run. Check its path.")
        adopt_orphans()
        self._still_waiting, self._said_s = still_waiting, monotonic()
        self._output, output = os.pipe()
        os.set_blocking(self._output, False)
        gate, self._gate = os.pipe()
        self._launcher = subprocess.Popen(
            ["/bin/sh", "-c", _LAUNCHER.format(gate=gate), "sh", *self._words],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=output,
            pass_fds=[gate],
            env=self._environment,
            bufsize=0,
            start_new_session=True,
        )
        loaded_s = monotonic()
        if self._needs_trial:
            start_s, end_s = self._execute()
            self._learn(end_s - start_s, self._cpu_s)
        return loaded_s, 0.0

    def run(self, until_s: float, stamps_s: "array[float]") -> float:
        while True:
            start_s, end_s = self._execute()
            stamps_s.extend((start_s, start_s, start_s, end_s, end_s, end_s))
            if (now_s := monotonic()) >= until_s:
                return now_s

    def cpu_s(self) -> float:
        return self._cpu_s

    def peak_rss_mb(self) -> float:
        return self._peak_mb

    def _learn(self, seconds: float, cpu_s: float) -> None:
        self.is_brief, self.is_light = seconds < _BRIEF_S, cpu_s < _LIGHT_CORES * seconds

    def _execute(self) -> tuple[float, float]:
        """When it started and ended."""
        launcher = self._launcher
        assert launcher.stdin and launcher.stdout
        launcher.stdin.write(b"4\n" if self.is_chatty else b"2\n")
        pid = launcher.stdout.readline()
        if not (pid and launcher.stdout.readline()):
            raise DeviceError("the command ended the shell that starts it: run it under `setsid`")
        self._tail, self._reads = b"", 0
        start_s = monotonic()
        os.write(self._gate, b"\n")
        end_s, exit_code = self._wait_for(int(pid), start_s + _LONGEST_S)
        if exit_code is None:
            raise DeviceError("it ran for an hour, the limit of one execution: give it less to do")
        if exit_code:
            raise DeviceError(self._failure(exit_code))
        self.is_chatty |= self._reads > _MOST_READS
        return start_s, self._end_leftovers(end_s)

    def _wait_for(self, pid: int, limit_s: float) -> tuple[float, int | None]:
        """When it ended, and its exit code. That is None if it was still running at the limit."""
        ended = os.pidfd_open(pid)
        look_s = monotonic() + _LOOK_S
        try:
            while monotonic() < limit_s:
                wait_s = max(0.0, min(look_s, limit_s) - monotonic())
                ready = select.select([ended, self._output], [], [], wait_s)[0]
                now_s = monotonic()
                with suppress(BlockingIOError):
                    self._tail = (self._tail + os.read(self._output, 2**16))[-_TAIL_BYTES:]
                    self._reads += 1
                if ended in ready:
                    _, status, usage = os.wait4(pid, 0)
                    self._count(usage)
                    return now_s, os.waitstatus_to_exitcode(status)
                if now_s >= look_s:
                    self._look()
                    look_s = now_s + _LOOK_S
            return monotonic(), None
        finally:
            os.close(ended)

    def _end_leftovers(self, end_s: float) -> float:
        """When the last one that ended by itself did. The rest are killed, at once from then on."""
        limit_s, worked_s, used_s = end_s + _LINGER_S, end_s, 0.0
        while left := [pid for pid in cpu.children() if pid != self._launcher.pid]:
            before_s, used_s = used_s, sum(map(_run_time_s, self._processes()))
            worked_s = monotonic() if used_s != before_s else worked_s
            self.left_processes |= monotonic() > min(limit_s, worked_s + _LONGEST_REST_S)
            for pid in self._processes() if self.left_processes else []:
                with suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
            now_s, exit_code = self._wait_for(left[0], monotonic() + _LOOK_S)
            if exit_code is not None and not self.left_processes:
                end_s = now_s
        return end_s

    def _processes(self) -> list[int]:
        return [pid for pid in cpu.descendants() if pid != self._launcher.pid]

    def _count(self, usage: resource.struct_rusage) -> None:
        self._cpu_s += usage.ru_utime + usage.ru_stime
        self._peak_mb = max(self._peak_mb, usage.ru_maxrss * 1024 / 1e6)

    def _look(self) -> None:
        """The kernel keeps only the largest process's peak, so their sum is sampled."""
        if len(processes := self._processes()) > 1:
            self._peak_mb = max(self._peak_mb, sum(map(_share_of_memory_mb, processes)))
        if monotonic() - self._said_s > _ALIVE_S:
            self._said_s = monotonic()
            self._still_waiting()

    def _failure(self, exit_code: int) -> str:
        how = f"exited with {exit_code}"
        if exit_code < 0:
            how = f"was ended by a signal ({signal.strsignal(-exit_code)})"
        printed = self._tail.decode(errors="replace").strip().splitlines()
        # Indented lines are a traceback's frames, which would crowd out its cause.
        lines = [line for line in printed if line[:1].strip()][-_TAIL_LINES:]
        nothing = (
            "Its standard output was too long to keep." if self.is_chatty else "It printed nothing."
        )
        said = f"Its last output: {' | '.join(lines)}" if lines else nothing
        return f"it {how}. {said}"


def _share_of_memory_mb(pid: int) -> float:
    """Pages that processes share are divided among them."""
    found = re.search(r"^Pss: +(\d+)", read_text(Path(f"/proc/{pid}/smaps_rollup")) or "", re.M)
    return int(found[1]) * 1024 / 1e6 if found else 0.0


def _run_time_s(pid: int) -> float:
    with suppress(OSError):
        return clock_gettime(~pid << 3 | 2)  # the kernel's id for that process's CPU clock
    return 0.0
