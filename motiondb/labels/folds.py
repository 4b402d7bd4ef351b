"""Which examples are held out together, and which are kept when there are too many."""

from collections.abc import Sequence

import numpy as np

_MOST_BY_SUBJECT, _BY_CLASS = 50, 5


def numbered(values: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """The distinct values in order, and each value's place among them."""
    distinct = sorted(set(values))
    places = {value: place for place, value in enumerate(distinct)}
    return distinct, np.array([places[value] for value in values], np.int64)


def balanced(classes: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` positions, ascending, taken from each class in turn."""
    return np.sort(np.argsort(_turns(classes), kind="stable")[:most])


def assign(
    classes: np.ndarray, subjects: Sequence[str], most: int | None
) -> tuple[np.ndarray, bool]:
    """A fold for each example, and whether each subject's examples share theirs.

    There is a fold for each subject, up to `most`; examples with none ("") count as one subject.
    Subjects are no use where most examples have none, or where most classes are one subject's
    alone. Each class is then spread over all the folds.
    """
    folds = numbered(subjects)[1] % (most or _MOST_BY_SUBJECT)
    if subjects.count("") <= len(subjects) / 2 <= testable(classes, folds).sum():
        return folds, True
    order = np.lexsort((_turns(classes), classes))
    folds[order] = np.arange(len(classes)) % (most or _BY_CLASS)
    return folds, False


def testable(classes: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """(n,) bool: the examples whose class also occurs outside their fold."""
    counts = np.zeros((classes.max() + 1, folds.max() + 1), np.int64)
    np.add.at(counts, (classes, folds), 1)
    return counts.sum(axis=1)[classes] > counts[classes, folds]


def _turns(classes: np.ndarray) -> np.ndarray:
    """Each example's place in a seeded shuffle of its class."""
    order = np.lexsort((np.random.default_rng(0).random(len(classes)), classes))
    turns = np.empty(len(classes), np.int64)
    turns[order] = np.arange(len(classes)) - classes[order].searchsorted(classes[order])
    return turns
