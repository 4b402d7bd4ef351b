"""The clips' tracks end to end in memory, in which candidates are found and ranked."""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from motiondb.body.canonical import MIRROR, Body
from motiondb.duplicates.timemap import BONES, WIDTH, channel_mask
from motiondb.features.track import CODE, Track
from motiondb.index import tracks
from motiondb.index.coarse import places
from motiondb.index.snapshot import Snapshot
from motiondb.numeric.jit import kernel
from motiondb.numeric.resample import interpolate_row

TERMS = 4
"""Cosine terms over time that stand for a window. The first is its mean pose."""
_POINTS = 6
_COSINES = np.cos(np.pi * np.outer(np.arange(_POINTS) + 0.5, np.arange(TERMS)) / _POINTS)
_COSINES = (_COSINES * [1, *[2**0.5] * (TERMS - 1)] / (_POINTS * CODE)).astype(np.float32)

_POSE_GAIN = 0.5
"""The weight of the mean pose, which another rig shifts. The movement is scaled to length 1."""
_STILL = 0.1
"""Movement of this size, in leg lengths over all channels, is scaled to half that length."""
_PROBES = 24
_FLOOR = 2.0
"""A channel's variance, in codes, below which it is mostly rounding and noise."""
_APART = 20.0
"""A cap on the mean poses' distance, in squared codes. Without it, other rigs would rank last."""
_BATCH = 4096

_JOINTS, _AXES = np.arange(WIDTH) % BONES, np.arange(WIDTH) // BONES % 3
_CHANNELS = 3 * _JOINTS + _AXES
"""The track's channel for each of the buffer's."""
_USED = (_JOINTS > 0) & (np.arange(WIDTH) < 3 * BONES)
"""The pelvis's path is left out: a copy may run on the spot."""
_MIRROR = BONES * _AXES + np.array(MIRROR)[_JOINTS]
_SIGNS = np.array([_USED, _USED * np.where(_AXES, 1, -1)], np.float32)

CLIP = np.dtype([("first", "i8"), ("samples", "i8"), ("frames", "i8"), ("fps", "f8")])
WINDOW = np.dtype([("row", "i4"), ("start", "f4"), ("span", "f4"), ("mirrored", "?")])
"""A stretch of a clip's body, in frames. Frame n reaches from n to n + 1."""


@dataclass(frozen=True)
class Buffer:
    samples: np.ndarray
    """(n, WIDTH) int8: every joint's x, then every y, then every z."""
    clips: np.ndarray
    """(rows,) CLIP. Only the rows that were asked for are filled."""

    @classmethod
    def load(cls, snapshot: Snapshot, rows: np.ndarray) -> "Buffer":
        extents = tracks.as_extents(snapshot.column(tracks.EXTENTS))
        clips = np.zeros(len(extents), CLIP)
        for name in ("samples", "frames", "fps"):
            clips[name][rows] = extents[name][rows]
        clips["samples"][rows] = clips["samples"][rows].clip(2)
        clips["first"] = clips["samples"].cumsum() - clips["samples"]
        samples = np.zeros((clips["samples"].sum(), WIDTH), np.int8)
        for some in np.array_split(rows, -(-len(rows) // _BATCH)):
            counts = extents["samples"][some].astype(int)
            read = _by_axis(tracks.read(snapshot.txn, some, np.zeros_like(some), counts), counts)
            first = clips["first"][some[0]]
            samples[first : first + len(read)] = read
        return cls(samples, clips)

    def at_rate(self, fps: float, rows: np.ndarray, body_of: Callable[[int], Body]) -> "Buffer":
        """The same, with the frames of these clips taken to be at another rate."""
        clips, pieces, first = self.clips.copy(), [self.samples], len(self.samples)
        for row in rows.tolist():
            track = Track.of(dataclasses.replace(body_of(row), fps=fps))
            pieces.append(_by_axis(track.samples, np.array([len(track.samples)])))
            clips[row] = first, len(pieces[-1]), track.frames, fps
            first += len(pieces[-1])
        return Buffer(np.concatenate(pieces), clips)

    def windows(self, rows: np.ndarray, seconds: float, apart: float) -> np.ndarray:
        """(n,) WINDOW, clip by clip and from end to end, that start `apart` seconds apart at most.

        A clip that is shorter than `seconds` is its own window.
        """
        frames, fps = self.clips["frames"][rows], self.clips["fps"][rows]
        spans = np.minimum(seconds * fps, frames)
        counts = 1 + np.ceil((frames - spans) / (apart * fps) - 1e-6).astype(int)
        windows = np.zeros(counts.sum(), WINDOW)
        windows["row"], windows["span"] = rows.repeat(counts), spans.repeat(counts)
        numbers = places(0 * counts, counts)
        windows["start"] = numbers * ((frames - spans) / np.maximum(counts - 1, 1)).repeat(counts)
        return windows

    def shapes(self, windows: np.ndarray, parts: int) -> np.ndarray:
        """(n, TERMS × WIDTH) float32: each window's pose and movement, on these parts' bits."""
        out = np.empty((len(windows), TERMS * WIDTH), np.float32)
        _shapes(self.samples, self.clips, windows, _SIGNS * channel_mask(parts), out)
        return out

    def match(self, ones: np.ndarray, others: np.ndarray, parts: int) -> np.ndarray:
        """(n, 2) float32, for pairs of windows that are taken to show the same stretch.

        The columns are a cost over the clips' whole overlap, lower for a likelier copy, and the
        shift in frames that fits the other window best.
        """
        out = np.empty((len(ones), 2), np.float32)
        _match(self.samples, self.clips, ones, others, _SIGNS * channel_mask(parts), out)
        return out


def _by_axis(samples: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Tracks of `counts` samples in the buffer's layout. A lone sample is doubled."""
    return samples.take(_CHANNELS, axis=1).repeat(np.where(counts > 1, 1, 2).repeat(counts), axis=0)


@kernel
def _pose(samples: np.ndarray, clip: np.void, frame: float, out: np.ndarray, row: int) -> None:
    """Into `out[row]`: the pose at one of a clip's frames."""
    at = min(max(frame * clip["samples"] / clip["frames"] - 0.5, -0.5), clip["samples"] - 0.5)
    interpolate_row(samples[clip["first"] : clip["first"] + clip["samples"]], at, out, row)


@kernel
def _shapes(
    samples: np.ndarray,
    clips: np.ndarray,
    windows: np.ndarray,
    gains: np.ndarray,
    out: np.ndarray,
) -> None:
    poses, terms = np.empty((_POINTS, WIDTH), np.float32), np.empty((TERMS, WIDTH), np.float32)
    for n in range(len(windows)):
        window = windows[n]
        for point in range(_POINTS):
            frame = window["start"] + window["span"] * (point + 0.5) / _POINTS
            _pose(samples, clips[window["row"]], frame, poses, point)
        for term in range(TERMS):
            for c in range(WIDTH):
                total = np.float32(0)
                for point in range(_POINTS):
                    total += _COSINES[point, term] * poses[point, c]
                terms[term, c] = total
        side = int(window["mirrored"])
        for term in range(TERMS):
            for c in range(WIDTH):
                value = terms[term, _MIRROR[c]] if side else terms[term, c]
                out[n, term * WIDTH + c] = gains[side, c] * value
        square = np.float32(0)
        for c in range(WIDTH, TERMS * WIDTH):
            square += out[n, c] * out[n, c]
        scale = np.float32(1 / (math.sqrt(square) + _STILL))
        for c in range(TERMS * WIDTH):
            out[n, c] *= scale if c >= WIDTH else np.float32(_POSE_GAIN)


@kernel
def _turn(a: np.ndarray, b: np.ndarray, row: int) -> None:
    """Turn a row of `b` to face as that of `a` does. Headings differ where only one clip ends."""
    along, length = np.float32(0), np.float32(1)
    for x in range(BONES):
        along += a[row, x] * b[row, 2 * BONES + x] - a[row, 2 * BONES + x] * b[row, x]
        length += a[row, x] * a[row, x] + a[row, 2 * BONES + x] * a[row, 2 * BONES + x]
    angle = min(max(along / length, np.float32(-0.3)), np.float32(0.3))
    for x in range(BONES):
        b[row, x] += angle * a[row, 2 * BONES + x]
        b[row, 2 * BONES + x] -= angle * a[row, x]


@kernel
def _match(
    samples: np.ndarray,
    clips: np.ndarray,
    ones: np.ndarray,
    others: np.ndarray,
    gains: np.ndarray,
    out: np.ndarray,
) -> None:
    a, b = np.empty((_PROBES, WIDTH), np.float32), np.empty((_PROBES, WIDTH), np.float32)
    work = np.empty((7, WIDTH), np.float32)
    for n in range(len(ones)):
        one, other = clips[ones[n]["row"]], clips[others[n]["row"]]
        scale = others[n]["span"] / ones[n]["span"]
        offset = others[n]["start"] - scale * ones[n]["start"]
        start, stop = (
            max(0.0, -offset / scale),
            min(one["frames"], (other["frames"] - offset) / scale),
        )
        # Whole samples of the one clip, evenly spread in adjacent pairs, which give its speed.
        width = one["frames"] / one["samples"]
        first = min(int(start / width + 0.5), one["samples"] - 2)
        shared = max(min(int(stop / width + 0.5), one["samples"]) - first, 2)
        count, side = min(shared, _PROBES), int(ones[n]["mirrored"])
        for point in range(count):
            at = first + point
            if shared > _PROBES:
                at = first + point % 2 + point // 2 * (shared - 2) // (_PROBES // 2 - 1)
            _pose(samples, other, offset + scale * (at + 0.5) * width, b, point)
            at += one["first"]
            for c in range(WIDTH):
                a[point, c] = samples[at, c]
            for c in range(WIDTH if side else 0):
                a[point, c] = samples[at, _MIRROR[c]]
            for c in range(WIDTH):
                a[point, c] *= gains[side, c]
                b[point, c] *= gains[0, c]
            _turn(a, b, point)
        unlike, apart, shift = _mismatch(a, b, count, work)
        out[n, 0] = math.log(unlike) + 0.25 * math.log(min(apart, _APART)) - 0.5 * math.log(count)
        out[n, 1] = shift * width * scale


@kernel
def _mismatch(
    a: np.ndarray, b: np.ndarray, count: int, work: np.ndarray
) -> tuple[float, float, float]:
    """The share of the movement that differs, the mean poses' squared L2, and the lag."""
    for c in range(WIDTH):
        for row in range(len(work)):
            work[row, c] = 0
    for point in range(count):
        early = min(point - point % 2, count - 2)
        for c in range(WIDTH):
            place = a[point, c] - a[0, c]
            speed = a[early + 1, c] - a[early, c]
            residual = a[point, c] - b[point, c]
            work[0, c] += place
            work[1, c] += place * place
            work[2, c] += residual
            work[3, c] += residual * residual
            work[4, c] += speed
            work[5, c] += speed * speed
            work[6, c] += speed * residual
    share = np.float32(1 / count)
    moved = differs = apart = h = g = np.float32(0)
    for c in range(WIDTH):
        variance = share * (work[1, c] - share * work[0, c] * work[0, c])
        weight = np.float32(1) / (variance + np.float32(10 * _FLOOR))
        moved += weight * variance
        differs += weight * share * (work[3, c] - share * work[2, c] * work[2, c])
        apart += share * share * work[2, c] * work[2, c]
        h += weight * share * (work[5, c] - share * work[4, c] * work[4, c])
        g += weight * share * (work[6, c] - share * work[4, c] * work[2, c])
    lag = min(max(float(g) / (float(h) + 1e-3), -0.7), 0.7)
    left = max(float(differs - 2 * lag * g + lag * lag * h), 0.0)
    return 0.005 + (left + 0.02) / float(moved + 0.2), 1.0 + float(apart), lag
