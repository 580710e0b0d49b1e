"""settings.yaml and board profiles, as people write them."""

import pytest
from support.board import write_files, write_settings

from edge.config.settings import Sensor, Settings, load_settings
from edge.errors import InputError


@pytest.mark.parametrize(
    "text",
    [
        "sensor: {source: ina219, bus: 1, address: 0x41, shunt_ohms: 0.01}",
        "\ufeffSensor:\r\n  Source: INA219\r\n  Address: 65\r\n  Shunt-Ohms: 1e-2\r\n",
        "```yaml\nsensor:\n\xa0 source:\xa0ina219\n  address: 0x41\n  shunt_ohms: 0.01\n```\n",
        "sensor: {source: ina219, bus: '1', address: '0x41', shunt_ohms: '0.01'}\ndaemon:\n",
    ],
)
def test_spellings_of_one_sensor(tmp_path, text):
    (tmp_path / "s.yaml").write_text(text)
    assert load_settings(tmp_path / "s.yaml") == Settings(Sensor("ina219", 1, 0x41, 0.01))


@pytest.mark.parametrize(
    ("every", "every_s"),
    [("1h", 3600), ("90 min", 5400), ("0.5D", 43200), ("Continuous", 0), ("off", None), ("", None)],
)
def test_schedules(tmp_path, every, every_s):
    (tmp_path / "s.yaml").write_text(f"daemon:\n  every: {every}")
    assert load_settings(tmp_path / "s.yaml").daemon.every_s == every_s


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        *[(f"sensor: {{source: ina219, shunt_ohms: {x}}}", "R010") for x in (0, -1, ".nan", 100)],
        ("sensor: {source: ina219, address: 40}", "0x40"),
        ("sensor: {source: ina226}", "hwmon"),
        ("sensor: ina226", "one of ina219, hwmon"),
        ("sensor: {bus: 1}", "line 1: `source` is missing"),
        ("daemon: [1h]", "lines for suite, every"),
        ("sensor: {source: ina219, shunt_ohm: 0.1}", "shunt_ohms"),
        ("daemon: {every: 0s}", "above zero"),
        ("daemon: {every: 60}", "1h"),
        ("board: pi6", "pi5"),
    ],
)
def test_a_wrong_setting_names_its_fix(edge, run, text, advice):
    write_settings(edge, text)
    assert advice in edge(*run, code=2).stderr


@pytest.mark.parametrize(
    ("word", "sensor"), [("INA219", Sensor("ina219", 1, 0x40, 0.01)), ("pmic", Sensor("pmic"))]
)
def test_a_bare_sensor_is_refused_with_lines_that_work(tmp_path, word, sensor):
    path = tmp_path / "s.yaml"
    path.write_text(f"sensor: {word}")
    with pytest.raises(InputError, match="line 1") as refusal:
        load_settings(path)
    path.write_text(str(refusal.value).partition("\n")[2])
    assert load_settings(path).sensor == sensor


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_notepads_encodings_give_the_same_settings(tmp_path, encoding):
    (tmp_path / "s.yaml").write_text("# 0.01 ± 1%\r\nboard: Größe\r\n", encoding)
    assert load_settings(tmp_path / "s.yaml").board == "Größe"


def test_an_empty_file_is_the_defaults_in_silence(tmp_path, caplog):
    (tmp_path / "s.yaml").touch()
    assert (load_settings(tmp_path / "s.yaml"), caplog.text) == (Settings(), "")


def test_a_users_profile_comes_before_the_shipped_one(pi, run):
    profile = "{name: mine, matches: [Raspberry Pi 5], estimate: {idle_w: %s, load_w: 3}}"
    write_files(pi.home / "boards", **{"mine.yml": profile % 1.5})
    assert pi.json(*run, "--seconds", 0.1)["power"]["idle_w"] == 1.5
    write_files(pi.home / "boards", **{"mine.yml": profile % ".nan"})
    assert "idle_w" in pi(*run, code=2).stderr


@pytest.mark.parametrize(
    ("word", "suite", "every_s"), [("30m", "quick", 1800), ("nightly", "nightly", 3600)]
)
def test_a_bare_daemon_is_refused_with_lines_that_work(tmp_path, word, suite, every_s):
    path = tmp_path / "s.yaml"
    path.write_text(f"daemon: {word}")
    with pytest.raises(InputError, match="line 1") as refusal:
        load_settings(path)
    path.write_text(str(refusal.value).partition("\n")[2])
    daemon = load_settings(path).daemon
    assert (daemon.suite, daemon.every_s) == (suite, every_s)
