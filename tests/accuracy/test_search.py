"""What nobody stated is found from the photos, and what was stated is left alone."""

import shutil

import numpy as np
import pytest
from scipy.stats import binom
from support.colours import COLOURS, colour_labels, colour_model, colour_photos, swatch

from edge.bench import accuracy as scoring
from edge.config.suite import Options
from edge.models.family import reference_of
from edge.records.conventions import CONVENTIONS, in_bgr
from edge.tasks.classify.accuracy import parity_of, score
from edge.tasks.loading import models_of
from edge.tasks.pipeline import probe
from edge.tasks.planner import Planner
from edge.tasks.statistics import chance_of_at_least


class Unheard:
    def begin(self, **_):
        pass

    advance = begin


@pytest.fixture
def scored(monkeypatch):
    """The accuracy pass in this process: the models, their evaluations and the run's notes."""
    monkeypatch.setattr(scoring, "call", lambda job, *_, **__: job(lambda *_: None))

    def scored(targets, photos, **flags):
        options = Options(data=photos, **flags)
        models = [probe(model) for model in models_of([str(t) for t in targets], options, print)]
        plan = Planner(options).plan(models)
        models, evaluations = scoring.score_models(models, plan, Unheard())
        return (
            models,
            sorted(evaluations, key=lambda each: each.model),
            " ".join(plan.notes(models)),
        )

    return scored


@pytest.fixture
def cases(data):
    return data.parent / "cases"


@pytest.fixture
def labelled(tmp_path):
    (tmp_path / "nets").mkdir()
    colour_labels(tmp_path / "nets/labels.txt")
    return tmp_path / "nets/m.onnx"


def right(evaluation):
    accuracy = score(evaluation)
    return accuracy and (accuracy.correct, accuracy.total)


def photos_named(folder, names, each=4):
    """The model's first outputs, in folders of these names."""
    for name, colour in zip(names, COLOURS, strict=False):
        for index in range(each):
            swatch(folder / str(name) / f"{index}.png", colour)
    return folder


@pytest.mark.parametrize(
    ("case", "file", "photos", "normalize", "total"),
    [
        ("bgr-int8", "m_int8.tflite", "photos", None, 60),
        ("bgr-int8", ".", "photos", None, 60),
        ("angle-folders", "m.onnx", "photos", "unit", 12),
        ("background-offset", "m1001.onnx", "val/val_map.txt", "unit", 12),
        ("digits-and-a-word", "m.onnx", "photos", None, 12),
    ],
)
def test_other_exporters_files_get_every_photo_right(
    scored, cases, case, file, photos, normalize, total
):
    _, evaluations, _ = scored([cases / case / file], cases / case / photos, normalize=normalize)
    assert {(right(each), each.at_chance) for each in evaluations} == {((total, total), False)}


def test_numbered_folders_that_were_sorted_as_text(scored, cases, tmp_path):
    file = shutil.copy(cases / "numbered-folders/signs.onnx", tmp_path)
    photos = cases / "numbered-folders/photos"
    (model,), (evaluation,), notes = scored([file], photos, normalize="unit")
    assert right(evaluation) == (48, 48)
    assert model.labels[:5] == ["0", "1", "10", "11", "2"] and "labels" not in model.stated
    assert "sorted order" in notes and "output numbers" not in notes


@pytest.mark.parametrize(
    "names",
    [
        [0, 135, 180, 225, 270, 45, 90],
        [0, 45, 90, 135, 180, 225, 270],
        [f"size{n}" for n in (1, 2, 8, 9, 10, 11, 12)],
        ["ant", "Bee", "cow", "Dog", "eel", "Fox", "gnu"],
        [1, 2, 3, 4, 5],
    ],
)
@pytest.mark.parametrize("normalize", ["unit", None])
def test_the_class_order_is_found_and_the_int8_file_follows(scored, tmp_path, names, normalize):
    colour_model(tmp_path / "nets/m.onnx")
    colour_model(tmp_path / "nets/m_int8.onnx", input_scale=1 / 127)
    photos = photos_named(tmp_path / "d", names)
    _, evaluations, _ = scored([tmp_path / "nets"], photos, normalize=normalize)
    assert list(map(right, evaluations)) == [(4 * len(names),) * 2] * 2


@pytest.mark.parametrize("first", [0, 1])
def test_three_photos_settle_the_offset_of_a_thousand_classes(scored, data, tmp_path, first):
    coral = data / "models/coral"
    for photo, number in {"cat.bmp": 285, "parrot.jpg": 88, "grace_hopper.bmp": 652}.items():
        (tmp_path / "d" / str(number + first)).mkdir(parents=True)
        shutil.copy(coral / photo, tmp_path / "d" / str(number + first))
    (model,), (evaluation,), _ = scored(
        [coral / "mobilenet_v2_1.0_224_quant.tflite"], tmp_path / "d"
    )
    assert right(evaluation) == (3, 3) and model.labels[286] == "Egyptian cat"


def test_a_stated_scaling_leaves_the_channel_order_open(scored, labelled, tmp_path):
    colour_model(labelled, bgr=True)
    photos = colour_photos(tmp_path / "d", 4)
    (model,), (evaluation,), _ = scored([labelled], photos, normalize="unit")
    assert right(evaluation) == (28, 28)
    assert model.normalization == in_bgr(CONVENTIONS["unit"])
    assert model.origins["normalization"] == "--normalize"
    assert "--data" in model.origins["channel order"]


@pytest.mark.parametrize("flags", [{"normalize": "raw"}, {"normalize": "unit", "bgr": True}])
def test_what_was_stated_stays_even_at_chance(scored, labelled, tmp_path, flags):
    photos = colour_photos(tmp_path / "d", 6, names=["blue", "red"])
    (model,), (evaluation,), _ = scored([colour_model(labelled)], photos, **flags)
    assert right(evaluation) == (0, 12) and evaluation.at_chance
    assert model.normalization.std == CONVENTIONS[flags["normalize"]].std
    assert model.normalization.bgr == ("bgr" in flags)


def test_stated_labels_stay_in_their_order(scored, labelled, tmp_path):
    names = list(COLOURS)
    colour_labels(labelled.with_name("labels.txt"), names[1:] + names[:1])
    photos = colour_photos(tmp_path / "d", 4)
    (model,), (evaluation,), _ = scored([colour_model(labelled)], photos, normalize="unit")
    assert evaluation.at_chance and model.labels[-1] == "black"


def test_the_starter_with_the_wrong_scaling_is_at_chance(scored, data):
    (starter, *_) = (
        m.file for m in models_of(["starter"], Options(), print) if "fp32.tfl" in m.file
    )
    (model,), (evaluation,), _ = scored([starter], data / "clothing/validation", normalize="unit")
    assert evaluation.at_chance and score(evaluation).top1 < 0.3
    assert model.normalization == CONVENTIONS["unit"]


def test_two_photos_overturn_nothing_and_raise_no_doubt(scored, labelled, tmp_path):
    photos = colour_photos(tmp_path / "d", 1, names=["blue", "red"])
    (model,), (evaluation,), _ = scored(
        [colour_model(labelled, bgr=True)], photos, normalize="unit"
    )
    assert (right(evaluation), evaluation.at_chance) == ((0, 2), False)
    assert not model.normalization.bgr


def test_photos_that_are_unrelated_to_their_labels_fit_nothing(scored, tmp_path):
    file, random = colour_model(tmp_path / "m.onnx"), np.random.default_rng(0)
    for attempt in range(10):
        photos = tmp_path / str(attempt)
        for index in range(21):
            swatch(photos / str(index % 7 + 1) / f"{index}.png", random.choice(list(COLOURS)))
        (model,), _, _ = scored([file], photos, normalize="unit")
        assert model.labels is None and not model.normalization.bgr


def test_an_int8_file_is_not_repaired_away_from_its_reference(scored, labelled, tmp_path):
    colour_model(labelled)
    colour_model(labelled.with_name("m_int8.onnx"), bgr=True, input_scale=1 / 127)
    models, (fp32, int8), _ = scored([labelled.parent], colour_photos(tmp_path / "d", 6))
    assert models[1].normalization == models[0].normalization == CONVENTIONS["unit"]
    assert parity_of(int8, fp32, "m.onnx").verdict == "fail"


@pytest.mark.parametrize(
    ("blue", "red", "expected"),
    [
        ((4, 0), (0, 1), None),
        ((40, 0), (2, 3), None),
        ((7, 3), (7, 3), None),
        ((9, 1), (8, 2), (17, 17)),
    ],
)
@pytest.mark.parametrize("normalize", ["unit", None])
def test_too_many_unreadable_images_leave_no_accuracy(
    scored, labelled, tmp_path, blue, red, expected, normalize
):
    for name, (readable, unreadable) in {"blue": blue, "red": red}.items():
        for index in range(readable + unreadable):
            path = swatch(tmp_path / "d" / name / f"{index}.png", name)
            if index >= readable:
                path.write_text("not an image")
    _, (evaluation,), _ = scored([colour_model(labelled)], tmp_path / "d", normalize=normalize)
    assert (right(evaluation), evaluation.at_chance) == (expected, False)
    assert len(evaluation.unreadable) == blue[1] + red[1]


def test_a_class_of_heic_files_is_scored_or_named(scored, cases, tmp_path):
    model, photos = cases / "heic-class/m.onnx", cases / "heic-class/photos"
    assert right(scored([model], photos, normalize="unit")[1][0]) == (5, 5)
    (tmp_path / "d/red").mkdir(parents=True)
    (tmp_path / "d/red/cut.HEIC").write_bytes((photos / "red/IMG_0.HEIC").read_bytes()[:100])
    colour_photos(tmp_path / "d", 4, names=["blue"])
    _, (evaluation,), _ = scored([model], tmp_path / "d", normalize="unit")
    assert right(evaluation) is None and "no image of red" in evaluation.problem


def test_a_stated_channel_order_holds_while_the_scaling_is_searched(scored, labelled, tmp_path):
    photos = colour_photos(tmp_path / "d", 4, names=["black", "grey", "white"])
    (model,), (evaluation,), _ = scored([colour_model(labelled)], photos, bgr=True)
    assert model.normalization == in_bgr(CONVENTIONS["unit"]) and right(evaluation) == (12, 12)


@pytest.mark.parametrize("counts", [(0, 0, 0.5), (5, 5, 0.5), (8, 48, 1 / 12), (2600, 5000, 0.5)])
def test_the_tail_is_the_binomial_one(counts):
    successes, total, probability = counts
    assert chance_of_at_least(*counts) == pytest.approx(binom.sf(successes - 1, total, probability))


@pytest.mark.parametrize("folder", [f"p{number}" for number in range(6)])
def test_a_broken_int8_file_fails_whatever_its_name(scored, cases, folder):
    home = cases / "sibling-names"
    models, evaluations, _ = scored([home / folder], home / "photos", normalize="unit")
    int8 = [model.precision for model in models].index("int8")
    reference = evaluations[reference_of(models, int8)]
    assert parity_of(evaluations[int8], reference, "").verdict == "fail"


@pytest.mark.parametrize("reds", [0, 1])
def test_always_naming_the_main_class_is_no_fit(scored, labelled, tmp_path, reds):
    """The folder `blue` holds red photos, which BGR would get right."""
    for index in range(6):
        swatch(tmp_path / f"d/blue/{index}.png", "red")
    for index in range(reds):
        swatch(tmp_path / f"d/red/{index}.png", "green")
    file = colour_model(labelled)
    (model,), (evaluation,), _ = scored([file], tmp_path / "d", normalize="unit")
    assert (right(evaluation), evaluation.at_chance) == ((0, 6 + reds), False)
    assert not model.normalization.bgr

    (model,), (evaluation,), _ = scored([file], tmp_path / "d")
    assert (model.normalization, right(evaluation), evaluation.at_chance) == (None, None, False)
    assert "--normalize" in evaluation.problem


def test_scalings_that_tie_are_not_called_the_best(scored, labelled, tmp_path):
    """Grey photos are the same in either order of the channels."""
    file = colour_model(labelled)
    greys = colour_photos(tmp_path / "greys", 4, noise=0, names=["black", "grey", "white"])
    (model,), _, _ = scored([file], greys)
    assert "tie" in model.origins["normalization"] and "unit, BGR" in model.notes[-1]
    assert "best" not in model.origins["normalization"] + model.notes[-1]
    (model,), _, _ = scored([file], colour_photos(tmp_path / "colours", 4))
    assert "the best" in model.origins["normalization"]


def test_a_planner_lists_its_set_once(labelled, tmp_path):
    photos = colour_photos(tmp_path / "d", 2)
    options = Options(data=photos)
    models, planner = models_of([str(colour_model(labelled))], options, print), Planner(options)
    listed = planner.plan(models).paths
    shutil.rmtree(photos)
    assert len(listed) == 14 and planner.plan(models).paths == listed
