"""A single-precision copy of the centres, which bounds all their distances at little cost.

A squared distance is |a|^2 + |b|^2 - 2 a.b, one multiply-add for each feature. That rounds badly,
so it only ever rules cells out, with room for the worst error. No result depends on its last bits.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_algos.cluster_features import CFTable, size
from stream_algos.kernels.jit import inlined, inner, lean_kernel
from stream_algos.kernels.search import RUN
from stream_algos.kernels.simd import (
    LANES,
    add_product,
    aligned_zeros,
    below,
    count_bits,
    lesser,
    load,
    store,
)
from stream_algos.validation import Floats, Ints

Singles = NDArray[np.float32]

BATCH = 4
"""This many cells are compared with the others in one pass."""
_SAMPLE = 9  # the origin is the median of about this many centres, so a wild one does not move it
_NEGLIGIBLE = 1e-15  # smaller coordinates become 0, since subnormal products are slow
_SLACK = 1e-20  # more than that can change a squared distance by


class Sketch(NamedTuple):
    """The scaled centres, moved and shrunk into [-1, 1], and working space."""

    blocks: (
        Singles  # (blocks, 1 + d, LANES): a little under |b|^2, then b; spare lanes are infinite
    )
    norms2: Floats  # (n,)
    unit2: float  # a squared distance of 1 here, in the table
    error: float  # the most that rounding adds or takes, as a share of |a|^2 + |b|^2
    factors: Singles  # (d, BATCH), working space
    keys: Singles  # (BATCH, cells in all blocks): what `compare` found
    minima: Singles  # (RUN,), working space


def sketch_of(table: CFTable) -> Sketch:
    """Copy the cells in use, of which there is at least one."""
    n, d = size(table), len(table.gain)
    sample = np.sort(table.centers[: n : n // _SAMPLE + 1], axis=0)
    padded, error = n + -n % RUN, (d + 16) * 2.0**-23
    blocks, norms2 = aligned_zeros((padded // LANES, 1 + d, LANES), np.float32), np.empty(n)
    blocks[:, 0] = np.inf
    unit = _fill(table, sample[len(sample) // 2], error, blocks, norms2)
    factors, minima = np.empty((d, BATCH), np.float32), np.empty(RUN, np.float32)
    keys = aligned_zeros((BATCH, padded), np.float32)
    return Sketch(blocks, norms2, unit**2, error, factors, keys, minima)


@lean_kernel
def _fill(table: CFTable, origin: Floats, error: float, blocks: Singles, norms2: Floats) -> float:
    """Fill `blocks` and `norms2`, and return the unit of length."""
    unit = 1e-100
    for i in range(len(norms2)):
        for j in range(len(origin)):
            unit = max(unit, abs(table.centers[i, j] - origin[j]) * table.gain[j])
    for i in range(len(norms2)):
        block, lane, norm2 = blocks[i // LANES], i % LANES, 0.0
        for j in range(len(origin)):
            value = (table.centers[i, j] - origin[j]) * table.gain[j] * (1 / unit)
            value = value if abs(value) > _NEGLIGIBLE else 0.0
            block[1 + j, lane] = value
            norm2 += value * value
        block[0, lane], norms2[i] = (1 - error) * norm2, norm2
    return unit


@inner
def compare(sketch: Sketch, cells: Ints) -> None:
    """Fill a row of `keys` for each of up to BATCH cells a, with |b|^2 - 2 a.b for every b."""
    blocks, factors, keys = sketch.blocks, sketch.factors, sketch.keys
    for row in range(BATCH):
        i = cells[min(row, len(cells) - 1)]
        for j in range(len(factors)):
            factors[j, row] = -2 * blocks[i // LANES, 1 + j, i % LANES]
    for block in range(len(blocks)):
        at = block * blocks.shape[1] * LANES
        a = b = c = d = load(blocks, at, at + LANES)
        for j in range(len(factors)):
            at += LANES
            feature = load(blocks, at, at + LANES)
            a, b = add_product(a, feature, factors[j, 0]), add_product(b, feature, factors[j, 1])
            c, d = add_product(c, feature, factors[j, 2]), add_product(d, feature, factors[j, 3])
        for row, total in enumerate((a, b, c, d)):
            at = row * keys.shape[1] + block * LANES
            store(keys, at, at + LANES, total)


@inlined
def enclosing(sketch: Sketch, keys: Singles, i: int, k: int) -> float:
    """A squared distance from cell `i`, whose keys these are, that at least k cells are below.

    It is the kth of the least keys of RUN sets of cells, which few more than k cells are below.
    """
    lower = upper = load(keys, 0, 0)
    for first in range(0, len(keys), RUN):
        lower = lesser(lower, load(keys, first, first + LANES))
        upper = lesser(upper, load(keys, first + LANES, first + RUN))
    minima = sketch.minima
    store(minima, 0, LANES, lower)
    store(minima, LANES, RUN, upper)
    last = 0  # the highest rank under k, and its slot
    for slot in range(RUN):
        rank = count_bits(below(lower, minima[slot])) + count_bits(below(upper, minima[slot]))
        last = max(last, (rank * RUN + slot) * (rank < k))
    kth = minima[last % RUN]
    # The other cell's |b|^2, on which the error depends, is at most twice |a|^2 + |a - b|^2.
    most = kth + (1 + 5 * sketch.error) * sketch.norms2[i] + _SLACK
    return float(most / max(1 - 4 * sketch.error, 0.0) * sketch.unit2)


@inlined
def key_limit(sketch: Sketch, i: int, distance2: float) -> float:
    """Every cell within this squared distance of cell `i` has a key below the result."""
    return float(distance2 / sketch.unit2 - (1 - sketch.error) * sketch.norms2[i] + _SLACK)
