"""The stored frames that the query was cut from: fingerprints propose, and positions decide."""

from typing import NamedTuple

import numpy as np

from motiondb import catalog
from motiondb.body.skeleton import lengths
from motiondb.features.fingerprint import ORIGIN, TOLERANCE, fingerprints
from motiondb.features.track import CODE
from motiondb.find.proposals import Proposal
from motiondb.find.query import Query
from motiondb.find.takes import Takes
from motiondb.index import tracks
from motiondb.index.fingerprints import FRAMES
from motiondb.index.snapshot import Snapshot
from motiondb.motion import Motion
from motiondb.numeric.jit import kernel
from motiondb.numeric.topk import offer

_MATCHES, _CUTS = 256, 16
"""The most of each. More than one come from duplicates, loops and frozen poses."""
_COMPARED = 32
"""Frames whose positions are compared."""
_MOST_ERROR = 1e-4
"""Of any point, over the size of the cut."""
_MOST_TILT = 0.15
"""Leg lengths by which the median joint's height may differ from the track's."""
_TILE = 256


class Cut(NamedTuple):
    proposal: Proposal
    frames: tuple[int, int]
    """Of the clip's body."""


def sources(
    snapshot: Snapshot, query: Motion, encoded: list[Query], allowed: list[np.ndarray]
) -> list[Cut]:
    """Where takes have the query's very frames, or every nth of them; the closest first.

    `allowed` has the clips for the query, and then for its mirror image if that is sought.
    """
    if not (candidates := _candidates(snapshot, query, np.any(allowed, axis=0))):
        return []
    body, extents, found = query.body, Takes.of(snapshot).extents, []
    kept = body.start + np.unique(np.linspace(0, len(body.joints) - 1, _COMPARED).astype(int))
    images = [_distances(query.mirrored() if n else query, kept) for n in range(len(allowed))]
    takes = {row: catalog.motion_in_place(snapshot.txn, row) for row in {c[0] for c in candidates}}
    for row, start, step in candidates:
        stored, extent = _distances(takes[row], start + step * kept), extents[row]
        for number, asked in enumerate(images):
            error = np.abs(asked - stored).max() if asked.shape == stored.shape else np.inf
            ends = start + step * np.add(body.start, [0, len(body.joints)]) - extent["start"]
            first, stop = ends.clip(0, extent["frames"]).tolist()
            if allowed[number][row] and error < _MOST_ERROR and first < stop:
                rate = extent["samples"] / extent["frames"]
                proposal = Proposal(row, int(first * rate), int((stop - 0.5) * rate) + 1, number)
                if _same_way_up(snapshot, proposal, encoded[number]):
                    found.append((error, Cut(proposal, (first, stop))))
    return [cut for _, cut in sorted(found, key=lambda pair: pair[0])[:_CUTS]]


def _candidates(
    snapshot: Snapshot, query: Motion, allowed: np.ndarray
) -> list[tuple[int, int, int]]:
    """Row, first frame and step. Of equal matches, the one that the query's name gives is first."""
    extents = Takes.of(snapshot).extents
    ratios = extents["fps"] / query.fps if len(query) > 1 else np.ones(len(extents))
    steps = np.rint(ratios).astype(np.int64)
    counts = extents["length"] - (len(query) - 1) * steps
    fitting = (np.abs(ratios - steps) < 1e-3 * steps) & (counts > 0)
    rows = np.flatnonzero(fitting & allowed)
    starts, counts = np.zeros_like(rows), counts[rows]
    if (named := catalog.find(snapshot.txn, query.name)) is not None and named in rows:
        start = query.first_frame - catalog.record(snapshot.txn, named).clip.first_frame
        if 0 <= start < counts[rows.searchsorted(named)]:
            rows, starts, counts = np.r_[named, rows], np.r_[start, starts], np.r_[1, counts]

    asked = fingerprints(query.positions)
    order = np.argsort(~np.diff(asked, axis=0, prepend=asked[:1]).any(axis=1), kind="stable")
    stored = Takes.of(snapshot).fingerprints(snapshot)
    origins = extents["fingerprints"][rows] * FRAMES + starts
    matches = _match(stored, origins, counts, steps[rows], asked, order)
    places = (divmod(each, 1 << 32) for each in matches.tolist() if each >= 0)
    return [(int(rows[n]), int(starts[n]) + at, int(steps[rows[n]])) for n, at in places]


def _distances(motion: Motion, frames: np.ndarray) -> np.ndarray:
    """From the points, in order of name, to their centre in all `frames`, over the mean of those.

    No change of units or axes alters them, but a mirror image and steps on the spot do. A gap is 0.
    Points that are never seen are left out, and spaces in names ignored, as some files lose them.
    """
    order = np.argsort([name.replace(" ", "_") for name in motion.points], kind="stable")
    points = motion.positions[frames][:, order].astype(float)
    points[np.abs(points).sum(axis=2) <= ORIGIN] = np.nan
    points = points[:, ~np.isnan(points[..., 0]).all(axis=0)]
    distances = lengths(points - np.nanmean(points, axis=(0, 1)))
    return np.asarray(np.nan_to_num(distances / np.nanmean(distances)))


def _same_way_up(snapshot: Snapshot, proposal: Proposal, query: Query) -> bool:
    """Fingerprints and distances are also those of the same points laid on their side."""
    stored = tracks.read(snapshot.txn, *np.array(proposal[:3])[:, None])
    one, other = (each[:, 4:-1:3].mean(axis=0) / CODE for each in (stored, query.samples))
    apart = np.abs(one - other)[(one != 0) & (other != 0)]  # A part that is lacking is 0.
    return bool(2 * np.sum(apart > _MOST_TILT) <= len(apart))


@kernel
def _match(
    stored: np.ndarray,
    origins: np.ndarray,
    counts: np.ndarray,
    steps: np.ndarray,
    asked: np.ndarray,
    order: np.ndarray,
) -> np.ndarray:
    """n × 2³² + t, or −1, for the best starts t < `counts[n]` from each of the `origins`.

    Frames are compared in `order`, those that move first, so that most starts fail soon.
    """
    errors, found = np.full(_MATCHES, TOLERANCE + 1), np.full(_MATCHES, -1)
    low_a, low_b = asked[order[0], 0] - TOLERANCE, asked[order[0], 1] - TOLERANCE
    for n in range(len(origins)):
        for first in range(0, counts[n], _TILE):
            size, near = min(_TILE, counts[n] - first), False
            tile = stored[2 * (origins[n] + first + order[0] * steps[n]) :]
            for t in range(size):  # A quick, vectorised filter.
                a, b = tile[np.uint64(2 * t)] - low_a, tile[np.uint64(2 * t + 1)] - low_b
                near |= bool(max(np.uint16(a), np.uint16(b)) <= 2 * TOLERANCE)
            for t in range(first, first + size * near):
                error = 0
                for frame in order:
                    at = 2 * (origins[n] + t + frame * steps[n])
                    for k in range(2):
                        error = max(error, abs(int(np.int16(stored[at + k] - asked[frame, k]))))
                    if error >= errors[-1]:
                        break
                offer(errors, found, _MATCHES - 1, error, n << 32 | t)
    return found
