"""Dynemes: characteristic postures found by angular k-means, and a clip's histogram over them.

After Kapsouras and Nikolaidis, "Action Recognition in Motion Capture Data Using a Bag of Postures
Approach". Angles are in radians, from -π to π.
"""

import math
from dataclasses import dataclass

import numpy as np

from motiondb.body.canonical import JOINTS, LEVELS
from motiondb.numeric.jit import kernel
from motiondb.numeric.resample import interpolate_row

POSTURES = 32
"""A clip's histogram counts this many postures, evenly spread, whatever its length."""
_ROUNDS = 12
_POSTURES_A_DYNEME = 100
"""Clustering more of them costs time, and moves the dynemes no further."""
_SOFTNESS = 0.25
"""Of the usual distance from a posture to its dyneme."""
_BATCH = 512
_PI = np.float32(np.pi)


def bones_of(joints: tuple[int, ...]) -> np.ndarray:
    """The bones that end in `joints`, each named by that joint. None ends in the pelvis."""
    return np.array([joint for joint in joints if joint != JOINTS.index("pelvis")], np.int64)


def postures(samples: np.ndarray, joints: tuple[int, ...]) -> np.ndarray:
    """(POSTURES, 2 × bones) float32 radians from a track's samples: each bone's swing and lean.

    The swing turns about the axis from right to left, so it wraps at ±π. With the poles of the
    two angles at the sides, a hanging limb or an upright trunk is far from either.
    """
    bones = bones_of(joints)
    out = np.empty((POSTURES, 2 * len(bones)), np.float32)
    _angles(samples, bones, out)
    return out


def arcs(postures: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(n, k) float32 from (n, angles) and (k, angles): Σ π − |π − |θ − φ|| over the angles."""
    out = np.empty((len(postures), len(centres)), np.float32)
    _arcs(np.ascontiguousarray(postures, "f4"), np.ascontiguousarray(centres.T, "f4"), out)
    return out


def circular_means(postures: np.ndarray, clusters: np.ndarray, count: int) -> np.ndarray:
    """(count, angles): for each cluster, atan2 of its postures' mean sine and mean cosine."""
    members = (clusters == np.arange(count)[:, None]).astype(np.float32)
    return np.arctan2(members @ np.sin(postures), members @ np.cos(postures))


def angular_kmeans(postures: np.ndarray, count: int) -> np.ndarray:
    """(count, angles) centres, seeded as in k-means++. A centre that loses its postures stays."""
    random = np.random.default_rng(0)
    centres = np.empty((count, postures.shape[1]), np.float32)
    nearest = np.full(len(postures), np.pi * postures.shape[1])
    by_angle = np.array(postures.T, np.float32, order="C")
    distances = np.empty((1, len(postures)), np.float32)
    for i in range(count):
        odds = np.cumsum(nearest**2 + 1e-12)
        centres[i] = postures[odds.searchsorted(random.uniform(0, odds[-1]))]
        _arcs(centres[i : i + 1], by_angle, distances)
        nearest = np.minimum(nearest, distances[0])
    for _ in range(_ROUNDS):
        clusters = arcs(postures, centres).argmin(axis=1)
        used = np.bincount(clusters, minlength=count) > 0
        centres[used] = circular_means(postures, clusters, count)[used]
    return centres


@dataclass(frozen=True)
class Codebook:
    centres: np.ndarray
    """(dynemes, angles)."""
    softness: float
    """A dyneme this much further from a posture than the nearest gets 1/e of its share."""

    @classmethod
    def fit(cls, postures: np.ndarray, count: int) -> "Codebook":
        """From (clips, frames, angles)."""
        pool = postures.reshape(-1, postures.shape[2])
        some = pool[np.random.default_rng(0).permutation(len(pool))[: _POSTURES_A_DYNEME * count]]
        centres = angular_kmeans(some, count)
        usual = float(arcs(some, centres).min(axis=1).mean())
        return cls(centres, _SOFTNESS * max(usual, 0.05 * pool.shape[1]))

    def histograms(self, postures: np.ndarray) -> np.ndarray:
        """(clips, dynemes) uint8 from (clips, frames, angles): 255 × the root of each share.

        Roots make the Euclidean distance between histograms their Hellinger distance.
        """
        clips, frames, angles = postures.shape
        if clips > _BATCH:
            return np.vstack([self.histograms(each) for each in np.array_split(postures, 2)])
        distances = arcs(postures.reshape(-1, angles), self.centres).reshape(clips, frames, -1)
        odds = np.exp((distances.min(axis=2, keepdims=True) - distances) / self.softness)
        shares = (255**2 / frames / odds.sum(axis=2))[:, None] @ odds
        return np.rint(np.sqrt(shares[:, 0])).astype(np.uint8)


@kernel
def _angles(samples: np.ndarray, bones: np.ndarray, out: np.ndarray) -> None:
    pose = np.empty((1, samples.shape[1]), np.float32)
    values = samples.astype(np.float32)
    values[:, :3] = 0  # The pelvis is the origin. Its channels hold its steps.
    for frame in range(len(out)):
        interpolate_row(values, (frame + 0.5) * (len(values) - 1) / len(out), pose, 0)
        for i in range(len(bones)):
            end = bones[i]
            start = end - 1 if end % LEVELS else 0
            x = pose[0, 3 * end] - pose[0, 3 * start]
            y = pose[0, 3 * end + 1] - pose[0, 3 * start + 1]
            z = pose[0, 3 * end + 2] - pose[0, 3 * start + 2]
            if start == 0 and end >= 3 * LEVELS:  # A hip lies on that axis, so its poles are up.
                x, y = y, x
            out[frame, 2 * i] = math.atan2(z, -y)
            out[frame, 2 * i + 1] = math.atan2(x, math.sqrt(y * y + z * z))


@kernel
def _arcs(postures: np.ndarray, by_angle: np.ndarray, out: np.ndarray) -> None:
    for n in range(len(postures)):
        row = out[n]
        for k in range(len(row)):
            row[k] = 0
        for angle in range(len(by_angle)):
            own, others = postures[n, angle], by_angle[angle]
            for k in range(len(row)):
                row[k] += _PI - abs(_PI - abs(own - others[k]))
