"""Squared distances between sketches, sixteen rows at a time.

A plain loop adds up each row's vector on its own, which takes as long as the rest. Here the rows
share those additions. LLVM splits the vectors to suit the processor. Importing this module
imports numba.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from motiondb.features.sketch import SIZE
from motiondb.numeric.jit import kernel
from motiondb.numeric.simd import LANES, item, prefetch, row_addresses

_BYTES = 32
_AHEAD = 4 * LANES
"""Rows between the one being fetched and the one being used."""


def to_rows(
    sketches: np.ndarray, table: np.ndarray, rows: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """(ends[-1],) int32: from sketch n to `table[rows[ends[n] : ends[n + 1]]]`, end to end.

    `rows` is int32, with room for LANES more.
    """
    total = int(ends[-1])
    rows[total : total + LANES] = 0
    out = np.empty(total + LANES, np.int32)
    _squares(sketches, table, rows, ends, False, out)
    return out[:total]


def to_all(sketches: np.ndarray, table: np.ndarray) -> np.ndarray:
    """(len(sketches), len(table)) int32."""
    out = np.empty(len(sketches) * len(table) + LANES, np.int32)
    _squares(sketches, table, *_every(len(table)), True, out)
    return out[:-LANES].reshape(len(sketches), len(table))


@lru_cache(maxsize=16)
def _every(count: int) -> tuple[np.ndarray, np.ndarray]:
    return np.pad(np.arange(count, dtype=np.int32), (0, LANES)), np.array([0, count])


def _vector(count: int, bits: int) -> Any:
    return ir.VectorType(ir.IntType(bits), count)


def _add_pairs(builder: Any, *vectors: Any) -> Any:
    """The sums of neighbouring lanes, in one or two vectors laid end to end."""
    count = vectors[0].type.count * len(vectors) // 2
    picks = (ir.Constant(_vector(count, 32), list(range(odd, 2 * count, 2))) for odd in (0, 1))
    return builder.add(*(builder.shuffle_vector(vectors[0], vectors[-1], pick) for pick in picks))


@intrinsic
def _sixteen(typing: Any, table: Any, rows: Any, at: Any, sketch: Any, out: Any) -> Any:
    """Into `out[lane]`: the squared distance from `sketch` to `table[rows[lane], at:]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def first(argument: int) -> Any:
            return item(context, builder, signature.args[argument], args[argument], args[2].type(0))

        def load(address: Any, offset: int) -> Any:
            address = builder.gep(address, [args[2].type(offset)])
            loaded = builder.load(
                builder.bitcast(address, _vector(_BYTES, 8).as_pointer()), align=1
            )
            return builder.sext(loaded, _vector(_BYTES, 16))

        own = first(3)
        sums: list[Any] = []
        for row in row_addresses(context, builder, signature, args):
            for offset in range(0, SIZE, _BYTES):
                difference = builder.sub(load(row, offset), load(own, offset))
                difference = builder.sext(difference, _vector(_BYTES, 32))
                squares = _add_pairs(builder, builder.mul(difference, difference))
                sums.append(builder.add(sums.pop(), squares) if offset else squares)
        while len(sums) > 1:
            sums = [_add_pairs(builder, *sums[n : n + 2]) for n in range(0, len(sums), 2)]
        builder.store(sums[0], builder.bitcast(first(4), _vector(LANES, 32).as_pointer()), align=4)

    return types.void(table, rows, types.intp, sketch, out), emit


@kernel
def _squares(
    sketches: np.ndarray,
    table: np.ndarray,
    rows: np.ndarray,
    ends: np.ndarray,
    shared: bool,
    out: np.ndarray,
) -> None:
    """With `shared`, all have the first sketch's rows. Each overwrites what the last one spilt."""
    done = 0
    for n in range(len(sketches)):
        sketch, start, stop = sketches[n], ends[0 if shared else n], ends[1 if shared else n + 1]
        for first in range(start, stop, LANES):
            if first + _AHEAD < stop and not shared:
                prefetch(table, rows[first + _AHEAD :], 0)
            _sixteen(table, rows[first:], 0, sketch, out[done + first - start :])
        done += stop - start
