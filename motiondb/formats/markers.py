"""What the marker formats have in common: gaps, repeated labels, stated units and events."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from motiondb.body.coordinates import clean_units, unit_name
from motiondb.errors import FormatError, MotionError
from motiondb.formats import text
from motiondb.formats.recording import Recording
from motiondb.motion import Event, Motion

_OUTPUT = re.compile(r"[a-z](Angles?|Force|Moment|Power|GRF|ReactionForce|ReactionMoment)$")
_SIDE = re.compile(
    r"""(?:(?<![a-z])|(?-i:(?<=[a-z])(?=[A-Z]))) (left|right)
    | (?<![a-z]) e? ([lr]) (?=[\W_]|(?:hs|fs|ic|fc|to|fo|ms|on|off)(?![a-z]))
    | [\W_] ([lr]) $""",
    re.IGNORECASE | re.VERBOSE,
)
_ROOT = re.compile(r"pelvis|root|hips?|mid.?hips?|hip.?cent..|spine.?base", re.IGNORECASE)
_MOST_CHANGE = 0.14  # of a distance between markers, from one frame to the next
_NEAR_ZERO = 1e-30
ONLY_OUTPUTS = "it holds no markers, only model outputs; export its trajectories"
VISIBLE, CONFIDENT = 0.5, 0.3
"""The least visibility, and the least confidence, of a point that is no gap."""


def unseen(confidences: np.ndarray, least: float | np.ndarray) -> np.ndarray:
    """Where confidences, which may be percentages, are too low. Only zeros were never filled in."""
    given = confidences[confidences > 0]
    scale = 0 if not len(given) else 100 if np.median(given) > 10 else 1
    return confidences < least * scale


def clean(recording: Recording) -> Recording:
    """Make 0,0,0 a gap, leave out model outputs, and resolve repeated labels.

    A pelvis that never leaves 0,0,0 is no gap: it is the origin of the other joints.
    """
    positions, names = recording.positions, recording.points
    x, y, z = positions[..., 0], positions[..., 1], positions[..., 2]
    zero = (x == 0) & (y == 0) & (z == 0)
    for point in np.flatnonzero(zero.all(axis=0)):
        zero[:, point] = not _ROOT.fullmatch(names[point].rpartition(":")[2])
    gaps = zero | np.isnan(x) | np.isnan(y) | np.isnan(z)
    positions[gaps] = np.nan
    empty = gaps.all(axis=0)
    filled = {name for name, lost in zip(names, empty, strict=True) if not lost}
    kept = [
        point
        for point, name in enumerate(names)
        if not _OUTPUT.search(name) and not (empty[point] and name in filled)
    ]
    if not kept:
        raise FormatError(ONLY_OUTPUTS)
    if len(kept) < len(names):
        recording = recording.keep(kept)
    units = _credible(recording.units, recording.positions)
    return replace(recording, units=units, points=_unlabel_strays(recording))


def _unlabel_strays(recording: Recording) -> tuple[str, ...]:
    """The names, with `*n` for a copy of a repeated label that does not move with the body.

    A marker on the body lies near others, and keeps its distance to some that move. Copies that do
    so about equally, such as a knee's two markers whose labels were cut short, keep their name.
    """
    names, counts = list(recording.points), Counter(recording.points)
    unique = [n for n, name in enumerate(names) if counts[name] == 1 and not name.startswith("*")]
    if len(counts) == len(names) or 2 * len(unique) < max(len(counts), 6):
        return recording.points  # where most labels repeat, they are several people's
    sample = recording.positions[:: -(-len(recording.positions) // 64)].astype(np.float64)
    others = sample[:, unique[:: -(-len(unique) // 64)]]
    travel = np.nan_to_num(np.linalg.norm(_spread(others), axis=1))
    moving = travel >= np.quantile(travel, 0.75) / 4
    for name in (name for name, count in counts.items() if count > 1):
        copies = np.flatnonzero([other == name for other in names])
        distances = np.linalg.norm(sample[:, copies, None] - others[:, None], axis=3)
        drift = np.sort(_spread(distances[..., moving]))[:, :2].mean(axis=1)  # NaN sorts last
        apart = np.sort(_quantile(distances, 0.5, 5))[:, :3].mean(axis=1)
        cost = (drift + np.fmin.reduce(apart) / 50) * apart
        own = np.nan_to_num(np.linalg.norm(_spread(sample[:, copies]), axis=1))
        # A reflection in the room stands still while a copy close to the body moves.
        cost[10 * own < own[apart <= 2.5 * np.fmin.reduce(apart)].max(initial=0)] = np.inf
        steady = cost <= 2 * np.fmin.reduce(cost)
        seen = np.isfinite(sample[:, copies, 0]).sum(axis=0) * steady
        for point in copies[2 * seen < seen.max()]:
            names[point] = f"*{point + 1}"
    return tuple(names)


def _quantile(values: np.ndarray, share: float, fewest: int) -> np.ndarray:
    """Along the first axis, ignoring NaN; NaN for under `fewest`. `np.nanquantile` is too slow."""
    seen = np.count_nonzero(~np.isnan(values), axis=0)
    found = np.take_along_axis(np.sort(values, axis=0), (seen[None] * share).astype(int), axis=0)
    return np.where(seen >= fewest, found[0], np.nan)


def _spread(values: np.ndarray) -> np.ndarray:
    return _quantile(values, 0.95, 5) - _quantile(values, 0.05, 5)


def _credible(stated: str | None, positions: np.ndarray) -> str | None:
    """The stated unit, unless it is unknown or absurd: some writers say mm whatever they hold."""
    try:
        metres = clean_units(stated or "")
    except MotionError:
        return None
    sample = positions[:: max(1, len(positions) // 12)].astype(np.float64)
    spans = np.fmax.reduce(sample, axis=1) - np.fmin.reduce(sample, axis=1)
    spans = spans.max(axis=1)[(spans > 0).any(axis=1)]
    absurd = len(spans) and not 0.02 <= np.median(spans) * metres <= 100
    return None if absurd else unit_name(metres)


def writable(motion: Motion) -> np.ndarray:
    """The positions, with any joint at exactly 0,0,0 nudged, so that it is not read as a gap."""
    if motion.skeleton is None:
        return motion.positions
    positions = motion.positions.copy()
    positions[~positions.any(axis=2), 0] = _NEAR_ZERO
    return positions


def event(frame: int, label: str, context: str = "") -> Event:
    """An event whose side comes from its context (`Left`) or else its label (`LHS`, `HS_R`)."""
    found = _SIDE.search(context) or _SIDE.search(label)
    initial = found[found.lastindex or 0][0].lower() if found else ""
    return Event(frame, label or context, {"l": "left", "r": "right"}.get(initial, ""))


def timed_events(
    rows: Iterable[tuple[float | None, str, str, str]], fps: float | None, first_frame: int
) -> list[tuple[Event, str]]:
    """From each event's seconds, label, context and person. Frame 1 of the trial is at 0 s."""
    return [
        (event(round(seconds * fps) - max(first_frame - 1, 0), label, context), whose)
        for seconds, label, context, whose in rows
        if fps and seconds is not None and abs(seconds * fps) < 1e15
    ]


def check_rigid(positions: np.ndarray, names: Sequence[str]) -> None:
    """Refuse markers that change places from frame to frame.

    On a body a marker has two neighbours whose distances hardly change between frames: by a few
    percent if the system is noisy. Among scrambled markers even the steadiest change by a third.
    Quartiles over frames and over markers make the test blind to gaps, swaps and stray markers.
    """
    labelled = np.array([not name.startswith("*") for name in names])
    points = np.flatnonzero(labelled & ~np.isnan(positions[:, :, 0]).all(axis=0))
    points = points[:: -(-len(points) // 48) or 1]
    shown = np.count_nonzero(~np.isnan(positions[:, points, 0]), axis=1)
    frames = np.flatnonzero(np.minimum(shown[:-1], shown[1:]) >= 4)
    frames = frames[:: -(-len(frames) // 48) or 1]
    if len(frames) < 8:
        return
    pairs = positions[np.stack([frames, frames + 1])[..., None], points].astype(np.float64)
    before, after = np.sqrt(
        sum((c[..., None] - c[..., None, :]) ** 2 for c in np.moveaxis(pairs, 3, 0))
    )
    change = _quantile(2 * np.abs(after - before) / (after + before), 0.75, 8)
    steadiest = np.sort(change, axis=1)[:, 1]
    steadiest = steadiest[np.isfinite(steadiest)]
    if len(steadiest) >= 4 and np.quantile(steadiest, 0.25) > _MOST_CHANGE:
        raise FormatError(
            "the markers are scrambled: no two keep their distance from one frame to the next; "
            "export the trial again, labelled, as C3D or TRC"
        )


def timed_rows(motion: Motion, delimiter: str) -> Iterator[str]:
    """For each frame: its number, its time on the trial's clock, and every point's x, y and z."""
    rows = text.rows(writable(motion).reshape(len(motion), -1), delimiter)
    for index, row in enumerate(rows):
        seconds = (max(motion.first_frame - 1, 0) + index) / motion.fps
        yield delimiter.join((str(motion.first_frame + index), f"{seconds:.9f}", row))
