"""Measuring a shortlist, by the ranking distance or by the paper's kWAS, and ordering it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from motiondb import catalog
from motiondb.embedding import distance
from motiondb.embedding.distance import Encoded
from motiondb.features import kwas
from motiondb.features.frame import body_track, poses_of
from motiondb.index import descriptors
from motiondb.index.snapshot import Snapshot
from motiondb.numeric.jit import kernel
from motiondb.numeric.topk import offer
from motiondb.search.candidates import Shortlist

BEST = 10
_FIRST = 40
"""Clips that are measured before an early stop is first considered."""
_MARGIN = 1.5
_CHUNK = 8192
"""Descriptors read at once."""


class Measured(NamedTuple):
    rows: np.ndarray
    distances: np.ndarray
    mirrored: np.ndarray
    """Whether DTW matched the mirror image of the query, or of its second side."""
    second_side: np.ndarray
    """Whether the clip was nearer to the mirrored query that `mirror=True` adds."""

    def take(self, places: np.ndarray | slice) -> "Measured":
        return Measured(*[column[places] for column in self])


def measure(
    snapshot: Snapshot, query: Encoded, shortlist: Shortlist, rank: str, early_stop: bool
) -> Measured:
    """With `early_stop`, DTW stops where no later clip is likely to enter the BEST."""
    (rows, terms), nowhere = shortlist, np.zeros(len(shortlist.rows), bool)
    if rank == "kwas":
        return Measured(rows, _kwas(snapshot, query, rows), nowhere, nowhere)
    dtw, mirrored = np.empty_like(terms), nowhere.copy()
    # The embedding predicts DTW less well over several views, and for some of a part's joints.
    margin = _MARGIN * len(query.views) ** 0.5 / query.selection.share
    done, stop = 0, min(len(rows), _FIRST if early_stop else _CHUNK)
    while done < stop:
        some = slice(done, stop)
        dtw[some], mirrored[some] = query.dtw_term(descriptors.gather(snapshot.txn, rows[some]))
        more = _next_stop(terms, dtw[:stop], margin) if early_stop else stop + _CHUNK
        done, stop = stop, min(more, len(rows))
    return Measured(rows[:done], terms[:done] + dtw[:done], mirrored[:done], nowhere[:done])


def in_order(sides: Sequence[Measured], fixed: list[int], count: int) -> Measured:
    """The `count` nearest clips that are not `fixed`, each by the side that it is nearer to."""
    clips = sides[0]
    if len(sides) > 1:
        second = sides[1]._replace(second_side=~sides[1].second_side)
        clips = Measured(*map(np.concatenate, zip(clips, second, strict=True)))
    order = clips.distances.argsort(kind="stable")
    if len(sides) > 1:
        order = order[np.sort(np.unique(clips.rows[order], return_index=True)[1])]
    if fixed:
        order = order[~np.isin(clips.rows[order], fixed)]
    return clips.take(order[:count])


def scores(clips: Measured, rank: str) -> np.ndarray:
    return 1 - clips.distances if rank == "kwas" else distance.scores(clips.distances)


@kernel
def _next_stop(terms: np.ndarray, dtw: np.ndarray, margin: float) -> int:
    """How many clips to have measured next, given the first DTW terms.

    It is those that would enter the BEST with a DTW term `margin` deviations under the mean.
    """
    done = len(dtw)
    hoped, best = dtw.mean() - margin * dtw.std(), np.full(BEST, np.inf, np.float32)
    unused = np.empty(BEST, np.int64)
    for n in range(done):
        offer(best, unused, BEST - 1, terms[n] + dtw[n], n)
    stop = done
    while stop < min(len(terms), 4 * done) and terms[stop] + hoped < best[-1]:
        stop += 1
    return stop


def _kwas(snapshot: Snapshot, query: Encoded, rows: np.ndarray) -> np.ndarray:
    own = kwas.eigenbasis(poses_of(query.track), query.selection)
    bodies = (catalog.motion_in_place(snapshot.txn, row).body for row in rows.tolist())
    others = (kwas.eigenbasis(poses_of(body_track(body)), query.selection) for body in bodies)
    distances = [1 - kwas.similarity(own, other) for other in others]
    return np.abs(np.round(distances, 9)).astype(np.float32)
