import pytest
from msgspec.structs import replace
from support.reports import csv_rows, page
from support.runs import PROFILE, Spec, build_run, import_runs

# Study B's inputs and its result: multiply-adds, confidence %, CPU %, ms, effScore.
STUDY_B = {
    "MobileNetV2": (300_000_000, 33.23, 26.61, 206.93, 0.006034),
    "EfficientNet-Lite0": (407_000_000, 37.14, 26.35, 228.03, 0.006181),
    "ResNet-50": (4_100_000_000, 48.73, 27.83, 486.5, 0.003598),
}


def _study_b_run():
    """Half of each class is right, with twice the study's confidence."""
    inputs = list(STUDY_B.values())
    specs = [Spec(name, ips=1000 / it[3], accuracy=0.5) for name, it in STUDY_B.items()]
    raw = build_run(*specs, profile=replace(PROFILE, peak_gflops=29.0))
    models = [replace(model, macs=it[0]) for model, it in zip(raw.plan.models, inputs, strict=True)]
    raw.plan = replace(raw.plan, models=models)
    raw.evaluations = [
        replace(each, confidence=[2 * inputs[each.model][1] / 100] * len(each.truth))
        for each in raw.evaluations
    ]
    for place, window in enumerate(raw.windows):
        board_s = 4 * (window.end_s - window.start_s)
        if window.work:
            work = replace(window.work, cpu_s=board_s * inputs[window.variant][2] / 100)
            raw.windows[place] = replace(window, work=work)
        else:
            raw.windows[place] = replace(window, other_cpu_s=0.03 * board_s)
    return raw


def test_study_b_is_reproduced_from_its_inputs(edge):
    import_runs(edge, _study_b_run())
    for row in edge.json("report")["results"]:
        macs, confidence, cpu, latency_ms, published = STUDY_B[row["model"]]
        figures = row["studies"]
        # The study cuts its scores off at the sixth decimal.
        assert figures["eff_score"] == pytest.approx(published, abs=1.5e-6)
        assert figures["mean_confidence_percent"] == pytest.approx(confidence)
        assert figures["normalised_cpu"] == pytest.approx(cpu * latency_ms / 1000)
        assert figures["expected_cpu_percent"] == pytest.approx(100 * macs / 29e9)

    html = page(edge)
    assert html.tables["This run in study B's columns"][1]["effScore"] == "0.006181"
    assert html.tables["Mean confidence by class"][2]["shoes"] == "48.7%"
    assert any("Idle CPU baseline: 3.0%" in text for text in html.texts)


def test_study_a_sets_its_five_watts_beside_the_integral(edge):
    specs = Spec(ips=1 / 0.12, power_w=7.5, accuracy=0.85, threads=2), Spec(fps=2.0, accuracy=0.85)
    import_runs(edge, build_run(*specs))
    assert page(edge).tables["This run in study A's columns"] == [
        {
            "#": "1",
            "Variant": "net FP32 on LiteRT, 2 threads",
            "Params (M)": "2.50",
            "GFLOPs": "0.380",
            "Accuracy": "85.00%",
            "F1": "0.85",
            "mAP": "1.00",
            "s/img": "0.120",
            "img/s": "8.33",
            "J/img": "0.900",
            "5 W × latency": "0.600 (-33%)",
            "MB": "60",
            "CPU": "50.0%",
        }
    ]
    peak, stream = csv_rows(edge("report", "-f", "csv").stdout)
    assert float(peak["assumed_energy_j"]) == pytest.approx(0.6)
    assert peak["expected_cpu_percent"] == stream["assumed_energy_j"] == ""
