"""Each clip's track in the store: its samples in chunks, and its stretches of the columns."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from motiondb import catalog, layout
from motiondb.embedding.model import by_view
from motiondb.errors import DamagedError
from motiondb.features.frame import CHANNELS
from motiondb.features.track import SPAN, coarse_features
from motiondb.index import coarse, fingerprints, windows
from motiondb.index.coarse import COARSE
from motiondb.index.columns import Column
from motiondb.index.entry import Entry
from motiondb.index.fingerprints import FINGERPRINTS
from motiondb.index.free_list import FreeList, places
from motiondb.store import Reader, Writer

EXTENT = np.dtype(
    {
        "names": ["place", "fingerprints", "length", "samples", "start", "frames", "fps"],
        "formats": ["<i8", "<i8", "<i4", "<i4", "<i4", "<i4", "<f8"],
    }
)
"""Where a clip's coarse features and fingerprints begin, how many frames it has, and its Track."""
EXTENTS = Column("extents", np.uint8, EXTENT.itemsize)

CHUNK = 66
"""Samples under one key: just under a page."""

Write = Callable[[Column, np.ndarray, np.ndarray | None], None]


def as_extents(rows: np.ndarray) -> np.ndarray:
    """(n,) EXTENT, from rows of the column."""
    return rows.view(EXTENT)[:, 0]


def coarse_lengths(extents: np.ndarray) -> np.ndarray:
    return (extents["samples"].astype(np.int64) + SPAN - 1) // SPAN


def _stretches(extents: np.ndarray) -> list[tuple[Column, bytes, np.ndarray, np.ndarray]]:
    """Each column that has a free list, with that list's key and the clips' starts and lengths."""
    return [
        (COARSE, coarse.FREE_LIST_KEY, extents["place"], coarse_lengths(extents)),
        (FINGERPRINTS, fingerprints.FREE_LIST_KEY, *fingerprints.stretches(extents)),
    ]


def add(txn: Writer, write: Write, rows: np.ndarray, entries: Sequence[Entry]) -> None:
    extents = np.array(
        [(0, 0, len(e.fingerprints), len(e.track.samples), *e.track[1:]) for e in entries], EXTENT
    )
    contents = (
        np.concatenate([coarse_features(entry.track.samples, SPAN) for entry in entries]),
        fingerprints.as_rows([entry.fingerprints for entry in entries]),
    )
    for (column, key, starts, lengths), values in zip(_stretches(extents), contents, strict=True):
        starts[:] = FreeList(txn, key).take(txn, lengths)
        write(column, places(starts, lengths), values)
    for row, entry in zip(rows.tolist(), entries, strict=True):
        for chunk, start in enumerate(range(0, len(entry.track.samples), CHUNK)):
            txn.put(layout.TRACKS, _key(row, chunk), entry.track.samples[start : start + CHUNK])
    if len(slots := windows.slots(extents)):
        codes = by_view(np.concatenate([entry.window_codes for entry in entries]))
        for column, values in zip(windows.CODES.values(), codes, strict=True):
            write(column, slots, values)
    write(EXTENTS, rows, extents[:, None].view(np.uint8))


def remove(txn: Writer, write: Write, rows: np.ndarray) -> None:
    extents = as_extents(EXTENTS.take(txn, rows))
    for row, samples in zip(rows.tolist(), extents["samples"].tolist(), strict=True):
        for chunk in range(-(-samples // CHUNK)):
            txn.delete(layout.TRACKS, _key(row, chunk))
    for column, key, starts, lengths in _stretches(extents):
        write(column, places(starts, lengths), None)
        FreeList(txn, key).give(txn, starts, lengths)
    if len(slots := windows.slots(extents)):
        for column in windows.CODES.values():
            write(column, slots, None)
    write(EXTENTS, rows, None)


def read(txn: Reader, rows: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """(Σ stop − start, CHANNELS) int8: these ranges of the clips' samples, one after another."""
    pieces = []
    for row, start, stop in zip(rows.tolist(), starts.tolist(), stops.tolist(), strict=True):
        chunk, skipped = divmod(start, CHUNK)
        while chunk * CHUNK < stop:
            data = txn.get(layout.TRACKS, _key(row, chunk)) or b""
            pieces.append(data[skipped * CHANNELS : (stop - chunk * CHUNK) * CHANNELS])
            chunk, skipped = chunk + 1, 0
    joined = bytearray().join(pieces)
    if len(joined) != (stops - starts).sum() * CHANNELS:
        raise DamagedError("part of a clip's track is missing; run `motiondb check --repair`")
    return np.frombuffer(joined, np.int8).reshape(-1, CHANNELS)


def whole(txn: Reader, row: int, samples: int) -> np.ndarray:
    """All of one clip's track, which has so many samples."""
    return read(txn, *np.array([[row], [0], [samples]]))


def disagreements(txn: Reader) -> Iterator[str]:
    """Each way in which the tracks and the coarse sequence disagree with the stored clips."""
    clips = {row: record.clip for row, record in catalog.records(txn)}
    extents = as_extents(EXTENTS.load(txn, max(clips, default=-1) + 1))
    sequence = COARSE.load(txn, 0)
    expected = {coarse.FREE_LIST_KEY, fingerprints.FREE_LIST_KEY}
    for row, clip in clips.items():
        place, _, length, samples, start, frames, fps = extents[row].tolist()
        inside = 0 <= start < start + frames <= length == clip.frames
        if not (samples > 0 and inside and fps == clip.fps):
            yield f"the track of {clip.name!r} is not of its frames"
            continue
        expected.update(_key(row, chunk) for chunk in range(-(-samples // CHUNK)))
        try:
            track = whole(txn, row, samples)
        except DamagedError:
            yield f"part of the track of {clip.name!r} is missing"
            continue
        if not windows.agree(txn, extents[[row]], track):
            yield f"the windows' codes disagree with the track of {clip.name!r}"
        rows = coarse_features(track, SPAN)
        found = sequence[place : place + len(rows)]
        if not np.array_equal(found, rows[: len(found)]) or rows[len(found) :].any():
            yield f"the coarse sequence disagrees with the track of {clip.name!r}"

    strays = {int.from_bytes(key[:4]) for key in {*txn.keys(layout.TRACKS)} - expected}
    for row in sorted(strays | set(np.flatnonzero(extents["samples"]).tolist()) - clips.keys()):
        yield f"row {row} has a piece of track that belongs to no clip"
    if windows.have_strays(txn, extents):
        yield "a window's code belongs to no clip"
    for column, key, starts, lengths in _stretches(extents[extents["samples"] > 0]):
        values = sequence if column is COARSE else column.load(txn, 0)
        for fault in FreeList(txn, key).faults(starts, lengths, values):
            yield f"the column {column.name!r} has {fault}"


def _key(row: int, chunk: int) -> bytes:
    return (row << 32 | chunk).to_bytes(8)
