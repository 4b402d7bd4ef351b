"""The query, encoded as the stored takes are: through its track."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from motiondb.body.canonical import LEVELS, PARTS
from motiondb.embedding import model
from motiondb.embedding.distance import Encoded
from motiondb.features.descriptor import MIRROR_CHANNELS, MIRROR_SIGNS, describe_ranges
from motiondb.features.frame import TURN, body_track
from motiondb.features.track import RATE, Track, coarse_features, coarse_weights, decode
from motiondb.query.scope import Side

BRIEF = 4
"""A query of up to this many samples says too little to the embedding, and is sought as a pose."""
LONG = 8 * RATE
"""A longer one is embedded only as a chain of windows, which says more than one code."""
_ACTING = 0.2
"""A part acts if it has this share of the query's movement."""
_FOR_ACTING = 0.5
"""The share of the weight that goes to the views of the parts that act."""
UNASKED = 1.0
"""An unasked mirror image is at least this far: halfway to an unrelated movement, which is at 2."""


@dataclass(frozen=True)
class Query:
    """The query or its mirror image."""

    side: Side
    channels: np.ndarray
    """Its `body_track`."""
    samples: np.ndarray
    asked: bool = True
    """False for a mirror image that comes without `mirror=True`."""

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def seconds(self) -> float:
        return len(self.channels) / self.side.body.fps

    @property
    def weights(self) -> np.ndarray:
        """Of the coarse features."""
        return coarse_weights(self.side.selection, moving=len(self) > 1)

    @cached_property
    def coarse(self) -> np.ndarray:
        return coarse_features(self.samples, 1)

    @cached_property
    def sums(self) -> np.ndarray:
        """Cumulative sums of the channels, from a row of zeros."""
        sums = np.zeros((len(self.channels) + 1, self.channels.shape[1]))
        np.cumsum(self.channels, axis=0, dtype=float, out=sums[1:])
        return sums

    @cached_property
    def encoded(self) -> Encoded:
        track, views = decode(self.samples), model.views_of(self.side.selection)
        descriptor = describe_ranges(track, RATE, [(0, len(self))])[0]
        return Encoded(
            self.side.selection, views, model.codes(track, RATE, views), descriptor, track
        )

    def view_weights(self) -> dict[str, float]:
        """They sum to 1, and favour the parts that act, which idle ones could otherwise outvote."""
        views, parts = self.encoded.views, self.side.selection.parts
        positions = self.encoded.track[:, :TURN].reshape(-1, len(PARTS), LEVELS, 3)[:, :, 2]
        sizes = dict(zip(PARTS, (positions.var(axis=0).sum(axis=1) + 1e-6).tolist(), strict=True))
        least = _ACTING * sum(sizes[part] for part in parts)
        acting = {part: sizes[part] for part in parts if sizes[part] >= 0.999 * least}
        weights = dict.fromkeys(views, (1 - _FOR_ACTING) / len(views))
        for part, size in acting.items():
            weights[part] = weights.get(part, 0) + _FOR_ACTING * size / sum(acting.values())
        return weights

    def handicapped(self, distances: np.ndarray) -> np.ndarray:
        """So that an unasked mirror image ranks after good matches, but before unrelated ones."""
        return distances if self.asked else np.maximum(distances, distances / 2 + UNASKED)


def queries(sides: list[Side]) -> list[Query]:
    """One for each side. If the selection is symmetric, a movement's mirror image comes unasked."""
    asked = []
    for side in sides:
        channels = body_track(side.body)
        asked.append(Query(side, channels, Track.of(side.body, channels).samples))
    first, selection = asked[0], sides[0].selection
    if len(asked) > 1 or selection != selection.mirrored() or len(first) <= BRIEF:
        return asked
    samples = first.samples.take(MIRROR_CHANNELS, axis=1) * MIRROR_SIGNS
    return [first, replace(first, samples=samples, asked=False)]
