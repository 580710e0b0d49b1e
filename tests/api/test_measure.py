import asyncio
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.board import add_hwmon, ina219_joules, wire_ina219, write_files, write_settings
from support.colours import QUICKLY

import edge as api

pytestmark = pytest.mark.usefixtures("here")
BURN = "import time\nwhile time.process_time() < 0.3: pass"


@pytest.fixture
def linear_board(edge):
    """2 W, and 1 W for each busy core."""
    profile = f"name: line\nestimate: {{idle_w: 2, load_w: {os.cpu_count()}, exponent: 1}}"
    write_files(edge.home / "boards", **{"line.yaml": profile})
    write_settings(edge, "board: line")


def test_nested_and_long_spans_match_a_known_waveform(edge, program):
    wire_ina219(edge, watts=5.0, ripple_w=1.0)
    edge.shorten(PIECE_S=0.8, LINGER_S=0.2)
    source = """
        import threading
        marks = []
        with edge.measure("outer") as outer:
            marks.append(time.monotonic())
            with edge.measure() as inner:
                time.sleep(1.05)
            marks.append(time.monotonic())
            with edge.measure() as short:
                time.sleep(0.1)
            time.sleep(2)
        marks.append(time.monotonic())
        for _ in range(200):
            time.sleep(0.05 if threading.active_count() > 1 else 0)
        spans = [[s.energy_j, s.net_energy_j, s.basis, s.problem] for s in (inner, outer, short)]
        print(json.dumps([marks, spans, outer.peak_power_w, threading.active_count()]))
    """

    (start_s, middle_s, end_s), (inner, outer, short), peak_w, threads = program(source)

    assert inner[0] == pytest.approx(ina219_joules(start_s, middle_s, 5, 1), rel=0.02)
    assert outer[0] == pytest.approx(ina219_joules(start_s, end_s, 5, 1), rel=0.02)
    assert peak_w == pytest.approx(6, rel=0.03)
    assert outer[1:3] == [None, "measured"] and "idle watts are unknown" in outer[3]
    assert short[:2] == [None, None] and "too short" in short[3]
    assert threads == 1


def test_net_energy_rests_on_the_latest_runs_idle(edge, bundle, program):
    wire_ina219(edge, watts=5.0, idle_w=3.0)
    edge("run", bundle, "--source", "pattern", *QUICKLY, "--seconds", 0.6)
    wire_ina219(edge, watts=7.0)

    net_j, seconds = program("""
        with edge.measure() as span:
            time.sleep(1)
        print(json.dumps([span.net_energy_j, span.seconds]))
    """)

    assert net_j == pytest.approx(4 * seconds, rel=0.02)


def test_a_step_at_each_end_does_not_leak_in(edge):
    chip = add_hwmon(edge.sysfs, "ina219", power1_input=1_000_000)
    with api.measure(power="hwmon"):
        time.sleep(0.05)
        write_files(chip, power1_input=9_000_000)
        time.sleep(0.002)
        with api.measure(power="hwmon") as span:
            time.sleep(0.3)
        write_files(chip, power1_input=1_000_000)

    assert span.energy_j == pytest.approx(9 * span.seconds, rel=0.005)


def test_a_named_sensor_never_falls_back(edge):
    with api.measure() as span:
        pass
    write_settings(edge, "sensor: {source: hwmon}")

    with pytest.raises(api.DeviceError, match="no INA2xx"), api.measure():
        pytest.fail("the block ran")
    with pytest.raises(api.InputError, match="`power` wants"):
        api.measure(power="mains")
    assert span.basis == "estimated"


def test_a_sensor_that_is_lost_gives_no_figure(edge):
    chip = add_hwmon(edge.sysfs, "ina219", power1_input=5_000_000)
    with api.measure(power="hwmon") as span:
        time.sleep(0.1)
        (chip / "power1_input").unlink()
        time.sleep(0.7)

    assert span.energy_j is None and "wiring" in span.problem


def test_the_estimate_counts_children_only_while_they_work_in_the_span(linear_board):
    source = f"{BURN}\nprint(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with api.measure() as whole:
        with api.measure() as working:
            child = subprocess.Popen([sys.executable, "-c", source], **pipes)
            child.stdout.readline()
        with api.measure() as reaping:
            child.communicate(b"\n")

    assert 0.27 < working.net_energy_j <= whole.net_energy_j < 0.5
    assert reaping.net_energy_j < 0.15
    assert whole.energy_j == pytest.approx(2 * whole.seconds + whole.net_energy_j)


def test_each_call_of_a_decorated_function_has_its_own_span():
    spans = []
    watch = api.measure(on_end=spans.append)

    @watch
    def descend(depth):
        time.sleep(0.02)
        return descend(depth - 1) if depth else "done"

    assert descend(2) == "done"
    assert [span.name for span in spans] == ["descend"] * 3
    assert spans[0].seconds + 0.04 <= spans[2].seconds == watch.seconds == descend.span.seconds
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(descend, [0] * 8))
    assert len({span.seconds for span in spans}) == 11


def test_coroutines_and_generators_are_measured_to_their_ends():
    @api.measure
    async def wait():
        await asyncio.sleep(0.05)
        return 1

    @api.measure("frames")
    def frames():
        yield 1
        time.sleep(0.05)

    assert [asyncio.run(wait())] == list(frames())
    assert min(wait.span.seconds, frames.span.seconds) >= 0.05


def test_a_block_that_raises_keeps_its_figures(linear_board):
    span = api.measure()
    with pytest.raises(api.InputError, match="nothing has been measured"):
        _ = span.energy_j
    with pytest.raises(KeyError), span:
        time.sleep(0.05)
        raise KeyError

    assert span.energy_j >= 0.1


def test_a_forked_child_measures_for_itself(edge, program):
    wire_ina219(edge, watts=5.0)

    watts = program("""
        with edge.measure():
            pid = os.fork()
        if not pid:
            with edge.measure() as span:
                time.sleep(0.8)
            print(span.power_w)
        else:
            os.waitpid(pid, 0)
    """)

    assert watts == pytest.approx(5, rel=0.02)
