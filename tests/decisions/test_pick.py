import pytest
from msgspec.structs import replace
from support.networks import channel_onnx
from support.runs import Spec, build_run, import_runs

from edge.analyse.document import analyse
from edge.analyse.pick import pick
from edge.analyse.ranking import is_tie, rank
from edge.config.suite import Options
from edge.records.choice import Budget
from edge.report.choice import choice_paragraphs
from edge.report.conclusion import conclusions
from edge.tasks.loading import models_of

SHELF = (
    Spec("large", ips=20, accuracy=0.96, memory_mb=200),
    Spec("medium", ips=50, accuracy=0.93, memory_mb=50),
    Spec("small", ips=200, accuracy=0.85, memory_mb=80),
)


def by_model(choice):
    return {candidate["model"]: candidate for candidate in choice["candidates"]}


@pytest.mark.parametrize(
    ("limits", "winner", "reason"),
    [
        ((), "small", None),
        (("--min-accuracy", "0.9"), "medium", "top-1 85.0% is under 90%"),
        (("--min-accuracy", "93"), "medium", "top-1 85.0% is under 93%"),
        (("--min-accuracy", "93.5%"), "large", "top-1 85.0% is under 93.5%"),
        (("--max-memory-mb", "64"), "medium", "memory 80.0 MB is over 64 MB"),
    ],
)
def test_the_cheapest_within_the_budget_wins(edge, limits, winner, reason):
    import_runs(edge, build_run(*SHELF))
    choice = edge.json("pick", *limits)
    assert choice["winner"] in edge.json("report")["results"]
    assert choice["winner"]["model"] == winner
    assert by_model(choice)["small"]["reasons"] == ([reason] if reason else [])
    assert all(loser["reasons"] for loser in choice["candidates"][1:])


def test_when_nothing_fits_the_nearest_miss_is_named(edge):
    import_runs(edge, build_run(*SHELF))
    limits = ("--min-accuracy", "92%", "--max-latency-ms", 20)
    choice = edge.json("pick", *limits, code=4)
    assert (choice["winner"], choice["nearest_miss"]["model"]) == (None, "medium")
    assert "p99 latency 21.0 ms is over 20 ms" in edge("pick", *limits, code=4).stdout


def test_a_broken_spoiled_or_failed_variant_never_wins(edge):
    cheap = {"ips": 900, "family": "net"}
    specs = [
        Spec(accuracy=0.9),
        Spec("broken", precision="int8", accuracy=0.5, **cheap),
        Spec("hot", ips=900, throttled=True),
        Spec("crashed", failure="killed by SIGSEGV"),
    ]
    import_runs(edge, build_run(*specs))
    choice = edge.json("pick")
    assert choice["winner"]["model"] == "net"
    for model, reason in (("broken", "keeps 55.6%"), ("hot", "throttled"), ("crashed", "SIGSEGV")):
        assert reason in by_model(choice)[model]["reasons"][0]


def test_a_slower_int8_is_called_slower(edge):
    import_runs(edge, build_run(Spec(precision="int8", ips=100), Spec(ips=160)))
    printed = edge("pick").stdout
    assert printed.startswith("Ship net FP32 on LiteRT, 4 threads")
    assert "INT8 is slower here: 1.6 times" in printed


def test_an_undecided_variant_may_win_and_an_unknown_accuracy_meets_no_limit(edge):
    few = build_run(Spec(accuracy=0.9), Spec(precision="int8", ips=300, accuracy=0.9), images=20)
    undecided, unknown = import_runs(edge, few, build_run())
    choice = edge.json("pick", undecided)
    assert choice["winner"]["precision"] == "int8"
    assert "undecided" in choice["candidates"][0]["flags"][0]
    assert "run with --data" in edge("pick", unknown, "--min-accuracy", 0.9, code=4).stdout


def test_ties_are_those_of_the_ranking():
    outcomes = set()
    for seed in range(30):
        document = analyse(build_run(Spec("a"), Spec("b", ips=104), noise=0.02, seed=seed))
        (ranking,), choice = rank(document), pick(document, Budget())
        assert choice.winner == ranking.cheapest
        assert (choice.candidates[1].outcome == "tied") == is_tie(ranking.others[0].times)
        outcomes.add(choice.candidates[1].outcome)
    assert outcomes == {"tied", "costlier"}


def test_battery_life_flat_out_from_a_stream_and_extrapolated(edge):
    import_runs(edge, build_run(Spec(ips=50, power_w=6), Spec(fps=5, power_w=4), idle_w=3))
    # At 10 fps it works a fifth of the time at 6 W and idles the rest at 3 W.
    for fps, watts, extrapolated in ((None, 6, False), (5, 4, False), (10, 3.6, True)):
        rate = ("--fps", fps) if fps else ()
        watts += 1 if fps else 0  # the camera that this run did without
        choice = edge.json("pick", "--battery-wh", 36, *rate)
        assert choice["extrapolated"] == extrapolated
        assert choice["battery"]["hours"] == pytest.approx(36 / watts, rel=1e-3)
        assert choice["battery"]["images"] == pytest.approx(36 / watts * 3600 * (fps or 50), 1e-3)
        printed = " ".join(edge("pick", "--battery-wh", 36, *rate).stdout.split())
        assert ("~1.00 W from the board's profile" in printed) == bool(fps)


@pytest.mark.parametrize("pace", [None, 30])
def test_a_variant_must_keep_up(edge, pace):
    specs = Spec("slow", ips=20, power_w=3, fps=pace), Spec("fast", power_w=20, fps=pace)
    import_runs(edge, build_run(*specs))
    choice = edge.json("pick", "--fps", 30)
    assert choice["winner"]["model"] == "fast"
    assert by_model(choice)["slow"]["reasons"] == ["it manages 20.0 of 30 frames a second"]


@pytest.mark.parametrize(
    "flags", [("--fps", "0"), ("--battery-wh", "nan"), ("--min-accuracy", "101")]
)
def test_impossible_limits_are_refused(edge, flags):
    assert flags[0] in edge("pick", *flags, code=2).stderr


def test_a_run_of_commands_is_refused(edge):
    edge("measure", "true", "--rounds", 1, "--seconds", 0.1)
    assert "measured commands" in edge("pick", code=2).stderr


@pytest.mark.parametrize(("ips", "outcome"), [(10, "costlier"), (98, "tied")])
def test_one_round_ties_only_close_costs(ips, outcome):
    choice = pick(analyse(build_run(Spec("a", ips=ips), Spec("b"), rounds=1)), Budget())
    assert [each.outcome for each in choice.candidates] == ["winner", outcome]


def test_an_unscored_model_is_not_the_cheapest_beside_a_scored_one():
    document = analyse(build_run(Spec("scored", accuracy=0.9), Spec("unscored", ips=900)))
    (statement,) = conclusions(document)[:1]
    assert rank(document)[0].cheapest.model == "scored"
    assert "not ranked, with no accuracy: unscored" in statement.details[0].text


def test_namesakes_in_two_folders_show_their_files():
    choice = pick(analyse(build_run(Spec(), Spec(runtime="onnxruntime", ips=50))), Budget())
    winner, loser = choice.candidates
    choice = replace(choice, candidates=[winner, replace(loser, file="/b/net.onnx")])
    assert "(/b/net.onnx)" in str(list(choice_paragraphs(choice)))


def test_the_settling_run_repeats_what_the_flags_set(tmp_path):
    (labels := tmp_path / "my names").write_text("x\ny\nz")
    flags = Options(normalize="signed", bgr=True, resize="crop", labels=labels)
    (model,) = models_of([str(channel_onnx(tmp_path / "m.onnx"))], flags, print)
    raw = build_run(Spec(fps=1), rounds=1, window_s=1, models=[model], frame_size=(320, 240))
    (reason,) = pick(analyse(raw), Budget(fps=1, max_latency_ms=30)).candidates[0].reasons
    for words in (
        *("--normalize signed --bgr", "--resize crop", f"--labels '{labels}'"),
        *("--power ina219", "--source pattern", "--frame-size 320x240"),
    ):
        assert words in reason
