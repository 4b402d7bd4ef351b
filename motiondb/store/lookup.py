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


@kernel
def find(
    file: np.ndarray, free: np.ndarray, page_size: int, number: int, key: bytes | np.ndarray
) -> tuple[int, int]:
    """The start and end of the value at which a search from page `number` ends, or (0, 0)."""
    for _ in range(_MAX_DEPTH):
        if number >= len(free) or free[number]:
            break
        node = _search(file, page_size, number, key)
        if file[number * page_size + _KIND] == BRANCH:
            number = _number(file, node, 6)
            continue
        start, size = node + _NODE + len(key), _number(file, node, 4)
        if file[node + _FLAGS] == OVERFLOWS and start + 8 <= len(file):
            number = _number(file, start, 6)
            start = number * page_size + _HEADER
        if number < len(free) and not free[number] and start + size <= len(file):
            return start, start + size
        break
    return 0, 0


@kernel
def copy_records(
    file: np.ndarray, free: np.ndarray, page_size: int, root: int, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's key and what `find` gives for it, end to end; and the records' bounds."""
    count, pages = len(rows), np.full(len(rows), root)
    keys = np.empty((count, ROW_BYTES), np.uint8)
    for at in range(ROW_BYTES):
        keys[:, at] = rows >> 8 * (ROW_BYTES - 1 - at)
    # All keys go down a level together, so that the cache misses on their next pages overlap.
    for _ in range(_MAX_DEPTH):
        branches = [
            i
            for i, number in enumerate(pages)
            if number < len(free)
            and not free[number]
            and file[number * page_size + _KIND] == BRANCH
        ]
        for i in branches:
            pages[i] = _number(file, _search(file, page_size, pages[i], keys[i]), 6)
        if not branches:
            break
    starts, bounds = np.empty(count, np.int64), np.zeros(count + 1, np.int64)
    for i in range(count):
        starts[i], end = find(file, free, page_size, pages[i], keys[i])
        bounds[i + 1] = bounds[i] + ROW_BYTES + end - starts[i]
    records = np.empty(bounds[-1], np.uint8)
    for i, start in enumerate(starts):
        for at in range(ROW_BYTES):
            records[bounds[i] + at] = keys[i, at]
        value, copy = file[start:], records[bounds[i] + ROW_BYTES : bounds[i + 1]]
        for at in range(len(copy)):
            copy[at] = value[at]
    return records, bounds


@kernel
def _search(file: np.ndarray, page_size: int, number: int, key: bytes | np.ndarray) -> int:
    """The offset of a page's last node whose key is at most `key`, or else of its first."""
    page, end = number * page_size, (number + 1) * page_size
    low, high = 0, (min(_number(file, page + _LOWER, 2), page_size) - _HEADER) // 2
    while high - low > 1:
        middle = (low + high) // 2
        node = min(page + _number(file, page + _HEADER + 2 * middle, 2), end - _NODE)
        size = min(_number(file, node + _KEY_SIZE, 2), end - node - _NODE)
        at, common = 0, min(size, len(key))
        while at < common and file[node + _NODE + at] == key[at]:
            at += 1
        beyond = file[node + _NODE + at] > key[at] if at < common else size > len(key)
        low, high = (low, middle) if beyond else (middle, high)
    return min(page + _number(file, page + _HEADER + 2 * low, 2), end - _NODE)


@kernel
def _number(file: np.ndarray, at: int, size: int) -> int:
    """Little-endian."""
    number = np.int64(0)
    for place in range(size):
        number |= np.int64(file[at + place]) << 8 * place
    return int(number)
