"""The codes of windows that slide along each take, from which `find` draws its candidates.

A clip's windows are in the slots that its places in the coarse sequence cover, so they need no
free list of their own. A short clip has none, as the code of the whole clip serves.
"""

import numpy as np

from motiondb.embedding import model
from motiondb.features.track import RATE, SPAN, decode
from motiondb.index.columns import Column
from motiondb.index.free_list import places
from motiondb.store import Reader

LENGTH, HOP, SHORT = 2 * RATE, RATE, 3 * RATE
"""In samples: a window, the most from one to the next, and the longest clip that has none."""
CODES = {view: Column(f"windows {view}", np.int8, size) for view, size in model.SIZES.items()}
ROUNDING = 2
"""Another machine's codes may differ by this much."""


def counts(samples: np.ndarray) -> np.ndarray:
    """The number of windows in each of some clips."""
    return np.where(samples > SHORT, (samples.astype(np.int64) - LENGTH - 1) // HOP + 2, 0)


def starts(samples: np.ndarray) -> np.ndarray:
    """Each window's first sample, clip after clip. A clip's windows are evenly spread over it."""
    each = counts(samples)
    return places(0 * each, each) * np.repeat(samples - LENGTH, each) // np.repeat(each - 1, each)


def slots(extents: np.ndarray) -> np.ndarray:
    """Each window's row in the CODES columns, clip after clip."""
    return places(-(-extents["place"] // (HOP // SPAN)), counts(extents["samples"]))


def encode(samples: np.ndarray) -> np.ndarray:
    """(windows, Σ model.SIZES) int8 for one clip's track: the views' codes, side by side."""
    firsts = starts(np.array([len(samples)])).tolist() if len(samples) > SHORT else []
    return model.encode([model.Input.of(decode(samples[a : a + LENGTH]), RATE) for a in firsts])


def agree(txn: Reader, extents: np.ndarray, samples: np.ndarray) -> bool:
    """Whether the stored codes of one clip are those of its track."""
    return len(samples) <= SHORT or all(
        np.abs(column.take(txn, slots(extents)) - codes.astype(np.int16)).max() <= ROUNDING
        for column, codes in zip(CODES.values(), model.by_view(encode(samples)), strict=True)
    )


def have_strays(txn: Reader, extents: np.ndarray) -> bool:
    """Whether a slot holds a code although it belongs to none of the clips."""
    used = slots(extents)
    filled = (np.flatnonzero(column.load(txn, 0).any(axis=1)) for column in CODES.values())
    return not all(np.isin(each, used).all() for each in filled)
