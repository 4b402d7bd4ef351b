"""The scan's inner loop: squared distances between bytes, sixteen rows at a time.

A plain loop adds up each row's vector on its own, which takes as long as the rest. Here the rows
share those additions. LLVM splits the vectors to suit the processor. Importing this module
imports numba.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from motiondb.features.sketch import SIZE
from motiondb.jit import kernel

ROWS = 16
_BYTES = 32
_CACHED = 2048
"""Rows that stay in the cache while every sketch passes over them."""


def _vector(count: int, bits: int) -> Any:
    return ir.VectorType(ir.IntType(bits), count)


def _add_pairs(builder: Any, *vectors: Any) -> Any:
    """The sums of neighbouring lanes, in one or two vectors laid end to end."""
    count = vectors[0].type.count * len(vectors) // 2
    picks = (ir.Constant(_vector(count, 32), list(range(odd, 2 * count, 2))) for odd in (0, 1))
    return builder.add(*(builder.shuffle_vector(vectors[0], vectors[-1], pick) for pick in picks))


@intrinsic
def _sixteen(typing: Any, table: Any, first: Any, sketch: Any, out: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def at(argument: int, offset: Any, vector: Any) -> Any:
            array = context.make_array(signature.args[argument])(context, builder, args[argument])
            return builder.bitcast(builder.gep(array.data, [offset]), vector.as_pointer())

        def load(argument: int, offset: Any) -> Any:
            loaded = builder.load(at(argument, offset, _vector(_BYTES, 8)), align=1)
            return builder.sext(loaded, _vector(_BYTES, 16))

        index = args[1].type
        start = builder.mul(args[1], index(SIZE))
        sums: list[Any] = []
        for offset in range(0, ROWS * SIZE, _BYTES):
            row, own = load(0, builder.add(start, index(offset))), load(2, index(offset % SIZE))
            difference = builder.sext(builder.sub(row, own), _vector(_BYTES, 32))
            squares = _add_pairs(builder, builder.mul(difference, difference))
            sums.append(builder.add(sums.pop(), squares) if offset % SIZE else squares)
        while len(sums) > 1:
            sums = [_add_pairs(builder, *sums[n : n + 2]) for n in range(0, len(sums), 2)]
        builder.store(sums[0], at(3, args[1], _vector(ROWS, 32)), align=4)

    return types.void(table, types.intp, sketch, out), emit


@kernel
def squared_distances(table: np.ndarray, sketches: np.ndarray, out: np.ndarray) -> None:
    """Into (n, rows): from each of n int8 sketches to each row. There are at least ROWS rows."""
    last = len(table) - ROWS
    for block in range(0, len(table), _CACHED):
        for n in range(len(sketches)):
            sketch, gaps = sketches[n], out[n]
            for first in range(block, min(block + _CACHED, len(table)), ROWS):
                _sixteen(table, first if first < last else last, sketch, gaps)
