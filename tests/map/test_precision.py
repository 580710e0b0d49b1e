"""mAP beside pycocotools, and its interval and verdicts in simulations."""

import zlib

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import boxes

from edge.errors import InputError
from edge.records.raw import Evaluation
from edge.tasks.detect.matching import Found
from edge.tasks.detect.precision import paired_error
from edge.tasks.detect.scores import figures, map_change, verdict
from edge.tasks.detect.sets.box_set import Objects

# A coarse grid gives many equal overlaps, overlaps that sit on a threshold, and tied scores.
BOX = st.tuples(*[st.integers(0, 3)] * 2, *[st.integers(2, 5)] * 2)
CLASS = st.integers(0, 2)
OBJECTS = st.lists(st.tuples(BOX, CLASS, st.sampled_from([False, False, True])), max_size=6)
FOUND = st.lists(st.tuples(BOX, st.sampled_from([0.9, 0.5, 0.1]), CLASS), max_size=8)


def columns(rows, *types):
    box, *others = (np.array([row[at] for row in rows], it) for at, it in enumerate(types))
    return box.reshape(-1, 4), *others


@settings(max_examples=40)
@given(st.lists(st.tuples(FOUND, OBJECTS), min_size=1, max_size=5))
def test_any_boxes_score_as_in_pycocotools(images):
    pairs = [
        (
            Found(*columns(sorted(found, key=lambda it: -it[1]), float, float, int)),
            Objects(*columns(objects, float, int, bool)),
        )
        for found, objects in images
    ]
    assert boxes.ranking(pairs, 3).precisions == pytest.approx(boxes.by_pycocotools(pairs, 3))


def test_stored_answers_give_the_figures_of_pycocotools():
    pairs = boxes.answers(1, 150, 6, crowds=0.1)
    stored = msgspec.json.encode(boxes.evaluation(pairs, 6))
    scores = figures(msgspec.json.decode(stored, type=Evaluation))["detection"]
    known = boxes.by_pycocotools(pairs, 6)
    assert (scores.map, scores.map50) == pytest.approx((known.mean(), known[:, 0].mean()))
    assert [each.map for each in scores.per_class] == pytest.approx(known.mean(axis=1))
    assert sum(each.objects for each in scores.per_class) == sum(
        (~objects.crowds).sum() for _, objects in pairs
    )


def test_a_draw_is_the_map_of_the_images_that_were_drawn():
    random = np.random.default_rng(2)
    pairs = [
        (found._replace(scores=found.scores + random.uniform(0, 1e-3)), objects)
        for found, objects in boxes.answers(2, 12, 8, crowds=0.2)
    ]
    drawn = np.random.default_rng(0).integers(12, size=12)
    known = boxes.by_pycocotools([pairs[each] for each in drawn], 8).mean()
    assert boxes.ranking(pairs, 8).draws[0] == pytest.approx(known, abs=1e-3)


@pytest.mark.parametrize(
    ("classes", "images", "sets"), [(1, 10, 60), (1, 100, 30), (5, 30, 40), (40, 30, 15)]
)
def test_the_interval_holds_the_map_of_a_far_larger_set(classes, images, sets):
    pool = boxes.answers(3, 1500, classes)
    truth, random = boxes.ranking(pool, classes).map, np.random.default_rng(4)
    samples = ([pool[at] for at in random.integers(len(pool), size=images)] for _ in range(sets))
    low, high = np.transpose([boxes.ranking(each, classes).interval() for each in samples])
    assert ((low <= truth) & (truth <= high)).mean() >= 0.9
    assert (high - low).mean() < 1.5 / images**0.5


def test_equally_good_detectors_seldom_differ_and_the_error_is_not_padded():
    random, scores = np.random.default_rng(5), []
    for _ in range(40):
        scenes = [boxes.scene(random, 3) for _ in range(30)]
        one, other = (
            boxes.ranking([(boxes.detect(random, it, 3), it) for it in scenes], 3) for _ in "ab"
        )
        scores.append((other.map - one.map) / paired_error(one, other))
    assert 0.7 < np.std(scores) < 1.2


def test_perfect_answers_on_few_objects_leave_room_for_doubt():
    objects = Objects(np.array([[0.1, 0.1, 0.5, 0.5]]), np.array([0]), np.array([False]))
    ranking = boxes.ranking(
        [(Found(objects.xywh, np.array([0.9]), objects.classes), objects)] * 5, 1
    )
    assert ranking.map == 1
    assert ranking.interval() == pytest.approx((0.478, 1), abs=1e-3)  # Clopper and Pearson, 5 of 5


def disturbed(pairs, shift, of_score=0.0):
    random = np.random.default_rng(6)
    return [
        (
            found._replace(
                xywh=abs(found.xywh + random.normal(0, shift, found.xywh.shape)),
                scores=found.scores + random.normal(0, of_score, found.scores.shape),
            ),
            objects,
        )
        for found, objects in pairs
    ]


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize(
    ("shift", "of_score", "expected"), [(0, 0, "pass"), (5e-4, 5e-3, "pass"), (0.1, 0, "fail")]
)
def test_verdicts(labelled, shift, of_score, expected):
    pairs = boxes.answers(7, 25, 20)
    sides = (
        boxes.evaluation(it, 20, labelled) for it in (disturbed(pairs, shift, of_score), pairs)
    )
    found = verdict(*sides, "fp32.onnx")
    assert (found.verdict, found.images, found.kept is None) == (expected, 25, not labelled)


def test_a_small_loss_needs_many_images_to_fail():
    pairs = boxes.answers(8, 600, 2)
    worse = disturbed(pairs, 0.005)
    few, many = (
        verdict(boxes.evaluation(worse[:count], 2), boxes.evaluation(pairs[:count], 2), "")
        for count in (10, 600)
    )
    assert (few.verdict, many.verdict) == ("undecided", "fail")
    assert 0.85 < many.kept < 0.99


def test_a_variant_that_finds_nothing_fails():
    pairs = boxes.answers(9, 12, 3)
    blind = [(Found(*(column[:0] for column in found)), objects) for found, objects in pairs]
    for labelled in (True, False):
        found = verdict(
            boxes.evaluation(blind, 3, labelled), boxes.evaluation(pairs, 3, labelled), ""
        )
        assert (found.verdict, found.agreement) == ("fail", 0)
    assert verdict(*[boxes.evaluation(blind, 3, labelled=False)] * 2, "") is None


def test_only_the_same_images_are_paired():
    pairs = boxes.answers(10, 40, 3)
    before, same = boxes.evaluation(pairs, 3), boxes.evaluation(pairs, 3)
    others = boxes.evaluation(pairs, 3, digest="others")
    assert map_change(before, same) == (0, 0)
    assert map_change(before, others).standard_error > 0.02
    assert verdict(others, before, "") is None


@pytest.mark.parametrize(
    "matches", [b"", b"text", zlib.compress(b"odd"), zlib.compress(b"\xff" * 10)]
)
def test_damaged_answers_are_refused(matches):
    sound = boxes.evaluation(boxes.answers(11, 5, 2), 2)
    damaged = Evaluation(model=0, boxes=msgspec.structs.replace(sound.boxes, matches=matches))
    with pytest.raises(InputError, match="damaged"):
        figures(damaged)
