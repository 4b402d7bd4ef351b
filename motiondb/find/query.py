"""The query, encoded as the stored takes are: through its track."""

import numpy as np

from motiondb.body.canonical import LEVELS, PARTS
from motiondb.embedding import model
from motiondb.embedding.distance import Encoded
from motiondb.features.descriptor import MIRROR_CHANNELS, MIRROR_SIGNS, TURN
from motiondb.features.frame import body_frame
from motiondb.features.track import (
    RATE,
    Track,
    coarse_features,
    coarse_weights,
    decode,
    describe_windows,
)
from motiondb.query.scope import Side

BRIEF = 4
"""A query of up to this many samples says too little to the embedding, and is sought as a pose."""
_ACTING = 0.2
"""A part acts if it has this share of the query's movement."""
_FOR_ACTING = 0.5
"""The share of the weight that goes to the views of the parts that act."""
_UNASKED = 0.5
"""A mirror image that was not asked for counts as this much of the way to an unrelated movement."""
_UNRELATED = 2
"""The squared L2 between unrelated unit vectors, and about the ranking distance between them."""


class Query:
    """The query or its mirror image."""

    def __init__(self, side: Side, track: Track, sums: np.ndarray | None) -> None:
        self.body, self.selection, self.allowed = side
        self.track, self.length = track, len(track.samples)
        self.sums = sums
        """Cumulative sums of the frames' channels; None for a mirror image that comes unasked."""
        self.decoded, self.coarse = decode(track.samples), coarse_features(track.samples, 1)
        self.weights = coarse_weights(self.selection, moving=self.length > 1)
        views = model.views_of(self.selection)
        descriptor = describe_windows(self.decoded, np.array([[0, self.length]]))[0]
        codes = model.codes(self.decoded, RATE, views)
        self.encoded = Encoded(self.selection, views, codes, descriptor, self.decoded)

    @classmethod
    def of(cls, side: Side) -> "Query":
        poses, path = body_frame(side.body)
        track = Track.of_poses(side.body, poses, path)
        poses[:, 0] = path[:, :3]
        sums = np.zeros((len(poses) + 1, poses[0].size))
        np.cumsum(poses.reshape(len(poses), -1), axis=0, dtype=float, out=sums[1:])
        return cls(side, track, sums)

    def view_weights(self) -> dict[str, float]:
        """They sum to 1, and favour the parts that act, which idle ones could otherwise outvote."""
        views, parts = self.encoded.views, self.selection.parts
        positions = self.decoded[:, :TURN].reshape(-1, len(PARTS), LEVELS, 3)[:, :, 2]
        sizes = dict(zip(PARTS, (positions.var(axis=0).sum(axis=1) + 1e-6).tolist(), strict=True))
        least = _ACTING * sum(sizes[part] for part in parts)
        acting = {part: sizes[part] for part in parts if sizes[part] >= 0.999 * least}
        weights = dict.fromkeys(views, (1 - _FOR_ACTING) / len(views))
        for part, size in acting.items():
            weights[part] = weights.get(part, 0) + _FOR_ACTING * size / sum(acting.values())
        return weights

    def handicapped(self, distances: np.ndarray) -> np.ndarray:
        """So that an unasked mirror image ranks after good matches, but before unrelated ones."""
        if self.sums is not None:
            return distances
        return np.maximum(distances, (1 - _UNASKED) * distances + _UNASKED * _UNRELATED)


def queries(sides: list[Side]) -> list[Query]:
    """One for each side. If the selection is symmetric, a movement's mirror image comes unasked."""
    asked = [Query.of(side) for side in sides]
    track, selection = asked[0].track, sides[0].selection
    if len(asked) > 1 or selection != selection.mirrored() or asked[0].length <= BRIEF:
        return asked
    samples = np.ascontiguousarray(track.samples[:, MIRROR_CHANNELS] * MIRROR_SIGNS)
    return [*asked, Query(sides[0], track._replace(samples=samples), None)]
