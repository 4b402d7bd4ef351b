"""Finding keys straight in the mapped file, for queries.

This is quicker than LMDB and needs no guard. Whatever the file holds, it reads nothing outside it
and no free page, and the checksum then tells the caller whether it has found the key's value.
"""

import numpy as np

from motiondb.numeric.jit import kernel
from motiondb.store.pages import BRANCH, OVERFLOWS

_HEADER, _KIND, _LOWER = 16, 10, 12  # the size of a page's header, and where its fields are
_NODE, _FLAGS, _KEY_SIZE = 8, 4, 6  # the same for a node
_MAX_DEPTH = 32


@kernel
def find(
    file: np.ndarray, free: np.ndarray, page_size: int, number: int, key: bytes | np.ndarray
) -> tuple[int, int]:
    """The start and end of the value at which a search from page `number` ends, or (0, 0)."""
    pages = min(len(file) // page_size, len(free))
    for _ in range(_MAX_DEPTH):
        if not 0 <= number < pages or free[number]:
            break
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
        node = min(page + _number(file, page + _HEADER + 2 * low, 2), end - _NODE)
        if file[page + _KIND] == BRANCH:
            number = _number(file, node, 6)
            continue
        start, size = node + _NODE + len(key), _number(file, node, 4)
        if file[node + _FLAGS] == OVERFLOWS and start + 8 <= end:
            number = _number(file, start, 6)
            start = number * page_size + _HEADER
        if number < pages and not free[number] and start + size <= pages * page_size:
            return start, start + size
        break
    return 0, 0


@kernel
def copy_records(
    file: np.ndarray, free: np.ndarray, page_size: int, root: int, keys: np.ndarray, size: int
) -> np.ndarray:
    """A row for each of `keys`: the key, then its value, or zeros if that is not of this size."""
    records = np.zeros((len(keys), keys.shape[1] + size), np.uint8)
    for i, key in enumerate(keys):
        start, end = find(file, free, page_size, root, key)
        if end - start == size:
            record, value, copy = records[i], file[start:end], records[i, len(key) :]
            for at in range(len(key)):
                record[at] = key[at]
            for at in range(size):
                copy[at] = value[at]
    return records


@kernel
def _number(file: np.ndarray, at: int, size: int) -> int:
    """Little-endian."""
    number = np.int64(0)
    for place in range(size):
        number |= np.int64(file[at + place]) << 8 * place
    return int(number)
