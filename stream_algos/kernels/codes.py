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
from numpy.typing import NDArray

from stream_algos.kernels.byte_products import (
    WIDEST,
    bytes_at,
    floats_at,
    multiply_all,
    multiply_one,
    room_for_notes,
    room_for_points,
    words_at,
)
from stream_algos.kernels.jit import inlined, inner, lean_kernel
from stream_algos.kernels.simd import LANES, aligned_zeros, load, store
from stream_algos.validation import Floats

Codes = NDArray[np.uint8]
"""(capacity, width + _NOTES), with the capacity in whole blocks. Its memory holds blocks of
V + 128, and then four runs of floats. So it cannot be sliced."""

NARROWEST, FEWEST = 64, 6
"""Codes are empty unless there are NARROWEST to WIDEST features, and room for FEWEST centres."""
RECALLED = 16
"""The latest this many calls of `encode` are logged."""
TOLERANCE = 0.1
"""The share by which a close estimate may be off at the very worst. Errors mostly cancel."""
_UNITS, _NORMS2, _ERRORS, _LOG = range(4)  # each centre's unit, |c'|^2 and |c - c'|; the writes
_NOTES = 32  # bytes
_SLACK = 0.5  # a code is kept until it is off by this many units a feature; a new one, by 0.29
_SMALLEST, _LARGEST = 1e-100, 1e100  # between these, squares and their sums are normal numbers
_MARGIN = 1e-13  # far more than floating point can be off by, as a share
_GROWTH = 1 + 1e-9  # of an error at each move, for the rounding of the centre itself


def new_codes(capacity: int, d: int) -> Codes:
    """Room for the codes of this many centres."""
    if NARROWEST <= d <= WIDEST and capacity >= FEWEST:
        return aligned_zeros((capacity + -capacity % LANES, d + -d % 4 + _NOTES), np.uint8)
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
        _encode(codes, i, center, gain)


@inlined
def follow(codes: Codes, i: int, center: Floats, gain: Floats, moved2: float) -> None:
    """As `encode`, for a centre that has moved this squared distance. Short moves add error."""
    if codes.shape[1]:
        errors = errors_of(codes)
        errors[i] = (errors[i] + math.sqrt(moved2)) * _GROWTH
        if errors[i] ** 2 > (_SLACK * _notes(codes, _UNITS)[i]) ** 2 * len(center):
            _encode(codes, i, center, gain)


@inlined
def errors_of(codes: Codes) -> Any:
    """A pointer to at least each |c - c'|."""
    return _notes(codes, _ERRORS)


@inlined
def writes(codes: Codes) -> int:
    """How many times a code has been written."""
    return int(_notes(codes, _LOG)[RECALLED])


@inlined
def written(codes: Codes, number: int) -> int:
    """The code that the write of this number changed, if it is among the latest RECALLED."""
    return int(_notes(codes, _LOG)[number % RECALLED])


@inner
def estimate(codes: Codes, low: int, high: int, points: Floats, gain: Floats, out: Floats) -> float:
    """Make `out[p, low:high]` a little under |x' - c'|^2, for each of up to POINTS points x.

    Returns at least the greatest |x - x'|. Places in `out` a little before `low` may change too.
    """
    width, rounded, error = codes.shape[1] - _NOTES, room_for_points(), 0.0
    notes = floats_at(room_for_notes(), 0)
    for p in range(len(points)):
        unit, norm2, own, total = _round(points[p], gain, 0, bytes_at(rounded, p * WIDEST))
        notes[3 * p], notes[3 * p + 1], notes[3 * p + 2] = 2 * unit, norm2, 128.0 * total
        error = max(error, own)
    words = words_at(rounded, 0)
    for first in range(low & -LANES, high, LANES):
        block = words_at(codes, first * width)
        if len(points) == 1:
            _expand(codes, first, high, multiply_one(block, words, width // 4)[0], notes, 0, out)
        else:
            for p, products in enumerate(multiply_all(block, words, width // 4)):
                if p < len(points):
                    _expand(codes, first, high, products, notes, p, out)
    return error


@inlined
def is_close(estimate2: float, error: float) -> bool:
    """Whether an estimate can stand for the squared distance, given both vectors' summed error."""
    return error**2 <= TOLERANCE**2 * estimate2


@inlined
def _expand(
    codes: Codes, first: int, high: int, products: Any, notes: Any, p: int, out: Floats
) -> None:
    """Store |c'|^2 + |x'|^2 - 2 x'.c' for a block and point `p`."""
    units = load(_notes(codes, _UNITS), first, first + LANES)
    norms2 = load(_notes(codes, _NORMS2), first, first + LANES)
    total = norms2 + notes[3 * p + 1] - units * notes[3 * p] * (products - notes[3 * p + 2])
    row = p * out.shape[1]
    store(out, row + first, row + high, total)


@inlined
def _notes(codes: Codes, run: int) -> Any:
    n, width = len(codes), codes.shape[1] - _NOTES
    return floats_at(codes, n * (width + 8 * run))


@inner
def _encode(codes: Codes, i: int, center: Floats, gain: Floats) -> None:
    width, rounded = codes.shape[1] - _NOTES, room_for_points()
    unit, norm2, error, _ = _round(center, gain, 128, rounded)
    words, lane = words_at(rounded, 0), words_at(codes, (i & -LANES) * width + i % LANES * 4)
    for j in range(width // 4):
        lane[j * LANES] = words[j]
    _notes(codes, _UNITS)[i], _notes(codes, _NORMS2)[i], errors_of(codes)[i] = unit, norm2, error
    log = _notes(codes, _LOG)
    log[writes(codes) % RECALLED] = i
    log[RECALLED] += 1


@inner
def _round(x: Floats, gain: Floats, offset: int, out: Any) -> tuple[float, float, float, int]:
    """Write V + offset for v = x * gain. Returns the unit, |v'|^2, at least |v - v'|, and sum(V).

    All sums are of integers, which vectorise and yet do not depend on the processor.
    """
    words_at(out, (len(x) - 1) & -4)[0] = 0  # the last word may be part padding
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
