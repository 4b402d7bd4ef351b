"""The classifiers' features, which the index has for every stored clip.

None is fitted on the store's clips, so they leak nothing between folds.
"""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from motiondb.body.canonical import Body
from motiondb.body.selection import Selection
from motiondb.embedding import model
from motiondb.features.angles import postures
from motiondb.features.descriptor import as_track, describe
from motiondb.features.frame import body_frame
from motiondb.features.track import Track
from motiondb.index import descriptors, tracks
from motiondb.index.entry import CODES
from motiondb.store import Reader

Features = dict[str, np.ndarray]
"""Arrays with one row a clip.

codes        the embedding's int8 codes for `views`, side by side
descriptors  for DTW
postures     the angles that the dynemes are counted on
histograms   those counts, once there is a codebook
"""


@cache
def views(joints: tuple[int, ...]) -> tuple[str, ...]:
    """Those of the ranking distance. The whole body's is followed by the parts', for detail."""
    selection = Selection(joints)
    return tuple(dict.fromkeys((*model.views_of(selection), *selection.parts)))


def of_bodies(bodies: Iterable[Body], joints: tuple[int, ...]) -> Features:
    rows = []
    for body in bodies:
        poses, path = body_frame(body)
        track = as_track(poses, path)
        codes = np.concatenate(model.codes(track, body.fps, views(joints)))
        angles = postures(Track.of_poses(body, poses, path).samples, joints)
        rows.append((codes, describe(track, body.fps), angles))
    columns = map(np.array, zip(*rows, strict=True))
    return dict(zip(("codes", "descriptors", "postures"), columns, strict=True))


def of_rows(txn: Reader, rows: Sequence[int], joints: tuple[int, ...]) -> Features:
    """What `of_bodies` gives for the clips in these rows, with no motion decoded."""
    at = np.array(rows, np.int64)
    return {
        "codes": np.hstack([CODES[view].take(txn, at) for view in views(joints)]),
        "descriptors": descriptors.gather(txn, at),
        "postures": np.array([postures(each, joints) for each in stored_samples(txn, rows)]),
    }


def stored_samples(txn: Reader, rows: Sequence[int]) -> Iterable[np.ndarray]:
    """Each clip's `Track.samples`."""
    at = np.array(rows, np.int64)[:, None]
    counts = tracks.as_extents(tracks.EXTENTS.take(txn, at[:, 0]))["samples"][:, None]
    return (tracks.read(txn, row, 0 * n, n) for row, n in zip(at, counts, strict=True))


def rows_of(features: Features, rows: np.ndarray | slice) -> Features:
    return {name: values[rows] for name, values in features.items()}
