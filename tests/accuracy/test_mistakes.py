from edge.records.raw import Evaluation
from edge.tasks.classify.accuracy import score


def test_the_most_confident_thousand_are_listed_even_without_file_names():
    count = 1500
    evaluation = Evaluation(
        model=0,
        classes=["cat", "dog"],
        truth=[0] * count,
        predicted=[1] * count,
        confidence=[at / 2000 for at in range(count)],
        truth_rank=[1] * count,
        class_rank=[1] * count,
    )

    accuracy = score(evaluation)

    assert [it.confidence for it in accuracy.mistakes] == [at / 2000 for at in range(1499, 499, -1)]
    assert {(it.image, it.label, it.predicted) for it in accuracy.mistakes} == {
        (None, "cat", "dog")
    }
    assert [(it.answered, it.accuracy) for it in accuracy.thresholds] == [
        (900, 0),
        (500, 0),
        (100, 0),
        (0, None),
    ]
