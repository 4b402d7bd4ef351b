"""Finding keys straight in the mapped file, for queries.

This is quicker than LMDB and needs no guard. Whatever the file holds, it reads nothing outside it
and no free page, and the checksum then tells the caller whether it has found the key's value.
`file` is the bytes of whole pages, and `free` has a flag for each of those pages.
"""

import numpy as np

from motiondb.numeric.jit import kernel
from motiondb.store.packing import ROW_BYTES
from motiondb.store.pages import BRANCH, OVERFLOWS

_HEADER, _KIND, _LOWER = 16, 10, 12  # the size of a page's header, and where its fields are
_NODE, _FLAGS, _KEY_SIZE = 8, 4, 6  # the same for a node
_MAX_DEPTH = 32
_DONE = -1  # in place of a page's number


@kernel
def find(
    file: np.ndarray,
    free: np.ndarray,
    page_size: int,
    root: int,
    keys: bytes | np.ndarray,
    count: int,
) -> np.ndarray:
    """(count, 2): the start and end of the value at which each key's search ends, or 0 and 0.

    The keys are equally long, and lie end to end. Their binary searches take each step together,
    and without branching on a comparison, so that their cache misses overlap.
    """
    key_size, found = len(keys) // count, np.zeros((count, 2), np.int64)
    pages, low, left = np.full(count, root), np.empty(count, np.int64), np.empty(count, np.int64)
    for _ in range(_MAX_DEPTH):
        most = -1
        for i in range(count):
            low[i] = left[i] = 0
            if 0 <= pages[i] < len(free) and not free[pages[i]]:
                left[i] = (min(_u16(file, pages[i] * page_size + _LOWER), page_size) - _HEADER) // 2
                most = max(most, left[i], 0)
            else:
                pages[i] = _DONE
        if most < 0:
            break

        while most > 1:  # towards the last node whose key is at most the wanted one
            most -= most // 2
            for i in range(count):
                half = left[i] // 2
                if half > 0:
                    node, end = _node(file, page_size, pages[i], low[i] + half)
                    size = min(_u16(file, node + _KEY_SIZE), end - node - _NODE)
                    order = size - key_size
                    for at in range(min(size, key_size) - 1, -1, -1):
                        stored, wanted = file[np.uint64(node + _NODE + at)], keys[i * key_size + at]
                        order = order if stored == wanted else 1 if stored > wanted else -1
                    low[i] += half * (order <= 0)
                    left[i] -= half

        for i in range(count):
            number = pages[i]
            if number == _DONE:
                continue
            node = _node(file, page_size, number, low[i])[0]
            if file[number * page_size + _KIND] == BRANCH:
                pages[i] = _page_number(file, node)
                continue
            start, size = node + _NODE + key_size, _u16(file, node) | _u16(file, node + 2) << 16
            if file[node + _FLAGS] == OVERFLOWS and start + 8 <= len(file):
                number = _page_number(file, start)
                start = number * page_size + _HEADER
            if number < len(free) and not free[number] and start + size <= len(file):
                found[i, 0], found[i, 1] = start, start + size
            pages[i] = _DONE
    return found


@kernel
def copy_records(
    file: np.ndarray, free: np.ndarray, page_size: int, root: int, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's key and what `find` gives for it, end to end; and the records' bounds."""
    keys, bounds = np.empty(ROW_BYTES * len(rows), np.uint8), np.zeros(len(rows) + 1, np.int64)
    if not len(rows):
        return keys, bounds
    for at in range(len(keys)):
        keys[at] = rows[at // ROW_BYTES] >> 8 * (ROW_BYTES - 1 - at % ROW_BYTES)
    found = find(file, free, page_size, root, keys, len(rows))
    for i in range(len(rows)):
        bounds[i + 1] = bounds[i] + ROW_BYTES + found[i, 1] - found[i, 0]
    records = np.empty(bounds[-1], np.uint8)
    for i in range(len(rows)):
        for at in range(ROW_BYTES):
            records[bounds[i] + at] = keys[ROW_BYTES * i + at]
        source, target = np.uint64(found[i, 0]), np.uint64(bounds[i] + ROW_BYTES)
        for at in range(found[i, 1] - found[i, 0]):
            records[target + np.uint64(at)] = file[source + np.uint64(at)]
    return records, bounds


@kernel
def _node(file: np.ndarray, page_size: int, number: int, index: int) -> tuple[int, int]:
    """The offset of one of a page's nodes, and of the page's end."""
    page = number * page_size
    return page + min(_u16(file, page + _HEADER + 2 * index), page_size - _NODE), page + page_size


@kernel
def _page_number(file: np.ndarray, at: int) -> int:
    return _u16(file, at) | _u16(file, at + 2) << 16 | _u16(file, at + 4) << 32


@kernel
def _u16(file: np.ndarray, at: int) -> int:
    """Little-endian."""
    return int(np.int64(file[np.uint64(at)]) | np.int64(file[np.uint64(at + 1)]) << 8)
