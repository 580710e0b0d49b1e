"""A board for the `edge` fixture: its /sys, its firmware and its sensors."""

import itertools
import json
import math
import os
import struct
import threading
import time
from contextlib import contextmanager

from doubles.smbus2.cpu_load import Load

PI_5 = "Raspberry Pi 5 Model B Rev 1.0"
CPUFREQ = "devices/system/cpu/cpufreq/policy0"


def write_files(folder, **files):
    """Each file is swapped in whole, as the kernel's would be."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / ".new").write_text(f"{content}\n")
        (folder / ".new").replace(folder / name)
    return folder


def build_sysfs(root, model=PI_5, temperature_c=50.0, governor="ondemand", mhz=1500):
    tree = write_files(root / "firmware/devicetree/base")
    (tree / "model").write_bytes(model.encode() + b"\0")
    write_files(root / "class/thermal/thermal_zone0", temp=round(1000 * temperature_c))
    write_files(
        root / CPUFREQ,
        scaling_governor=governor,
        scaling_setspeed="<unsupported>",
        scaling_available_governors="ondemand userspace powersave performance",
        scaling_cur_freq=1000 * mhz,
        scaling_max_freq=2_400_000,
        cpuinfo_min_freq=1_500_000,
        cpuinfo_max_freq=2_400_000,
    )


@contextmanager
def ondemand(root, process, hold_s):
    """The governor as Pi OS sets it: the top clock for `hold_s` after any load from `process`."""
    write_files(
        root / CPUFREQ / "../ondemand", sampling_rate=100_000, sampling_down_factor=int(10 * hold_s)
    )
    load, held_until_s = Load(process.pid), 0.0

    def govern():
        nonlocal held_until_s
        if load.cores() >= 0.15:
            held_until_s = time.monotonic() + hold_s
        khz = 2_400_000 if time.monotonic() < held_until_s else 1_500_000
        write_files(root / CPUFREQ, scaling_cur_freq=khz)

    with _every(0.1, govern):
        yield


def add_hwmon(root, name, device=None, **files):
    """`device` is an I2C client's name, such as 1-0040."""
    number = len(list(root.glob("class/hwmon/*")))
    folder = write_files(root / f"class/hwmon/hwmon{number}", name=name, **files)
    if device:
        (folder / "device").symlink_to(write_files(root / "bus/i2c/devices" / device))
    return folder


@contextmanager
def following_the_load(write):
    """Keeps calling `write` with whether a command's workers are at work."""
    load = Load(os.getpid(), of_workers=True)
    write(False)
    with _every(0.013, lambda: write(load.is_working(within_s=0.15))):
        yield


@contextmanager
def _every(period_s, step):
    stop = threading.Event()

    def repeat():
        while not stop.wait(period_s):
            step()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def hwmon_readings(chip, *microwatts):
    """The chip cycles through these under load, and through half of the first two at idle."""
    loaded, idle = itertools.cycle(microwatts), itertools.cycle(uw // 2 for uw in microwatts[:2])
    return following_the_load(
        lambda works: write_files(chip, power1_input=next(loaded if works else idle))
    )


def pmic_replies(firmware, loaded):
    """The PMIC gives that reply under load, and a lower one at idle."""
    return following_the_load(
        lambda works: write_files(firmware, pmic_read_adc=loaded if works else pmic_reply(2.0))
    )


def write_settings(edge, text):
    (edge.home / "settings.yaml").write_text(text)


def wire_ina219(edge, configured=True, **setup):
    """The keys are listed in tests/doubles/smbus2."""
    edge.use_double("smbus2", FAKE_INA219=json.dumps(setup))
    if configured:
        sensor = {key: setup[key] for key in ("bus", "address") if key in setup}
        sensor |= {"source": "ina219", "shunt_ohms": setup.get("ohms", 0.1)}
        write_settings(edge, json.dumps({"sensor": sensor}))


def ina219_joules(start_s, end_s, watts, ripple_w):
    """The exact integral of the double's waveform."""
    omega = 2 * math.pi / 0.7
    swing = math.cos(omega * start_s) - math.cos(omega * end_s)
    return watts * (end_s - start_s) + ripple_w * swing / omega


def pmic_reply(core_w):
    return (
        "   3V3_SYS_A current(1)=0.00000000A\n"
        f"  VDD_CORE_A current(7)={core_w / 0.8:.8f}A\n"
        "   3V3_SYS_V volt(9)=3.30000000V\n"
        "  VDD_CORE_V volt(15)=0.80000000V\n"
        "     EXT5V_V volt(24)=5.10000000V"
    )


def add_firmware(edge, **replies):
    """A vcgencmd with these replies. Returns their folder, so that a test can change them."""
    usual = {"get_throttled": "throttled=0x0", "measure_clock": "frequency(0)=2400020480"}
    folder = write_files(edge.home.parent / "firmware", **usual | replies)
    edge.use_double("vcgencmd", FAKE_FIRMWARE=folder)
    return folder


class Mailbox:
    """Stands where libc's ioctl does, and checks a request as the firmware lays it out."""

    def __init__(self):
        self.reply, self.error_code, self.commands = b"", 0, []
        self.may_answer = threading.Event()
        self.may_answer.set()

    def ioctl(self, descriptor, request, message):
        size, code, tag, room, length, error = struct.unpack_from("<6I", message.raw)
        assert (request.value, tag, code, length, error) == (0xC0086400, 0x30080, 0, 0, 0)
        assert size == room + 28 == len(message.raw)
        assert message.raw[-4:] == bytes(4)
        self.commands.append(message.raw[24:].rstrip(b"\0"))
        self.may_answer.wait()
        struct.pack_into(f"<I{len(self.reply) + 1}s", message, 20, self.error_code, self.reply)
        return 0
