"""What the idle daemon and `edge top` cost, and whether viewers disturb a run."""

import os
import pty
import select
import signal
import statistics
import subprocess
import tempfile
import termios
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import msgspec
import psutil
from harness import EDGE, edge_rows, ratio, take_turns

from edge.bench.live import read_live
from edge.config.settings import Settings, load_settings
from edge.config.targets import starter_dir

VIEWERS = 10
SCREEN = (40, 120)
LAST_OF_A_FRAME = b"quit"


@dataclass(frozen=True)
class ServiceCost:
    daemon_rss_mb: float
    daemon_cores: float  # its child processes included
    top_cores: float  # beside the idle daemon
    top_cores_in_a_run: float
    top_first_frame_s: float
    throughput_with_viewers: str  # over the throughput with none


def cpu_s(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:4])


def cores_used(processes: list[psutil.Process], seconds: float) -> list[float]:
    before_s = [cpu_s(process) for process in processes]
    time.sleep(seconds)
    return [(cpu_s(p) - used_s) / seconds for p, used_s in zip(processes, before_s, strict=True)]


@contextmanager
def started(*arguments: str, **options: object) -> Iterator[psutil.Popen]:
    with psutil.Popen([*EDGE, *arguments], **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            process.send_signal(signal.SIGCONT)


@contextmanager
def viewer() -> Iterator[psutil.Popen]:
    """`edge top` on a pseudo-terminal, once it has drawn its first frame."""
    master, slave = pty.openpty()
    termios.tcsetwinsize(slave, SCREEN)

    def discard_output() -> None:
        with suppress(OSError), os.fdopen(master, "rb", buffering=0) as screen:
            while screen.read(65536):
                pass

    with started("top", stdin=slave, stdout=slave) as process:
        os.close(slave)
        drawn = b""
        while LAST_OF_A_FRAME not in drawn:
            assert select.select([master], [], [], 60)[0], "edge top drew nothing"
            drawn += os.read(master, 65536)
        threading.Thread(target=discard_output, daemon=True).start()
        yield process


def first_frame_s() -> float:
    start_s = time.monotonic()
    with viewer():
        return time.monotonic() - start_s


def wait_for(condition) -> None:
    deadline_s = time.monotonic() + 600
    while not ((live := read_live()) and condition(live)):
        assert time.monotonic() < deadline_s, "the live state never got there"
        time.sleep(0.5)


def idle_costs(seconds: float) -> tuple[float, float, float]:
    """The daemon's MB and cores once its first run is stored, and a viewer's cores."""
    with started("daemon", stderr=subprocess.DEVNULL) as daemon:
        wait_for(lambda live: "model file changes" in (live.message or ""))
        with viewer() as top:
            daemon_cores, top_cores = cores_used([daemon, top], seconds)
        return daemon.memory_info().rss / 1e6, daemon_cores, top_cores


def top_cores_in_a_run(seconds: float) -> float:
    with started("run", "--rounds", "1000", "--quiet", stderr=subprocess.DEVNULL):
        wait_for(lambda live: live.results)
        with viewer() as top:
            return cores_used([top], seconds)[0]


def throughput_ips(viewers: int) -> float:
    model = starter_dir() / "starter_int8.tflite"
    with ExitStack() as stack:
        for stopped in [stack.enter_context(viewer()) for _ in range(viewers)][:1]:
            stopped.send_signal(signal.SIGSTOP)
        return edge_rows(model, "--rounds", "1", "--seconds", "3")[0]["throughput_ips"]["value"]


def service_cost(seconds: float = 60.0) -> ServiceCost:
    with tempfile.TemporaryDirectory(dir="/dev/shm") as home:
        environment = {"EDGE_HOME": home, "TERM": "xterm-256color"}
        own_sensor = Settings(sensor=load_settings().sensor)
        Path(home, "settings.yaml").write_bytes(msgspec.yaml.encode(own_sensor))
        with patch.dict(os.environ, environment):
            rss_mb, daemon_cores, top_cores = idle_costs(seconds)
            busy_top_cores = top_cores_in_a_run(seconds / 2)
            first_s = statistics.median(first_frame_s() for _ in range(7))
            sides = take_turns({n: lambda n=n: throughput_ips(n) for n in (0, VIEWERS)})
    watched = ratio(sides[VIEWERS], sides[0], digits=3)
    return ServiceCost(rss_mb, daemon_cores, top_cores, busy_top_cores, first_s, watched)


def main() -> None:
    cost = service_cost()
    for name, value, target, form in (
        ("Idle daemon, RSS in MB", cost.daemon_rss_mb, 35, ".1f"),
        ("Idle daemon, share of a core", cost.daemon_cores, 0.005, ".2%"),
        ("edge top, share of a core", cost.top_cores, 0.02, ".2%"),
        ("edge top in a run, share of a core", cost.top_cores_in_a_run, 0.02, ".2%"),
        ("edge top, seconds to the first frame", cost.top_first_frame_s, 0.5, ".2f"),
    ):
        missed = "  missed" * (value > target)
        print(f"{name:40}{value:>8{form}}  target {target:{form}}{missed}")
    print(f"Throughput with {VIEWERS} viewers, one stopped: {cost.throughput_with_viewers}")


if __name__ == "__main__":
    main()
