from pathlib import Path

import pytest
from msgspec.structs import replace

from edge.errors import InputError
from edge.records.model import BLANK_MODEL
from edge.tasks.classify.labelled import LabelledSet
from edge.tasks.classify.matching import match_classes

MODEL = replace(BLANK_MODEL, name="m", file="/m.onnx")


def matched(classes, labels, sources=None, folders=None, **facts):
    """Each data class's outputs. A number for `labels` is a model with that many and no names."""
    names = labels if isinstance(labels, list) else None
    model = replace(MODEL, labels=names, class_count=len(names) if names else labels, **facts)
    data = LabelledSet(
        root=Path(),
        files=[],
        truth=[],
        classes=classes,
        folders=folders or sorted(classes),
        sources=sources or {},
    )
    match = match_classes(model, data)
    return [match.outputs[index] for index in match.of_data]


@pytest.mark.parametrize(
    ("classes", "labels", "outputs"),
    [
        (["a", "A"], ["A", "a"], [[1], [0]]),
        (["T_Shirt", "ICE-CREAM"], ["ice cream", "t-shirt"], [[1], [0]]),
        (["cafe\u0301", "C", "c++"], ["C++", "c", "Café"], [[2], [1], [0]]),
        (["Dog", "dog"], ["cat", "DOG"], [[1], [1]]),
        (["tabby_cat", "tench"], ["tench, Tinca tinca", "tabby, tabby cat"], [[1], [0]]),
        (["tabby, tabby cat"], ["tench", "tabby"], [[1]]),
        (["maillot", "tank suit"], ["maillot", "maillot, tank suit"], [[0], [1]]),
        (["crane"], ["crane", "cat", "crane"], [[0, 2]]),
        (["n02123045", "tench"], ["n01440764 tench", "n02123045 tabby, tabby cat"], [[1], [0]]),
        (["n02085620-Chihuahua", "001.Sooty_Tern"], ["sooty tern", "chihuahua"], [[1], [0]]),
        (["scarlet macaw", "Pica pica"], ["Pica pica (Magpie)", "Ara (Scarlet Macaw)"], [[1], [0]]),
        (["02", "10"], ["10", "2"], [[1], [0]]),
        (["0", "2"], ["cat", "dog", "fox"], [[0], [2]]),
        (["0", "10", "2"], 11, [[0], [10], [2]]),
        (["1", "2", "3"], 3, [[0], [1], [2]]),
        (["0", "281"], 1001, [[1], [282]]),
        (["10", "20", "50"], 3, [[0], [1], [2]]),
        (["0", "180", "90"], 3, [[0], [2], [1]]),
        (["0", "1", "NaN"], 3, [[0], [1], [2]]),
        (["65", "970"], 1001, [[66], [971]]),
        (["65", "1000"], 1001, [[65], [1000]]),
        (["ant", "Bee", "cow"], 3, [[1], [0], [2]]),
    ],
)
def test_classes_find_their_outputs(classes, labels, outputs):
    assert matched(classes, labels) == outputs


def test_all_of_imagenets_folders_match_by_order_past_the_background():
    wnids = [f"n{number:08}" for number in range(1000)]
    labels = ["background", *(f"thing {number}" for number in range(1000))]
    assert matched(wnids, labels) == [[number + 1] for number in range(1000)]


def test_an_empty_folder_keeps_its_place_in_sorted_order():
    assert matched(["a", "c"], 3, folders=["a", "b", "c"]) == [[0], [2]]


def test_a_class_map_merges_outputs_too():
    sources = {"tops": ["dress", "shirt", "tops"], "hat": ["hat"]}
    assert matched(["tops", "hat"], ["dress", "hat", "shirt"], sources) == [[0, 2], [1]]
    assert matched(["tops", "hat"], 3, sources, ["dress", "hat", "shirt"]) == [[0, 2], [1]]
    assert matched(["tops", "hat"], 2, sources, ["dress", "hat", "shirt"]) == [[1], [0]]


def test_a_bundle_knows_the_classes_it_merged_unless_a_map_says_otherwise():
    labels, trained = ["tops", "coats"], {"tops": ["shirt", "jumper"], "coats": ["parka"]}
    classes = ["jumper", "Parka", "shirt"]
    assert matched(classes, labels, class_sources=trained) == [[0], [1], [0]]
    sources = {"tops": ["shirt", "tops"], "coats": ["parka", "jumper", "coats"]}
    assert matched(["tops", "coats"], labels, sources, class_sources=trained) == [[0], [1]]


@pytest.mark.parametrize(
    ("classes", "labels", "message"),
    [
        (["cats", "dog"], ["cat", "dog"], "Did you mean 'cat'.*--classes"),
        (["Apple (rotten)", "Fig"], ["Plum (rotten)", "Fig"], "no label for 1 of"),
        (["cat", "dog"], ["ant", "bee"], "no label for 2 of"),
        (["cat", "dog"], 3, "--labels"),
        (["0", "7"], 3, "--labels"),
    ],
)
def test_a_doubtful_match_is_refused(classes, labels, message):
    with pytest.raises(InputError, match=message):
        matched(classes, labels)


def test_a_class_with_no_label_is_shown_the_label_that_is_left_over(tmp_path):
    labels = ["Ant", "Bee", "Cow", "Dog", "Eel", "Fox", "Gnu", "Wolf"]
    names = [*(label.lower() for label in labels[:-1]), "wolves"]
    data = LabelledSet(root=tmp_path, files=names, truth=[*range(8)], classes=names, folders=names)
    with pytest.raises(InputError, match=r"Did you mean 'Wolf'\? Its other labels are Wolf\."):
        match_classes(replace(BLANK_MODEL, labels=labels, class_count=8), data)
