"""The terminal gives the answer on one screen, and never sets one task against another."""

import csv
import io
import shlex
from types import SimpleNamespace

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace
from rich.console import Console
from support.runs import Spec, build_run

from edge.analyse.document import analyse, summarise
from edge.analyse.pick import pick
from edge.analyse.ranking import gap_in_words, pareto_front, rank
from edge.analyse.verdicts import Judge, compare_two
from edge.errors import InputError
from edge.records.choice import Budget
from edge.records.detection import ClassDetection, Detection
from edge.records.model import DetectorSpec
from edge.records.results import Change, Check, Comparison, Interval, VariantComparison
from edge.report import csv as csv_report
from edge.report import formats, markdown, prometheus
from edge.report.choice import choice_paragraphs, written
from edge.report.columns import ENERGY
from edge.report.comparison import check_of, gated
from edge.report.conclusion import notes
from edge.report.html import as_html
from edge.report.page.entries import entries_of
from edge.report.page.run import run_page
from edge.report.parts import Page, Section, Statement
from edge.report.screen import print_paragraphs
from edge.report.side_by_side import print_comparison
from edge.report.terminal import print_table
from edge.report.text import change, energy_in

SCORES = Detection(
    map=0.328,
    map50=0.5,
    map_low=0.301,
    map_high=0.35,
    images=500,
    per_class=[ClassDetection(label="cat", objects=9, map=0.328, map50=0.5)],
)


def shown(show, is_terminal=True):
    text = io.StringIO()
    show(Console(file=text, width=80, height=24, force_terminal=is_terminal, color_system=None))
    return text.getvalue()


def screen(document, is_terminal=True):
    return shown(lambda console: print_table(document, console), is_terminal)


def on_one_screen(text):
    """Its words, given that it leaves a line of 80x24 for the prompt."""
    lines = text.splitlines()
    assert len(lines) < 24 and max(map(len, lines)) <= 80, text
    return " ".join(text.split())


def five_variants(**fields):
    kinds = [
        ("litert", "fp32"),
        ("onnxruntime", "fp32"),
        ("ncnn", "fp32"),
        ("litert", "int8"),
        ("onnxruntime", "int8"),
    ]
    return [
        Spec(runtime=runtime, precision=precision, ips=100 + 60 * n, **fields)
        for n, (runtime, precision) in enumerate(kinds)
    ]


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


def test_two_paces_keep_every_row_and_say_a_shared_doubt_once():
    specs = [*five_variants(), *five_variants(fps=10)]
    text = screen(analyse(build_run(*specs, notes=["A long note. " * 20])))

    assert on_one_screen(text).count("accuracy") == 1
    assert text.count(" ok") == 10
    assert "cheapest at peak" in text and "cheapest at 10 fps" in text


def test_a_long_path_keeps_its_end_on_a_terminal_and_is_whole_in_a_pipe():
    path = "/srv/" + "folder/" * 20 + "photos"
    document = analyse(build_run(frames=path))

    assert on_one_screen(screen(document)).count("…/folder") == 1
    assert screen(document).splitlines()[1].endswith("/photos at 640x480")
    assert path in screen(document, is_terminal=False)


def test_a_night_on_which_all_regressed_keeps_its_verdict_and_its_way_out():
    before, after = (
        analyse(build_run(*five_variants(power_w=watts, memory_mb=10 * watts))) for watts in (5, 9)
    )
    run = summarise(after)
    check = check_of(Judge(lambda _: after.raw).compare([summarise(before)], run), run)
    document = replace(after, check=check)

    words = on_one_screen(screen(document))
    assert "regression in 5 variants" in words and f"--accept {run.id}" in words
    assert "1.8 times more" in words
    assert " ".join(screen(document, is_terminal=False).split()).count("MB 50 -> 90") == 5


def test_a_comparison_opens_with_its_conclusion_and_has_one_unit():
    a, b = (summarise(analyse(build_run(*five_variants(power_w=watts)))) for watts in (3, 3.6))
    comparison = compare_two(Judge(lambda _: None), a, b)

    def show(console):
        print_comparison(comparison, a, b, console)

    assert on_one_screen(shown(show)).count("+20%") == 5
    whole = shown(show, is_terminal=False)
    assert whole.splitlines()[3] == "B is worse than A in 5 variants."
    assert (whole.count(" mJ/img"), whole.count(" MB")) == (5, 5)


def test_a_pick_keeps_its_answer_battery_and_code_on_one_screen():
    document = analyse(build_run(*five_variants(accuracy=0.9), source="estimate"))
    choice = pick(document, Budget(fps=300 / 86400, battery_wh=74))
    choice = replace(choice, bundle=written("/srv/ship", [], choice.winner))

    def show(console):
        print_paragraphs(choice_paragraphs(choice), console)

    words = on_one_screen(shown(show))
    assert words.startswith("Ship net") and "74 Wh lasts" in words
    assert "edge.load('/srv/ship')" in words and "cut to the screen" in words
    assert " mWh" in words and "0.00" not in words
    assert "Also within the budget" in shown(show, is_terminal=False)


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (0.25, "0.250 Wh"),
        (0.00287, "2.87 mWh"),
        (0.0000287, "0.0287 mWh"),
        (1e-7, "under 0.01 mWh"),
    ],
)
def test_a_lone_energy_never_starts_with_three_zeros(value, words):
    assert energy_in("Wh", value, "measured") == words


@pytest.mark.parametrize(
    ("share", "noise", "words"),
    [
        (0.024, 0.005, "+2.4%"),
        (-0.123, 0.05, "-12%"),
        (1.3, 0.1, "2.3 times more"),
        (-0.5, None, "2.0 times less"),
    ],
)
def test_a_change_has_the_digits_that_its_noise_earns(share, noise, words):
    assert change(share, noise) == words


def test_the_footer_of_an_exported_run_is_a_command_that_works(edge, tmp_path):
    file = tmp_path / "my run.json"
    file.write_text(formats.render(analyse(build_run()), "json"))

    footer = " ".join(edge("report", file).stdout.partition("The rest: edge ")[2].split())
    edge(*shlex.split(footer)[:2], "--json")


def test_a_page_sets_code_apart_and_says_each_thing_once(mixed):
    specs = [*five_variants(accuracy=0.9), Spec("big", ips=5, accuracy=0.99)]
    page = markdown.render(analyse(build_run(*specs)))
    html = as_html(run_page(mixed, entries_of(mixed)))
    note = Page(
        "t", "s", "b", [Statement("try `echo `<b>`` or `a|b`, not a`b")], [], [Section("s")]
    )

    assert page.count("passes the 99% bar") == 1
    assert "`edge pick --min-accuracy`" in page
    assert "Detectors: Ship yolo" in html
    for source in (as_html(note), MarkdownIt().render(markdown.as_markdown(note))):
        assert "try <code>echo `&lt;b&gt;`</code> or <code>a|b</code>, not a`b" in source


def test_the_lines_for_a_detector_cope_with_an_empty_frame(mixed, monkeypatch, capsys):
    boxes = [SimpleNamespace(label=label, box=(0, 0, 1, 1)) for label in ("cat", "dog")]
    monkeypatch.setattr("edge.load", lambda folder: lambda frame: frame)
    for frame in ([], boxes):
        exec(written("ship", [], mixed.results[1]).python, {"frame": frame})

    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == ["cat", "dog"]
    assert "edge.load" not in written("ship", [], mixed.results[2]).python


def test_a_spoiled_peak_row_is_not_taken_for_the_stream_that_ships():
    document = analyse(build_run(Spec(accuracy=0.9, throttled=True), Spec(accuracy=0.9, fps=5)))

    assert "Ship net FP32 on LiteRT" in said(document)
    assert "net FP32 on LiteRT, at peak: the CPU was throttled" in said(document)


def test_a_pick_with_no_limits_does_not_blame_them():
    document = analyse(build_run(Spec(throttled=True)))
    (headline,) = next(choice_paragraphs(pick(document, Budget())))

    assert headline.text == "No variant can be recommended from this run."


def test_a_command_typed_in_the_wrong_place_gets_the_right_one(edge, tmp_path):
    (tmp_path / "wake.py").touch()

    assert "`edge model inspect`" in edge("inspect", "a.onnx", code=2).stderr
    refusal = edge("measure", "python", "wake.py", code=2, cwd=tmp_path).stderr
    assert "`edge measure -- python wake.py`" in refusal
    assert "quote the command" in edge("measure", "python", "-c", "pass", code=2).stderr


def test_a_broken_int8_file_gets_a_whole_command_on_one_line():
    raw = build_run(Spec(accuracy=0.9), Spec(precision="int8", accuracy=0.4), data="/my photos")
    fp32, int8 = raw.plan.models
    models = [
        replace(fp32, file="/m/net.tflite", origins={"resize": "--resize"}),
        replace(int8, file="/m/net_int8.tflite"),
    ]
    text = screen(analyse(replace(raw, plan=replace(raw.plan, models=models))))

    assert (
        "`edge model quantize /m/net.tflite --data '/my photos' --resize stretch "
        "--output /m/net_remade_int8.tflite`"
    ) in text
