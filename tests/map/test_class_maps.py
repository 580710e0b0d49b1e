"""Matching a detector's classes to a set's, and letting photos choose among guesses."""

import json
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace
from support import boxes

from edge.errors import InputError
from edge.records.model import BLANK_MODEL
from edge.tasks.detect.classes import ClassMap, class_maps, with_class_map
from edge.tasks.detect.coco_classes import coco_labels
from edge.tasks.detect.search import misnamed, search
from edge.tasks.detect.sets.box_set import Collector


def set_of(classes, empty=()):
    collector = Collector(Path("set.json"))
    for at in set(range(len(classes))) - set(empty):
        collector.add(0, at, (0, 0, 1, 1))
    return collector.finish(Path(), ["a.jpg"], classes, list(range(len(classes))), [])


def pairs(labels, data):
    """For the likeliest map: each output that is scored, and as what."""
    named = isinstance(labels, list)
    model = replace(
        BLANK_MODEL,
        class_count=len(labels) if named else labels,
        labels=labels if named else None,
        stated=["labels"] if named else [],
    )
    found = class_maps(model, data)[0]
    return {at: found.classes[each] for at, each in enumerate(found.of_output) if each >= 0}


def test_cocos_classes_are_those_of_its_own_file(data):
    listed = json.loads((data / "detectors/coco/instances.json").read_text())["categories"]
    assert coco_labels(80) == [each["name"] for each in listed]
    assert all(coco_labels(91)[each["id"]] == each["name"] for each in listed)


@pytest.mark.parametrize(
    ("labels", "outputs"),
    [(80, (11, 57)), (90, (12, 62)), (91, (13, 63)), (coco_labels(90), (12, 62))],
)
def test_some_of_cocos_classes_in_any_spelling(labels, outputs):
    found = pairs(labels, set_of(["Sofa", "STOP_SIGN"]))
    assert found == dict(zip(outputs, ["STOP_SIGN", "Sofa"], strict=True))


def test_roboflows_heading_category_is_no_class():
    data = set_of(["pets", "cat", "dog"], empty=[0])
    assert pairs(["dog", "cat"], data) == {0: "dog", 1: "cat"}
    assert pairs(2, data) == {0: "cat", 1: "dog"}
    assert pairs(3, data) == {1: "cat", 2: "dog"}
    assert pairs(["cat"], set_of(["cat", "cat"], empty=[0])) == {0: "cat"}


def test_case_tells_classes_apart_only_if_both_sides_have_both():
    assert pairs(["B", "b"], set_of(["b", "B"])) == {0: "B", 1: "b"}
    assert pairs(["car"], set_of(["Car", "car"])) == {0: "Car"}


@pytest.mark.parametrize(
    ("labels", "words"),
    [(["person", "hat"], "no class for helmet"), (5, "does not name its 5"), (80, "does not name")],
)
def test_a_class_that_the_model_lacks_gives_no_map(labels, words):
    with pytest.raises(InputError, match=words):
        pairs(labels, set_of(["person", "helmet"]))


def test_a_class_map_renames_and_leaves_out(tmp_path):
    (tmp_path / "map.yaml").write_text("person: [worker, visitor]")
    data = with_class_map(set_of(["worker", "helmet", "visitor"]), tmp_path / "map.yaml")
    assert pairs(coco_labels(80), data) == {0: "person"}
    assert data.objects.classes.tolist() == [0, 2]
    assert "does not list helmet" in data.notes[0]


def in_order(*of_output):
    return ClassMap(classes=["a", "b", "c"], of_data=[0, 1, 2], of_output=list(of_output))


@pytest.mark.parametrize(
    ("errors", "best"),
    [((0.08, 0.11), 0), ((0.11, 0.08), 1), ((0.08, 0.08, 0.08), 0), ((2, 2, 0.12, 2, 0.08), 4)],
)
def test_photos_overrule_the_likeliest_reading_only_for_a_better_one(errors, best):
    scenes = [objects for _, objects in boxes.answers(0, 150, 3)]

    def answer(reading, images):
        return [
            (boxes.detect(np.random.default_rng(at), scenes[at], 3, errors[reading]), scenes[at])
            for at in images
        ]

    found = search(
        [BLANK_MODEL] * len(errors), [in_order(2, 0, 1), in_order(0, 1, 2)], range(150), answer
    )
    assert (found.reading, found.classes.of_output) == (best, [0, 1, 2])


def test_an_order_that_is_right_for_only_some_classes_is_caught():
    answers = boxes.answers(1, 40, 3)
    assert misnamed(answers, in_order(0, 1, 2)) is None
    assert misnamed(answers, in_order(0, 2, 1)) == "it mostly takes 'b' for 'c'"
