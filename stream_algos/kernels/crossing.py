"""The squared distances from every point to every centre, LANES points at a time.

Wide ones come from byte codes wherever those are close enough. Either way, the bits are the same on
any processor.
"""

from typing import NamedTuple

import numpy as np

from stream_algos.kernels.blocks import blocks_of
from stream_algos.kernels.byte_products import POINTS
from stream_algos.kernels.codes import Codes, encode_all, errors_of, estimate, is_close, new_codes
from stream_algos.kernels.jit import inlined, lean_kernel
from stream_algos.kernels.search import squared_distance
from stream_algos.kernels.simd import LANES, load_row, store
from stream_algos.validation import Floats


class Crossing(NamedTuple):
    """It has either `blocks` or `estimates`."""

    blocks: Floats  # the points
    estimates: Floats  # (centres, points in whole blocks)
    centers: Floats
    offsets: Floats  # added to each centre's squared distances


def cross(points: Floats, centers: Floats, offsets: Floats) -> Crossing:
    """Prepare for `fill_block`."""
    codes, ones = new_codes(*points.shape), np.ones(points.shape[1])
    if not codes.shape[1]:
        return Crossing(blocks_of(points), np.empty((0, 0)), centers, offsets)
    estimates = np.zeros((len(centers), len(codes)))
    encode_all(codes, points, ones)
    _estimate(codes, points, centers, ones, estimates)
    return Crossing(np.empty((0, 0, 0)), estimates, centers, offsets)


@lean_kernel
def _estimate(codes: Codes, points: Floats, centers: Floats, ones: Floats, out: Floats) -> None:
    errors = errors_of(codes)
    for first in range(0, len(centers), POINTS):
        error = estimate(codes, 0, len(points), centers[first : first + POINTS], ones, out[first:])
        for k in range(first, min(first + POINTS, len(centers))):
            for i in range(len(points)):
                if not is_close(out[k, i], error + errors[i]):
                    out[k, i] = squared_distance(points[i], centers[k], ones, 0, 0.0, np.inf)


@inlined
def fill_block(crossing: Crossing, start: int, out: Floats) -> None:
    """Fill row k of `out` for centre k and the points from `start`, a multiple of LANES."""
    centers, offsets = crossing.centers, crossing.offsets
    for k in range(len(crossing.estimates)):
        total = load_row(crossing.estimates[k], start // LANES) + offsets[k]
        store(out, k * LANES, k * LANES + LANES, total)
    for k in range(len(centers) if len(crossing.blocks) else 0):
        block, center = crossing.blocks[start // LANES], centers[k]
        step = load_row(block, 0) - center[0]
        total = step * step + offsets[k]
        for j in range(1, len(center)):
            step = load_row(block, j) - center[j]
            total = total + step * step
        store(out, k * LANES, k * LANES + LANES, total)
