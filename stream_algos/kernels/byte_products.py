"""Exact products of a few points with LANES centres, all at one byte a feature.

A block of centres is stored as (features / 4, LANES, 4) unsigned bytes. So each lane sums its own
centre, four features a step, and one pass over the block serves every point.
"""

from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from stream_algos.kernels.simd import LANES, Lanes, call, spread, start_of

WIDEST = 8192
"""The signed bytes of successive points start this far apart."""
POINTS = 4
"""The most points in one pass."""

_I16, _I32, _I64 = ir.IntType(16), ir.IntType(32), ir.IntType(64)
_STRIDE = WIDEST // 4


def _pick(builder: Any, a: Any, b: Any, lanes: range) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(_I32, len(lanes))(list(lanes)))


def _add_by_vnni(builder: Any, total: Any, unsigned: Any, signed: Any) -> Any:
    """Add the products of each lane's four bytes. LLVM does not find this instruction itself."""
    return call(builder, "llvm.x86.avx512.vpdpbusd.512", total.type, total, unsigned, signed)


def _add_by_pairs(builder: Any, total: Any, unsigned: Any, signed: Any) -> Any:
    """The same as two products of pairs of 16-bit integers, which most processors have."""
    count = 2 * total.type.count
    halves, wide = ir.VectorType(_I16, count), ir.VectorType(_I32, count)
    a, b = (builder.bitcast(vector, halves) for vector in (unsigned, signed))
    eight = halves([8] * count)
    even = builder.and_(a, halves([255] * count)), builder.ashr(builder.shl(b, eight), eight)
    for factors in (even, (builder.lshr(a, eight), builder.ashr(b, eight))):
        terms = builder.mul(*(builder.sext(factor, wide) for factor in factors))
        pairs = (_pick(builder, terms, terms, range(first, count, 2)) for first in (0, 1))
        total = builder.add(total, builder.add(*pairs))
    return total


def _multiplier(count: int) -> Any:
    """Make a function that gives, for each of `count` points, its products with a block."""
    result = types.UniTuple(Lanes(types.float64), count)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        block, points, quads = arguments
        vnni = "+avx512vnni" in context.codegen().magic_tuple()[2]
        add, lanes = (_add_by_vnni, 16) if vnni else (_add_by_pairs, 8)
        vector = ir.VectorType(_I32, lanes)
        sums: list[list[Any]] = [[] for _ in range(count)]
        at_once = LANES if vnni or count == 1 else 2 * lanes  # the sums must fit in registers
        for first in range(0, LANES, at_once):
            starts = range(first, first + at_once, lanes)
            slots = [
                [cgutils.alloca_once_value(builder, vector(None)) for _ in starts] for _ in sums
            ]
            with cgutils.for_range(builder, quads) as loop:
                row = builder.gep(block, [builder.mul(loop.index, _I64(LANES))])
                places = (builder.gep(row, [_I64(start)]) for start in starts)
                centres = [
                    builder.load(builder.bitcast(place, vector.as_pointer()), align=4)
                    for place in places
                ]
                for p, own in enumerate(slots):
                    place = builder.gep(points, [builder.add(loop.index, _I64(p * _STRIDE))])
                    signed = spread(builder, builder.load(place), lanes)
                    for slot, unsigned in zip(own, centres, strict=True):
                        builder.store(add(builder, builder.load(slot), unsigned, signed), slot)
            for parts, own in zip(sums, slots, strict=True):
                parts += map(builder.load, own)
        for parts in sums:
            while len(parts) > 1:
                both = range(2 * parts[0].type.count)
                parts[:] = [
                    _pick(builder, parts[i], parts[i + 1], both) for i in range(0, len(parts), 2)
                ]
        floats = context.get_value_type(result.dtype)
        return context.make_tuple(builder, result, [builder.sitofp(s, floats) for (s,) in sums])

    return intrinsic(lambda _, block, points, quads: (result(block, points, types.int64), generate))


multiply_one, multiply_all = _multiplier(1), _multiplier(POINTS)
"""Each takes pointers to a block and to the points, as words, and the words in a point."""


def _pointer_to(element: Any) -> Any:
    """Make a function that gives a pointer to such elements, so many bytes into some memory."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = start_of(context, builder, signature.args[0], arguments[0])
        kind = context.get_value_type(signature.return_type)
        start = builder.bitcast(data, cgutils.voidptr_t)
        return builder.bitcast(builder.gep(start, [arguments[1]]), kind)

    return intrinsic(lambda _, data, at: (types.CPointer(element)(data, types.int64), generate))


def on_stack(size: int) -> Any:
    """Make a function that gives room for this many bytes, which lasts until its caller returns."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        room = cgutils.alloca_once(builder, ir.IntType(8), size)
        room.align = 64
        return room

    return intrinsic(lambda _: (types.CPointer(types.uint8)(), generate))


bytes_at, words_at, floats_at = map(_pointer_to, (types.uint8, types.int32, types.float64))
singles_at = _pointer_to(types.float32)
room_for_points, room_for_notes = on_stack(POINTS * WIDEST), on_stack(POINTS * 3 * 8)
