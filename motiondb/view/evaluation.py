"""The page of an evaluation: which labels are taken for which."""

import numpy as np

from motiondb.labels.results import Evaluation
from motiondb.view.page import MOST_ROWS, Page, page

_MOST_LABELS, _MOST_MISTAKES = 60, 10


def evaluation_page(evaluation: Evaluation) -> Page:
    """Where there are too many labels to show, it keeps those with the most mistakes."""
    counts = np.asarray(evaluation.confusion)
    wrong = counts.copy()
    np.fill_diagonal(wrong, 0)
    worst = np.argsort(-wrong.sum(axis=1), kind="stable").tolist()
    mistakes = sorted(zip(*wrong.nonzero(), strict=True), key=lambda pair: -wrong[pair])
    return page(
        "evaluation.html",
        f"Accuracy {evaluation.accuracy:.1%}",
        None,
        evaluation=evaluation,
        counts=counts,
        clips=counts.sum(axis=1).tolist(),
        called=counts.sum(axis=0).tolist(),
        shown=sorted(worst[:_MOST_LABELS]),
        listed=sorted(worst[:MOST_ROWS]),
        mistakes=mistakes[:_MOST_MISTAKES],
    )
