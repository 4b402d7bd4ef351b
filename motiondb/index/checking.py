"""Whether the index agrees with the clips. `check` knows the index only through this module."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from motiondb import layout
from motiondb.body.canonical import PARTS
from motiondb.body.selection import have, select
from motiondb.catalog import Clip
from motiondb.features.fingerprint import TOLERANCE
from motiondb.features.points import SCALE
from motiondb.features.track import Track
from motiondb.index import fields, fingerprints, forest, ivf, state, tracks
from motiondb.index.descriptors import gather
from motiondb.index.entry import CODES, COLUMNS, LISTS, POINTS, PRESENT, Entry, encode
from motiondb.index.tree import AXIS, HIGH, LEAF, LOW, SIZE, UNUSED, Tree
from motiondb.index.windows import ROUNDING
from motiondb.store import Reader, pack

Clips = Mapping[int, Clip]
"""By row, in order."""

# Another machine may round differently. These tolerances allow for that and no more.
_DISTANCE, _POINT = 0.02, SCALE // 500


def _of_fields(txn: Reader, clips: Clips) -> Iterator[str]:
    expected: dict[str, dict[int, bytes]] = defaultdict(dict)
    for row, clip in clips.items():
        for key, value in clip.fields.items():
            expected[key][row] = _spelling(value)
    for key in sorted({*expected, *fields.keys(txn)}):
        stored = {row: _spelling(value) for row, value in fields.items(txn, key)}
        for row in sorted({row for row, _ in stored.items() ^ expected[key].items()}):
            yield f"filters have the wrong {key!r} for {_called(clips, row)}"


def _spelling(value: object) -> bytes:
    """Tells True from 1, but not 1.0 from 1, as filters do."""
    return pack(float(value) if type(value) is int else value)


def _of_rows(txn: Reader, clips: Clips) -> Iterator[str]:
    """Nothing may be left in a row that holds no clip."""
    rows = max(clips, default=-1) + 1
    if state.load(txn).rows < rows:
        yield "the index has fewer rows than there are clips"
    strays = {int.from_bytes(key) for key in txn.keys(layout.DESCRIPTORS)}
    for column in COLUMNS:
        strays.update(np.flatnonzero(column.load(txn, rows).any(axis=1)).tolist())
    for row in sorted(strays - clips.keys()):
        yield f"row {row} has features, but no clip"


def of_entries(txn: Reader, clips: Clips, entries: Sequence[Entry]) -> Iterator[str]:
    """Compare what is stored for some clips with `entries`, their features worked out again."""
    rows = np.array(list(clips))
    descriptors = gather(txn, rows)
    present = PRESENT.take(txn, rows)[:, 0]
    points = np.stack([column.take(txn, rows) for column in POINTS], axis=1)
    extents = tracks.as_extents(tracks.EXTENTS.take(txn, rows))
    codes = [column.take(txn, rows) for column in CODES.values()]
    listed = np.ones(len(rows), bool)
    for (view, column), own in zip(LISTS.items(), codes, strict=True) if present.any() else ():
        listed &= (column.take(txn, rows) == ivf.assign(txn, view, own))[:, 0]
    code_errors = _difference(encode(entries), np.hstack(codes)).max(axis=1)
    for i, ((row, clip), entry) in enumerate(zip(clips.items(), entries, strict=True)):
        agreeing = {
            "parts": entry.parts == present[i],
            "descriptor": _same_descriptor(entry.descriptor, descriptors[i], clip.parts),
            "feature points": _difference(entry.points, points[i]).max() <= _POINT,
            "embedding": code_errors[i] <= ROUNDING,
            "inverted lists": listed[i] or not present[i],
            "track": _same_track(txn, row, entry.track, extents[i]),
            "fingerprints": _same_fingerprints(txn, entry.fingerprints, extents[i]),
        }
        if wrong := [what for what, agrees in agreeing.items() if not agrees]:
            yield f"the index has the wrong {', '.join(wrong)} for {clip.name!r}"


def _difference(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    return np.abs(these.astype(np.int32) - those)


def _same_descriptor(anew: np.ndarray, stored: np.ndarray, parts: list[str]) -> bool:
    from motiondb.features.dtw import distances

    return np.array_equal(anew, stored) or all(
        distances(anew, stored[None], select(part))[0][0] <= _DISTANCE for part in parts
    )


def _same_track(txn: Reader, row: int, track: Track, extent: np.ndarray) -> bool:
    shape = len(track.samples), track.start, track.frames
    if shape != (extent["samples"], extent["start"], extent["frames"]):
        return False
    stored = tracks.whole(txn, row, len(track.samples))
    return _difference(track.samples, stored).max() <= ROUNDING


def _same_fingerprints(txn: Reader, anew: np.ndarray, extent: np.ndarray) -> bool:
    return (
        len(anew) == extent["length"]
        and np.abs(fingerprints.read(txn, extent) - anew, dtype=np.int32).max() <= TOLERANCE
    )


def _of_trees(txn: Reader, clips: Clips) -> Iterator[str]:
    """Each clip must be a member of exactly the groups that its feature point reaches."""
    present = PRESENT.load(txn, 0)[:, 0]
    listed = txn.count(layout.MEMBERS)
    for number, part in enumerate(PARTS) if present.any() else ():
        tree, called = forest.load(txn, number), f"the {part} tree"
        if not _is_tree(tree, POINTS[number].width):
            yield f"{called} is malformed"
            continue
        rows = np.flatnonzero(have(present, (part,)))
        leaves, which = tree.route(POINTS[number].take(txn, rows), tree.extension)
        expected = leaves.astype(np.int64) << 32 | rows[which]
        stored, sizes = [np.empty(0, np.int64)], np.zeros(len(tree.regions), np.int64)
        for leaf in tree.leaves.tolist():
            for first, offsets in forest.spans(txn, number, leaf):
                stored.append((leaf << 32) + first + offsets.astype(np.int64))
                sizes[leaf] += len(offsets)
                listed -= 1
        misplaced = np.setxor1d(expected, np.concatenate(stored))
        for row in np.unique(misplaced % 2**32).tolist():
            yield f"{called} has {_called(clips, row)} in the wrong groups"
        if tree.count != len(rows) or not np.array_equal(sizes, tree.regions[:, SIZE]):
            yield f"{called} miscounts its clips or its groups' members"
        if len(tree.leaves) > 1 and tree.copies > forest.MOST_COPIES * tree.count:
            yield f"{called} holds over {forest.MOST_COPIES} copies of each clip"
        if (tree.extension < tree.tolerance).any():
            yield f"{called} extends its groups less far than its tolerances"
    if listed:
        yield "members are listed for a group that is in no tree"


def _is_tree(tree: Tree, width: int) -> bool:
    """Whether it is safe to route through: each region in use but the root has one parent."""
    axes = tree.regions[:, AXIS]
    children = np.sort(tree.regions[axes >= 0][:, [LOW, HIGH]], axis=None)
    return (
        tree.extension.shape == tree.tolerance.shape == (width,)
        and bool(((axes == LEAF) | (axes == UNUSED) | ((axes >= 0) & (axes < width))).all())
        and np.array_equal(np.append(0, children), np.flatnonzero(axes != UNUSED))
    )


def _called(clips: Clips, row: int) -> str:
    return repr(clips[row].name) if row in clips else f"the vacant row {row}"


CHECKS: dict[str, Callable[[Reader, Clips], Iterator[str]]] = {
    "the filters' values": _of_fields,
    "the index's rows": _of_rows,
    "the trees": _of_trees,
    "the tracks": lambda txn, _: tracks.disagreements(txn),
}
"""The checks that need no motions, by what they read. Each yields a line for each problem."""
