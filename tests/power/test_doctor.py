"""`edge doctor` finds each fault, and names its fix."""

import fcntl

import pytest
from support.board import (
    CPUFREQ,
    add_firmware,
    add_hwmon,
    build_sysfs,
    pmic_reply,
    wire_ina219,
    write_files,
    write_settings,
)
from support.piwheels import add_piwheels_flatbuffers

from edge.bench.workers import stop_servers
from edge.doctor import devices


@pytest.fixture(autouse=True)
def _workers_of_its_own():
    """A fork server keeps the environment in which it was started."""
    stop_servers()
    yield
    stop_servers()


def findings(edge, code=0):
    return {finding["check"]: finding for finding in edge.json("doctor", code=code)["findings"]}


def test_a_sound_board(pi):
    wire_ina219(pi, watts=3, ripple_w=0)
    add_firmware(
        pi, pmic_read_adc=pmic_reply(2.0), version="2024/09/23\nCopyright\nversion 26826259"
    )
    pi.use_double("camera")
    report = pi.json("doctor")
    found = {finding["check"]: finding for finding in report["findings"]}
    sound = ["board", "LiteRT", "ONNX Runtime", "camera", "power", "pmic", "supply", "cooling"]
    assert {found[name]["status"] for name in [*sound, "governor", "clock", "store"]} == {"ok"}
    assert "3.00 W" in found["power"]["detail"]
    assert "2.88 W" in found["pmic"]["detail"]
    assert report["machine"]["firmware"] == "2024/09/23 version 26826259"
    assert "onnxruntime" in report["machine"]["packages"]


def test_a_board_with_everything_wrong(edge):
    build_sysfs(edge.sysfs, governor="powersave")
    write_files(edge.sysfs / CPUFREQ, scaling_max_freq=1_800_000)
    wire_ina219(edge, errno=121)
    denied = {"pmic_read_adc.sh": 'echo "Can\'t open device file"; exit 255'}
    add_firmware(edge, get_throttled="throttled=0xd000d", **denied)
    edge.use_double("camera", FAKE_CAMERA="busy")
    edge.env["FAKE_OTHER_CORES"] = "2"
    (edge.home / "edge.sqlite").write_text("not a database, and long enough to be read as one")

    printed = edge("doctor", code=1).stdout
    for fix in ("i2cdetect -y 1", "sudo usermod -aG video $USER", "echo ondemand", "echo 2400000"):
        assert fix in printed
    statuses = {name: finding["status"] for name, finding in findings(edge, code=1).items()}
    assert {statuses[name] for name in ("power", "supply", "cooling", "store")} == {"fail"}
    assert {statuses[name] for name in ("pmic", "camera", "governor", "clock", "load")} == {"warn"}
    assert (edge.home / "edge.sqlite").read_text().startswith("not a database")


def test_sensors_that_are_present_get_their_setting_and_no_write(pi, tmp_path):
    wire_ina219(pi, configured=False, address=0x42, log=str(tmp_path / "wire"))
    add_hwmon(pi.sysfs, "ina226", "3-0045", power1_input=5_000_000)
    found = findings(pi)
    assert not (tmp_path / "wire").exists()
    assert "bus: 3, address: 0x45" in found["hwmon"]["fix"]
    write_settings(pi, found["ina219"]["fix"])
    assert "measured watts from the ina219" in findings(pi)["power"]["detail"]


def test_bad_settings_and_a_broken_runtime_do_not_end_the_other_checks(pi, tmp_path):
    write_settings(pi, "sensr: {}")
    broken = write_files(tmp_path / "broken", **{"onnxruntime.py": "import os; os.abort()"})
    pi.env["PYTHONPATH"] += f":{broken}"
    found = findings(pi, code=1)
    assert "sensor" in found["settings"]["detail"]
    assert "SIGABRT" in found["ONNX Runtime"]["detail"]
    assert found["LiteRT"]["status"] == "ok"


def test_piwheels_flatbuffers_is_named_as_the_cause(edge, tmp_path, monkeypatch):
    packages = add_piwheels_flatbuffers(tmp_path / "packages")
    monkeypatch.syspath_prepend(packages)
    monkeypatch.setenv("PYTHONPATH", str(packages))
    monkeypatch.setenv("EDGE_HOME", str(edge.home))
    finding = next(devices.runtimes())
    assert finding.status == "fail"
    assert "'imp'" in finding.detail and "piwheels" in finding.detail
    assert finding.fix.endswith("-m pip install 'flatbuffers>=23.5,<1000'")


@pytest.mark.parametrize(("kind", "status"), [("none", "info"), ("numpy-clash", "warn")])
def test_an_absent_camera_is_no_warning_and_a_broken_one_is(edge, monkeypatch, kind, status):
    edge.use_double("camera")
    monkeypatch.setenv("PYTHONPATH", edge.env["PYTHONPATH"])
    monkeypatch.setenv("FAKE_CAMERA", kind)
    assert devices.camera().status == status


def test_a_run_in_progress_is_left_in_peace(pi, tmp_path):
    wire_ina219(pi, log=str(tmp_path / "wire"))
    write_settings(pi, "sensor: {source: ina219, shunt_ohms: 0.1}\nlock_wait_s: 0")
    with (write_files(pi.home / "run") / "bench.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        found = findings(pi)
    assert "in progress" in found["bench"]["detail"]
    assert not (tmp_path / "wire").exists()
