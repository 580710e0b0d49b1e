"""The PMIC and the throttle flags, through vcgencmd and through the mailbox."""

import pytest
from support.board import (
    Mailbox,
    add_firmware,
    add_hwmon,
    build_sysfs,
    pmic_replies,
    pmic_reply,
    write_files,
)

from edge.board import firmware
from edge.errors import DeviceError

BROKEN = {
    'echo "Can\'t open device file: /dev/vcio"; exit 255': "group video",
    "echo ioctl_set_msg failed:-1; echo pmic_read_adc": "ioctl_set_msg failed",
    "echo 'VDD_CORE_A current(7)=0.75012000A'": "cut short",
    "true": "nothing",
    "exec sleep 20": "does not answer",
}


def test_a_new_revision_is_measured_through_its_pmic(edge, run, data):
    build_sysfs(edge.sysfs, "Raspberry Pi 5 Model B Rev 9.9")
    replies = add_firmware(edge)
    with pmic_replies(replies, (data / "pmic/medium_load.txt").read_text()):
        document = edge.json(*run)
    assert (document["power"]["source"], document["power"]["basis"]) == ("pmic", "derived")
    assert "USB" in document["power"]["covers"]
    assert document["machine"]["board"] == "Raspberry Pi 5 Model B Rev 9.9"
    assert document["results"][0]["power_w"]["value"] == pytest.approx(7.369, abs=0.001)


def test_the_pmic_is_found_by_asking_it(edge, run):
    with pmic_replies(add_firmware(edge), pmic_reply(4.0)):
        power_w = edge.json(*run)["results"][0]["power_w"]["value"]
    assert power_w == pytest.approx(1.1451 * 4 + 0.5879)


@pytest.mark.parametrize(("script", "reason"), BROKEN.items())
def test_a_broken_pmic_is_passed_over_with_its_reason_unless_it_was_named(pi, run, script, reason):
    add_firmware(pi, **{"pmic_read_adc.sh": script})
    pi.shorten(TIMEOUT_S=1.0)
    printed = " ".join(pi(*run, "--seconds", 0.1).stdout.split())
    assert "estimated (~)" in printed
    assert reason in printed
    assert reason in pi(*run, "--power", "pmic", code=1).stderr


@pytest.mark.parametrize(
    ("model_name", "idle_w", "ranks_only"),
    [
        ("Raspberry Pi 4 Model B Rev 1.5", 3.0, False),
        ("Raspberry Pi Zero 2 W Rev 1.0", 0.6, False),
        ("Some Other Board", 2.8, True),
    ],
)
def test_a_board_without_a_pmic_gets_its_own_estimate(edge, run, model_name, idle_w, ranks_only):
    build_sysfs(edge.sysfs, model_name)
    add_firmware(edge)
    document = edge.json(*run, "--seconds", 0.1)
    power = document["power"]
    assert (power["basis"], power["idle_w"], power["ranks_only"]) == (
        "estimated",
        idle_w,
        ranks_only,
    )
    assert document["raw"]["plan"]["meter"]["note"] is None


def test_throttling_counts_although_the_kernel_shows_the_full_clock(pi, run):
    replies = add_firmware(pi, get_throttled="throttled=0x50000")
    assert pi.json(*run, "--seconds", 0.1)["results"][0]["status"] == "ok"
    write_files(replies, get_throttled="throttled=0x60006", measure_clock="frequency(0)=1500000000")
    row = pi.json(*run, "--seconds", 0.1, code=4)["results"][0]
    assert (row["status"], row["clock_mhz"]) == ("invalid", 1500)
    assert "fan" in row["problems"][0]


def test_a_flag_raised_in_mid_window_spoils_that_window_alone(pi, run):
    live = pi.home / "run/live.json"
    script = f"""
        if grep -qs '"throughput_ips":[0-9]' {live} && mkdir "$FAKE_FIRMWARE/once" 2>/dev/null
        then echo throttled=0x6; else echo throttled=0x0; fi"""
    add_firmware(pi, **{"get_throttled.sh": script})
    pi.shorten(INTERVAL_S=0.1, BEAT_S=0.1, HEALTH_PERIOD_S=0.1)
    row = pi.json(*run, "--seconds", 1.2)["results"][0]
    assert (row["status"], row["rounds"], row["spoiled_windows"]) == ("ok", 1, 1)
    assert any("fan" in note for note in row["notes"])


def test_a_pmic_that_hangs_in_mid_run_costs_the_joules_and_not_the_run(pi, run):
    script = 'mkdir "$FAKE_FIRMWARE/once" 2>/dev/null || exec sleep 20; cat "$reply"'
    add_firmware(pi, pmic_read_adc=pmic_reply(4.0), **{"pmic_read_adc.sh": script})
    pi.shorten(RERUNS_PER_VARIANT=0, TIMEOUT_S=0.7, IDLE_SETTLE_S=0)
    document = pi.json(*run, code=4)
    row = document["results"][0]
    assert (document["power"]["basis"], row["energy_j_per_image"]) == ("derived", None)
    assert row["images"] > 0
    assert document["raw"]["windows"][-1]["trace"]["health"][-1][1] == 50


def test_undervoltage_is_seen_without_the_firmware(pi, run):
    add_hwmon(pi.sysfs, "rpi_volt", in0_lcrit_alarm=1)
    assert "supply" in pi.json(*run, "--seconds", 0.1, code=4)["results"][0]["problems"][0]


@pytest.fixture
def mailbox(tmp_path, monkeypatch):
    (tmp_path / "vcio").touch()
    monkeypatch.setattr(firmware, "MAILBOX_DEVICES", [tmp_path / "vcio_gencmd", tmp_path / "vcio"])
    monkeypatch.setattr(firmware, "_libc", mailbox := Mailbox())
    return mailbox


def test_the_mailbox_carries_a_whole_pmic_reply(mailbox, data):
    mailbox.reply = (data / "pmic/heavy_load.txt").read_bytes()
    assert firmware.ask("pmic_read_adc") == mailbox.reply.decode()
    assert mailbox.commands == [b"pmic_read_adc"]
    mailbox.reply, mailbox.error_code = b"busy", 2
    with pytest.raises(DeviceError, match="error=2"):
        firmware.ask("pmic_read_adc")


@pytest.mark.parametrize("has_vcgencmd", [False, True])
@pytest.mark.parametrize(
    ("modes", "fix"),
    [
        ({"vcio": 0o600}, "apt full-upgrade"),
        ({"vcio": 0o660}, "usermod -aG video"),
        ({"vcio": 0o600, "vcio_gencmd": 0o660}, "usermod -aG video"),
    ],
)
def test_a_closed_mailbox_gets_the_fix_that_opens_it(
    mailbox, tmp_path, monkeypatch, modes, fix, has_vcgencmd
):
    def refuse(*_):
        raise PermissionError(13, "Permission denied")

    for name, mode in modes.items():
        (tmp_path / name).touch()
        (tmp_path / name).chmod(mode)
    if has_vcgencmd:
        write_files(tmp_path, vcgencmd='#!/bin/sh\necho "Can\'t open device file"; exit 255')
        (tmp_path / "vcgencmd").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(mailbox, "ioctl", refuse)  # root opens a file of any mode
    with pytest.raises(DeviceError, match=fix):
        firmware.ask("pmic_read_adc")


def test_calls_do_not_pile_up_behind_one_that_hangs(mailbox, monkeypatch):
    mailbox.reply = b"throttled=0x0"
    mailbox.may_answer.clear()
    with monkeypatch.context() as patch:
        patch.setattr(firmware, "TIMEOUT_S", 0.1)
        for _ in range(3):
            with pytest.raises(DeviceError, match="does not answer"):
                firmware.ask("get_throttled")
    assert len(mailbox.commands) == 1
    mailbox.may_answer.set()
    assert firmware.ask("get_throttled") == "throttled=0x0"
