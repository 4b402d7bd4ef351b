"""A vector of 16 floats for kernels, one clip to a lane.

numba vectorises only innermost loops, and keeps their sums in memory. With this type, sums stay
in registers, and a recurrence such as time warping runs on 16 clips at once. LLVM splits the
vector to suit the processor. Importing this module imports numba.

Lanes add, subtract, multiply and divide, with one another or with a number on the right.
"""

import operator
from collections.abc import Callable
from typing import Any

from motiondb import interrupts

with interrupts.deferred():
    from llvmlite import ir
    from numba import types
    from numba.core import cgutils
    from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
TURNED = 8
"""The 32-bit words of each row that `turn_words` transposes."""
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_WORDS = ir.VectorType(ir.IntType(32), LANES)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_lanes = _Lanes()
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _vector(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind == _lanes:
        return value
    zeros = ir.Constant(_WORDS, None)
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(ir.Constant(_FLOATS, None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, zeros)


def _item(context: Any, builder: Any, kind: Any, array: Any, *indices: Any) -> Any:
    """The address of `array[indices]`."""
    array = context.make_array(kind)(context, builder, array)
    return cgutils.get_item_pointer(context, builder, kind, array, list(indices))


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: Any) -> Any:
    """Of `array[i, j]`, for the arguments (array, i, j, ...)."""
    i, j = (context.cast(builder, args[n], signature.args[n], types.intp) for n in (1, 2))
    place = _item(context, builder, signature.args[0], args[0], i, j, i.type(0))
    return builder.bitcast(place, vector.as_pointer())


def _binary(function: Callable[..., Any], emit: Callable[..., Any]) -> None:
    @type_callable(function)
    def typed(context: Any) -> Any:
        return lambda left, right: _lanes if left == _lanes else None

    @lower_builtin(function, _Lanes, _Lanes)
    @lower_builtin(function, _Lanes, types.Number)
    def lowered(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit(builder, args[0], _vector(context, builder, signature.args[1], args[1]))


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])


def least(a: Any, b: Any) -> Any:
    """The smaller in each lane."""


_binary(least, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
for _functions, _name in (
    ((operator.add, operator.iadd), "fadd"),
    ((operator.sub,), "fsub"),
    ((operator.mul,), "fmul"),
    ((operator.truediv,), "fdiv"),
):
    for _function in _functions:
        _binary(_function, _arithmetic(_name))


@intrinsic
def sqrt(typing: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{LANES}f32")
        return builder.call(function, args)

    return _lanes(value), emit


@intrinsic
def filled(typing: Any, number: Any) -> Any:
    """`number` in every lane."""
    return _lanes(number), lambda context, builder, _, args: _vector(
        context, builder, number, *args
    )


@intrinsic
def load(typing: Any, array: Any, i: Any, j: Any) -> Any:
    """`array[i, j]` of a C-contiguous (_, _, LANES) float32 array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, _FLOATS), align=4)

    return _lanes(array, i, j), emit


@intrinsic
def store(typing: Any, array: Any, i: Any, j: Any, value: Any) -> Any:
    """`array[i, j] = value`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[3], _address(context, builder, signature, args, _FLOATS), align=4)

    return types.void(array, i, j, value), emit


@intrinsic
def load_bits(typing: Any, array: Any, i: Any, j: Any, low: Any, count: Any, signed: Any) -> Any:
    """The integers in `count` bits, from bit `low` up, of each 32-bit word of `array[i, j]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def shift(bits: Any) -> Any:
            zeros, rest = ir.Constant(_WORDS, None), builder.sub(bits.type(32), bits)
            first = builder.insert_element(zeros, builder.trunc(rest, _WORDS.element), rest.type(0))
            return builder.shuffle_vector(first, first, zeros)

        words = builder.load(_address(context, builder, signature, args, _WORDS), align=4)
        top, down = builder.shl(words, shift(builder.add(args[3], args[4]))), shift(args[4])
        field = builder.select(args[5], builder.ashr(top, down), builder.lshr(top, down))
        return builder.sitofp(field, _FLOATS)

    return _lanes(array, types.intp, types.intp, types.intp, types.intp, types.boolean), emit


@intrinsic
def turn_words(typing: Any, words: Any, rows: Any, at: Any, out: Any, i: Any) -> Any:
    """`out[i, :, lane] = words[rows[lane], at : at + TURNED]` for each lane, all int32."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def pick(pair: list[Any], lanes: range) -> Any:
            return builder.shuffle_vector(*pair, ir.Constant(_WORDS, list(lanes)))

        piece = ir.VectorType(_WORDS.element, TURNED).as_pointer()
        starts = _row_addresses(context, builder, signature, args)
        pieces = [builder.load(builder.bitcast(each, piece), align=4) for each in starts]
        vectors = [pick(pieces[n : n + 2], range(LANES)) for n in range(0, LANES, 2)]
        for _ in range(TURNED.bit_length() - 1):  # Each round splits even and odd words.
            pairs = [vectors[n : n + 2] for n in range(0, TURNED, 2)]
            vectors = [pick(pair, range(odd, 2 * LANES, 2)) for odd in (0, 1) for pair in pairs]
        for word, vector in enumerate(vectors):
            indices = args[4], args[4].type(word), args[4].type(0)
            address = _item(context, builder, signature.args[3], args[3], *indices)
            builder.store(vector, builder.bitcast(address, _WORDS.as_pointer()), align=4)

    return types.void(words, rows, types.intp, out, types.intp), emit


@intrinsic
def prefetch(typing: Any, table: Any, rows: Any, at: Any) -> Any:
    """Have the cache start to fetch `table[rows[lane], at]` for each lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        byte, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [byte, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for address in _row_addresses(context, builder, signature, args):
            # To read, as data that is used once and need not stay.
            builder.call(function, [builder.bitcast(address, byte), *map(number, (0, 0, 1))])

    return types.void(table, rows, types.intp), emit


def _row_addresses(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """Of `table[rows[lane], at]` for each lane, for the arguments (table, rows, at, ...)."""
    table, rows, at = signature.args[:3]
    addresses = []
    for lane in range(LANES):
        row = builder.load(_item(context, builder, rows, args[1], args[2].type(lane)))
        row = context.cast(builder, row, rows.dtype, at)
        addresses.append(_item(context, builder, table, args[0], row, args[2]))
    return addresses
