"""The classifiers' features, which the index has for every stored clip.

None is fitted on the store's clips, so they leak nothing between folds.
"""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from motiondb.body.canonical import Body
from motiondb.body.selection import Selection
from motiondb.embedding import model
from motiondb.features.descriptor import describe
from motiondb.features.frame import body_track
from motiondb.features.track import RATE, Track
from motiondb.index import descriptors, tracks
from motiondb.index.entry import CODES
from motiondb.labels.dynemes import postures
from motiondb.store import Reader

Features = dict[str, np.ndarray]
"""Arrays with one row a clip.

codes        the embedding's int8 codes for `views`, side by side
descriptors  for DTW
postures     the angles that the dynemes are counted on
histograms   those counts, which a model adds
excerpts     for the detector, of stored clips: the middle of the track, as an object
"""

_EXCERPT = 10 * RATE


@cache
def views(joints: tuple[int, ...]) -> tuple[str, ...]:
    """Those of the ranking distance. The whole body's is followed by the parts', for detail."""
    selection = Selection(joints)
    return tuple(dict.fromkeys((*model.views_of(selection), *selection.parts)))


def of_bodies(bodies: Iterable[Body], joints: tuple[int, ...]) -> Features:
    inputs, described, angles = [], [], []
    for body in bodies:
        track = body_track(body)
        inputs.append(model.Input.of(track, body.fps))
        described.append(describe(track, body.fps))
        angles.append(postures(Track.of(body, track).samples, joints))
    codes = model.encode(inputs, views(joints))
    return {"codes": codes, "descriptors": np.array(described), "postures": np.array(angles)}


def of_rows(txn: Reader, rows: Sequence[int], joints: tuple[int, ...]) -> Features:
    """The same for the clips in these rows, with no motion decoded."""
    at = np.array(rows, np.int64)
    angles, excerpts = [], np.empty(len(at), object)
    for i, count in enumerate(tracks.as_extents(tracks.EXTENTS.take(txn, at))["samples"]):
        samples = tracks.whole(txn, at[i], count)
        angles.append(postures(samples, joints))
        excerpts[i] = samples[max(len(samples) - _EXCERPT, 0) // 2 :][:_EXCERPT].copy()
    return {
        "codes": np.hstack([CODES[view].take(txn, at) for view in views(joints)]),
        "descriptors": descriptors.gather(txn, at),
        "postures": np.array(angles),
        "excerpts": excerpts,
    }


def rows_of(features: Features, rows: np.ndarray | slice) -> Features:
    return {name: values[rows] for name, values in features.items()}
