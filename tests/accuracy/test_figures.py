import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import average_precision_score

from edge.records.raw import Evaluation
from edge.tasks import TASKS
from edge.tasks.classify.accuracy import is_at_chance, parity_of, score
from edge.tasks.classify.ranks import class_ranks
from edge.tasks.statistics import wilson_interval


@given(st.integers(0, 999), st.integers(1, 400), st.sampled_from([2, 5, 300]), st.integers(1, 4))
def test_average_precision_matches_scikit_learn_with_ties(seed, images, classes, digits):
    random = np.random.default_rng(seed)
    scores = random.random((images, classes)).round(digits).astype(np.float32)
    truth = random.integers(0, classes, images)
    own = scores[np.arange(images), truth].tolist()
    accuracy = score(
        Evaluation(
            model=0,
            classes=list(map(str, range(classes))),
            truth=truth.tolist(),
            predicted=scores.argmax(1).tolist(),
            confidence=own,
            class_rank=class_ranks(io.BytesIO(scores.tobytes()), classes, truth.tolist(), own),
        )
    )
    for index in np.unique(truth)[:4]:
        expected = average_precision_score(truth == index, scores[:, index])
        assert accuracy.per_class[index].average_precision == pytest.approx(expected)


@pytest.mark.parametrize(("correct", "total"), [(0, 1), (1, 1), (3, 10), (331, 341), (341, 341)])
def test_the_interval_is_wilsons(correct, total):
    expected = binomtest(correct, total).proportion_ci(method="wilson")
    assert wilson_interval(correct, total) == pytest.approx(tuple(expected))


def verdict(both, lost, gained, neither=0):
    def answers(*counts):
        predicted = np.repeat([0, 1, 0, 1], counts).tolist()
        return Evaluation(model=0, classes=["a", "b"], truth=[0] * sum(counts), predicted=predicted)

    fp32 = answers(both + lost, gained + neither, 0, 0)
    return parity_of(answers(both, lost, gained, neither), fp32, "m.onnx")


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ((330, 0, 0, 11), "pass"),
        ((9000, 60, 40, 900), "pass"),
        ((20, 0, 0), "undecided"),
        ((325, 5, 1, 10), "undecided"),
        ((0, 0, 0, 50), "undecided"),
        ((300, 25, 2, 14), "fail"),
        ((1, 9, 0), "fail"),
    ],
)
def test_the_int8_verdict(counts, expected):
    assert verdict(*counts).verdict == expected


def test_at_the_bar_each_wrong_verdict_comes_about_one_time_in_twenty():
    draws = np.random.default_rng(0).multinomial(1000, [0.881, 0.019, 0.01, 0.09], 1000)
    verdicts = [verdict(*counts).verdict for counts in draws]
    assert 20 < verdicts.count("pass") < 70 and 20 < verdicts.count("fail") < 70


@pytest.mark.parametrize(
    ("agreed", "expected"), [(100, "undecided"), (45, "undecided"), (30, "fail")]
)
def test_without_labels_only_a_clear_break_gets_a_verdict(agreed, expected):
    int8 = Evaluation(model=1, predicted=[0] * agreed + [1] * (100 - agreed))
    result = parity_of(int8, Evaluation(model=0, predicted=[0] * 100), "m.onnx")
    assert (result.verdict, result.agreement, result.kept) == (expected, agreed / 100, None)


def test_different_answers_outside_the_datas_classes_do_not_agree():
    int8, fp32 = (
        Evaluation(model=0, classes=["a"], truth=[0, 0], predicted=[-1, -1], outputs=outputs)
        for outputs in ([7, 8], [7, 9])
    )
    assert parity_of(int8, fp32, "m.onnx").agreement == 0.5


@pytest.mark.parametrize(
    ("confusion", "expected"),
    [
        ([[4, 0, 0], [0, 0, 4], [0, 4, 0]], True),
        ([[0, 0, 20], [0, 20, 0], [20, 0, 0]], True),
        ([[0, 0, 0, 4], [0, 0, 0, 4], [0, 0, 0, 4]], True),  # the last column is any other class
        (4 * np.eye(12, dtype=int)[[0, 1, *range(3, 12), 2]], True),
        ([[27, 23], [24, 26]], True),
        ([[180, 0], [20, 0]], True),
        ([[40, 140], [15, 45]], True),
        ([[65, 35], [35, 65]], False),
        ([[20, 0, 30], [1, 20, 29]], False),
        ([[880, 70], [2, 48]], False),
        ([[0, 50]], False),
        ([[0, 2], [2, 0]], False),
        ([[4, 1], [2, 3]], False),
    ],
)
def test_guessing_is_told_from_working_and_from_too_few_images(confusion, expected):
    cells = [cell for cell, count in np.ndenumerate(confusion) for _ in range(count)]
    evaluation = Evaluation(
        model=0,
        truth=[row for row, _ in cells],
        predicted=[column if column < len(confusion) else -1 for _, column in cells],
    )
    assert is_at_chance(evaluation) is expected


@pytest.mark.parametrize(
    ("truth", "error"),
    [([0] * 10, 3**0.5 / 10), ([1] * 10, (0.75 * 0.25 * 2 / 10) ** 0.5)],
    ids=["paired", "other images"],
)
def test_the_change_in_quality_comes_with_its_standard_error(truth, error):
    def answers(truth, wrong):
        predicted = [-1 if index in wrong else true for index, true in enumerate(truth)]
        return Evaluation(model=0, classes=["a", "b"], truth=truth, predicted=predicted)

    before, after = answers([0] * 10, {0, 1}), answers(truth, {1, 2, 3})
    assert TASKS["classify"].quality_change(before, after) == pytest.approx((-0.1, error))
