"""`edge calibrate` recovers the law that a sensor follows."""

import random

import pytest
import yaml
from msgspec.structs import replace
from support.board import add_firmware, pmic_reply, wire_ina219
from support.runs import Spec, build_run

from edge.analyse.calibration import Step, calibrate
from edge.errors import ConditionsError


def steps_of(law, noise=0.0):
    """A four-core board's loads. `law` gives the watts while some cores are busy."""
    loads = [(1, 1.0), (2, 1.0), (4, 1.0), (4, 1.0), (1, 0.4), (4, 0.4)]
    raw = build_run(*(Spec(threads=threads) for threads, _ in loads), rounds=1, window_s=10)
    rng = random.Random(0)
    steps = [Step("idle", raw.windows[0], law(0), (law(0) - 0.7) / 1.3)]
    for window, (threads, duty) in zip(raw.windows[1:], loads, strict=True):
        work = replace(window.work, cpu_s=10 * threads * duty, busy_s=10 * duty)
        power_w = duty * law(threads) + (1 - duty) * law(0)
        seen_w = power_w * rng.gauss(1, noise)
        steps.append(Step(f"{threads}", replace(window, work=work), seen_w, (power_w - 0.7) / 1.3))
    return steps, raw.plan


def typed(tmp_path, *lines):
    (tmp_path / "typed").write_text("\n".join(lines))
    return (tmp_path / "typed").open()


@pytest.mark.parametrize("exponent", [0.4, 0.75, 1.0])
def test_a_curved_law_is_recovered_through_noise(exponent):
    steps, plan = steps_of(lambda cores: 2.5 + 6 * (cores / 4) ** exponent, noise=0.003)
    profile = calibrate(steps, plan, "a meter").profile
    fitted = (profile.estimate.idle_w, profile.estimate.load_w, profile.estimate.exponent)
    assert fitted == pytest.approx((2.5, 6, exponent), rel=0.03)
    assert (profile.pmic.slope, profile.pmic.offset_w) == pytest.approx((1.3, 0.7), abs=0.02)
    assert profile.estimate.error <= 0.02


def test_the_error_is_that_of_loads_left_out():
    steps, plan = steps_of(lambda cores: 3 + cores)
    steps[2] = replace_watts(steps[2], 5 / 1.1)
    calibration = calibrate(steps, plan, "a meter")
    assert calibration.steps[2].estimate_w == pytest.approx(5)
    assert calibration.profile.estimate.error >= 0.1
    steps[2] = replace_watts(steps[2], 50)
    with pytest.raises(ConditionsError, match="disagree"):
        calibrate(steps, plan, "a meter")


def test_loads_that_leave_cores_idle_claim_no_small_error():
    steps, plan = steps_of(lambda cores: 3 + cores)
    calibration = calibrate([step for step in steps if step.name != "4"], plan, "a meter")
    assert calibration.profile.estimate.error == 0.3
    assert "2.0 of 4 cores" in calibration.caution


def replace_watts(step, meter_w):
    return Step(step.name, step.window, meter_w, step.rails_w)


def test_a_sensor_calibrates_the_estimate_and_the_pmic_for_later_runs(pi, model, run):
    replies = add_firmware(
        pi, pmic_read_adc=pmic_reply(2.0), measure_clock="frequency(0)=1500000000"
    )
    wire_ina219(pi, watts=3.5, core_w=1.5, ohms=0.01, rails_file=str(replies / "pmic_read_adc"))
    calibration = pi.json("calibrate", model, "--seconds", 0.6)
    saved = yaml.safe_load((pi.home / "boards/pi5.yaml").read_text())
    assert saved == calibration["profile"]
    assert saved["estimate"]["idle_w"] == pytest.approx(3.5, rel=0.03)
    assert saved["pmic"]["slope"] * 3 + saved["pmic"]["offset_w"] == pytest.approx(4, rel=0.03)

    document = pi.json(*run, "--power", "estimate")
    row = document["results"][0]
    true_w = 3.5 + 1.5 * row["cpu_percent"] / 100
    assert row["power_w"]["value"] == pytest.approx(true_w, rel=0.03)
    assert document["power"]["model_error"] == saved["estimate"]["error"]


def test_typed_watts_calibrate_an_unknown_board(edge, model, run, tmp_path):
    readings = ("4,0", "4.4 W", *["4.3"] * 8)
    arguments = ("calibrate", model, "--seconds", 0.1)
    edge.shorten(IDLE_SETTLE_S=0)
    assert "Not saved" in edge(*arguments, "--dry-run", stdin=typed(tmp_path, *readings)).stdout
    assert not (edge.home / "boards").exists()
    assert "Saved in" in edge(*arguments, stdin=typed(tmp_path, *readings)).stdout
    power = edge.json(*run, "--seconds", 0.1)["power"]
    assert not power["ranks_only"]
    assert 3.9 < power["idle_w"] < 4.4


@pytest.mark.parametrize(
    ("lines", "code", "cause"),
    [((), 2, "no watts were typed"), (("3", "4000"), 2, "no reading"), (("3",) * 9, 4, "not rise")],
)
def test_bad_readings_save_nothing(pi, model, tmp_path, lines, code, cause):
    result = pi("calibrate", model, "--seconds", 0.1, stdin=typed(tmp_path, *lines), code=code)
    assert cause in result.stderr
    assert not list((pi.home / "boards").iterdir())


def test_a_throttled_board_is_not_calibrated(pi, model):
    add_firmware(pi, get_throttled="throttled=0x60006")
    assert "fan" in pi("calibrate", model, "--seconds", 0.1, code=4).stderr


def test_a_folder_that_cannot_be_written_fails_before_the_first_load(pi, model):
    (pi.home / "boards").touch()
    result = pi("calibrate", model, code=2)
    assert "cannot save" in result.stderr
    assert "Load 1" not in result.stderr
