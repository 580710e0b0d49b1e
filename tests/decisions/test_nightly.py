"""A series of synthetic nights, judged by the code behind `edge run --check`."""

import dataclasses

import pytest
from msgspec.structs import replace
from support.runs import MACHINE, PROFILE, Spec, build_run

from edge import check
from edge.analyse.document import analyse, summarise
from edge.config.suite import Options
from edge.config.targets import starter_dir
from edge.errors import InputError
from edge.models.artifact import checksum
from edge.records.raw import METHOD
from edge.store.listing import list_runs
from edge.store.store import open_store

NET = Spec(accuracy=0.9)
INT8 = Spec(precision="int8", ips=250, accuracy=0.9)


def changed(**changes):
    return dataclasses.replace(NET, **changes)


@pytest.fixture(autouse=True)
def _home(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGE_HOME", str(tmp_path))
    # test_cron.py follows a verdict to the journal and to Prometheus.
    monkeypatch.setattr(check, "publish", lambda document: None)
    monkeypatch.setattr(check, "publish_metrics", lambda: None)
    monkeypatch.setattr(check, "to_journal", lambda verdict: None)


def stored(raw):
    document = analyse(raw)
    with open_store() as store:
        store.insert(raw, summarise(document))
    return document


def judged(raw, **options):
    return check.check_run(stored(raw), Options(**options))


def night(*specs, **run):
    return judged(build_run(*specs or [NET], **run))


def codes(*specs):
    return [night(spec).exit_code for spec in specs]


def baseline():
    with open_store() as store:
        return [run.id for run in reversed(list_runs(store)) if run.baseline]


def test_the_baseline_is_the_first_five_runs_that_passed():
    specs = [changed(throttled=True), NET, changed(power_w=7), *[NET] * 6]
    raws = [build_run(spec) for spec in specs]
    assert [judged(raw).exit_code for raw in raws] == [4, 0, 3, 0, 0, 0, 0, 0, 0]
    assert baseline() == [raws[index].plan.id for index in (1, 3, 4, 5, 6)]


@pytest.mark.parametrize(
    ("worse", "said"),
    [
        (changed(power_w=5.5), "J/img 0.050 -> 0.055 (+10%, measured)"),
        (changed(ips=90, power_w=4.5), "img/s 100 -> 90 (-10%)"),
        (changed(memory_mb=66), "MB 60 -> 66 (+10%)"),
        (changed(accuracy=0.88), "top-1 90.0% -> 88.0% (-2.0 pt)"),
    ],
)
def test_each_figure_can_raise_the_alarm(worse, said):
    night(NET, INT8)
    verdict = night(worse, INT8)
    assert verdict.exit_code == 3
    assert "regression in 1 variant" in verdict.headline
    assert verdict.details[0] == f"net FP32 on LiteRT: {said}"


def test_a_change_must_be_both_significant_and_large():
    assert codes(NET, NET, NET, changed(power_w=5.2), changed(accuracy=0.8925)) == [0] * 5
    assert judged(build_run(changed(power_w=5.2)), min_effect=0.02).exit_code == 0  # now in noise
    assert night(changed(power_w=5.5), noise=0.2).exit_code == 0
    night(images=50, name="few images")
    assert night(changed(accuracy=0.86), images=50, name="few images").exit_code == 0


def test_the_minimum_effects_are_options():
    assert codes(NET, NET, NET) == [0, 0, 0]
    assert judged(build_run(changed(power_w=5.2)), min_effect=0.02).exit_code == 3
    assert judged(build_run(changed(accuracy=0.87)), min_accuracy_effect=0.05).exit_code == 0


def test_an_improvement_passes_and_is_named():
    night()
    verdict = night(changed(ips=150))
    assert (verdict.exit_code, "improved" in verdict.headline) == (0, True)


@pytest.mark.parametrize("good_nights", [1, 2, 3, 8])
def test_a_regression_never_becomes_normal(good_nights):
    codes(*[NET] * good_nights)
    watts = [5.6] * 6 + [7.0] * 3 + [5.6] * 35
    assert set(codes(*(changed(power_w=w) for w in watts))) == {3}


def test_slow_creep_is_caught_and_stays_caught():
    verdicts = codes(*(changed(power_w=5 * 1.005**day) for day in range(40)))
    assert verdicts == sorted(verdicts)
    assert verdicts.index(3) == 12  # 5% over the third night, the baseline's median


def test_other_weights_that_pass_stay_out_of_the_baseline():
    assert codes(NET, changed(weights="v2"), changed(weights="v3")) == [0, 0, 0]
    assert len(baseline()) == 1


def test_the_message_lists_what_changed():
    night()
    packages = MACHINE.packages | {"ai-edge-litert": "2.5.0"}
    machine = {"kernel": "6.12.1", "firmware": "new", "governor": "powersave", "packages": packages}
    verdict = night(changed(ips=50, weights="v2"), machine=machine, temperature_c=63)
    for fact in (
        "model net_fp32.tflite: hash",
        "ai-edge-litert: 2.4.1 -> 2.5.0",
        "kernel: 6.6.51 -> 6.12.1",
        "firmware: 2024-09-23 -> new",
        "governor: ondemand -> powersave",
        "temperature: 55 -> 63 C",
    ):
        assert fact in verdict.details[1]
    assert "onnxruntime" not in verdict.details[1]


def _crowded(raw):
    raw.windows = [replace(w, other_cpu_s=0.2 * (w.end_s - w.start_s)) for w in raw.windows]
    return raw


@pytest.mark.parametrize(
    ("tonight", "cause"),
    [
        (lambda: build_run(changed(ips=60, throttled=True)), "throttled"),
        (lambda: build_run(changed(power_w=5.45), temperature_c=75), "warmer"),
        (lambda: _crowded(build_run(changed(ips=90))), "busier"),
        (lambda: build_run(NET, source="estimate"), "basis changed"),
        (lambda: build_run(changed(power_w=7), source="pmic"), "basis changed"),
        (lambda: build_run(changed(accuracy=None)), "--data"),
    ],
)
def test_conditions_give_no_verdict_and_leave_the_baseline_alone(tonight, cause):
    night()
    verdict = judged(tonight())
    assert verdict.exit_code == 4
    assert cause in verdict.details[0]
    assert len(baseline()) == 1


def test_conditions_do_not_excuse_what_they_cannot_cause():
    night()
    assert night(changed(accuracy=0.5, throttled=True)).exit_code == 3
    assert judged(_crowded(build_run(changed(ips=50)))).exit_code == 3


def test_a_new_calibration_is_a_new_basis():
    night(source="estimate")
    profile = replace(PROFILE, estimate=replace(PROFILE.estimate, load_w=8.0))
    assert night(source="estimate", profile=profile).exit_code == 4


def test_a_failed_or_missing_variant_is_exit_1():
    night(NET, INT8)
    missing, failed = night(INT8), night(changed(failure="killed by SIGSEGV"), INT8)
    assert (missing.exit_code, failed.exit_code) == (1, 1)
    assert "net FP32 on LiteRT: in the baseline, but not in this run" in missing.details
    assert "net FP32 on LiteRT: killed by SIGSEGV" in failed.details


def test_a_model_added_later_gets_its_own_baseline():
    codes(*[NET] * 6)
    assert night(NET, INT8).exit_code == 0
    assert night(NET, dataclasses.replace(INT8, ips=200)).exit_code == 3


def test_unchecked_runs_start_the_baseline_but_trials_and_imports_do_not():
    stored(build_run(changed(threads=1)))
    stored(build_run(changed(ips=500), origin="import"))
    first = stored(build_run(NET))
    assert night(changed(ips=50)).exit_code == 3
    assert baseline() == [first.id]


def test_series_are_kept_apart_by_name_and_board():
    night()
    assert night(changed(ips=50), name="other").exit_code == 0
    assert night(changed(ips=50), machine={"serial": "c10e01"}).exit_code == 0
    assert night(changed(ips=50)).exit_code == 3


def test_accepting_moves_the_baseline_without_dulling_the_check():
    slower = changed(ips=70)
    assert codes(NET, NET, slower) == [0, 0, 3]
    accepted = check.accept_run("nightly")
    assert baseline() == [accepted.id]
    assert codes(slower, changed(ips=63)) == [0, 3]


def test_a_spoiled_run_cannot_be_accepted():
    night()
    before = baseline()
    night(changed(throttled=True))
    with pytest.raises(InputError, match="throttled"):
        check.accept_run("nightly")
    assert baseline() == before


def test_accepting_another_boards_run_leaves_this_boards_baseline():
    night(machine={"serial": "aaaaaa"})
    twin = stored(build_run(changed(ips=50), origin="import", machine={"serial": "bbbbbb"}))
    check.accept_run(twin.id)
    assert night(changed(ips=50), machine={"serial": "aaaaaa"}).exit_code == 3


def test_a_damaged_old_night_stops_no_check():
    codes(*[NET] * 6)
    with open_store() as store, store.connection:
        store.connection.execute("UPDATE runs SET summary = x'c1' WHERE seq = 6")
    assert codes(NET, changed(ips=50)) == [0, 3]


def test_a_broken_int8_file_fails_the_check_from_the_first_night():
    assert night(NET, dataclasses.replace(INT8, accuracy=0.5)).exit_code == 1


@pytest.mark.parametrize("serial", [None, "c10e01"])
def test_a_renamed_board_keeps_its_series(serial):
    night(machine={"serial": serial})
    assert night(changed(ips=50), machine={"serial": serial, "hostname": "shed"}).exit_code == 3


REFITTED = replace(PROFILE, estimate=replace(PROFILE.estimate, load_w=8.0))


@pytest.mark.parametrize(
    ("before", "after", "run"),
    [
        (NET, NET, {"source": "estimate", "profile": REFITTED}),
        (changed(fps=5), changed(fps=5, power_w=7), {}),
        (NET, changed(accuracy=0.8), {}),
        (NET, changed(threads=2, ips=60), {}),
    ],
    ids=["the estimate", "a stream", "accuracy", "default threads"],
)
def test_a_method_that_moves_the_figures_starts_a_new_baseline(before, after, run):
    night(before, method=1, source=run.get("source", "ina219"))
    verdict = night(after, **run)
    assert (verdict.exit_code, "starts a new baseline" in verdict.headline) == (0, True)
    assert len(baseline()) == 1
    assert night(dataclasses.replace(after, memory_mb=99), **run).exit_code == 3


def test_a_method_hides_no_regression_that_it_cannot_cause():
    night(NET, changed(fps=5), method=1)
    assert night(changed(ips=50), changed(fps=5)).exit_code == 3
    assert night(changed(weights="v2", accuracy=0.7), changed(fps=5)).exit_code == 3


UPGRADED = {"packages": MACHINE.packages | {"ai-edge-litert": "2.5.0"}}


@pytest.mark.parametrize(
    ("ips", "control_ms", "machine", "code", "said"),
    [
        (90, 1.0, UPGRADED, 3, "the runtime is slower"),
        (70, 1.0, {}, 3, "the runtime is slower"),
        (90, 1 / 0.9, {"kernel": "6.12.1"}, 3, "the board is slower"),
        (90, 1 / 0.9, {}, 0, "the board drifted"),
        (90, 1 / 0.9, UPGRADED, 0, "the board drifted"),
        (60, 1 / 0.6, {}, 4, "the board is slower"),
        (100, 1 / 0.9, {}, 0, "passed"),
    ],
)
def test_the_control_tells_a_slower_board_from_a_slower_runtime(
    ips, control_ms, machine, code, said
):
    codes(*[changed(control_ms=1.0)] * 3)
    verdict = night(changed(ips=ips, control_ms=control_ms), machine=machine)
    assert verdict.exit_code == code
    assert said in " ".join([verdict.headline, *verdict.details])


def test_a_board_that_stays_slow_raises_the_alarm_on_the_third_night():
    codes(*[changed(control_ms=1.0)] * 5)
    assert codes(*[changed(ips=85, control_ms=1 / 0.85)] * 4) == [0, 0, 3, 3]


def test_the_control_excuses_no_rise_in_watts():
    codes(*[changed(control_ms=1.0)] * 3)
    assert codes(changed(ips=90, power_w=6, control_ms=1 / 0.9)) == [3]


def test_an_alarm_stands_through_a_night_that_cannot_tell():
    hot = changed(power_w=6, throttled=True)
    assert codes(NET, NET, changed(power_w=6), hot, hot, NET, hot) == [0, 0, 3, 3, 3, 0, 4]


def test_noise_that_could_hide_a_large_change_is_no_pass():
    night(noise=0.2)
    verdict = night(changed(ips=60), noise=0.2)
    assert (verdict.exit_code, "within its noise" in verdict.details[0]) == (4, True)


def test_a_night_that_took_no_costs_is_no_pass():
    night()
    raw = build_run(NET, accuracy_only=True)
    raw.windows.clear()
    assert judged(raw).exit_code == 4


@pytest.mark.parametrize(("stated", "code"), [([], 4), (["channel order"], 0)])
def test_a_search_cannot_hide_a_fault_behind_other_preprocessing(stated, code):
    night()
    raw = build_run(NET)
    (model,) = raw.plan.models
    swapped = replace(model.normalization, bgr=True)
    raw.plan.models[0] = replace(model, normalization=swapped, stated=stated)
    assert judged(raw).exit_code == code


@pytest.mark.parametrize("method", [1, METHOD])
def test_an_upgrade_to_today_s_starter_raises_no_alarm(method):
    """It brings a new package, a new row, and an .onnx file without two idle operators."""

    def starter(sha256, *specs, **run):
        raw = build_run(*specs, **run)
        first, *others = raw.plan.models
        models = [replace(first, sha256=sha256), *others]
        return judged(replace(raw, plan=replace(raw.plan, models=models)))

    released = "1188f2fa97999263b49ec106ab214737200ebebeb2c49a7f02dbade3aba57d11"
    today = checksum([starter_dir() / "starter_fp32.onnx"])
    onnx = changed(runtime="onnxruntime", control_ms=1.0)
    for _ in range(5):
        starter(released, onnx, method=method)
    # Its figures are as far off as those of an unchanged file may be.
    tonight = dataclasses.replace(onnx, ips=93, accuracy=0.8 if method < METHOD else 0.9)
    machine = {"packages": MACHINE.packages | {"ncnn": "1.0.20261020"}}
    assert starter(today, tonight, changed(runtime="ncnn"), machine=machine).exit_code == 0
