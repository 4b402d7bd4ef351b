"""What the index keeps of each clip, and the columns that it is kept in."""

from typing import NamedTuple

import numpy as np

from motiondb.body.canonical import PARTS, Body
from motiondb.body.selection import part_bits
from motiondb.features import sketch
from motiondb.features.descriptor import describe_poses
from motiondb.features.frame import body_frame
from motiondb.features.points import PART_WIDTH, feature_points
from motiondb.features.track import Track
from motiondb.index.columns import Column

PRESENT = Column("parts", np.uint8, 1)
"""The parts that a clip has, as bits. A vacant row has none."""
POINTS = tuple(Column(f"points {part}", np.int16, PART_WIDTH) for part in PARTS)
SKETCHES = {view: Column(f"sketch {view}", np.int8, sketch.SIZE) for view in sketch.VIEWS}
BUCKETS = Column("buckets", np.uint16, len(sketch.VIEWS))
"""The bucket that each of a clip's sketches falls in."""
COLUMNS = (PRESENT, BUCKETS, *POINTS, *SKETCHES.values())
"""Each is zero in a row that holds no clip."""


class Entry(NamedTuple):
    """A clip's features. They depend on that clip alone, so any thread or process can make them."""

    parts: int
    descriptor: np.ndarray
    points: np.ndarray
    track: Track

    @classmethod
    def of(cls, body: Body) -> "Entry":
        poses, path = body_frame(body)
        descriptor = describe_poses(poses, path, body.fps)[0]
        track = Track.of_poses(body, poses, path)
        return cls(part_bits(body.parts), descriptor, feature_points(poses), track)
