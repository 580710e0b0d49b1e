import os
import re
import signal
import subprocess
import time

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from rich.cells import cell_len
from support.board import wire_ina219
from support.colours import colour_model
from support.runs import Spec, build_run
from support.waiting import until

from edge.analyse.document import analyse, summarise
from edge.bench.live import write_live
from edge.records.board import Health, Meter
from edge.records.live import Activity, LiveState
from edge.records.results import Check
from edge.store.store import open_store
from edge.tui.drawing import in_ascii
from edge.tui.views import VIEWS, Choices, frame
from edge.tui.watch import Snapshot, Stored

SPECS = (
    Spec(name="alpha", precision="int8", ips=250, power_w=5),
    Spec(name="beta", ips=400, power_w=4),
    Spec(name="alpha", ips=100, power_w=5),
)
HOSTILE = "a\x1b]0;title\x07[bold]\n猫"


def summary_of(*specs, **fields):
    return summarise(analyse(build_run(*specs, **fields)))


def store_run(*specs, check=None, **fields):
    raw = build_run(*specs, **fields)
    with open_store() as store:
        store.insert(raw, replace(summarise(analyse(raw)), check=check))


def running(**changes):
    state = LiveState(
        writer="run",
        pid=os.getpid(),
        user="ann",
        time_s=time.monotonic(),
        interval_s=600,
        meter=Meter(source="ina219", basis="measured", covers="the board's input", period_s=0.1),
        power_w=7.25,
        health=Health(0, 81.5, 1500, 0x60006),
        name="trial",
        activity=Activity(
            phase="measuring",
            subject="alpha int8",
            fraction=0.42,
            throughput_ips=250,
            energy_j_per_image=0.029,
            label="tabby",
            confidence=0.87,
        ),
        results=summary_of(*SPECS).results,
    )
    return replace(state, **changes)


def variants(text):
    return re.findall(r"(alpha|beta) +(FP32|INT8)", text)


def test_one_small_screen_holds_the_board_the_run_the_results_and_the_nightly(top):
    store_run(Spec(name="gamma", ips=10), source="estimate")  # another basis: not in the trend
    for _ in range(3):
        store_run(Spec(name="gamma", ips=100), check=Check(exit_code=0, headline="fine"))
    store_run(Spec(name="gamma", ips=80), check=Check(exit_code=3, headline="gamma costs more"))
    store_run(Spec(name="gamma", ips=10), status="interrupted")
    write_live(running())
    text = top().shows("7.25 – 7.25 W")
    for fact in (
        *("measured by ina219", "81.5 °C", "1500 MHz", "throttled", "Memory"),
        *("trial by ann", "alpha int8", "42%", "250 img/s", "29.0 mJ/img", "87% tabby"),
        *("nightly · regression", "gamma costs more", "▁▁▁▇", "+25%"),
    ):
        assert fact in text
    assert variants(text) == [("alpha", "FP32"), ("alpha", "INT8"), ("beta", "FP32")]
    assert re.search(r"alpha +INT8 .*20\.0 .*2\.5× less", text)


def test_keys_sort_switch_and_scroll(top):
    for number in range(40):
        store_run(*SPECS, name=f"series{number}", rounds=1)
    viewer = top()
    viewer.shows("series39", "sort: model")
    viewer.press("2s")
    text = viewer.shows("sort: J/img")
    assert variants(text) == [("beta", "FP32"), ("alpha", "INT8"), ("alpha", "FP32")]
    viewer.press("\t")
    assert "series0 " not in viewer.shows("History", "series38")
    viewer.press("\x1b[6~" * 9)
    viewer.shows("series0 ", "22–41 of 41")
    viewer.press("\x1b[A")
    viewer.shows("21–40 of 41")


def test_it_follows_a_real_run_which_outlives_a_dropped_connection(top, edge):
    model = colour_model(edge.home / "colours.onnx")
    edge.shorten(INTERVAL_S=0.2, BEAT_S=0.1)
    viewer = top()
    viewer.shows("Nothing is running", "No results yet")
    with edge.start("run", model, "--rounds", "1", "--seconds", "2", "--threads", "1") as run:
        viewer.shows("img/s", "estimated (~)")
        assert re.search(r"~[\d.]+ m?J/img", viewer.text)
        viewer.hang_up()
        run.send_signal(signal.SIGHUP)
        run.communicate(timeout=120)
    assert viewer.process.wait(60) == 0
    assert edge.json("top")["stored"]["runs"][0]["status"] == "complete"
    assert re.search(r"colours +FP32 .*~\d", edge("top", "--once").stdout)


def test_a_writer_that_hangs_is_stale_and_one_that_died_is_gone(top):
    store_run(*SPECS, name="earlier")
    with subprocess.Popen(["sleep", "600"]) as writer:
        try:
            write_live(running(pid=writer.pid))
            viewer = top()
            viewer.shows("7.25 W", "tabby")
            write_live(running(pid=writer.pid, interval_s=0.1))
            text = viewer.shows("● stale", "has said nothing")
            assert not re.search(r"tabby|\d img/s|°C|│ 7.25 W", text)
        finally:
            writer.kill()
    viewer.shows("Nothing is running", "Results · earlier")


def test_a_silent_sensor_and_a_stalled_camera_show_no_old_figures(top):
    state = running(time_s=time.monotonic() - 10)
    write_live(state)
    viewer = top()
    viewer.shows("250 img/s")
    write_live(replace(state, time_s=state.time_s + 5, power_w=None))
    assert "250 img/s" not in viewer.shows("stale: no reading", " 0 img/s", "for 5 s")


def test_a_runs_sensor_that_hangs_is_stale_until_it_answers(top, edge):
    wire_ina219(edge, watts=5, ripple_w=0, hang_at=3, hang_s=4)
    edge.shorten(INTERVAL_S=0.2)
    viewer = top()
    viewer.shows("Nothing is running")
    with edge.start("run", colour_model(edge.home / "m.onnx"), "--seconds", 600) as run:
        try:
            viewer.shows("stale: no reading", "measured by ina219")
            viewer.until(lambda: re.search(r"│ [45]\.\d\d W", viewer.text))
        finally:
            run.kill()


def test_a_state_from_before_a_reboot_is_ignored(top, edge):
    write_live(running(time_s=time.monotonic() + 5000))
    assert edge.json("top")["status"] == "off"


@pytest.mark.parametrize("ending", ["q", "\x03", signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT])
def test_every_exit_restores_the_terminal(top, ending):
    viewer = top()
    viewer.shows()
    assert not viewer.is_restored()
    viewer.press(ending) if isinstance(ending, str) else viewer.process.send_signal(ending)
    viewer.until(viewer.is_restored)
    assert viewer.process.wait(60) == 0


def test_ctrl_z_gives_the_terminal_back_until_it_is_continued(top):
    viewer = top()
    viewer.shows()
    viewer.press("\x1a")
    viewer.until(viewer.is_restored)
    until(lambda: psutil.Process(viewer.process.pid).status() == psutil.STATUS_STOPPED)
    viewer.screen.reset()
    viewer.process.send_signal(signal.SIGCONT)
    viewer.shows("Nothing is running")


def test_it_fills_the_terminal_after_each_resize(top):
    write_live(running())
    viewer = top()
    viewer.shows("7.25 – 7.25 W")
    viewer.resize(60, 20)
    viewer.until(lambda: viewer.screen.display[18] == "╰" + "─" * 58 + "╯")
    viewer.shows("│ 7.25 W")
    viewer.resize(30, 8)
    viewer.until(lambda: "needs 60×20" in viewer.text)
    viewer.resize(150, 50)
    viewer.until(lambda: viewer.screen.display[48] == "╰" + "─" * 148 + "╯")


@pytest.mark.parametrize("locale", [{"LANG": "C"}, {"LC_ALL": "POSIX"}])
def test_a_plain_terminal_gets_ascii_and_no_colour(top, edge, locale):
    edge.env |= locale | {"NO_COLOR": "1"}
    write_live(running())
    viewer = top()
    assert "?" not in viewer.shows("7.25 - 7.25 W", "2.5x less")
    assert viewer.output.isascii()
    cells = [cell for line in viewer.screen.buffer.values() for cell in line.values()]
    assert {cell.fg for cell in cells} == {"default"}


def test_names_and_labels_stay_text(top):
    store_run(
        Spec(name=HOSTILE),
        name=HOSTILE,
        check=Check(exit_code=3, headline=HOSTILE, details=[HOSTILE]),
    )
    state = running(name=HOSTILE, user=HOSTILE, results=[])
    write_live(replace(state, activity=replace(state.activity, label=HOSTILE, subject=HOSTILE)))
    viewer = top(160, 40)
    for key, title in (("1", "Power"), ("2", "╭─ Results"), ("3", "History")):
        viewer.press(key)
        viewer.shows(title, "[bold]")
    assert b"\x1b]" not in viewer.output
    assert b"\x07" not in viewer.output


def test_a_damaged_store_or_state_is_said_and_left_alone(top, edge):
    write_live(running())
    (edge.home / "run/live.json").write_text('{"writer": "ru')
    (edge.home / "edge.sqlite").write_text("not a database" * 100)
    assert "damaged" in edge("top").stdout
    assert (edge.home / "edge.sqlite").read_text() == "not a database" * 100


def test_once_is_plain_text_that_creates_nothing_and_needs_no_numpy(top, edge):
    edge.env["PYTHONPROFILEIMPORTTIME"] = "1"
    done = edge("top", "--once")
    assert "No results yet" in done.stdout
    assert "\x1b" not in done.stdout
    assert "rich" in done.stderr
    assert "numpy" not in done.stderr
    assert list(edge.home.iterdir()) == []


@pytest.fixture(scope="module")
def many_runs():
    specs = [*SPECS, Spec(name=HOSTILE * 9, failure="it crashed " * 30), Spec(fps=0.5, threads=1)]
    specs += [Spec(name=f"net{number}", accuracy=0.8, throttled=True) for number in range(20)]
    return [
        replace(
            summary_of(*specs[:count], rounds=2), check=Check(exit_code=4, headline="hot " * 60)
        )
        for count in (1, 3, 25)
    ]


@given(
    width=st.integers(60, 300),
    height=st.integers(20, 90),
    view=st.sampled_from(VIEWS),
    cores=st.sampled_from([1, 4, 6, 16, 128]),
    watts=st.lists(st.none() | st.floats(0, 500), max_size=400),
    run_count=st.integers(0, 3),
)
def test_every_frame_fits_its_terminal_exactly(
    many_runs, width, height, view, cores, watts, run_count
):
    runs = many_runs[:run_count]
    snapshot = Snapshot(
        status="running",
        live=running(results=[]),
        age_s=0,
        stalled_s=0,
        core_percents=[100.0] * cores,
        memory_used_mb=1000,
        memory_mb=16000,
        power_history_w=watts,
        stored=Stored(runs[::-1], runs),
    )
    lines = [line.plain for line in frame(snapshot, Choices(view), HOSTILE, width, height)]
    assert [cell_len(line) for line in lines] == [width] * height
    assert [len(in_ascii(line)) for line in lines] == [width] * height
