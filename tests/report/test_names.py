"""Users' names stay text in every format."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support.colours import COLOURS, colour_labels, colour_model, colour_photos
from support.reports import AWKWARD, check_metrics, csv_rows, page, rendered, samples
from support.runs import Spec, build_run, import_runs

from edge.report.markdown import as_markdown
from edge.report.parts import Cell, Page, Section, Statement, Table


def test_a_real_run_keeps_its_model_class_and_series_names(edge, tmp_path):
    model = colour_model(tmp_path / f"{AWKWARD}.onnx")
    photos = colour_photos(tmp_path / "photos")
    (photos / "red").rename(photos / AWKWARD)
    labels = colour_labels(tmp_path / "labels.txt", [{"red": AWKWARD}.get(c, c) for c in COLOURS])
    flags = ["--data", photos, "--labels", labels, "--normalize", "unit", "--name", AWKWARD]
    edge("run", model, *flags, "--rounds", 1, "--seconds", 0.2)
    variant = f"{AWKWARD} FP32 on ONNX Runtime"

    assert AWKWARD in edge("report").stdout
    assert edge.json("report")["results"][0]["model"] == AWKWARD

    (row,) = csv_rows(edge("report", "-f", "csv").stdout)
    assert row["model"] == row["series"] == f"'{AWKWARD}"

    html, markdown = page(edge), rendered(edge("report", "-f", "md").stdout)
    for shown in (html, markdown):
        assert "i" not in shown.tags
        assert shown.texts[0] == AWKWARD
        assert shown.tables["At peak"][0]["Variant"] == variant
        assert AWKWARD in shown.tables["Mean confidence by class"][0]
    assert f"{variant} #1" in html.plot("Energy per image")
    assert [row[AWKWARD] for row in html.tables["Confusion matrix"] if row[""] == AWKWARD] == ["2"]

    metrics = edge("report", "-f", "prom").stdout
    ((found, _),) = samples(metrics, "edge_variant_throughput_images_per_second")
    assert found["model"] == found["series"] == AWKWARD
    check_metrics(metrics)


@pytest.mark.parametrize("name", ["_$x^2$ a|b \\ &amp; `c` 模型", "a\x1b[2J\rb\nc"])
def test_other_markup_and_control_characters(edge, name):
    import_runs(edge, build_run(Spec(name=name)), build_run(Spec(name=name)))
    shown = name.replace("\x1b", "\ufffd").replace("\r", "\ufffd")
    variant = f"{shown} FP32 on LiteRT".replace("\n", " ")
    html = page(edge)
    assert html.tables["At peak"][0]["Variant"] == variant
    assert f"#1 {variant}" in html.plot("The series'")
    assert rendered(edge("report", "-f", "md").stdout).tables["At peak"][0]["Variant"] == variant
    assert csv_rows(edge("report", "-f", "csv").stdout)[0]["model"] == shown
    metrics = edge("report", "-f", "prom").stdout
    assert samples(metrics, "edge_variant_ok")[0][0]["model"] == shown
    check_metrics(metrics)


def test_a_boards_name_stays_text_in_the_fleet(edge):
    runs = [build_run(machine={"hostname": name}) for name in ("a", "b")]
    import_runs(edge, *runs, build_run(Spec(ips=50), machine={"hostname": AWKWARD}))
    assert f"stands out: {AWKWARD}." in edge("report", "--fleet").stdout
    assert csv_rows(edge("report", "--fleet", "-f", "csv").stdout)[0]["board"] == f"'{AWKWARD}"
    html = page(edge, "--fleet")
    assert AWKWARD in html.plot("Test board")
    for shown in (html, rendered(edge("report", "--fleet", "-f", "md").stdout)):
        assert shown.tables["Latest runs"][0]["Board"] == AWKWARD


@given(st.text("\\`*_[]()<>!&;#|~$-+=.: 1aé", min_size=1).filter(str.strip))
@example("1. a")
@example("---")
@example("a #")
@settings(max_examples=400)
def test_markdown_renders_any_text_as_itself(text):
    table = Table("table", [text], [[Cell(text)]], 1, note=text)
    outline = Page(text, "at", "basis", [Statement(text)], [], [Section("section", [table])])
    shown = rendered(as_markdown(outline))
    plain = " ".join(text.split())
    assert shown.texts == [plain, "at. basis", plain, plain]
    assert shown.tables == {"table": [{plain: plain}]}
