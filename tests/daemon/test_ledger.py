"""The ledger, against boards whose watts are known, on clocks that the tests move."""

import errno
import os
import random
import shutil
import time
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families
from support.service import plug_in_sensor

from edge.analyse.usage import usage
from edge.bench.live import write_live
from edge.bench.lock import bench_lock
from edge.config.places import places
from edge.daemon import ledger as bookkeeping
from edge.meter.estimate import METER as ESTIMATE
from edge.records.energy import Entry
from edge.records.live import LiveState
from edge.store import ledger

WITH_SENSOR = "sensor: {source: hwmon}"
NOON = datetime.fromisoformat("2027-01-04T12:00:00Z").timestamp()
HOUR, DAY = 3600, 86400


@pytest.fixture(autouse=True)
def zone():
    with pytest.MonkeyPatch.context() as patch:

        def set_zone(name):
            patch.setenv("TZ", name)
            time.tzset()

        set_zone("UTC")
        yield set_zone
    time.tzset()


class Pi:
    """A board's three clocks, and the daemon's books on it."""

    CLOCK_BOOTTIME = time.CLOCK_BOOTTIME

    def boot(self, wall_s):
        places().unsaved_ledger_file.unlink(missing_ok=True)  # it was in memory
        self.awake_s, self.asleep_s, self.wall_s = 20.0, 0.0, wall_s
        self.start_daemon()

    def start_daemon(self):
        self.books = bookkeeping.Bookkeeper()

    def draw(self, watts, seconds, basis="measured"):
        self.books.record(self.awake_s, basis, watts)
        for _ in range(seconds // 5):
            self.wait(5)
            self.books.record(self.awake_s, basis, watts)

    def wait(self, seconds):
        self.awake_s += seconds
        self.wall_s += seconds

    def monotonic(self):
        return self.awake_s

    def clock_gettime(self, _):
        return self.awake_s + self.asleep_s

    def time(self):
        return self.wall_s


@pytest.fixture
def pi(home, monkeypatch):
    pi = Pi()
    monkeypatch.setattr(bookkeeping, "time", pi)
    pi.boot(NOON)
    return pi


def used():
    return usage(ledger.read_ledger()[0])


def hours():
    """Each hour's joules and covered seconds."""
    return {h.start[5:13]: (round(h.energy_wh * 3600, 2), h.covered_s) for h in used().hours}


def counter(home, name="edge_board_energy_joules"):
    families = text_string_to_metric_families((home / "metrics/edge_board.prom").read_text())
    (family,) = (family for family in families if family.name == name)
    assert family.type == "counter"
    return {sample.labels["basis"]: sample.value for sample in family.samples}


def test_energy_falls_in_the_hour_that_used_it(pi):
    pi.wait(1801)
    pi.draw(4, HOUR)
    assert hours() == {"01-04T12": (4 * 1799, 1799), "01-04T13": (4 * 1801, 1801)}


@pytest.mark.parametrize("cause", ["silent", "stalled", "down", "suspended", "napped"])
def test_a_gap_stays_a_gap(pi, cause):
    pi.draw(4, 100)
    if cause == "silent":
        pi.draw(None, 5)
    elif cause in ("suspended", "napped"):
        slept_s = 3 if cause == "napped" else 1000
        pi.asleep_s += slept_s
        pi.wall_s += slept_s
    else:
        pi.wait(60)
    if cause == "down":
        pi.start_daemon()
    pi.draw(6, 100)
    assert hours() == {"01-04T12": (1000, 200)}


def test_a_suspend_moves_nothing_that_came_before_it(pi):
    pi.draw(4, 100)
    pi.asleep_s += DAY
    pi.wall_s += DAY
    pi.draw(6, 100)
    assert hours() == {"01-04T12": (400, 100), "01-05T12": (600, 100)}


def test_two_bases_are_kept_apart_and_their_sum_is_marked(pi):
    pi.draw(3.6, 1000)
    pi.draw(7.2, 1000, "estimated")
    (day,) = used().days
    assert (used().basis, day.basis, used().hours[0].basis) == ("mixed",) * 3
    parts = {basis: use.energy_wh for basis, use in day.by_basis.items()}
    assert parts == pytest.approx({"measured": 1, "estimated": 2})


@pytest.mark.parametrize("error_s", [-NOON + 100, -3 * DAY, -1234, 1234, 400 * DAY])
def test_setting_a_wrong_clock_dates_what_came_before(pi, error_s):
    pi.boot(NOON + error_s)
    pi.draw(2, HOUR)
    pi.wall_s -= error_s
    pi.draw(5, HOUR)
    assert hours() == {"01-04T12": (2 * HOUR, HOUR), "01-04T13": (5 * HOUR, HOUR)}


def test_a_stale_boot_follows_the_one_before_and_moves_no_other(pi):
    for wall_s, watts in ((NOON, 2), (NOON + 600, 3), (NOON, 4), (NOON + DAY, 5)):
        pi.boot(wall_s)
        pi.draw(watts, HOUR)
        pi.books.save()
    watts = {"01-04T12": 2, "01-04T13": 3, "01-04T14": 4, "01-05T12": 5}
    assert hours() == {hour: (power_w * HOUR, HOUR) for hour, power_w in watts.items()}


@given(st.lists(st.lists(st.integers(-2 * HOUR, 2 * HOUR), min_size=1, max_size=20), max_size=8))
def test_whatever_the_clock_does_nothing_is_lost_or_invented(errors_s):
    entries = [
        Entry(
            session, int(1000 * (NOON + error_s)), 300_000 * n, 300_000, 300_000, 10**6, "derived"
        )
        for session, errors in enumerate(errors_s)
        for n, error_s in enumerate(errors)
    ]
    result = usage(entries)
    for periods in (result.hours, result.days):
        assert sum(each.covered_s for each in periods) == pytest.approx(300 * len(entries))
        assert sum(each.energy_wh for each in periods) == pytest.approx(len(entries) / 3.6)
    assert all(hour.covered_s <= HOUR for hour in result.hours)


@pytest.mark.parametrize(
    ("name", "date", "length_h"),
    [
        ("Europe/Berlin", "2027-03-28", 23),
        ("Europe/Berlin", "2027-10-31", 25),
        ("Australia/Lord_Howe", "2027-04-04", 24.5),
        ("America/Santiago", "2027-04-03", 25),
        ("Asia/Kathmandu", "2027-01-04", 24),
    ],
)
def test_days_are_local(zone, name, date, length_h):
    zone(name)
    booted_ms = int(1000 * (datetime.fromisoformat(f"{date}T00:07Z").timestamp() - DAY))
    one_watt = [Entry(1, booted_ms, n * 300_000, *[300_000] * 3, "measured") for n in range(864)]
    result = usage(one_watt)
    (day,) = (day for day in result.days if day.date == date)
    assert (day.energy_wh, day.covered_s) == pytest.approx((length_h, length_h * HOUR))
    assert max(hour.covered_s for hour in result.hours) == HOUR


def test_a_kill_loses_nothing_and_counts_nothing_twice(pi):
    pi.draw(4, 400)
    left_behind = places().unsaved_ledger_file.read_bytes()
    for _ in range(2):  # the second time, it was killed between saving and crossing off
        places().unsaved_ledger_file.write_bytes(left_behind)
        assert hours() == {"01-04T12": (1600, 400)}
        pi.start_daemon()
        assert pi.books.energy_mj == {"measured": 1_600_000}


def test_a_power_cut_costs_five_minutes_at_most_and_lowers_no_total(pi):
    pi.draw(4, 895)
    before = dict(pi.books.energy_mj)
    with places().ledger_file.open("ab") as file:
        file.write(b"torn")
    pi.boot(NOON + HOUR)
    assert pi.books.energy_mj == before == {"measured": 2_400_000}
    pi.draw(1, 600)
    assert hours() == {"01-04T12": (2400, 600), "01-04T13": (600, 600)}


def test_a_full_disk_is_reported_once_and_loses_nothing(pi, monkeypatch, caplog):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        pi.draw(4, 1800)
    pi.draw(4, 1800)
    assert caplog.text.count("cannot keep the ledger") == 1
    assert hours() == {"01-04T12": (4 * HOUR, HOUR)}
    assert pi.books.energy_mj == {"measured": 4000 * HOUR}


def test_a_damaged_record_costs_only_itself(pi, edge):
    pi.draw(4, HOUR)
    damaged = bytearray(places().ledger_file.read_bytes())
    damaged[100] ^= 1
    places().ledger_file.write_bytes(damaged)
    assert hours() == {"01-04T12": (4 * 3300, 3300)}
    assert "1 damaged record" in edge("energy").stderr


def test_an_hour_is_twelve_small_writes_even_if_the_sensor_flickers(pi, monkeypatch):
    syncs = []
    monkeypatch.setattr(os, "fsync", syncs.append)
    for _ in range(120):
        pi.draw(4, 25)
        pi.draw(None, 5)
    assert len(syncs) == 12
    assert places().ledger_file.stat().st_size * 24 * 365 < 4e6


def test_a_load_with_the_period_of_the_readings_is_counted_within_two_per_cent(board, edge):
    power_file = board.home / "power"  # in memory
    link = plug_in_sensor(edge.sysfs) / "power1_input"
    link.unlink()
    link.symlink_to(power_file)
    board.start(WITH_SENSOR)
    random.seed(1)
    start_s = board.now_s
    while board.now_s < start_s + HOUR / 2:
        power_file.write_text("6000000" if board.now_s % 2 < 0.5 else "4000000")
        board.now_s += board.service.step(board.now_s)
    assert sum(day.energy_wh for day in used().days) == pytest.approx(4.5 / 2, rel=0.02)


def test_the_counter_carries_on_after_a_restart(board, edge):
    plug_in_sensor(edge.sysfs, watts=4)
    board.start(WITH_SENSOR)
    board.pass_time(101)
    assert counter(board.home) == {"measured": 0}
    board.service.stop()
    assert counter(board.home) == {"measured": 400}
    board.start()
    board.pass_time(1)
    assert counter(board.home) == {"measured": 400, "estimated": 0}
    assert counter(board.home, "edge_board_energy_covered_seconds")["measured"] == 100


def test_a_named_sensor_that_vanishes_leaves_a_gap_and_no_estimate(board, edge):
    chip = plug_in_sensor(edge.sysfs, watts=4)
    board.start(WITH_SENSOR)
    board.pass_time(21)
    shutil.rmtree(chip)
    board.pass_time(12)
    assert (used().basis, sum(day.covered_s for day in used().days)) == ("measured", 20)


@pytest.mark.parametrize(
    ("age_s", "expected"), [(0, {"estimated": 9}), (60, {"measured": 4}), (None, {"measured": 4})]
)
def test_on_a_taken_bench_it_has_the_runs_readings_or_its_own(board, edge, age_s, expected):
    plug_in_sensor(edge.sysfs, watts=4)
    board.start(WITH_SENSOR)
    run = {"writer": "run", "pid": 1, "user": "me", "interval_s": 1, "meter": ESTIMATE}
    with bench_lock(0):
        for _ in range(11):
            if age_s is not None:
                write_live(LiveState(**run, time_s=time.monotonic() - age_s, power_w=9))
            board.pass_time(2)
    day = used().days[-1]
    assert {basis: use.power_w for basis, use in day.by_basis.items()} == pytest.approx(expected)
    assert sum(day.covered_s for day in used().days) == pytest.approx(20, abs=0.01)
