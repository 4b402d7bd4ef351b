"""Train the embedding, and write its weights and the vocabulary. It needs the `train` extra.

python -m tools.embedding [--steps N] [--seed N]

It reads cmu, hdm05 and ui-prmd from MOTIONDB_DATA. One core trains the body's network, and
another the parts'. Raise DERIVED_VERSION afterwards, so that stores renew their codes.
More steps gain a little across labs, and lose as much within one.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

from motiondb.embedding.model import WEIGHTS
from tools.embedding import export, vocabulary
from tools.embedding.calibrate import calibration
from tools.embedding.corpus import Corpus

_GROUPS = ["body"], ["torso", "arm", "leg"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2400)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    corpus, arrays = Corpus(args.seed), {}
    with ProcessPoolExecutor(len(_GROUPS), get_context("spawn")) as pool:
        for some in pool.map(partial(export.trained, corpus, args.steps, args.seed), _GROUPS):
            arrays |= some
    np.savez(str(WEIGHTS), **arrays)  # The calibration measures with these.
    arrays["calibration"] = midpoint, steepness = calibration(corpus, args.seed + 2)
    print(f"scores: midpoint {midpoint:.3f}, steepness {steepness:.1f}")
    np.savez(str(WEIGHTS), **arrays)
    vocabulary.write(corpus, args.seed + 3)


if __name__ == "__main__":
    main()
