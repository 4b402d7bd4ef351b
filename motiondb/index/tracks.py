"""Each clip's track in the store: its samples in chunks, coarse features and windows' codes."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from motiondb import catalog, layout
from motiondb.embedding.model import by_view
from motiondb.errors import DamagedError
from motiondb.features.frame import CHANNELS
from motiondb.features.track import SPAN, Track, coarse_features
from motiondb.index import windows
from motiondb.index.coarse import COARSE, ENDLESS, FREE_LIST_KEY, FreeList, places
from motiondb.index.columns import Column
from motiondb.store import Reader, Writer

EXTENT = np.dtype(
    [("place", "<i8"), ("samples", "<i4"), ("start", "<i4"), ("frames", "<i4"), ("fps", "<f8")]
)
"""A clip's place in the coarse sequence, its number of samples, and the rest of its Track."""
EXTENTS = Column("extents", np.uint8, EXTENT.itemsize)

CHUNK = 66
"""Samples under one key: just under a page."""

Write = Callable[[Column, np.ndarray, np.ndarray | None], None]


def as_extents(rows: np.ndarray) -> np.ndarray:
    """(n,) EXTENT, from rows of the column."""
    return rows.view(EXTENT)[:, 0]


def coarse_lengths(extents: np.ndarray) -> np.ndarray:
    return (extents["samples"].astype(np.int64) + SPAN - 1) // SPAN


def add(
    txn: Writer, write: Write, rows: np.ndarray, tracks: Sequence[Track], window_codes: np.ndarray
) -> None:
    free = FreeList(txn)
    extents = np.array([(0, len(t.samples), t.start, t.frames, t.fps) for t in tracks], EXTENT)
    extents["place"] = [*map(free.take, coarse_lengths(extents).tolist())]
    free.save(txn)
    for row, track in zip(rows.tolist(), tracks, strict=True):
        for chunk, start in enumerate(range(0, len(track.samples), CHUNK)):
            txn.put(layout.TRACKS, _key(row, chunk), track.samples[start : start + CHUNK])
    coarse = np.concatenate([coarse_features(track.samples, SPAN) for track in tracks])
    write(COARSE, places(extents["place"], coarse_lengths(extents)), coarse)
    if len(slots := windows.slots(extents)):
        for column, values in zip(windows.CODES.values(), by_view(window_codes), strict=True):
            write(column, slots, values)
    write(EXTENTS, rows, extents[:, None].view(np.uint8))


def remove(txn: Writer, write: Write, rows: np.ndarray) -> None:
    extents = as_extents(EXTENTS.take(txn, rows))
    for row, samples in zip(rows.tolist(), extents["samples"].tolist(), strict=True):
        for chunk in range(-(-samples // CHUNK)):
            txn.delete(layout.TRACKS, _key(row, chunk))
    write(COARSE, places(extents["place"], coarse_lengths(extents)), None)
    if len(slots := windows.slots(extents)):
        for column in windows.CODES.values():
            write(column, slots, None)
    write(EXTENTS, rows, None)
    free = FreeList(txn)
    free.give(extents["place"], coarse_lengths(extents))
    free.save(txn)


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
    expected: set[bytes] = set()
    for row, clip in clips.items():
        place, samples, start, frames, fps = extents[row].tolist()
        if not (samples > 0 and 0 <= start < start + frames <= clip.frames and fps == clip.fps):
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

    strays = {
        int.from_bytes(key[:4]) for key in {*txn.keys(layout.TRACKS)} - expected - {FREE_LIST_KEY}
    }
    for row in sorted(strays | set(np.flatnonzero(extents["samples"]).tolist()) - clips.keys()):
        yield f"row {row} has a piece of track that belongs to no clip"
    if windows.have_strays(txn, extents):
        yield "a window's code belongs to no clip"
    yield from _free_list_faults(FreeList(txn), extents[extents["samples"] > 0], sequence)


def _free_list_faults(free: FreeList, extents: np.ndarray, sequence: np.ndarray) -> Iterator[str]:
    starts = np.append(free.starts, extents["place"])
    stops = np.append(free.stops, extents["place"] + coarse_lengths(extents))
    order = starts.argsort()
    if not np.array_equal(np.append(0, stops[order]), np.append(starts[order], ENDLESS)):
        yield "the coarse sequence has a stretch that is used twice, or neither used nor free"
    if any(sequence[start:stop].any() for start, stop in zip(free.starts, free.stops, strict=True)):
        yield "a free stretch of the coarse sequence is not blank"


def _key(row: int, chunk: int) -> bytes:
    return (row << 32 | chunk).to_bytes(8)
