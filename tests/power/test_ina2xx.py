"""`edge run` on an INA219, read directly or through the kernel's driver."""

import errno

import pytest
from support.board import (
    add_firmware,
    add_hwmon,
    hwmon_readings,
    ina219_joules,
    pmic_reply,
    wire_ina219,
    write_settings,
)


def test_a_known_waveform_gives_its_joules_within_one_percent(pi, run, tmp_path):
    wave = {"watts": 6.0, "ripple_w": 2.0}
    wire_ina219(pi, idle_w=3, bus=3, address=0x45, ohms=0.01, log=str(tmp_path / "wire"), **wave)
    add_firmware(pi, pmic_read_adc=pmic_reply(4.0))  # which must not be added to the input's
    document = pi.json(*run, "--seconds", 2, "--fps", 10)

    assert (document["power"]["source"], document["power"]["basis"]) == ("ina219", "measured")
    assert (tmp_path / "wire").read_text() == "00 19 ff\n"
    for index, row in enumerate(document["results"]):
        window = [w for w in document["raw"]["windows"] if w["variant"] == index][-1]
        true_j = ina219_joules(window["start_s"], window["end_s"], **wave)
        assert row["energy_j_per_image"]["value"] * row["images"] == pytest.approx(true_j, rel=0.01)


def test_lost_transfers_and_a_reset_leave_a_counted_gap(pi, run, tmp_path):
    wire_ina219(pi, idle_w=3, glitch_every=20, log=str(tmp_path / "wire"), ohms=0.002)
    document = pi.json(*run, "--seconds", 1.5)
    assert document["results"][0]["dropped_samples"] >= 3
    traces = [window["trace"] for window in document["raw"]["windows"]]
    assert (tmp_path / "wire").read_text().count("00 19 ff") > 1
    assert min(power_w for trace in traces for _, power_w in trace["power"]) > 2.9
    assert document["results"][0]["power_w"]["value"] == pytest.approx(5, rel=0.01)


@pytest.mark.parametrize(
    ("setup", "cause"),
    [
        ({"watts": 17}, "smaller shunt"),
        ({"words": {1: 0x2710, 2: 0x2713}}, "stuck"),
        ({"hang_at": 3}, "silent"),
    ],
)
def test_a_clipped_stuck_or_hung_sensor_gives_no_joules(pi, run, setup, cause):
    wire_ina219(pi, **setup)
    pi.shorten(RERUNS_PER_VARIANT=0, IDLE_SETTLE_S=0)
    row = pi.json(*run, code=4)["results"][0]
    assert (row["status"], row["energy_j_per_image"]) == ("invalid", None)
    assert any(cause in problem for problem in row["problems"])
    assert row["throughput_ips"]["value"] > 0
    assert row["temperature_c"] == 50
    assert cause != "stuck" or pi.json("report")["power"]["idle_w"] is None
    assert (row["dropped_samples"] > 0) == ("watts" in setup)


@pytest.mark.parametrize("shunt_word", [0x0002, 0xFFFE])
def test_a_shunt_that_carries_nothing_is_not_called_reversed(pi, run, shunt_word):
    wire_ina219(pi, words={1: shunt_word, 2: 0x2712})
    assert "no current flows" in pi(*run, code=1).stderr


def test_sampling_resumes_after_a_hang(pi, run):
    wire_ina219(pi, idle_w=3, hang_at=3, hang_s=2)
    document = pi.json(*run)
    assert document["results"][0]["power_w"]["value"] == pytest.approx(5, rel=0.01)


@pytest.mark.parametrize(
    ("setup", "fix"),
    [
        ({"open_errno": errno.ENOENT}, "raspi-config"),
        ({"open_errno": errno.EACCES}, "usermod -aG i2c"),
        ({"errno": errno.EREMOTEIO}, "i2cdetect -y 1"),
        ({"errno": errno.EBUSY}, "kernel driver"),
        ({"watts": -5}, "swap Vin+ and Vin-"),
        ({"words": {2: 0x0002}}, "5 V wire"),
        ({"words": {2: 0x7D02}}, "5 V wire"),
        ({"watts": 0.1}, "impossible"),
        ({"watts": 50, "ohms": 0.01}, "shunt_ohms"),
    ],
)
def test_a_named_sensor_that_cannot_be_used_stops_the_run(pi, run, setup, fix):
    wire_ina219(pi, **{"ripple_w": 0} | setup)
    add_firmware(pi, pmic_read_adc=pmic_reply(4.0))
    assert fix in pi(*run, code=1).stderr


@pytest.mark.parametrize("words", [{0: 0x4127}, {0: 0x6127}, {0xFE: 0x5449}])
def test_a_look_alike_is_refused_before_any_write(pi, run, tmp_path, words):
    wire_ina219(pi, words=words, log=str(tmp_path / "wire"))
    assert "INA226" in pi(*run, code=1).stderr
    assert not (tmp_path / "wire").exists()


def test_the_shunt_is_asked_for_only_once_a_chip_has_answered(pi, run):
    wire_ina219(pi, configured=False, address=0x41)
    assert "no INA219 answers" in pi(*run, "--power", "ina219", code=1).stderr
    wire_ina219(pi, configured=False)
    assert "shunt_ohms" in pi(*run, "--power", "ina219", code=2).stderr


def test_a_sensor_that_is_merely_present_is_not_trusted(pi, run):
    wire_ina219(pi, configured=False)
    add_hwmon(pi.sysfs, "ina219", power1_input=5_000_000)
    assert pi.json(*run, "--seconds", 0.05)["power"]["basis"] == "estimated"


def test_a_battery_hat_may_read_backwards(pi, run):
    wire_ina219(pi, watts=-4, idle_w=-3)
    write_settings(pi, "sensor: {source: ina219, shunt_ohms: 0.1, reversed: true}")
    assert pi.json(*run)["results"][0]["power_w"]["value"] == pytest.approx(4, rel=0.01)


def test_hwmon_needs_only_its_power_file(pi, run):
    add_hwmon(pi.sysfs, "cpu_thermal", temp1_input=50_000)
    with hwmon_readings(add_hwmon(pi.sysfs, "ina226"), 4_990_000, 5_010_000):
        document = pi.json(*run, "--power", "hwmon")
    assert (document["power"]["source"], document["power"]["basis"]) == ("hwmon", "measured")
    assert document["results"][0]["power_w"]["value"] == pytest.approx(5, rel=0.01)


def test_a_chip_that_the_kernel_holds_is_read_through_hwmon_with_our_shunt(pi, run):
    wire_ina219(pi, errno=errno.EBUSY, address=0x41, ohms=0.1)
    add_hwmon(pi.sysfs, "ina219", "1-0040", power1_input=9_000_000)
    chip = add_hwmon(pi.sysfs, "ina219", "1-0041", shunt_resistor=10_000, in0_input=100)
    with hwmon_readings(chip, 49_900_000, 50_100_000):
        document = pi.json(*run)
    assert document["power"]["source"] == "hwmon"
    assert document["results"][0]["power_w"]["value"] == pytest.approx(5, rel=0.01)


def test_nonsense_from_hwmon_is_dropped_and_counted(pi, run):
    good = [5_000_000 + step for step in range(12)]
    with hwmon_readings(add_hwmon(pi.sysfs, "ina219"), *good, "nan", "", 0, 10**12):
        row = pi.json(*run, "--power", "hwmon", "--seconds", 1)["results"][0]
    assert row["power_w"]["value"] == pytest.approx(5, rel=0.001)
    assert row["dropped_samples"] > 0


def test_hwmon_clips_and_may_be_absent(pi, run):
    assert "new_device" in pi(*run, "--power", "hwmon", code=1).stderr
    add_hwmon(pi.sysfs, "ina219", power1_input=16_000_000, in0_input=320)
    pi.shorten(RERUNS_PER_VARIANT=0, IDLE_SETTLE_S=0)
    assert "smaller shunt" in pi(*run, "--power", "hwmon", "--seconds", 0.3, code=4).stdout
