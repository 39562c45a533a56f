"""The leading features of the scaled centres in single precision, which bound their distances.

Rounding moves a vector v by at most |v| / 2^24. So if a point x is at a distance d from a centre,
their heads are within d + |x| / 2^23, and a little more for the sum's own rounding. A search only
rules centres out by this, so no result depends on those last bits.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_algos.kernels.byte_products import on_stack, singles_at
from stream_algos.kernels.jit import inlined, lean_kernel
from stream_algos.kernels.simd import LANES, add_product, aligned_zeros, load_row, store
from stream_algos.validation import Floats

Singles = NDArray[np.float32]

HEAD = 16
"""The most features that a head has."""
STRETCH = 1 + 1 / 32 + 1e-4
"""A squared distance between heads is below STRETCH * d^2 + the slack that `scan_heads` gives."""
_SLACK = 34 * 2.0**-46  # of |x|^2, since (d + e)^2 <= (1 + 1 / 32) d^2 + 33 e^2
LEAST_SLACK = 1e-36
"""Smaller squares lose digits."""
_LARGEST = 1e18  # features are clipped to this, which brings no two further apart

_room = on_stack(4 * HEAD)


def new_heads(capacity: int, d: int) -> Singles:
    """Room for the heads of this many centres, as (blocks, features, LANES)."""
    return aligned_zeros((-(-capacity // LANES), min(d, HEAD), LANES), np.float32)


@lean_kernel
def set_heads(heads: Singles, centers: Floats, gain: Floats) -> None:
    """Make the first heads those of these centres."""
    for i in range(len(centers)):
        set_head(heads, i, centers[i], gain)


@inlined
def set_head(heads: Singles, i: int, center: Floats, gain: Floats) -> None:
    """Make head `i` that of this centre."""
    block, lane = heads[np.uint64(i) // np.uint64(LANES)], np.uint64(i & LANES - 1)
    for j in range(len(block)):
        block[j, lane] = _clipped(center[j] * gain[j])


@inlined
def _clipped(value: float) -> float:
    return min(max(value, -_LARGEST), _LARGEST)


@inlined
def scan_heads(
    heads: Singles, x: Floats, gain: Floats, low: int, high: int, out: Singles, parity: int
) -> float:
    """Fill `out[low:high]` with squared distances from the head of x, and return the slack.

    Places a little before `low` may change too. An odd `parity` scans backwards, from what is still
    in the cache.
    """
    width, norm2 = heads.shape[1], 0.0
    point: Any = singles_at(_room(), 0)
    for j in range(width):
        value = _clipped(x[j] * gain[j])
        point[j], norm2 = value, norm2 + value * value
    first, last = low // LANES, (high - 1) // LANES
    block, turn = (last, -1) if parity & 1 else (first, 1)
    for _ in range(last + 1 - first):
        step = load_row(heads, block * width) - point[0]
        total = step * step
        for j in range(1, width):
            step = load_row(heads, block * width + j) - point[j]
            total = add_product(total, step, step)
        store(out, block * LANES, high, total)
        block += turn
    return _SLACK * norm2 + LEAST_SLACK
