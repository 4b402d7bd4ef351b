"""The two constants that turn a ranking distance into a score, fitted on a search across labs.

Each free set in turn gives the queries, and so do the generated actions. The other sets' clips are
stored. All go through the training's rigs, sensors and cuts, which stand in for unseen labs.
"""

from collections import Counter

import numpy as np
from sklearn.linear_model import LogisticRegression

from motiondb.body.selection import select
from motiondb.embedding.distance import Encoded
from tools.embedding import augment, fit
from tools.embedding.corpus import FREE_SETS, Corpus

_CLIPS, _HITS = 20, 10


def calibration(corpus: Corpus, seed: int) -> np.ndarray:
    """[midpoint, steepness], by logistic regression of being right on the log of the distance."""
    random = np.random.default_rng(seed)
    fit.seed_numba(seed)
    clips = []
    for action in corpus.actions:
        for source in *FREE_SETS, "generated":
            real = [each.clip for each in corpus.real.get(action, ()) if each.variant == source]
            made = [each.clip for each in corpus.generated.get(action, ())]
            pool = real if source in FREE_SETS else made
            for n in random.permutation(len(pool))[:_CLIPS]:
                track = augment.version(pool[n], corpus.rest(random))
                clips.append(
                    (Encoded.of_track(track, augment.OUT_FPS, select(None)), action, source)
                )

    distances, right = [], []
    for lab in *FREE_SETS, "generated":
        stored = [
            (clip, action) for clip, action, source in clips if source not in (lab, "generated")
        ]
        codes = np.array([clip.codes[0] for clip, _ in stored], np.int32)
        descriptors = np.array([clip.descriptor for clip, _ in stored])
        actions = np.array([action for _, action in stored])
        counts = Counter(actions)
        for query, action, source in clips:
            if source == lab and counts[action] >= _HITS // 2:
                squares = np.square(codes - query.codes[0]).sum(axis=1)
                found = query.embedding_term(squares) + query.dtw_term(descriptors)[0]
                distances.extend(found[best := found.argsort()[:_HITS]])
                right.extend(actions[best] == action)
    line = LogisticRegression(C=1e4).fit(np.log(distances)[:, None], right)
    slope, intercept = line.coef_[0, 0], line.intercept_[0]
    return np.array([np.exp(-intercept / slope), -slope])
