"""The sentences under the table say what the figures support, and no more."""

import pytest
from support.runs import Spec, build_run, import_runs


def report(edge, *specs, **options):
    import_runs(edge, build_run(*specs, **options))
    table = edge("report").stdout
    assert max(map(len, table.splitlines())) <= 80
    return " ".join(table.split())


def test_the_cheapest_is_named_with_its_factor_and_accuracy(edge):
    text = report(
        edge, Spec(ips=100, accuracy=0.95), Spec(precision="int8", ips=250, accuracy=0.95)
    )

    assert "Ship net INT8 on LiteRT: 20.0 mJ/img at peak, top-1 95.0% (92.4–96.7)" in text
    assert "2.5 times less energy than net FP32 on LiteRT" in text
    assert "passes the 99% bar" in text
    assert "~" not in text


def test_a_slower_int8_is_called_slower(edge):
    text = report(edge, Spec(ips=160), Spec(precision="int8", ips=100))

    assert "net FP32 on LiteRT is cheapest" in text
    assert "INT8 is slower: net INT8 on LiteRT takes 1.6 times more time than FP32" in text


def test_a_broken_int8_never_wins(edge):
    text = report(edge, Spec(ips=100, accuracy=0.95), Spec(precision="int8", ips=900, accuracy=0.2))

    assert "INT8 is broken" in text
    assert "Ship net FP32 on LiteRT" in text


def test_twins_are_tied(edge):
    assert ", within noise" in report(edge, Spec(name="a"), Spec(name="b"), noise=0.05)


def test_an_invalid_row_shows_what_was_seen_and_is_not_ranked(edge):
    text = report(edge, Spec(name="cool"), Spec(name="hot", ips=900, throttled=True, accuracy=0.9))

    assert "90.0% invalid" in text
    assert "throttled by heat" in text
    assert "cool FP32 on LiteRT takes" in text


def test_energy_above_idle_is_not_clamped(edge):
    import_runs(edge, build_run(Spec(fps=5, power_w=2.7), idle_w=2.8))

    (row,) = edge.json("report")["results"]
    assert row["net_energy_j_per_image"]["value"] == pytest.approx(-0.02, rel=0.01)


def test_the_widest_table_keeps_every_figure_within_80_columns(edge):
    name = "mobilenet_v2_1.0_224_inat_bird_quant"
    specs = [
        Spec(name=name, threads=threads, fps=fps, ips=12345, accuracy=1.0, throttled=threads == 1)
        for threads in (1, 4)
        for fps in (None, 5)
    ]

    text = report(edge, *specs, source="estimate", noise=0.02)

    assert "…" not in text
    assert text.count("100.0% ok") == 2
