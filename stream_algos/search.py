"""Exact nearest-centre search.

The first few features are scanned for all cells at once, which vectorises across cells. That sum
is a lower bound, so in more dimensions only the cells that could still win are finished, and each
is dropped as soon as it cannot. Every sum has a fixed order, whatever the processor.
"""

from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.extending import intrinsic

from stream_algos.jit import inlined
from stream_algos.points import Floats
from stream_algos.table import HEAD, Table

_FEW = 64  # up to this many cells, vectorising across features is quicker than across cells
_GLANCE = 6  # features that rule out most cells for a point in a cluster
RUN = 64  # a run of cells with no candidate is passed over in one vectorised count
_INDEX_BITS = (1 << 15) - 1  # enough for the largest budget


def _block_sum(width: int) -> Any:
    """Make a function that sums ((a - b) * gain)**2 over `width` features, as a fixed tree.

    The compiler vectorises a plain sum only under fastmath, whose result depends on the processor.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def load(n: int) -> Any:
            data = context.make_array(signature.args[n])(context, builder, arguments[n]).data
            vector = ir.VectorType(ir.DoubleType(), width)
            address = builder.bitcast(builder.gep(data, [arguments[3]]), vector.as_pointer())
            return builder.load(address, align=8)

        def lanes(vector: Any, picks: range) -> Any:
            mask = ir.Constant(ir.VectorType(ir.IntType(32), len(picks)), list(picks))
            return builder.shuffle_vector(vector, vector, mask)

        step = builder.fmul(builder.fsub(load(0), load(1)), load(2))
        total, half = builder.fmul(step, step), width
        while half := half // 2:
            total = builder.fadd(lanes(total, range(half)), lanes(total, range(half, 2 * half)))
        return builder.extract_element(total, ir.IntType(32)(0))

    def block(_: Any, a: Any, b: Any, gain: Any, start: Any) -> Any:
        return types.float64(a, b, gain, types.int64), generate

    return intrinsic(block)


_sum_16, _sum_64 = _block_sum(16), _block_sum(64)


@inlined
def finish(a: Floats, b: Floats, gain: Floats, start: int, total: float, limit: float) -> float:
    """Add the squared distance over the features from `start` on, giving up beyond `limit`."""
    while start + 16 <= len(a):
        if start and start + 64 <= len(a):
            total += _sum_64(a, b, gain, start)
            start += 64
        else:
            total += _sum_16(a, b, gain, start)
            start += 16
        if total > limit:
            return float(total)
    for j in range(np.uint64(start), np.uint64(len(a))):  # unsigned indices need no wrapping
        total += ((a[j] - b[j]) * gain[j]) ** 2
    return float(total)


@inlined
def scan_head(table: Table, x: Floats, width: int, low: int, out: Floats) -> None:
    """Fill `out` with squared distances over `width` features, to the cells from `low` on."""
    last = min(len(table.head), width) - 1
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


@inlined
def nearest(table: Table, x: Floats, low: int, high: int, scratch: Floats) -> tuple[int, float]:
    """Return the nearest of the cells low..high-1, and its squared distance.

    With no such cell, return (-1, inf). Distances that agree to eleven digits may count as a tie.
    """
    if high <= low:
        return -1, np.inf
    bounds = scratch[: high - low]
    covered = HEAD
    if len(bounds) <= _FEW and len(x) >= HEAD:
        for i in range(len(bounds)):
            bounds[i] = _sum_16(x, table.centers[low + i], table.gain, 0)
    else:
        covered = _GLANCE if len(x) >= HEAD else HEAD
        scan_head(table, x, covered, low, bounds)
    # Non-negative floats order as their bits do, and a minimum of integers vectorises.
    bits = bounds.view(np.int64)
    least = 2**63 - 1
    for i in range(len(bits)):
        least = min(least, (bits[i] & ~_INDEX_BITS) | i)
    guess = best = least & _INDEX_BITS
    if len(x) <= covered:
        return low + best, bounds[best]
    distance2 = finish(x, table.centers[low + guess], table.gain, 0, 0.0, np.inf)
    for first in range(0, len(bounds), RUN):
        run = bounds[first : first + RUN]
        for i in range(len(run) if any_below(run, distance2) else 0):
            if run[i] < distance2 and first + i != guess:
                other = finish(x, table.centers[low + first + i], table.gain, 0, 0.0, distance2)
                if other < distance2:
                    best, distance2 = first + i, other
    return low + best, distance2


@inlined
def any_below(values: Floats, limit: float) -> bool:
    """Whether any value is below the limit. It does not stop early, so that it vectorises."""
    hits = 0
    for i in range(len(values)):
        hits += values[i] < limit
    return hits > 0
