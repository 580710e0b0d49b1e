"""The CPU time that sampling and publishing take during a window, for each power source.

A source that this board has is read for real. For the others the tests' doubles stand in, and
their own CPU time is counted too.
"""

import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from edge.bench.live import Publisher, Watcher
from edge.board import firmware
from edge.board.identity import board_model
from edge.config.boards import board_profile
from edge.config.settings import Sensor, Settings, load_settings
from edge.errors import EdgeError
from edge.meter import pmic
from edge.meter.sampler import Sampler
from edge.meter.source import PowerSource
from edge.meter.sources import open_power

TESTS = Path(__file__).resolve().parent.parent / "tests"
sys.path.append(str(TESTS))

from support import board  # noqa: E402

TARGET_CORES = 0.01
PMIC_REPLY = "\n".join(
    f"RAIL_{rail}_{unit} {kind}({rail})=0.60000000{unit}"
    for unit, kind in (("A", "current"), ("V", "volt"))
    for rail in range(12)
)


class SlowMailbox(board.Mailbox):
    def ioctl(self, descriptor, request, message):
        is_pmic = message.raw[24:].startswith(b"pmic")
        self.reply = PMIC_REPLY.encode() if is_pmic else b"throttled=0x0"
        time.sleep(pmic.READ_S if is_pmic else 0)
        return super().ioctl(descriptor, request, message)


def fake_mailbox(stack: ExitStack, folder: Path) -> None:
    board.build_sysfs(folder)
    board.add_hwmon(folder, "ina219", power1_input=5_000_000, in0_input=10)
    stack.enter_context(patch.dict(os.environ, EDGE_SYSFS=str(folder)))
    stack.enter_context(patch.multiple(firmware, _libc=SlowMailbox(), MAILBOX_DEVICES=[os.devnull]))


def fake_i2c(stack: ExitStack, folder: Path) -> None:
    fake_mailbox(stack, folder)
    stack.enter_context(patch.object(sys, "path", [str(TESTS / "doubles/smbus2"), *sys.path]))
    stack.enter_context(patch.dict(sys.modules))
    sys.modules.pop("smbus2", None)


def fake_program(stack: ExitStack, folder: Path) -> None:
    replies = {"get_throttled": "throttled=0x0", "measure_clock": "frequency(0)=2400000000"}
    board.write_files(folder, pmic_read_adc=PMIC_REPLY, **replies)
    path = f"{TESTS / 'doubles/vcgencmd'}{os.pathsep}{os.environ['PATH']}"
    stack.enter_context(patch.dict(os.environ, FAKE_FIRMWARE=str(folder), PATH=path))


CASES: list[tuple[str, str, Callable[[ExitStack, Path], None]]] = [
    ("estimate", "estimate", fake_mailbox),
    ("ina219", "ina219", fake_i2c),
    ("hwmon", "hwmon", fake_mailbox),
    ("pmic", "pmic", fake_mailbox),
    ("pmic through vcgencmd", "pmic", fake_program),
]


@dataclass(frozen=True)
class Cost:
    name: str
    is_real: bool
    cores: float


def cpu_s() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def cores_used(source: PowerSource, seconds: float) -> float:
    with Sampler(source) as sampler:
        with Publisher("benchmark", sampler, board_profile(None), Watcher()).running():
            time.sleep(0.5)
            before_s = cpu_s()
            time.sleep(seconds)
            used_s = cpu_s() - before_s
        assert not source.meter.period_s or sampler.latest_power_w(), "the source gave no readings"
    return used_s / seconds


def sampler_costs(seconds: float = 10.0) -> list[Cost]:
    settings = load_settings()
    profile = board_profile(board_model(), settings.board)
    costs = []
    for name, choice, stand_in in CASES:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm")))
            stack.enter_context(patch.dict(os.environ, EDGE_HOME=str(folder)))
            if stand_in is fake_program:
                stack.enter_context(patch.object(firmware, "MAILBOX_DEVICES", []))
            try:
                source, is_real = open_power(choice, settings, profile), True
            except EdgeError:
                stand_in(stack, folder)
                faked = Settings(Sensor(choice, shunt_ohms=0.1))
                source, is_real = open_power(choice, faked, profile), False
            costs.append(Cost(name, is_real, cores_used(source, seconds)))
    return costs


def main() -> None:
    print(f"Share of one core. Target: under {TARGET_CORES:.0%}.")
    for cost in sampler_costs():
        device = "this board's" if cost.is_real else "a double"
        missed = "  missed" if cost.cores >= TARGET_CORES else ""
        print(f"{cost.name:24}{device:14}{cost.cores:6.2%}{missed}")


if __name__ == "__main__":
    main()
