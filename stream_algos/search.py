"""Exact nearest-centre search.

The first HEAD features are scanned for all cells at once, which vectorises across cells. That sum
is a lower bound, so in more dimensions only the cells that could still win are finished, and each
is dropped as soon as it cannot. Every sum has a fixed order, whatever the processor.
"""

from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.extending import intrinsic

from stream_algos.jit import inner
from stream_algos.points import Floats
from stream_algos.table import HEAD, Table

_LANES = 16
_INDEX_BITS = (1 << 15) - 1  # enough for the largest budget


@intrinsic  # type: ignore[untyped-decorator]
def _block(_: Any, a: Any, b: Any, gain: Any, start: Any) -> Any:
    """Sum ((a - b) * gain)**2 over _LANES features from `start`, as a tree, in vector registers.

    The compiler vectorises a plain sum only under fastmath, whose result depends on the processor.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def load(n: int) -> Any:
            data = context.make_array(signature.args[n])(context, builder, arguments[n]).data
            vector = ir.VectorType(ir.DoubleType(), _LANES)
            address = builder.bitcast(builder.gep(data, [arguments[3]]), vector.as_pointer())
            return builder.load(address, align=8)

        def lanes(vector: Any, first: int, count: int) -> Any:
            picks = ir.Constant(
                ir.VectorType(ir.IntType(32), count), [*range(first, first + count)]
            )
            return builder.shuffle_vector(vector, vector, picks)

        step = builder.fmul(builder.fsub(load(0), load(1)), load(2))
        total, width = builder.fmul(step, step), _LANES
        while width := width // 2:
            total = builder.fadd(lanes(total, 0, width), lanes(total, width, width))
        return builder.extract_element(total, ir.IntType(32)(0))

    return types.float64(a, b, gain, types.int64), generate


@inner
def finish(a: Floats, b: Floats, gain: Floats, start: int, total: float, limit: float) -> float:
    """Add the squared distance over the features from `start` on, giving up beyond `limit`."""
    while start + _LANES <= len(a):
        total += _block(a, b, gain, start)
        start += _LANES
        if total > limit:
            return total
    for j in range(start, len(a)):
        total += ((a[j] - b[j]) * gain[j]) ** 2
    return total


@inner
def scan_head(table: Table, x: Floats, low: int, out: Floats) -> None:
    """Fill `out` with the squared distances over the head, from `x` to the cells from `low` on."""
    last = len(table.head) - 1
    for j in range(0, last + 1, 2):
        k = min(j + 1, last)
        first, second = table.head[j, low:], table.head[k, low:]
        x1, x2 = x[j], x[k]
        gain1, gain2 = table.gain[j], table.gain[k] if k > j else 0.0
        if j == 0:
            for i in range(len(out)):
                out[i] = ((first[i] - x1) * gain1) ** 2 + ((second[i] - x2) * gain2) ** 2
        else:
            for i in range(len(out)):
                out[i] += ((first[i] - x1) * gain1) ** 2 + ((second[i] - x2) * gain2) ** 2


@inner
def nearest(table: Table, x: Floats, low: int, high: int, scratch: Floats) -> tuple[int, float]:
    """Return the nearest of the cells low..high-1, and its squared distance.

    With no such cell, return (-1, inf). Distances that agree to eleven digits may count as a tie.
    """
    if high <= low:
        return -1, np.inf
    bounds = scratch[: high - low]
    scan_head(table, x, low, bounds)
    # Non-negative floats order as their bits do, and a minimum of integers vectorises.
    bits = bounds.view(np.int64)
    least = 2**63 - 1
    for i in range(len(bits)):
        least = min(least, (bits[i] & ~_INDEX_BITS) | i)
    guess = best = least & _INDEX_BITS
    distance2 = bounds[best]
    if len(x) > HEAD:
        distance2 = finish(x, table.centers[low + best], table.gain, HEAD, distance2, np.inf)
        for i in range(len(bounds)):
            if bounds[i] < distance2 and i != guess:
                other = finish(x, table.centers[low + i], table.gain, HEAD, bounds[i], distance2)
                if other < distance2:
                    best, distance2 = i, other
    return low + best, distance2
