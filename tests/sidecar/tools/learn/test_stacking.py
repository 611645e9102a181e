import numpy as np

from sidecar.tools.learn.stacking import correction

SIZES = (3, 3, 2)


def related_questions(cases):
    """The first head is sure and right. The others know nothing, though their labels follow it."""
    rng = np.random.default_rng(0)
    first = rng.integers(3, size=cases)
    labels = np.stack((first, (first + 1) % 3, first == 0), axis=1)
    logits = rng.normal(size=(cases, sum(SIZES))).astype(np.float32)
    logits[np.arange(cases), first] += 6
    return logits, labels


def test_a_question_draws_on_another_but_a_yes_or_no_does_not():
    logits, labels = related_questions(1200)
    matrix, bias = correction(logits[:1000], labels[:1000], SIZES)
    corrected = logits[1000:] @ matrix + bias
    assert (corrected[:, 3:6].argmax(1) == labels[1000:, 1]).mean() > 0.95
    assert np.array_equal(corrected[:, 6:], logits[1000:, 6:])


def test_too_few_fully_labelled_cases_change_nothing():
    logits, labels = related_questions(1200)
    labels[300:, 1] = -1
    matrix, bias = correction(logits, labels, SIZES)
    assert np.array_equal(logits @ matrix + bias, logits)
