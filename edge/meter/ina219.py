"""An INA219 on the I2C bus. Registers and timings follow TI's datasheet, SBOS448."""

import errno
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from typing import NamedTuple

from edge.config.places import places
from edge.config.settings import Sensor
from edge.errors import DeviceError, InputError
from edge.meter import hwmon
from edge.meter.source import ClippedError, PowerSource
from edge.records.board import BoardProfile, Meter

# 16 V range, ±320 mV, one bus sample and the mean of 128 shunt samples, without a pause.
CONFIG = 0x19FF
CYCLE_S = 0.0686
METER = Meter(
    source="ina219",
    basis="measured",
    covers="the board's input",
    # The chip keeps only its last cycle, so every one must be read at least once.
    period_s=CYCLE_S / 2,
    # A cycle's mean is centred half a cycle before its end, and is read half a cycle after it.
    lag_s=CYCLE_S,
)

_CONFIG_REGISTER, _SHUNT_REGISTER, _BUS_REGISTER, _MAKER_REGISTER = 0, 1, 2, 0xFE
_RESET_CONFIG = 0x399F
_TEXAS_INSTRUMENTS = 0x5449
_LOOK_ALIKE_BIT = 0x4000  # always set in an INA226's or INA260's config, never in ours
_FULL_SCALE_COUNTS = 32000
_NO_CURRENT_V = 50e-6  # five counts across the shunt: noise
_LEAST_BUS_V, _FULL_SCALE_V = 2.5, 16.0


class KernelOwnsItError(DeviceError):
    """A kernel driver is bound to the address."""


class Reading(NamedTuple):
    current_a: float
    bus_v: float
    clipped: bool


def decode(shunt_word: int, bus_word: int, shunt_ohms: float) -> Reading:
    """The two voltage registers. They need no calibration, so its overflow flag is no concern."""
    counts = shunt_word - 0x10000 if shunt_word & 0x8000 else shunt_word
    return Reading(
        current_a=counts * 10e-6 / shunt_ohms,
        bus_v=(bus_word >> 3) * 4e-3,
        clipped=abs(counts) >= _FULL_SCALE_COUNTS,
    )


class Chip:
    """The registers of whatever answers at the sensor's address."""

    def __init__(self, sensor: Sensor):
        from smbus2 import SMBus

        self._sensor = sensor
        try:
            self._bus = SMBus(sensor.bus)
        except OSError as error:
            raise self._explain(error) from None

    def read(self, register: int) -> int:
        try:
            return _swap_bytes(self._bus.read_word_data(self._sensor.address, register))
        except OSError as error:
            raise self._explain(error) from None

    def write(self, register: int, word: int) -> None:
        try:
            self._bus.write_word_data(self._sensor.address, register, _swap_bytes(word))
        except OSError as error:
            raise self._explain(error) from None

    def identify(self) -> None:
        """Refuses, without a write, the chips whose registers would be misread as an INA219's."""
        look_alike = bool(self.read(_CONFIG_REGISTER) & _LOOK_ALIKE_BIT)
        with suppress(DeviceError):  # an INA219 has no such register
            look_alike |= self.read(_MAKER_REGISTER) == _TEXAS_INSTRUMENTS
        if look_alike:
            raise DeviceError(
                f"the chip at {self._sensor.address:#x} is no INA219, but may be an INA226 or "
                "INA260: bind the kernel's ina2xx driver to it under its own name, and choose the "
                "power source hwmon. `modinfo ina2xx` lists the chips that this kernel knows"
            )

    def close(self) -> None:
        self._bus.close()

    def _explain(self, error: OSError) -> DeviceError:
        bus, address = self._sensor.bus, self._sensor.address
        if isinstance(error, FileNotFoundError):
            return DeviceError(
                f"/dev/i2c-{bus} is missing, so the INA219 cannot be reached: "
                "turn I2C on with `sudo raspi-config nonint do_i2c 0`"
            )
        if isinstance(error, PermissionError):
            return DeviceError(
                f"/dev/i2c-{bus} is closed to this user: "
                "join the group i2c (sudo usermod -aG i2c $USER) and log in again"
            )
        if error.errno == errno.EBUSY:
            return KernelOwnsItError(
                f"a kernel driver holds address {address:#x} on I2C bus {bus}: "
                "unbind it, or correct the sensor's address in the settings"
            )
        return DeviceError(
            f"no INA219 answers on I2C bus {bus} at {address:#x}: "
            f"check its wiring, and its address with `i2cdetect -y {bus}`"
        )


class Ina219:
    def __init__(self, chip: Chip, sensor: Sensor):
        if sensor.shunt_ohms is None:
            raise InputError(
                "the INA219's shunt is unknown: put `sensor: {source: ina219, shunt_ohms: 0.1}` "
                f"in {places().settings_file} (0.1 if it is marked R100, 0.01 if R010)"
            )
        self.meter = METER
        self._chip = chip
        self._shunt_ohms = sensor.shunt_ohms
        self._sign = -1 if sensor.reversed else 1
        self._configure()

    def read(self) -> float:
        shunt_word, bus_word = self._chip.read(_SHUNT_REGISTER), self._chip.read(_BUS_REGISTER)
        # A sharp step in the load can reset the chip. Looking last vouches for both words.
        if self._chip.read(_CONFIG_REGISTER) != CONFIG:
            self._configure()
            raise DeviceError(
                "the INA219 lost its configuration: check its 3.3 V and ground wires, "
                "and that no other program drives it"
            )
        reading = decode(shunt_word, bus_word, self._shunt_ohms)
        if reading.clipped:
            raise ClippedError
        if not _LEAST_BUS_V <= reading.bus_v < _FULL_SCALE_V:
            raise DeviceError(
                "the INA219 sees no supply of 2.5 to 16 V: put its shunt in the board's 5 V wire"
            )
        if abs(reading.current_a) * self._shunt_ohms <= _NO_CURRENT_V:
            raise DeviceError(
                "no current flows through the INA219's shunt: feed the board through Vin+ and "
                "Vin- alone, and run a UPS HAT from its battery"
            )
        if self._sign * reading.current_a < 0:
            raise DeviceError(
                "the INA219's current runs backwards: swap Vin+ and Vin-, "
                "or change the sensor's `reversed` in the settings"
            )
        return abs(reading.current_a) * reading.bus_v

    def close(self) -> None:
        self._chip.close()

    def _configure(self) -> None:
        self._chip.write(_CONFIG_REGISTER, CONFIG)
        time.sleep(1.1 * CYCLE_S)  # the longest that the first cycle may take


def open_ina219(sensor: Sensor, profile: BoardProfile) -> PowerSource:
    """The chip itself or, where the kernel's driver holds it, that driver's readings."""
    chip = Chip(sensor)
    try:
        chip.identify()
        return Ina219(chip, sensor)
    except (DeviceError, InputError) as error:
        chip.close()
        bound = (sensor.bus, sensor.address) in map(hwmon.i2c_place, hwmon.find_chips())
        if isinstance(error, KernelOwnsItError) and bound:
            return hwmon.Hwmon(sensor, profile)
        raise


def find_addresses(addresses: Iterable[int]) -> list[int]:
    """Those on the header's bus where a chip has an INA219's configuration. Nothing is written."""
    found = []
    for address in addresses:
        with closing(Chip(Sensor("ina219", address=address))) as chip, suppress(DeviceError):
            if chip.read(_CONFIG_REGISTER) in (_RESET_CONFIG, CONFIG):
                found.append(address)
    return found


def _swap_bytes(word: int) -> int:
    """The chip sends its high byte first, and SMBus words are the other way round."""
    return (word & 0xFF) << 8 | word >> 8
