"""The clips' tracks end to end in memory, in which candidates are found and ranked."""

import math
from collections.abc import Iterable

import numpy as np

from motiondb.body.canonical import LEVELS
from motiondb.features.descriptor import MIRROR_CHANNELS, MIRROR_SIGNS
from motiondb.features.frame import CHANNELS, PADDED, TURN
from motiondb.features.track import CODE
from motiondb.index.free_list import places
from motiondb.numeric.jit import kernel

CLIP = np.dtype(
    [
        ("row", "i8"),
        ("parts", "i8"),
        ("frames", "i8"),
        ("fps", "f8"),
        ("samples", "i8"),
        ("first", "i8"),
    ]
)
"""A stored clip, taken to be at some rate. Its samples start at `first` in the buffer."""
WINDOW = np.dtype([("clip", "i4"), ("start", "f4"), ("span", "f4"), ("mirrored", "?")])
"""A stretch of a clip's body, in frames. Frame n reaches from n to n + 1."""

_POINTS, _TERMS = 6, 4
"""A window is sampled at this many points, and kept as this many cosine terms over time."""
_COSINES = np.cos(np.pi * np.outer(np.arange(_TERMS), np.arange(_POINTS) + 0.5) / _POINTS)
_COSINES = (_COSINES * [[0.5], *[[2**0.5]] * (_TERMS - 1)] / (_POINTS * CODE)).astype(np.float32)
"""The first term is half the mean pose, which counts for less because another rig shifts it."""
_STILL = 0.1
"""A window's movement is scaled to length 1; one of this size, in leg lengths, to half of that."""
_PROBES = 12
_NOISE = 20.0
"""A channel's variance, in squared codes, below which it counts for little."""
_APART = 20.0
"""A cap on the mean poses' distance, in squared codes. Without it, other rigs would rank last."""


class Buffer:
    def __init__(self, clips: np.ndarray, tracks: Iterable[np.ndarray]) -> None:
        """`clips` is (n,) CLIP, and `tracks` gives their samples in any number of pieces."""
        self.clips, first = clips, 0
        clips["first"] = clips["samples"].cumsum() - clips["samples"]
        self.samples = np.zeros((clips["samples"].sum(), 2, PADDED), np.int8)
        """Each as it is, and mirrored."""
        for piece in tracks:
            own = self.samples[first : first + len(piece), :, :CHANNELS]
            own[:, 0], own[:, 1] = piece, piece[:, MIRROR_CHANNELS] * MIRROR_SIGNS
            first += len(piece)

    def windows(self, clips: np.ndarray, seconds: float, apart: float) -> np.ndarray:
        """(n,) WINDOW, clip by clip and from end to end, that start `apart` seconds apart at most.

        A clip that is shorter than `seconds` is its own window.
        """
        frames, fps = self.clips["frames"][clips], self.clips["fps"][clips]
        spans = np.minimum(seconds * fps, frames)
        counts = 1 + np.ceil((frames - spans) / (apart * fps) - 1e-6).astype(int)
        windows = np.zeros(counts.sum(), WINDOW)
        windows["clip"], windows["span"] = clips.repeat(counts), spans.repeat(counts)
        numbers = places(0 * counts, counts)
        windows["start"] = numbers * ((frames - spans) / np.maximum(counts - 1, 1)).repeat(counts)
        return windows

    def shapes(self, windows: np.ndarray, parts: int) -> np.ndarray:
        """(n, d) float32: each window's pose and movement, on the parts with these bits."""
        poses = np.empty((len(windows), _POINTS, PADDED), np.float32)
        _sample(self.samples, self.clips, windows, _gains(parts), poses)
        shapes = (_COSINES @ poses).reshape(len(windows), -1)
        moves = shapes[:, PADDED:]
        moves /= np.sqrt(np.einsum("ij,ij->i", moves, moves))[:, None] + _STILL
        return shapes

    def match(self, ones: np.ndarray, others: np.ndarray, parts: int) -> np.ndarray:
        """(n, 2) float32, for pairs of windows that are taken to show the same stretch.

        The columns are a cost over the clips' whole overlap, lower for a likelier copy, and the
        shift in frames that fits the other window best.
        """
        out = np.empty((len(ones), 2), np.float32)
        _match(self.samples, self.clips, ones, others, _gains(parts), out)
        return out


def _gains(parts: int) -> np.ndarray:
    """(PADDED,): 1 for the parts' channels. The path is left out: a copy may run on the spot."""
    channels = np.arange(PADDED)
    return ((channels >= 3) * (parts >> channels // (3 * LEVELS) & 1)).astype(np.float32)


@kernel
def _pose(
    samples: np.ndarray, clip: np.void, frame: float, side: int, gains: np.ndarray, out: np.ndarray
) -> None:
    """Into `out`: the pose at one of a clip's frames, mirrored if `side` is 1."""
    count = clip["samples"]
    at = min(max(frame * count / clip["frames"] - 0.5, -0.5), count - 0.5)
    before = max(min(int(at), count - 2), 0)
    early, late = clip["first"] + before, clip["first"] + min(before + 1, count - 1)
    share = np.float32(at - before)
    for c in range(PADDED):
        mixed = (np.float32(1) - share) * samples[early, side, c] + share * samples[late, side, c]
        out[c] = gains[c] * mixed


@kernel
def _sample(
    samples: np.ndarray, clips: np.ndarray, windows: np.ndarray, gains: np.ndarray, out: np.ndarray
) -> None:
    for n, point in np.ndindex(out.shape[:2]):
        window = windows[n]
        frame = window["start"] + window["span"] * (point + 0.5) / _POINTS
        _pose(samples, clips[window["clip"]], frame, int(window["mirrored"]), gains, out[n, point])


@kernel
def _match(
    samples: np.ndarray,
    clips: np.ndarray,
    ones: np.ndarray,
    others: np.ndarray,
    gains: np.ndarray,
    out: np.ndarray,
) -> None:
    a, b = np.empty((2 * _PROBES, PADDED), np.float32), np.empty((2 * _PROBES, PADDED), np.float32)
    sums = np.empty((7, PADDED), np.float32)
    for n in range(len(ones)):
        one, other = clips[ones[n]["clip"]], clips[others[n]["clip"]]
        scale = others[n]["span"] / ones[n]["span"]
        offset = others[n]["start"] - scale * ones[n]["start"]
        start = max(0.0, -offset / scale)
        stop = min(one["frames"], (other["frames"] - offset) / scale)
        # Whole samples of the one clip, evenly spread in adjacent pairs, which give its speed.
        width = one["frames"] / one["samples"]
        first = min(int(start / width + 0.5), one["samples"] - 2)
        shared = max(min(int(stop / width + 0.5), one["samples"]) - first, 2)
        pairs, side = min((shared + 1) // 2, _PROBES), int(ones[n]["mirrored"])
        for point in range(2 * pairs):
            sample = first + point // 2 * (shared - 2) // max(pairs - 1, 1) + point % 2
            frame = (sample + 0.5) * width
            _pose(samples, one, frame, side, gains, a[point])
            _pose(samples, other, offset + scale * frame, 0 * side, gains, b[point])
            _turn(a[point], b[point])
        unlike, apart, lag = _mismatch(a[: 2 * pairs], b, sums)
        out[n, 0] = math.log(unlike * math.sqrt(min(apart, _APART) / (2 * pairs)))
        out[n, 1] = lag * width * scale


@kernel
def _turn(a: np.ndarray, b: np.ndarray) -> None:
    """Turn the pose `b` to face as `a` does. Headings differ where only one clip ends."""
    along, length = np.float32(0), np.float32(1)
    for x in range(0, TURN, 3):
        along += a[x] * b[x + 2] - a[x + 2] * b[x]
        length += a[x] ** 2 + a[x + 2] ** 2
    angle = min(max(along / length, np.float32(-0.3)), np.float32(0.3))
    for x in range(0, TURN, 3):
        b[x], b[x + 2] = b[x] + angle * a[x + 2], b[x + 2] - angle * a[x]


@kernel
def _mismatch(a: np.ndarray, b: np.ndarray, sums: np.ndarray) -> tuple[float, float, float]:
    """The share of the movement that differs at the best lag, the mean poses' L2², that lag."""
    for row, c in np.ndindex(7, PADDED):
        sums[row, c] = 0
    for point in range(len(a)):
        early = point - point % 2
        for c in range(PADDED):
            place, residual = a[point, c] - a[0, c], a[point, c] - b[point, c]
            speed = a[early + 1, c] - a[early, c]
            sums[0, c] += place
            sums[1, c] += place * place
            sums[2, c] += residual
            sums[3, c] += residual * residual
            sums[4, c] += speed
            sums[5, c] += speed * speed
            sums[6, c] += speed * residual
    share = np.float32(1 / len(a))
    moved = differs = apart = h = g = np.float32(0)
    for c in range(PADDED):
        variance = share * (sums[1, c] - share * sums[0, c] ** 2)
        weight = np.float32(1) / (variance + np.float32(_NOISE))
        moved += weight * variance
        differs += weight * share * (sums[3, c] - share * sums[2, c] ** 2)
        apart += (share * sums[2, c]) ** 2
        h += weight * share * (sums[5, c] - share * sums[4, c] ** 2)
        g += weight * share * (sums[6, c] - share * sums[4, c] * sums[2, c])
    lag = min(max(float(g) / (float(h) + 1e-3), -0.7), 0.7)
    left = max(float(differs - 2 * lag * g + lag * lag * h), 0.0)
    return 0.005 + (left + 0.02) / float(moved + 0.2), 1.0 + float(apart), lag
