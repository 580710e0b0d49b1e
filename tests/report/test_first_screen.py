"""The terminal gives the answer on one screen, and never sets one task against another."""

import csv
import io

import pytest
from msgspec.structs import replace
from rich.console import Console
from support.runs import Spec, build_run

from edge.analyse.document import analyse, summarise
from edge.analyse.pick import pick
from edge.analyse.ranking import gap_in_words, pareto_front, rank
from edge.analyse.verdicts import Judge
from edge.errors import InputError
from edge.records.choice import Budget
from edge.records.detection import ClassDetection, Detection
from edge.records.model import DetectorSpec
from edge.records.results import Change, Check, Comparison, Interval, VariantComparison
from edge.report import csv as csv_report
from edge.report import prometheus
from edge.report.columns import ENERGY
from edge.report.comparison import check_of, gated
from edge.report.conclusion import notes
from edge.report.terminal import print_table

SCORES = Detection(
    map=0.328,
    map50=0.5,
    map_low=0.301,
    map_high=0.35,
    images=500,
    per_class=[ClassDetection(label="cat", objects=9, map=0.328, map50=0.5)],
)


def screen(document, is_terminal=True):
    text = io.StringIO()
    console = Console(file=text, width=80, height=24, force_terminal=is_terminal, color_system=None)
    print_table(document, console)
    return text.getvalue()


def said(document):
    return " ".join(screen(document).split())


def with_tasks(specs, **fields_by_name):
    """A document in which the named models have these fields, and each detector has SCORES."""
    raw = build_run(*specs)
    models = [replace(model, **fields_by_name.get(model.name, {})) for model in raw.plan.models]
    document = analyse(replace(raw, plan=replace(raw.plan, models=models)))
    rows = [replace(it, detection=SCORES) if it.model == "yolo" else it for it in document.results]
    return replace(document, results=rows)


@pytest.fixture(scope="module")
def mixed():
    specs = [Spec("net", accuracy=0.9), Spec("yolo", ips=10), Spec("pose", ips=900), Spec("depth")]
    other = {"task": "other"}
    return with_tasks(
        specs, yolo={"task": "detect", "resize": "letterbox"}, pose=other, depth=other
    )


@pytest.mark.parametrize(
    ("times", "words"),
    [
        (Interval(0.97, 0.96, 0.98), "3% less energy"),
        (Interval(0.99, 0.97, 1.01), "the same energy, within noise"),
        (Interval(0.5, 0.2, 1.25), "about 2 times less energy, but within noise"),
        (Interval(0.998, 0.997, 0.999), "under 1% less energy"),
        (Interval(1 / 2.3, 1 / 2.4, 1 / 2.2), "2.3 times less energy"),
        (Interval(3.3, 2.0, 5.0), "about 3 times more energy"),
        (Interval(1.2), "20% more energy, from one round"),
    ],
)
def test_a_gap_is_worded_by_its_size(times, words):
    assert gap_in_words(times, "energy") == words


@pytest.mark.parametrize(
    ("joules", "shown"),
    [
        (Interval(0.00563, 0.00561, 0.00565), "5.63 mJ/img"),
        (Interval(0.00563, 0.005, 0.0062), "5.6 mJ/img"),
        (Interval(0.0123), "0.0123 J/img"),
        (Interval(123, 100, 146), "120 J/img"),
    ],
)
def test_energy_has_the_unit_and_the_digits_that_suit_it(joules, shown):
    column = ENERGY.suited_to_values([joules.value])
    assert f"{column.text(joules)} {column.heading}" == shown


def test_sixty_variants_fit_a_terminal_and_a_pipe_gets_them_all():
    specs = [
        Spec(f"net{n}", threads=threads, ips=(30 + 9 * n) * threads, throttled=n == 3)
        for n in range(20)
        for threads in (1, 2, 4)
    ]
    document = analyse(build_run(*specs, rounds=3, window_s=0.6))

    assert screen(document).count("\n") < 24
    assert "net19 FP32 on LiteRT, 4 threads is cheapest" in said(document)
    assert said(document).count("throttled by heat") == 1
    assert screen(document, is_terminal=False).count("FP32 LiteRT") == 60


def test_ship_is_withheld_without_the_evidence():
    def document(*specs, **options):
        return analyse(build_run(*specs, **options))

    pair = Spec(accuracy=0.9), Spec(precision="int8", ips=300, accuracy=0.9)
    failed = Check(exit_code=3, headline="regression")

    assert "Ship net INT8" in said(document(*pair))
    for doubtful, reason in (
        (document(*pair, images=20), "undecided"),
        (document(Spec()), "run with --data"),
        (document(Spec(accuracy=0.9), Spec("tiny", ips=300, accuracy=0.6)), "--min-accuracy"),
        (replace(document(*pair), check=failed), "regression"),
    ):
        assert "Ship" not in said(doubtful)
        assert reason in said(doubtful)


def test_each_job_is_ranked_alone(mixed):
    leaders = [(ranking.cheapest.model, ranking.others) for ranking in rank(mixed)]

    assert leaders == [("net", []), ("yolo", []), ("pose", []), ("depth", [])]
    assert [row.model for row in pareto_front(mixed.results, None)] == ["net", "yolo"]
    assert "Ship yolo FP32 on LiteRT: 500 mJ/img at peak, mAP 32.8% (30.1–35.0)" in said(mixed)
    assert "decoding left out" in said(mixed)
    assert "letterboxed" in str(notes(mixed))


def test_pick_refuses_to_choose_across_jobs_and_its_advice_works(mixed):
    with pytest.raises(InputError) as refusal:
        pick(mixed, Budget())
    for task, model in (("classify", "net"), ("detect", "yolo"), ("other:pose", "pose")):
        assert f"--task {task} ({model})" in str(refusal.value)
        assert [each.model for each in pick(mixed, Budget(task=task)).candidates] == [model]
    with pytest.raises(InputError, match="matches no model"):
        pick(mixed, Budget(task="segment"))
    (missed,) = pick(mixed, Budget(task="detect", min_accuracy=0.4)).candidates
    assert missed.reasons == ["mAP 32.8% is under 40%"]


def test_a_guessed_detector_never_wins():
    guess = DetectorSpec(family="yolov8", unsettled=["scaling", "resize"])
    document = with_tasks([Spec("bare")], bare={"task": "detect", "detector": guess})

    assert pick(document, Budget()).winner is None
    assert "a guess at its scaling and resize" in said(document)


def test_no_check_sets_one_task_against_another():
    before = summarise(with_tasks([Spec("m")]))
    after = summarise(with_tasks([Spec("m")], m={"task": "other"}))
    raw = build_run(Spec("new"), Spec("old"))
    new, old = raw.plan.models
    plan = replace(
        raw.plan,
        models=[new, replace(old, task="detect")],
        variants=[replace(raw.plan.variants[0], against=1)],
        is_gate=True,
    )
    gate = replace(raw, plan=plan, windows=[it for it in raw.windows if it.variant != 1])

    assert Judge(lambda _: raw).compare([before], after).verdict == "no verdict"
    check = gated(analyse(gate)).check
    assert check.exit_code == 4
    assert "old file's is detect" in check.details[0]


def test_map_reaches_csv_metrics_and_checks(mixed):
    record = list(csv.DictReader(io.StringIO(csv_report.render(mixed))))[1]
    run = summarise(mixed)
    figures = {"before": 0.4, "after": 0.328, "change": -0.072, "noise": 0.01}
    variant = VariantComparison(
        model="yolo",
        runtime="litert",
        precision="fp32",
        threads=4,
        fps=None,
        verdict="regression",
        changes=[Change(metric="accuracy", verdict="regression", **figures)],
        problems=[],
        task="detect",
    )
    comparison = Comparison(
        run=run.id, baseline=[], verdict="regression", variants=[variant], differences=[]
    )

    assert (record["task"], record["detection_map"], record["nms_ms"]) == ("detect", "0.328", "0.0")
    assert "edge_variant_map_ratio{" in prometheus.render(mixed)
    assert run.results[1].detection == replace(SCORES, per_class=[])
    assert "mAP 40.0% -> 32.8%" in check_of(comparison, replace(run, results=[])).details[0]
