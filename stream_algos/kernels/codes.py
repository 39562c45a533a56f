"""Wide centres rounded to a byte a feature, which bound distances from an eighth of the memory.

A scaled vector v is rounded to v' = unit * V, with integers V from -127 to 127. The product of two
such V is exact, and by the triangle inequality

    |x - c| >= |x' - c'| - |x - x'| - |c - c'|

A search only rules centres out by this, and measures the rest. Every bit here is the same on any
processor. Codes are not stored with a model.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from stream_algos.kernels.jit import inlined, inner, lean_kernel
from stream_algos.kernels.simd import aligned_zeros
from stream_algos.validation import Floats

Codes = NDArray[np.uint8]
"""(capacity, width + _NOTES). Its memory holds V + 128 for each centre, padded to `width`, and then
three runs of floats: each centre's unit, |c'|^2 and |c - c'|. So it cannot be sliced."""

NARROWEST, WIDEST, FEWEST = 64, 8192, 33
"""Codes are empty unless there are this many features, and room for at least this many centres."""
ROWS = 8
"""This many centres are multiplied with a point at once."""
TOLERANCE = 0.1
"""The share by which an estimate may be off at the very worst. Rounding errors mostly cancel."""
_VECTOR, _NOTES = 64, 24  # bytes
_SMALLEST, _LARGEST = 1e-100, 1e100  # between these, squares and their sums are normal numbers
_MARGIN = 1e-9  # far more than floating point can be off by, as a share
_I8, _I32, _I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_SUMS = ir.VectorType(_I32, _VECTOR // 4)


def new_codes(capacity: int, d: int) -> Codes:
    """Room for the codes of this many centres."""
    if NARROWEST <= d <= WIDEST and capacity >= FEWEST:
        return aligned_zeros((capacity, d + -d % _VECTOR + _NOTES), np.uint8)
    return np.empty((capacity, 0), np.uint8)


@lean_kernel
def encode_all(codes: Codes, centers: Floats, gain: Floats) -> None:
    """Make the first codes those of these centres."""
    for i in range(len(centers)):
        encode(codes, i, centers[i], gain)


@inlined
def encode(codes: Codes, i: int, center: Floats, gain: Floats) -> None:
    """Make code `i` that of this centre."""
    if codes.shape[1]:
        n, width = len(codes), codes.shape[1] - _NOTES
        notes = _floats_at(codes, n * width)
        unit, norm2, error, _ = _round(center, gain, 128, _bytes_at(codes, i * width))
        notes[i], notes[n + i], notes[2 * n + i] = unit, norm2, error


@inner
def bound_distances(codes: Codes, low: int, x: Floats, gain: Floats, out: Floats) -> None:
    """Fill `out`, of at least ROWS places, for the centres from `low` on.

    Each gets less than its squared distance to x, or else 0.
    """
    error, errors = _compare(codes, low, x, gain, out)
    for i in range(len(out)):
        out[i] = max(math.sqrt(max(out[i], 0.0)) - error - errors[i], 0.0) ** 2


@inner
def estimate_distances(codes: Codes, x: Floats, gain: Floats, out: Floats) -> None:
    """Fill `out` with |x' - c'|^2, or with 0 where |x' - c'| may be off by over TOLERANCE."""
    error, errors = _compare(codes, 0, x, gain, out)
    for i in range(len(out)):
        out[i] = out[i] if (error + errors[i]) ** 2 <= TOLERANCE**2 * out[i] else 0.0


@inlined
def _compare(codes: Codes, low: int, x: Floats, gain: Floats, out: Floats) -> tuple[float, Any]:
    """Fill `out` with a little under |x' - c'|^2. Returns |x - x'|, and each |c - c'|."""
    n, width, point = len(codes), codes.shape[1] - _NOTES, _stack_bytes()
    for j in range(len(x), width):
        point[j] = 0
    unit, norm2, error, total = _round(x, gain, 0, point)
    for start in range(0, len(out), ROWS):
        first = min(start, len(out) - ROWS)
        _products(_bytes_at(codes, (low + first) * width), width, point, _floats_at(out, first))
    notes = _floats_at(codes, n * width + 8 * low)
    for i in range(len(out)):
        out[i] = norm2 + notes[n + i] - 2 * unit * notes[i] * (out[i] - 128.0 * total)
    return error, _floats_at(codes, n * (width + 16) + 8 * low)


@inner
def _round(x: Floats, gain: Floats, offset: int, out: Any) -> tuple[float, float, float, int]:
    """Write V + offset for v = x * gain. Returns the unit, |v'|^2, at least |v - v'|, and sum(V).

    All sums are of integers, which vectorise and yet do not depend on the processor.
    """
    peak: Any = 0
    for j in range(len(x)):  # magnitudes order as their bits do
        peak = max(peak, np.float64(abs(x[j] * gain[j])).view(np.int64))
    size = max(float(np.int64(peak).view(np.float64)), _SMALLEST)
    if size > _LARGEST:
        return 0.0, 0.0, np.inf, 0
    unit, factor = size / 127, 127 * 256 / size
    total = norm2 = error2 = np.int32(0)
    for j in range(len(x)):
        fine = np.int32(x[j] * gain[j] * factor)  # in 256ths of the unit, and off by up to one
        whole = np.int32(np.int32(fine + 128) >> 8)
        rest = np.int32(fine - 256 * whole)
        out[j] = whole + offset
        total, norm2 = np.int32(total + whole), np.int32(norm2 + whole * whole)
        error2 = np.int32(error2 + rest * rest)
    error = unit / 256 * (math.sqrt(error2) + math.sqrt(len(x) + 1))
    return unit, unit * unit * float(norm2) * (1 - _MARGIN), error, int(total)


def _pointer_to(element: Any) -> Any:
    """Make a function that gives a pointer to such elements, at a flat index of an array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        kind = context.get_value_type(signature.return_type)
        return builder.bitcast(builder.gep(data, [arguments[1]]), kind)

    return intrinsic(lambda _, array, at: (types.CPointer(element)(array, types.int64), generate))


def _on_stack(_: Any) -> Any:
    """Room for WIDEST bytes, which lasts until the caller returns."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        room = cgutils.alloca_once(builder, _I8, WIDEST)
        room.align = _VECTOR
        return room

    return types.CPointer(types.uint8)(), generate


def _add_runs(builder: Any, a: Any, b: Any, lanes: int, run: int) -> Any:
    """Over the first `lanes` lanes of a and then b, add every other run to the one before it."""
    even = [lane for lane in range(lanes) if not lane & run]
    kind = ir.VectorType(_I32, len(even))
    picks = ir.Constant(kind, even), ir.Constant(kind, [lane + run for lane in even])
    return builder.add(*(builder.shuffle_vector(a, b, pick) for pick in picks))


def _add_products(context: Any, builder: Any, total: Any, unsigned: Any, signed: Any) -> Any:
    """Add the products of two vectors of bytes to the lanes of `total`, in any arrangement."""
    if "+avx512vnni" in context.codegen().magic_tuple()[2]:  # LLVM does not find this one itself
        kind, name = ir.FunctionType(_SUMS, [_SUMS] * 3), "llvm.x86.avx512.vpdpbusd.512"
        words = [builder.bitcast(vector, _SUMS) for vector in (unsigned, signed)]
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(function, [total, *words])
    wide = ir.VectorType(_I32, _VECTOR)
    terms = builder.mul(builder.zext(unsigned, wide), builder.sext(signed, wide))
    pairs = _add_runs(builder, terms, terms, _VECTOR, 1)
    return builder.add(total, _add_runs(builder, pairs, pairs, _VECTOR // 2, _SUMS.count))


def _multiply(_: Any, rows: Any, width: Any, point: Any, out: Any) -> Any:
    """Write the products of ROWS rows of unsigned bytes with a point of signed ones."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        rows, width, point, out = arguments

        def load(data: Any, at: Any) -> Any:
            kind = ir.VectorType(_I8, _VECTOR).as_pointer()
            return builder.load(builder.bitcast(builder.gep(data, [at]), kind), align=1)

        starts = [builder.gep(rows, [builder.mul(width, _I64(row))]) for row in range(ROWS)]
        slots = [cgutils.alloca_once_value(builder, _SUMS(None)) for _ in starts]
        with cgutils.for_range_slice(builder, _I64(0), width, _I64(_VECTOR)) as (j, _):
            signed = load(point, j)
            for start, slot in zip(starts, slots, strict=True):
                total = _add_products(context, builder, builder.load(slot), load(start, j), signed)
                builder.store(total, slot)
        sums, run = [builder.load(slot) for slot in slots], _SUMS.count
        while (run := run // 2) > 1:
            pairs = zip(sums[::2], sums[1::2], strict=True)
            sums = [_add_runs(builder, a, b, 2 * _SUMS.count, run) for a, b in pairs]
        floats = ir.VectorType(ir.DoubleType(), ROWS)
        products = builder.sitofp(_add_runs(builder, sums[0], sums[0], _SUMS.count, 1), floats)
        builder.store(products, builder.bitcast(out, floats.as_pointer()), align=8)

    return types.void(rows, types.int64, point, out), generate


_bytes_at, _floats_at = _pointer_to(types.uint8), _pointer_to(types.float64)
_stack_bytes, _products = map(intrinsic, (_on_stack, _multiply))
