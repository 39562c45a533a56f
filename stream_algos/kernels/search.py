"""Exact nearest-centre search.

The `heads` of all cells are scanned at once, which vectorises across cells. They give lower bounds,
so only the cells that could still win are measured, and each is dropped as soon as it cannot. Where
that leaves many, as with embeddings, whose features each say little, `codes` gives closer bounds.
Every measured sum has a fixed order, whatever the processor.
"""

import math
from typing import Any, Protocol

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from stream_algos.kernels.byte_products import POINTS
from stream_algos.kernels.codes import RECALLED, Codes, errors_of, estimate, writes, written
from stream_algos.kernels.heads import STRETCH, Singles, scan_heads
from stream_algos.kernels.jit import inlined
from stream_algos.kernels.simd import (
    LANES,
    below,
    count_bits,
    first_bit,
    keep_least,
    least_index,
    load,
    store,
)
from stream_algos.validation import Floats

_TINY = 1e-300  # a bound of 0 is below this, so a tie at 0 is seen
_ROUNDING = 1 + 1e-9  # a bound that is summed in another order may be this much too high
_TRUSTED = 16 * POINTS  # once two rows running have needed the codes, this many go straight to them
RUN = 2 * LANES  # cells whose candidates are found at once, as the bits of an integer


class Searched(Protocol):
    """What the search reads of a table. The parts are as in a CFTable."""

    @property
    def centers(self) -> Floats: ...
    @property
    def heads(self) -> Singles: ...
    @property
    def gain(self) -> Floats: ...
    @property
    def codes(self) -> Codes: ...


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

        step = builder.fsub(load(0), load(1))
        if signature.args[2] != types.none:
            step = builder.fmul(step, load(2))
        total, half = builder.fmul(step, step), width
        while half := half // 2:
            total = builder.fadd(lanes(total, range(half)), lanes(total, range(half, 2 * half)))
        return builder.extract_element(total, ir.IntType(32)(0))

    def block(_: Any, a: Any, b: Any, gain: Any, start: Any) -> Any:
        return types.float64(a, b, gain, types.int64), generate

    return intrinsic(block)


_sum_16, _sum_64 = _block_sum(16), _block_sum(64)


@inlined
def squared_distance(
    a: Floats, b: Floats, gain: Floats | None, start: int, total: float, limit: float
) -> float:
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
        total += ((a[j] - b[j]) * (1.0 if gain is None else gain[j])) ** 2
    return float(total)


@inlined
def run_below(values: NDArray[Any], first: int, limit: float) -> int:
    """One bit for each of the RUN values from `first` on, set if it is below the limit."""
    lower, upper = load(values, first, len(values)), load(values, first + LANES, len(values))
    return int(below(lower, limit) | below(upper, limit) << LANES)


@inlined
def _least_of(values: NDArray[Any]) -> int:
    """The place of one of the least of some values, to two digits or more."""
    least = load(values, 0, 0)
    for first in range(0, len(values), LANES):
        least = keep_least(least, load(values, first, len(values)), first)
    return int(least_index(least))


@inlined
def _leaves_many(bounds: Singles, distance2: float) -> bool:
    """Whether it is quicker to read all the codes than to finish the cells that could still win."""
    left = 0
    for first in range(0, len(bounds), RUN):
        left += count_bits(run_below(bounds, first, distance2))
    return left > 2 + len(bounds) // 2


@inlined
def _first_nearest(
    table: Searched,
    x: Floats,
    low: int,
    bounds: NDArray[Any],
    stretch: float,
    slack: float,
    best: int,
    distance2: float,
) -> tuple[int, float]:
    """The first of the nearest cells from `low` on, whichever the bounds and the `best` so far.

    A cell's bound is below its squared distance * stretch + slack.
    """
    bounds[best] = np.inf
    for first in range(0, len(bounds), RUN):
        hits = run_below(bounds, first, distance2 * stretch + slack)
        while hits:
            i = first + first_bit(hits)
            hits &= hits - 1
            center = table.centers[np.uint64(low + i)]
            other = squared_distance(x, center, table.gain, 0, 0.0, distance2)
            if other < distance2 or (other == distance2 and i < best):
                best, distance2 = i, other
    return low + best, distance2


@inlined
def _by_codes(
    table: Searched, x: Floats, low: int, estimates: Floats, error: float, bounds: Floats
) -> tuple[int, float]:
    """Search the cells from `low` on, given their estimates and |x - x'|.

    A cell at a distance d, whose estimate may be off by e, has d^2 >= estimate - e (2 d + e).
    """
    best, errors, n = _least_of(estimates), errors_of(table.codes), len(estimates)
    distance2 = squared_distance(x, table.centers[low + best], table.gain, 0, 0.0, np.inf)
    twice = 2 * math.sqrt(distance2)
    for first in range(0, n, LANES):
        off = load(errors, low + first, low + n) + error
        store(bounds, first, n, load(estimates, first, n) - off * (off + twice))
    return _first_nearest(table, x, low, bounds, _ROUNDING, _TINY, best, distance2)


@inlined
def _search(
    table: Searched, x: Floats, low: int, high: int, scratch: Floats, parity: int
) -> tuple[int, float, bool]:
    """Search for one point. Also returns whether that took the codes."""
    if high <= low:
        return -1, np.inf, False
    singles = scratch.view(np.float32)
    slack = scan_heads(table.heads, x, table.gain, low, high, singles, parity)
    bounds = singles[low:high]
    best = _least_of(bounds)
    distance2 = squared_distance(x, table.centers[low + best], table.gain, 0, 0.0, np.inf)
    if table.codes.shape[1] and _leaves_many(bounds, distance2):
        error = estimate(
            table.codes, low, high, x.reshape(1, -1), table.gain, scratch.reshape(1, -1)
        )
        return (*_by_codes(table, x, low, scratch[low:high], error, scratch[low:high]), True)
    return (*_first_nearest(table, x, low, bounds, STRETCH, slack, best, distance2), False)


Ahead = tuple[int, int, int, float]
"""The row up to which codes are trusted to pay. Then, of the rows whose estimates are at hand: the
first, the `writes` before them, and their |x - x'|."""

NOT_AHEAD: Ahead = (-1, -POINTS, 0, 0.0)


def new_scratch(table: Searched) -> Floats:
    """Working space for `nearest_in_turn`."""
    return np.empty((1 + POINTS, len(table.centers)))


@inlined
def nearest_in_turn(
    table: Searched, rows: Floats, row: int, low: int, high: int, scratch: Floats, ahead: Ahead
) -> tuple[int, float, Ahead]:
    """The first of the cells low..high-1 that are nearest to a row, and its squared distance.

    With no cells, that is (-1, inf). Rows come in order, so one pass over the codes serves POINTS.
    Give the first call NOT_AHEAD, and each later one what the last returned. Cells may move, start
    and swap in between: those with new codes are measured instead.
    """
    x, (until, first, before, error) = rows[row], ahead
    if row >= until or high <= low:
        i, distance2, coded = _search(table, x, low, high, scratch[POINTS], row)
        if coded:
            until = row + 1 + _TRUSTED * (row == until)
        return i, distance2, (until, first, before, error)
    codes = table.codes
    if row >= first + POINTS or writes(codes) - before > RECALLED:
        first, before = row, writes(codes)
        error = estimate(
            codes, 0, len(table.centers), rows[row : row + POINTS], table.gain, scratch
        )
    estimates = scratch[row - first]
    for number in range(before, writes(codes)):
        i = written(codes, number)
        estimates[i] = squared_distance(x, table.centers[i], table.gain, 0, 0.0, np.inf)
    bounds = scratch[POINTS, : high - low]
    i, distance2 = _by_codes(table, x, low, estimates[low:high], error, bounds)
    return i, distance2, (until, first, before, error)
