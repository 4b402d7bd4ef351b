"""What the index keeps of each clip, and the columns that it is kept in."""

from typing import NamedTuple

import numpy as np

from motiondb.body.canonical import PARTS, Body
from motiondb.body.selection import part_bits
from motiondb.features import sketch
from motiondb.features.descriptor import describe
from motiondb.features.points import PART_WIDTH, feature_points
from motiondb.features.track import Track
from motiondb.index.columns import Column

PRESENT = Column("parts", np.uint8, 1)
"""The parts that a clip has, as bits. A vacant row has none."""
POINTS = tuple(Column(f"points {part}", np.int16, PART_WIDTH) for part in PARTS)
SKETCHES = {view: Column(f"sketch {view}", np.int8, sketch.SIZE) for view in sketch.VIEWS}


class Entry(NamedTuple):
    """A clip's features. They depend on that clip alone, so any thread or process can make them."""

    parts: int
    descriptor: np.ndarray
    points: np.ndarray
    track: Track

    @classmethod
    def of(cls, body: Body) -> "Entry":
        return cls(part_bits(body.parts), describe(body), feature_points(body), Track.of(body))
