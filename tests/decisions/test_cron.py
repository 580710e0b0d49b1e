"""The nightly as cron runs it: real runs, with a bare environment."""

from support.tiny import tiny_model

NIGHTLY = ("run", "nightly", "--check", "--quiet")


def test_a_night_is_silent_until_a_model_gets_worse(edge, tmp_path):
    journal = tmp_path / "journal"
    kept = ("EDGE_HOME", "EDGE_SYSFS", "PYTHONPATH")
    edge.env = {key: edge.env[key] for key in kept} | {"PATH": "/usr/bin:/bin"}
    edge.use_double("journal", FAKE_JOURNAL=journal)
    for folder in ("models", "suites"):
        (edge.home / folder).mkdir()
    suite = "targets: [models]\nthreads: 1\nrounds: 1\nseconds: 0.1\nsource: pattern"
    (edge.home / "suites/nightly.yaml").write_text(suite)
    model = tiny_model(edge.home / "models/tiny.onnx")
    metrics = edge.home / "metrics/edge_runs.prom"

    first = edge(*NIGHTLY)
    assert first.stdout + first.stderr == ""
    assert journal.read_text().startswith("edge-profiler 6 nightly: passed")
    assert 'edge_check_regression{series="nightly"} 0' in metrics.read_text()

    tiny_model(model, ballast_mb=30)
    alarm = edge(*NIGHTLY, code=3).stderr
    assert "MB" in alarm
    assert "model tiny.onnx: hash" in alarm
    assert "edge-profiler 3 nightly: regression in 1 variant" in journal.read_text()
    assert 'edge_check_regression{series="nightly"} 1' in metrics.read_text()
    assert "regression" in edge("top", "--once").stdout
    assert "regression in 1 variant" in edge("history").stdout

    latest = edge.json("history")[0]["id"]
    assert f"edge history --accept {latest}" in alarm
    edge("history", "--accept", latest)
    assert [run["baseline"] for run in edge.json("history")] == [True, False]
    assert 'edge_check_regression{series="nightly"} 0' in metrics.read_text()

    model.write_bytes(b"cut short")
    journal.write_text("")
    edge(*NIGHTLY, code=1)
    assert journal.read_text().startswith("edge-profiler 3 nightly: ")
    assert "tiny.onnx" in journal.read_text()


def test_the_shipped_suite_covers_the_starter_and_the_models_folder(edge, monkeypatch):
    from edge.config.suite import Options
    from edge.config.targets import resolve

    monkeypatch.setenv("EDGE_HOME", str(edge.home))
    assert len(resolve(["nightly"], Options()).files) == 5
    (edge.home / "models").mkdir()
    mine = tiny_model(edge.home / "models/mine.onnx")
    request = resolve(["nightly"], Options())
    assert (request.name, request.files[-1].path) == ("nightly", mine)
