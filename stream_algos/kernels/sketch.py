"""A rough copy of the centres, which bounds all their distances at little cost.

It is of byte codes where those tell neighbours apart, and else in single precision. A squared
distance is then |a|^2 + |b|^2 - 2 a.b, one multiply-add for each feature. That rounds badly, so it
only ever rules cells out, with room for the worst error. No result depends on its last bits.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_algos.kernels.byte_products import POINTS
from stream_algos.kernels.codes import Codes, encode, errors_of, estimate, new_codes
from stream_algos.kernels.heads import Singles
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

BATCH = POINTS
"""This many cells are compared with the others in one pass."""
_SAMPLE = 9  # the origin is the median of about this many centres, so a wild one does not move it
_NEGLIGIBLE = 1e-15  # smaller coordinates become 0, since subnormal products are slow
_SLACK = 1e-20  # more than that can change a squared distance by
_WIDER = 1.05  # a code's error is over 3e-5 of its length, so this covers all other rounding
_NARROWEST = 128  # with fewer features, codes save nothing here
_PROBES = 16  # codes are tried on this many cells, for as many neighbours
_LEFT = 1 / 32  # measuring this share of the cells takes the time that codes save


class Sketch(NamedTuple):
    """The scaled centres, moved and shrunk, and working space. It has `codes` or `blocks`."""

    blocks: Singles  # (blocks, 1 + d, LANES): a little under |b|^2, then b; spare lanes are inf
    norms2: Floats  # (n,), and 0 with codes
    unit2: float  # a squared distance of 1 here, between the scaled centres
    error: float  # the most that rounding adds or takes, as a share of |a|^2 + |b|^2
    factors: Singles  # (d, BATCH), working space
    keys: Singles  # (BATCH, cells in all blocks): what `compare` found
    uppers: Singles  # with codes, keys are lower bounds and these upper ones; else the same array
    minima: Singles  # (RUN,), working space
    coded: "Coded"


class Coded(NamedTuple):
    """The byte codes of the centres less an origin, and working space."""

    codes: Codes
    centers: Floats
    origin: Floats
    gain: Floats
    points: Floats  # (BATCH, d)
    estimates: Floats  # (BATCH, n)


def sketch_of(centers: Floats, gain: Floats) -> Sketch:
    """Copy the centres, of which there is at least one."""
    n, d = centers.shape
    sample = np.sort(centers[:: n // _SAMPLE + 1], axis=0)
    origin, padded = sample[len(sample) // 2], n + -n % RUN
    working = np.empty((BATCH, d)), np.empty((BATCH, n))
    codes = new_codes(n if n > RUN and d >= _NARROWEST else 0, d)
    coded = Coded(codes, centers, origin, gain, *working)
    keys, uppers = aligned_zeros((2, BATCH, padded), np.float32)
    keys[:, n:] = uppers[:, n:] = np.inf
    factors, minima = np.empty((d, BATCH), np.float32), np.empty(RUN, np.float32)
    blocks, norms2, unit = np.empty((0, 0, 0), np.float32), np.zeros(n), _encode(coded)
    sketch = Sketch(blocks, norms2, unit**2, 0.0, factors, keys, uppers, minima, coded)
    if _resolves(sketch, np.arange(_PROBES) * n // _PROBES):
        return sketch
    blocks, error = aligned_zeros((padded // LANES, 1 + d, LANES), np.float32), (d + 16) * 2.0**-23
    blocks[:, 0] = np.inf
    unit = _fill(centers, gain, origin, error, blocks, norms2)
    return sketch._replace(blocks=blocks, unit2=unit**2, error=error, uppers=keys)


@inlined
def _move(coded: Coded, i: int, row: int) -> None:
    center, point = coded.centers[i], coded.points[row]
    for j in range(len(point)):
        point[j] = center[j] - coded.origin[j]


@lean_kernel
def _encode(coded: Coded) -> float:
    """Fill the codes, and return their greatest error, or infinity if there is no room for them."""
    if not coded.codes.shape[1]:
        return np.inf
    greatest = 0.0
    for i in range(coded.estimates.shape[1]):
        _move(coded, i, 0)
        encode(coded.codes, i, coded.points[0], coded.gain)
        greatest = max(greatest, errors_of(coded.codes)[i])
    return greatest


@lean_kernel
def _resolves(sketch: Sketch, probes: Ints) -> bool:
    """Whether the codes leave few cells to measure. Within a tight group they leave all."""
    if sketch.unit2 == np.inf:
        return False
    left = 0
    for slot, i in enumerate(probes):
        if slot % BATCH == 0:
            compare(sketch, probes[slot : slot + BATCH])
        limit = key_limit(sketch, i, enclosing(sketch, slot % BATCH, i, _PROBES))
        for key in sketch.keys[slot % BATCH]:
            left += key < limit
    return left < len(probes) * (2 * _PROBES + _LEFT * len(sketch.norms2))


@lean_kernel
def _fill(
    centers: Floats, gain: Floats, origin: Floats, error: float, blocks: Singles, norms2: Floats
) -> float:
    """Fill `blocks` and `norms2`, and return the unit of length."""
    unit = 1e-100
    for i in range(len(norms2)):
        for j in range(len(origin)):
            unit = max(unit, abs(centers[i, j] - origin[j]) * gain[j])
    for i in range(len(norms2)):
        block, lane, norm2 = blocks[i // LANES], i % LANES, 0.0
        for j in range(len(origin)):
            value = (centers[i, j] - origin[j]) * gain[j] * (1 / unit)
            value = value if abs(value) > _NEGLIGIBLE else 0.0
            block[1 + j, lane] = value
            norm2 += value * value
        block[0, lane], norms2[i] = (1 - error) * norm2, norm2
    return unit


@inner
def compare(sketch: Sketch, cells: Ints) -> None:
    """Fill a row of `keys` and `uppers` for each of up to BATCH cells."""
    if len(sketch.blocks):
        _compare_singles(sketch, cells)
    else:
        _compare_codes(sketch, cells)


@inlined
def _compare_codes(sketch: Sketch, cells: Ints) -> None:
    """Bound each squared distance from below and from above."""
    coded, n = sketch.coded, len(sketch.norms2)
    for row, i in enumerate(cells):
        _move(coded, i, row)
    own = estimate(coded.codes, 0, n, coded.points[: len(cells)], coded.gain, coded.estimates)
    errors, shrink2 = errors_of(coded.codes), 1 / sketch.unit2
    shrink, zero = math.sqrt(shrink2), np.float32(0)
    for row in range(len(cells)):
        estimates, keys, uppers = coded.estimates[row], sketch.keys[row], sketch.uppers[row]
        for j in range(n):
            middle = np.sqrt(max(np.float32(estimates[j] * shrink2), zero))
            off = np.float32((own + errors[j]) * shrink * _WIDER)
            keys[j], uppers[j] = max(middle - off, zero) ** 2, (middle + off) ** 2


@inlined
def _compare_singles(sketch: Sketch, cells: Ints) -> None:
    """The key of b, for each of the cells a, is |b|^2 - 2 a.b."""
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
def enclosing(sketch: Sketch, row: int, i: int, k: int) -> float:
    """A squared distance from cell `i`, compared in this row, that at least k cells are below.

    It is the kth of the least keys of RUN sets of cells, which few more than k cells are below.
    """
    keys = sketch.uppers[row]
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
