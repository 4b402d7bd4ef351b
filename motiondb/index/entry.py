"""What the index keeps of each clip, and the columns that it is kept in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from motiondb.body.canonical import PARTS
from motiondb.body.selection import part_bits
from motiondb.embedding import model
from motiondb.features import descriptor
from motiondb.features.fingerprint import fingerprints
from motiondb.features.frame import body_track
from motiondb.features.points import PART_WIDTH, feature_points
from motiondb.features.track import Track
from motiondb.index import windows
from motiondb.index.columns import Column
from motiondb.motion import Motion

PRESENT = Column("parts", np.uint8, 1)
"""The parts that a clip has, as bits. A vacant row has none."""
POINTS = tuple(Column(f"points {part}", np.int16, PART_WIDTH) for part in PARTS)
CODES = {view: Column(f"code {view}", np.int8, size) for view, size in model.SIZES.items()}
LISTS = {view: Column(f"list {view}", np.uint16, 1) for view in model.VIEWS}
"""The inverted list that each code is in."""
COLUMNS = (PRESENT, *POINTS, *CODES.values(), *LISTS.values())
"""Each is zero in a row that holds no clip."""


@dataclass
class Entry:
    """A clip's features. They depend on that clip alone, so any thread or process can make them."""

    parts: int
    codes: model.Input | np.ndarray
    """The networks' input, until `encode` has made it the views' codes, side by side."""
    descriptor: np.ndarray
    points: np.ndarray
    track: Track
    window_codes: np.ndarray
    fingerprints: np.ndarray

    @classmethod
    def of(cls, motion: Motion) -> "Entry":
        body = motion.body
        channels = body_track(body)
        track = Track.of(body, channels)
        return cls(
            part_bits(body.parts),
            model.Input.of(channels, body.fps, body.parts),
            descriptor.describe(channels, body.fps),
            feature_points(channels),
            track,
            windows.encode(track.samples),
            fingerprints(motion.positions),
        )

    @classmethod
    def blank(cls, frames: int, fps: float) -> "Entry":
        """For a clip with no body, which no query sees."""
        codes = np.zeros(sum(model.SIZES.values()), np.int8)
        points = np.zeros((len(PARTS), PART_WIDTH), np.int16)
        blank, track = np.zeros(descriptor.WIDTH, np.uint8), Track.blank(frames, fps)
        prints = np.zeros((frames, 2), np.int16)
        return cls(0, codes, blank, points, track, windows.encode(track.samples), prints)


def encode(entries: Sequence[Entry]) -> np.ndarray:
    """(n, Σ model.SIZES) int8. The networks run in one batch, and only once for each entry."""
    waiting = [(each, each.codes) for each in entries if isinstance(each.codes, model.Input)]
    made = model.encode([given for _, given in waiting])
    for (entry, _), codes in zip(waiting, made, strict=True):
        entry.codes = codes
    return np.array([entry.codes for entry in entries])
