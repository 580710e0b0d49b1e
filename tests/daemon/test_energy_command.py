"""`edge energy` as a user meets it."""

import json
import signal
from datetime import datetime
from pathlib import Path

import pytest
from support.service import plug_in_sensor
from support.waiting import until

from edge.bench.lock import bench_lock
from edge.errors import DeviceError
from edge.meter import hwmon, watching
from edge.meter.watch import Usage
from edge.records.energy import Entry
from edge.store import ledger

MIDNIGHT_MS = int(1000 * datetime.fromisoformat("2027-01-01T00:00Z").timestamp())


def steady(first_hour, end_hour, watts, basis="measured"):
    starts_ms = range(first_hour * 3_600_000, end_hour * 3_600_000, 300_000)
    return [Entry(1, MIDNIGHT_MS, at, 300_000, 300_000, watts * 300_000, basis) for at in starts_ms]


@pytest.fixture
def four_days(edge, home):
    edge.env["TZ"] = "UTC"
    ledger.append(steady(0, 24, 3) + steady(72, 78, 4) + steady(80, 83, 8, "estimated"))


def test_an_empty_ledger_says_how_to_fill_it(edge):
    assert "edge daemon" in edge("energy").stdout
    assert edge.json("energy") == {"format": 1, "basis": None, "days": [], "hours": []}


def test_json_has_each_day_with_readings(edge, four_days):
    days = edge.json("energy")["days"]
    assert [(day["date"], day["energy_wh"], day["covered_s"], day["basis"]) for day in days] == [
        ("2027-01-01", 72, 86400, "measured"),
        ("2027-01-04", 48, 32400, "mixed"),
    ]
    latest = edge.json("energy", "--days", 1)
    assert (len(latest["days"]), len(latest["hours"])) == (1, 9)


def test_the_screen_marks_estimates_and_gaps_and_fits_a_plain_terminal(edge, four_days):
    edge.env["LC_ALL"] = "C"
    screen = edge("energy", fresh=True).stdout
    assert screen.isascii() and "?" not in screen
    assert max(map(len, screen.splitlines())) <= 80
    assert [" ".join(line.strip("=").split()) for line in screen.splitlines()[1:5]] == [
        "Fri 2027-01-01 72.0 3.00 24 h measured",
        "2 days with no readings",
        "Mon 2027-01-04 24.0 4.00 6 h measured",
        "~24.0 ~8.00 3 h estimated",
    ]


def test_a_watch_gives_the_joules_of_known_watts_while_the_bench_is_taken(edge, home):
    plug_in_sensor(edge.sysfs, watts=4.5)
    with bench_lock(0):
        seen = edge.json("energy", "--for", "1.1s", "--power", "hwmon")
    assert seen["basis"] == "measured" and seen["seconds"] >= 1.1
    assert seen["energy_j"] == pytest.approx(4.5 * seen["seconds"], rel=0.02)
    assert (seen["power_w"], seen["peak_power_w"]) == pytest.approx((4.5, 4.5))


def test_ctrl_c_prints_what_there_is(edge):
    with edge.start("energy", "--for", "10m", "--json") as process:
        try:
            tasks = Path(f"/proc/{process.pid}/task")
            until(lambda: len(list(tasks.iterdir())) >= 3)  # it is sampling
            assert "numpy" not in Path(f"/proc/{process.pid}/maps").read_text()
            process.send_signal(signal.SIGINT)
            seen = json.loads(process.communicate(timeout=60)[0])
        finally:
            process.kill()
    assert process.returncode == 130
    assert seen["basis"] == "estimated" and 0 < seen["seconds"] < 600 and seen["energy_j"] > 0


def test_a_watch_leaves_out_the_time_that_the_sensor_missed():
    gap = Usage(3.0, "measured", problem="the sensor is silent")
    pieces = [Usage(1.0, "measured", 4.0, 5.0), gap, Usage(1.0, "measured", 6.0, 7.0)]
    seen = watching.summed(pieces, hwmon.METER)
    assert (seen.seconds, seen.gap_s, seen.energy_j, seen.power_w) == (2, 3, 10, 5)
    assert (seen.peak_power_w, seen.problem) == (7, "the sensor is silent")
    with pytest.raises(DeviceError, match="silent"):
        watching.summed([gap], hwmon.METER)


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        ("--for soon", 2, "such as"),
        ("--for 0", 2, "such as"),
        ("--for 1s --days 2", 2, "give one"),
        ("--power pmic", 2, "goes with --for"),
        ("--for 1s --power solar", 2, "hwmon"),
        ("--for 1s --power hwmon", 1, "no INA2xx"),
    ],
)
def test_what_cannot_be_done_is_refused(edge, flags, code, words):
    assert words in edge("energy", *flags.split(), code=code).stderr
