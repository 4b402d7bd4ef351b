"""Make the prototypes of the vocabulary's actions, and write motiondb/words/prototypes.npz.

python -m tools.embedding.vocabulary [--seed N]

Run it whenever the embedding's weights or the vocabulary's actions change. It reads cmu, hdm05 and
ui-prmd from MOTIONDB_DATA, and needs no PyTorch.
"""

import argparse
import hashlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.random import Generator
from scipy.optimize import minimize
from scipy.special import logsumexp
from sklearn.cluster import KMeans

from motiondb.embedding import model
from motiondb.words import ACTIONS, prototypes
from motiondb.words.prototypes import Prototypes
from tools.embedding import augment
from tools.embedding.augment import TURNING
from tools.embedding.corpus import FREE_SETS, Corpus

_EXAMPLES, _PROTOTYPES = 160, 4
"""For each action."""
_CLASSES = {
    "side lunge": ["m04"],
    "tennis serve": [],
    "raise knee": ["raise knee", "m02"],
    "sit down and stand up": ["m05"],
    "raise leg": ["m06"],
    "raise arm sideways": ["m07", "m10"],
    "lateral raise": ["raise arms sideways"],
    "shoulder extension": ["m08"],
    "shoulder rotation": ["m09"],
    "reach up": ["reach up", "grabHighR"],
    "sneak": ["sneak2StepsLStart"],
    "elbow to knee": ["elbowToKnee1RepsLelbowStart"],
    "walk and turn": ["walk"],
    "run and turn": ["run"],
}
"""The corpus's classes for each action, where that is not just the class of its name."""
_VARIANTS = {("lunge", "side"): "side lunge", ("swing racket", "serve"): "tennis serve"}
"""Generated variants that are actions of their own."""


class Examples(NamedTuple):
    codes: np.ndarray
    """(n, Σ d) int8: every view's, side by side."""
    actions: np.ndarray
    seconds: np.ndarray
    real: np.ndarray

    def where(self, chosen: np.ndarray) -> "Examples":
        return Examples(*(each[chosen] for each in self))


@njit
def _seed_numba(seed):
    np.random.seed(seed)


def _clips(corpus: Corpus, random: Generator) -> Iterator[tuple[np.ndarray, str, bool]]:
    """Clips to the right side, each with its action and whether it is real."""
    for action in ACTIONS:
        classes = _CLASSES.get(action, [action])
        for n in range(_EXAMPLES if classes else 0):
            clip, variant = corpus.example(classes[n % len(classes)], random)
            clip = clip.copy()
            turning = clip[:, TURNING, 0]
            if action.endswith("and turn"):
                turning -= turning.mean() + random.uniform(0.4, 1.2)
            elif action == "turn around" and turning.mean() > 0:
                clip = augment.mirrored(clip)
            elif action in ("walk", "run") and abs(turning.mean()) > 0.3:
                turning -= turning.mean()
            yield clip, _VARIANTS.get((action, variant), action), variant in FREE_SETS


def examples(corpus: Corpus, seed: int) -> Examples:
    """Each as some other rig, sensor and cut would give it."""
    random, rows = np.random.default_rng(seed), []
    _seed_numba(seed)
    for clip, action, real in _clips(corpus, random):
        track = augment.version(clip, corpus.rest(random))
        codes = model.codes(track, float(augment.OUT_FPS), model.VIEWS)
        rows.append((np.concatenate(codes), action, len(clip) / augment.FPS, real))
    return Examples(*map(np.array, zip(*rows, strict=True)))


def clustered(examples: Examples, seed: int) -> dict[str, np.ndarray]:
    """The prototypes: k-means on each action's whole-body codes, then every view's means."""
    clusters = []
    for action in dict.fromkeys(examples.actions):
        own = examples.where(examples.actions == action)
        count = min(_PROTOTYPES, len(own.codes))
        body = own.codes[:, : model.SIZES["body"]].astype(np.float32)
        assigned = KMeans(count, n_init=2, random_state=seed).fit_predict(body)
        clusters += [own.where(assigned == each) for each in np.unique(assigned)]
    arrays = {
        "actions": np.array([each.actions[0] for each in clusters]),
        "seconds": np.array([np.median(each.seconds) for each in clusters], np.float32),
    }
    means = np.array([each.codes.mean(axis=0) for each in clusters])
    stops = np.cumsum([*model.SIZES.values()])
    for view, mean in zip(model.VIEWS, np.split(means, stops[:-1], axis=1), strict=True):
        code = model.CODE * mean / np.linalg.norm(mean, axis=1, keepdims=True)
        arrays[view] = np.rint(code).clip(-127, 127).astype(np.int8)
    return arrays


def calibration(examples: Examples, seed: int) -> np.ndarray:
    """[sharpness, threshold], by maximum likelihood, with real clips standing in for unseen labs.

    They meet prototypes made of generated clips alone. An action with no generated clips is then
    outside the vocabulary, and its clips should get no action.
    """
    arrays = clustered(examples.where(~examples.real), seed) | {"calibration": np.zeros(2)}
    generated, real = Prototypes(arrays, ("body",)), examples.where(examples.real)
    cosines = generated.cosines(real.codes[:, : model.SIZES["body"]])
    truth = np.where(np.isin(real.actions, generated.actions), real.actions, "none")
    right = truth[:, None] == np.append(generated.actions, "none")

    def loss(constants: np.ndarray) -> float:
        sharpness, threshold = constants
        logits = np.pad(sharpness * (cosines - threshold), ((0, 0), (0, 1)))
        return np.mean(logsumexp(logits, axis=1) - logsumexp(logits, axis=1, b=right))

    tolerances = {"xatol": 0.05, "fatol": 1e-3}
    return minimize(loss, [15, 0.6], method="Nelder-Mead", options=tolerances).x


def weights_digest() -> str:
    """Of the embedding's weights, by which a test knows that the prototypes belong to them."""
    with model.WEIGHTS.open("rb") as file, np.load(file) as arrays:
        return hashlib.sha256(arrays["body.0"].tobytes()).hexdigest()[:16]


def write(corpus: Corpus, seed: int) -> None:
    drawn = examples(corpus, seed)
    sharpness, threshold = constants = calibration(drawn, seed)
    print(f"words: sharpness {sharpness:.1f}, threshold {threshold:.2f}")
    arrays = clustered(drawn, seed) | {"calibration": constants, "weights": weights_digest()}
    np.savez_compressed(str(prototypes.FILE), **arrays)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    write(Corpus(seed), seed)


if __name__ == "__main__":
    main()
