"""Confidences from a classifier's scores, which are near 1 for a sure class and 0 for none."""

import numpy as np

_USUAL = 6.0
_SHARPNESSES = _USUAL * np.geomspace(1 / 8, 16, 29, dtype=np.float32)


def confidences(scores: np.ndarray, sharpness: float) -> np.ndarray:
    """softmax(sharpness × scores), row by row."""
    odds = np.exp(sharpness * (scores - scores.max(axis=1, keepdims=True)))
    return odds / odds.sum(axis=1, keepdims=True)


def calibrate(scores: np.ndarray, classes: np.ndarray) -> tuple[float, float]:
    """The sharpness that best predicts `classes` from held-out `scores`, and its log loss.

    A prior on the sharpness keeps a few examples without a mistake from claiming certainty. In
    the loss, which is for choosing between classifiers, a rare class counts as much as any.
    """
    behind = (scores - scores.max(axis=1, keepdims=True)).astype(np.float32)
    own = behind[np.arange(len(classes)), classes]
    # A wrong label costs a bounded amount, or a few of them would flatten every confidence.
    losses = np.array(
        [
            -np.log(np.exp(each * own) / np.exp(each * behind).sum(axis=1) + 1e-4)
            for each in _SHARPNESSES
        ]
    )
    best = np.argmin(losses.sum(axis=1) + 2 * np.log(_SHARPNESSES / _USUAL) ** 2)
    weights = 1 / np.bincount(classes)[classes]
    return float(_SHARPNESSES[best]), float(losses[best] @ weights / max(weights.sum(), 1))
