import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from scipy import stats
from support.reports import AWKWARD, Html, page, rendered
from support.runs import CLASSES, Spec, build_run, import_runs

from edge.analyse.document import analyse
from edge.analyse.ranking import pareto_front
from edge.records.board import Health
from edge.records.detection import ClassDetection, Detection
from edge.records.model import EpochScores, Training
from edge.records.raw import Stages
from edge.records.results import Interval
from edge.report import markdown
from edge.report.html import render

SPECS = (
    Spec(name="big", ips=20, accuracy=0.95),
    Spec(name="big", precision="int8", ips=50, accuracy=0.95),
    Spec(name="small", ips=200, accuracy=0.85),
    Spec(name="small", precision="int8", ips=400, accuracy=0.4),
    Spec(name="poor", ips=40, accuracy=0.8),
    Spec(name="hot", ips=900, accuracy=0.99, throttled=True),
)


def _full_run(**options):
    raw = build_run(*SPECS, **options)
    models = [replace(it, macs=10**9 if it.name == "big" else 10**8) for it in raw.plan.models]
    raw.plan = replace(raw.plan, models=models)
    return raw


def test_the_page_stands_alone_and_has_every_plot(edge):
    import_runs(edge, _full_run(), _full_run())
    source = edge("report", "-f", "html").stdout
    html = Html(source)

    assert html.sections == [
        *("What to ship", "What it costs", "What it gets wrong"),
        *("History", "Method", "Beside published studies", "Notes"),
    ]
    assert "preprocessing was raw, RGB" in html.texts[-1]
    assert html.texts[2].startswith("small FP32 on LiteRT is cheapest at peak: 25.0 mJ/img")
    assert [caption.split()[:3] for caption in html.plots] == [
        ["Accuracy", "against", "energy"],
        ["Energy", "per", "image"],
        ["Each", "network", "in"],
        ["Latency", "of", "single"],
        ["The", "most", "memory"],
        ["What", "multiply-adds", "(MACs)"],
        ["The", "series'", "last"],
        ["Board", "power", "as"],
    ]
    assert {"idle", "clean window", "spoiled window", "°C"} <= set(html.plot("Board power"))
    assert any("Test board (bench), 4 cores" in text for text in html.texts)

    assert not html.tags & {"script", "link", "img", "image", "iframe", "object"}
    ids = [attributes["id"] for _, attributes in html.elements if "id" in attributes]
    links = re.findall(r'(?:href="|src="|url\()([^")]*)', source)
    assert len(ids) == len(set(ids))
    assert links and set(links) <= {f"#{each}" for each in ids}
    assert source == edge("report", "-f", "html").stdout


def test_the_figures_on_the_page_are_the_true_ones(edge):
    import_runs(edge, _full_run())
    html = page(edge)
    assert [(it["Variant"], it["mJ/img"], it["Status"]) for it in html.tables["At peak"]] == [
        ("small FP32 on LiteRT", "25.0 ±0.1%", "ok"),
        ("big INT8 on LiteRT", "100 ±0.1%", "ok"),
        ("poor FP32 on LiteRT", "125 ±0.1%", "ok"),
        ("big FP32 on LiteRT", "250 ±0.1%", "ok"),
        ("hot FP32 on LiteRT", "5.56 ±0.1%", "invalid"),
        ("small INT8 on LiteRT", "12.5 ±0.1%", "failed"),
    ]
    big, small = html.tables["What INT8 gained"]
    assert big["Time"] == big["Energy"] == "2.5 times less"
    assert (small["Accuracy kept"], small["Verdict"]) == ("47.1%", "fail")
    # 60 of 400 are wrong, each taken for the next class.
    tops = html.tables["Confusion matrix"][0]
    assert [tops[label] for label in CLASSES] == ["68", "12", "0", "0", "0"]

    text = rendered(edge("report", "-f", "md").stdout)
    assert text.sections[:3] == html.sections[:3]
    assert text.tables.items() <= html.tables.items()
    assert len(text.tables) == len(html.tables) - 2  # all but the two of each model's classes


def test_runtimes_and_fp16_are_told_apart_and_each_has_its_verdict():
    name = "a_network_with_a_name_that_is_far_too_long_for_any_plot"
    runtimes = ("litert", "onnxruntime", "ncnn", "openvino", "ncnn")
    raw = build_run(
        *(
            Spec(f"{at}", runtime, ips=100 + at, threads=1 + at % 2, accuracy=0.9 if at else 0.5)
            for at, runtime in enumerate(reversed(runtimes))
        )
    )
    models = [
        replace(it, name=name, family=name, arithmetic="fp32" if at else "fp16")
        for at, it in enumerate(raw.plan.models)
    ]
    raw.plan = replace(raw.plan, models=models)
    html = Html(render(analyse(raw)))

    verdicts = {
        it["Variant"].removeprefix(f"{name} "): it["Verdict"]
        for it in html.tables["Each variant against its reference"]
    }
    assert verdicts == {
        "FP32 on ONNX Runtime": "pass",
        "FP32 on ncnn": "pass",
        "FP32 on OpenVINO": "pass",
        "FP32→FP16 on ncnn": "fail",
    }
    for caption in ("Accuracy against", "Energy per", "Latency of", "The most memory"):
        labels = "\n".join(html.plot(caption))
        assert all(f"any_plot {variant}, " in labels for variant in verdicts)
    assert {"LiteRT", "ONNX Runtime", "ncnn", "OpenVINO"} <= set(html.plot("Accuracy against"))


def _mixed_run():
    """A classifier, two detectors of which one has NMS in its graph, and a segmenter."""
    tasks = {"net": "classify", "yolo": "detect", "ssd": "detect", "seg": "other"}
    raw = build_run(
        Spec("net", accuracy=0.9), Spec("yolo", ips=10), Spec("ssd", ips=20), Spec("seg")
    )
    raw.plan = replace(raw.plan, models=[replace(m, task=tasks[m.name]) for m in raw.plan.models])
    document = analyse(raw)
    for at, score in ((1, 0.35), (2, 0.2)):
        classes = [
            ClassDetection(label=label, objects=9, map=score + gap, map50=0.6)
            for label, gap in (("cat", 0.1), (AWKWARD, -0.1))
        ]
        interval = {"map_low": score - 0.02, "map_high": score + 0.01}
        scores = Detection(map=score, map50=0.6, images=50, per_class=classes, **interval)
        stages = Stages(0, 1, 40, 2, 3 if at == 1 else 0)
        document.results[at] = replace(document.results[at], detection=scores, stages_ms=stages)
    return document


def test_each_task_has_its_own_tables_and_plots():
    document = _mixed_run()
    html = Html(render(document))

    def models(texts):
        return {name for name in ("net", "yolo", "ssd", "seg") if f"{name} FP32" in str(texts)}

    own = {"Classifiers": {"net"}, "Detectors": {"yolo", "ssd"}, "Other models": {"seg"}}
    for task, names in own.items():
        assert models(html.tables[f"{task}: At peak"]) == names
        assert models(html.plot(f"{task}: Energy per image")) == names
    assert models(html.tables["This run in study A's columns"]) == {"net"}
    assert models(html.plot("Classifiers: Accuracy against energy")) == {"net"}
    assert "mAP 50-95, %" in html.plot("Detectors: mAP against energy")

    ssd, yolo = html.tables["Detectors: At peak"]
    assert (yolo["J/img"], yolo["mAP"]) == ("0.500 ±0.1%", "35.0% (33.0–36.0)")
    assert "Top-1" not in ssd
    by_class = html.tables["mAP by class, the weakest first"]
    assert [(it["Class"], it["mAP"]) for it in by_class] == [(AWKWARD, "10.0%"), ("cat", "30.0%")]

    labelled, boxed, undecoded = (rows for title, rows in html.tables.items() if "Frame" in title)
    assert [row["NMS"] for row in boxed] == ["-", "3.00"]
    assert "NMS" not in {*labelled[0], *undecoded[0], *html.plot("Classifiers: Latency")}
    assert "decode" not in undecoded[0]
    assert sum("Decoding is left out" in text for text in html.texts) == 1

    ids = [attributes["id"] for _, attributes in html.elements if "id" in attributes]
    assert len(ids) == len(set(ids))
    assert rendered(markdown.render(document)).tables.items() <= html.tables.items()


@pytest.mark.parametrize(
    ("raw", "lead"),
    [
        (build_run(Spec(accuracy=0.9), rounds=0, accuracy_only=True), "Nothing was timed"),
        (build_run(Spec(throttled=True), Spec("b", failure="crash")), "No variant can be"),
    ],
)
def test_a_run_without_an_answer_opens_by_saying_so(raw, lead):
    assert Html(render(analyse(raw))).texts[2].startswith(lead)


def test_an_estimate_is_marked_wherever_it_stands(edge):
    import_runs(edge, build_run(source="estimate"))
    html = page(edge)
    (row,) = html.tables["At peak"]
    assert all(row[header].startswith("~") for header in ("J/img", "Above idle", "W"))
    assert "~J/img (estimated)" in html.plot("Energy per image")
    assert "~W (estimated)" in html.plot("No sensor was read")
    assert "Energy is estimated (~) from CPU time, model error ±30%." in html.texts
    assert "What it gets wrong" not in html.sections


def test_history_is_of_one_board_and_basis_up_to_the_run(edge):
    strangers = [{"source": "estimate"}, {"name": "other"}]
    strangers += [{"machine": {"hostname": "other"}}, {"machine": {"serial": "abc123"}}]
    runs = [build_run(**options) for options in ({}, *strangers, {}, {})]
    *_, chosen, _ = import_runs(edge, *runs)
    assert "#1 net FP32 on LiteRT" in page(edge, chosen).plot("The series' last 2 runs")


def test_arms_have_intervals_across_seeds(edge):
    top1 = {"adam": [0.90, 0.92, 0.95], "sgd": [0.80]}
    seeds = [(arm, seed, value) for arm in top1 for seed, value in enumerate(top1[arm])]
    raw = build_run(*(Spec(name=f"{arm}{seed}", accuracy=value) for arm, seed, value in seeds))
    models = []
    for model, (arm, seed, value) in zip(raw.plan.models, seeds, strict=True):
        # Early stopping leaves the seeds' curves of different lengths.
        curves = [EpochScores(at, 1 / at, value, 1 / at, value) for at in range(1, 4 + seed)]
        models.append(replace(model, training=Training(60.0, seed, curves, "optimisers", arm)))
    raw.plan = replace(raw.plan, models=models)
    import_runs(edge, raw)

    html = page(edge)
    half_width = stats.t.ppf(0.975, 2) * stats.sem(top1["adam"])
    assert [(it["Arm"], it["Seeds"], it["Top-1"]) for it in html.tables["Across seeds"]] == [
        ("adam", "3", f"92.3% ±{100 * half_width:.1f}"),
        ("sgd", "1", "80.0%"),
    ]
    assert {"adam (3 seeds, 60 s)", "Validation loss"} <= set(html.plot("Training curves"))


def test_a_soak_shows_cold_against_sustained(edge):
    raw = build_run(rounds=1, window_s=100.0, soak=True)
    window = raw.windows[-1]
    seconds = range(1, 101)
    progress = [(window.start_s + s, 100 * min(s, 40) + 70 * max(s - 40, 0)) for s in seconds]
    health = [Health(window.start_s + s, 80.0, 2400.0, 0x60006 * (s >= 40)) for s in seconds]
    work = replace(window.work, progress=progress, images=progress[-1][1])
    raw.windows[-1] = replace(window, work=work, trace=replace(window.trace, health=health))
    import_runs(edge, raw)

    html = page(edge)
    (row,) = html.tables["Cold against sustained"]
    assert (row["Cold img/s"], row["Sustained img/s"]) == ("100", "70.0")
    assert row["First throttled"] == "40 s"
    assert {"Images per second", "°C", "Clock, MHz"} <= set(html.plot("Throughput as the board"))


def test_many_classes_give_the_weakest_and_the_commonest_mistakes(edge):
    raw = build_run(Spec(accuracy=1.0), images=1000)
    truth = [index % 500 for index in range(1000)]
    raw.evaluations[0] = replace(
        raw.evaluations[0],
        classes=[f"class {index}" for index in range(500)],
        truth=truth,
        predicted=[-1 if true == 321 else true for true in truth],
        class_rank=[1 + index // 500 for index in range(1000)],
    )
    import_runs(edge, raw)
    tables = page(edge).tables
    assert tables["The 20 weakest of 500 classes"][0]["Class"] == "class 321"
    assert tables["The commonest mistakes"] == [
        {"True class": "class 321", "Taken for": "(another class)", "Images": "2"}
    ]


def test_a_users_matplotlib_settings_and_read_only_home_change_nothing(edge, tmp_path):
    import_runs(edge, build_run())
    usual = edge("report", "-f", "html").stdout
    (tmp_path / "matplotlibrc").write_text("text.usetex: True\nfont.size: 40\nno.such.key: 1\n")
    edge.env["MPLCONFIGDIR"] = str(tmp_path / "matplotlibrc" / "unwritable")
    result = edge("report", "-f", "html", cwd=tmp_path)
    assert (result.stdout, result.stderr) == (usual, "")


@pytest.fixture(scope="module")
def rows():
    return analyse(_full_run()).results


def test_the_front_leaves_out_the_beaten_the_broken_and_the_spoiled(rows):
    front = [(row.model, row.precision) for row in pareto_front(rows, None)]
    assert front == [("small", "fp32"), ("big", "int8")]
    assert pareto_front(rows, 5.0) == []


@given(st.sets(st.tuples(st.integers(1, 8), st.integers(0, 8))))
def test_the_front_is_every_point_that_no_other_beats(rows, points):
    candidates = [
        replace(rows[0], energy_j_per_image=Interval(j), accuracy=replace(rows[0].accuracy, top1=a))
        for j, a in points
    ]
    unbeaten = [
        (j, a) for j, a in points if not any(k <= j and b >= a for k, b in points - {(j, a)})
    ]
    front = pareto_front(candidates, None)
    assert [(row.energy_j_per_image.value, row.accuracy.top1) for row in front] == sorted(unbeaten)
