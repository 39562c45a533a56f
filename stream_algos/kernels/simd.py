"""Vectors of LANES floats, for kernels that work on many cells at once.

The compiler's own vectoriser cannot keep a sum in registers across features, nor turn comparisons
into bits. Each lane does plain IEEE arithmetic, so results do not depend on the processor. Arrays
are contiguous, and no lane touches memory from the given `stop` on.
"""

import ctypes
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import NDArray

from stream_algos.kernels.jit import inlined

LANES = 32
INDEX_BITS = (1 << 15) - 1  # more than the most cells that `params` admits

_operation: Callable[[Callable[..., Any]], Any] = intrinsic
_LINE = 64  # bytes
_I32, _I64 = ir.IntType(32), ir.IntType(64)
_INTS = ir.VectorType(_I64, LANES)
_STEPS = ir.Constant(_INTS, list(range(LANES)))


class Lanes(types.Type):  # type: ignore[misc]
    """The type of a vector in a kernel. It has +, - and *, with a vector or a float."""

    def __init__(self, dtype: Any) -> None:
        super().__init__(f"Lanes({dtype})")
        self.dtype = dtype
        self.suffix = f"v{LANES}f{dtype.bitwidth}"


@register_model(Lanes)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Lanes) -> None:
        lane = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(lane, LANES))


def aligned_zeros(shape: tuple[int, ...], dtype: type = np.float64) -> NDArray[Any]:
    """An array that starts on a cache line, so that a vector spans the fewest lines."""
    room = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + _LINE, np.uint8)
    return np.ndarray(
        shape, dtype, room, -ctypes.addressof(ctypes.c_char.from_buffer(room.data)) % _LINE
    )


def spread(builder: Any, value: Any, lanes: int = LANES) -> Any:
    """Repeat a scalar in every lane."""
    if isinstance(value.type, ir.VectorType):
        return value
    one = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, _I32(0))
    return builder.shuffle_vector(one, one, ir.VectorType(_I32, lanes)(None))


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Call one of LLVM's intrinsics."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def start_of(context: Any, builder: Any, kind: Any, values: Any) -> Any:
    """The address of an array's first element, or a pointer as it is."""
    is_array = isinstance(kind, types.Array)
    return context.make_array(kind)(context, builder, values).data if is_array else values


def _window(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any, Any]:
    """For an array, a start and a stop: the address, whether all lanes are inside, and which."""
    data = start_of(context, builder, signature.args[0], arguments[0])
    vector = context.get_value_type(Lanes(signature.args[0].dtype))
    address = builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())
    left = builder.sub(arguments[2], arguments[1])
    inside = builder.icmp_signed("<", _STEPS, spread(builder, left))
    return address, builder.icmp_signed(">=", left, _I64(LANES)), inside


@_operation
def load(_: Any, values: Any, start: Any, stop: Any) -> Any:
    """The values from the flat index `start` on, with infinity from `stop` on."""
    kind = Lanes(values.dtype)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, whole, inside = _window(context, builder, signature, arguments)
        vector = context.get_value_type(kind)
        result = cgutils.alloca_once(builder, vector)
        with builder.if_else(whole, likely=True) as (plain, masked):
            with plain:
                builder.store(builder.load(address, align=4), result)
            with masked:
                rest = spread(builder, vector.element(float("inf")))
                name = f"llvm.masked.load.{kind.suffix}.p0"
                builder.store(call(builder, name, vector, address, _I32(4), inside, rest), result)
        return builder.load(result)

    return kind(values, types.int64, types.int64), generate


@_operation
def store(_: Any, values: Any, start: Any, stop: Any, vector: Any) -> Any:
    """Overwrite the values from the flat index `start` on, short of `stop`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, whole, inside = _window(context, builder, signature, arguments)
        with builder.if_else(whole, likely=True) as (plain, masked):
            with plain:
                builder.store(arguments[3], address, align=4)
            with masked:
                name = f"llvm.masked.store.{vector.suffix}.p0"
                call(builder, name, ir.VoidType(), arguments[3], address, _I32(4), inside)

    return types.void(values, types.int64, types.int64, Lanes(values.dtype)), generate


@_operation
def add_product(_: Any, total: Any, vector: Any, factor: Any) -> Any:
    """`total + vector * factor`. Its rounding depends on the processor: use it only in bounds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        terms = arguments[1], spread(builder, arguments[2]), arguments[0]
        return call(builder, f"llvm.fmuladd.{total.suffix}", arguments[0].type, *terms)

    return total(total, total, factor if isinstance(factor, Lanes) else total.dtype), generate


@_operation
def lesser(_: Any, a: Any, b: Any) -> Any:
    """The lesser in each lane, of a vector and another or a float."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pair = arguments[0], spread(builder, arguments[1])
        return builder.select(builder.fcmp_ordered("<", *pair), *pair)

    return a(a, b), generate


@_operation
def sum_lanes(_: Any, vector: Any) -> Any:
    """The sum of the lanes, as a fixed tree."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, half = arguments[0], LANES
        while half := half // 2:
            picks = (ir.VectorType(_I32, half)(list(range(at, at + half))) for at in (0, half))
            total = builder.fadd(*(builder.shuffle_vector(total, total, pick) for pick in picks))
        return builder.extract_element(total, _I32(0))

    return vector.dtype(vector), generate


@inlined
def load_row(values: NDArray[Any], row: int) -> Any:
    """The vector of this number, in an array of whole vectors."""
    return load(values, row * LANES, row * LANES + LANES)


@_operation
def below(_: Any, vector: Any, limit: Any) -> Any:
    """One bit for each lane, set if it is below the limit."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        hits = builder.fcmp_ordered("<", arguments[0], spread(builder, arguments[1]))
        return builder.zext(builder.bitcast(hits, ir.IntType(LANES)), _I64)

    return types.int64(vector, vector.dtype), generate


@_operation
def keep_least(_: Any, least: Any, vector: Any, start: Any) -> Any:
    """The lesser in each lane, once `vector` has its indices from `start` in its INDEX_BITS.

    Non-negative floats order as their bits do, so one minimum finds a value and its index.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = ir.IntType(least.dtype.bitwidth)
        words = ir.VectorType(word, LANES)
        old, new = (builder.bitcast(argument, words) for argument in arguments[:2])
        start = context.cast(builder, arguments[2], types.int64, types.Integer(f"int{word.width}"))
        indices = builder.add(words(list(range(LANES))), spread(builder, start))
        new = builder.or_(builder.and_(new, spread(builder, word(~INDEX_BITS))), indices)
        kept = builder.select(builder.icmp_signed("<", new, old), new, old)
        return builder.bitcast(kept, arguments[0].type)

    return least(least, least, types.int64), generate


@_operation
def least_index(_: Any, least: Any) -> Any:
    """The index of the least value that `keep_least` has seen."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = ir.IntType(least.dtype.bitwidth)
        bits = builder.bitcast(arguments[0], ir.VectorType(word, LANES))
        lowest = call(builder, f"llvm.vector.reduce.smin.v{LANES}{word}", word, bits)
        return builder.zext(builder.and_(lowest, word(INDEX_BITS)), _I64)

    return types.int64(least), generate


@_operation
def count_bits(_: Any, bits: Any) -> Any:
    """The number of bits that are set."""
    return types.int64(types.int64), lambda _, builder, __, arguments: builder.ctpop(*arguments)


@_operation
def first_bit(_: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set, or 64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.int64), generate


def _define(operation: Any, instruction: str) -> None:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(arguments[0], spread(builder, arguments[1]))

    apply = intrinsic(lambda _, a, b: (a(a, b), generate))
    overload(operation, jit_options={"forceinline": True})(
        lambda a, b: (lambda a, b: apply(a, b)) if isinstance(a, Lanes) else None
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
