import pytest
from support.runs import Spec, build_run, import_runs

HOSTILE = '=1+1 <i>"[bold]é'


def changes(variant):
    return {change["metric"]: change for change in variant["changes"]}


def test_each_variant_gets_a_verdict(edge):
    names = ("same", "slower", "faster")
    a = build_run(*(Spec(name) for name in names), Spec("gone"))
    b = build_run(Spec("new"), Spec("faster", ips=125), Spec("slower", ips=80), Spec("same"))
    ids = import_runs(edge, a, b)
    comparison = edge.json("compare", *ids, code=3)
    variants = {variant["model"]: variant for variant in comparison["variants"]}
    assert {name: variant["verdict"] for name, variant in variants.items()} == {
        "same": "unchanged",
        "slower": "regression",
        "faster": "improvement",
        "gone": "missing",
        "new": "new",
    }
    slower = changes(variants["slower"])
    assert slower["energy_j_per_image"]["change"] == pytest.approx(0.25, abs=1e-3)
    assert slower["throughput_ips"]["after"] == pytest.approx(80)
    assert "B is worse than A in 1 variant" in edge("compare", *ids, code=3).stdout
    edge("compare", *ids, "--min-effect", "30%")


def test_an_estimate_is_marked_and_never_ranked_against_a_measurement(edge):
    runs = [build_run(source="estimate"), build_run(Spec(power_w=3)), build_run(source="estimate")]
    estimated, measured, again = import_runs(edge, *runs)
    (variant,) = edge.json("compare", estimated, measured, code=4)["variants"]
    assert "energy_j_per_image" not in changes(variant)
    assert "never compared" in variant["problems"][0]
    assert "~0.076" in edge("compare", estimated, again).stdout
    assert "~0.0760" in edge("history").stdout
    assert "~0.0760" in edge("pick", again).stdout


def test_other_boards_compare_on_the_same_basis(edge):
    other = build_run(Spec(ips=200), source="hwmon", machine={"hostname": "shed", "board": "Pi 6"})
    comparison = edge.json("compare", *import_runs(edge, build_run(), other))
    assert comparison["verdict"] == "improvement"
    assert "board: Test board -> Pi 6" in comparison["differences"]


@pytest.mark.parametrize(
    ("a", "b", "code", "said"),
    [
        (Spec(), Spec(threads=1), 4, "share no variant"),
        (Spec(throttled=True), Spec(ips=300), 4, "in the earlier run"),
        (Spec(failure="hung"), Spec(), 4, "hung"),
        (Spec(), Spec(failure="hung"), 1, "failed in B"),
        (Spec(HOSTILE), Spec(HOSTILE), 0, HOSTILE),
    ],
)
def test_odd_pairs(edge, a, b, code, said):
    printed = edge("compare", *import_runs(edge, build_run(a), build_run(b)), code=code).stdout
    assert said in " ".join(printed.split())
    assert max(map(len, printed.splitlines())) <= 80


def test_accuracy_is_judged_image_by_image(edge):
    """Both lose 8 of 400 on balance, but the second has 108 answers that flip."""
    a, worse, reshuffled = (build_run(Spec(accuracy=top1)) for top1 in (0.8, 0.78, 0.655))
    answers = reshuffled.evaluations[0]
    answers.predicted[-50:] = answers.truth[-50:]
    a, worse, reshuffled = import_runs(edge, a, worse, reshuffled)
    edge("compare", a, worse, code=3)
    accuracy = changes(edge.json("compare", a, reshuffled)["variants"][0])["accuracy"]
    assert accuracy["change"] == pytest.approx(-0.02)
    assert accuracy["noise"] == pytest.approx(1.96 * 108**0.5 / 400)


def test_an_unknown_run_is_bad_input(edge):
    assert "edge history" in edge("compare", "a", "b", code=2).stderr
