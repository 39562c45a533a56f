"""Whitening by a Cholesky factor. Unlike LAPACK's, its rounding is the same on every processor.

Vectors come in blocks of (d, LANES), as in `blocks`.
"""

import math

from stream_algos.kernels.jit import inlined
from stream_algos.kernels.simd import LANES, load_row, store, sum_lanes
from stream_algos.validation import Floats


@inlined
def add_outers(lower: Floats, block: Floats, weights: Floats) -> float:
    """Add weight * x x' of each lane to a lower triangle, and return the trace that it then has."""
    trace = 0.0
    for j in range(len(lower)):
        weighed, row = load_row(block, j) * load_row(weights, 0), lower[j]
        for k in range(j + 1):
            row[k] += sum_lanes(weighed * load_row(block, k))
        trace += row[j]
    return trace


@inlined
def factorise(lower: Floats, ridge: float) -> None:
    """Replace the lower triangle of a covariance S by L, where L L' = S + ridge * I.

    The diagonal is left as its reciprocals, which is how `solve` takes it.
    """
    for k in range(len(lower)):
        lower[k, k] += ridge
        for j in range(k, len(lower)):
            rest = lower[j, k]
            for before in range(k):
                rest -= lower[j, before] * lower[k, before]
            lower[j, k] = rest * lower[k, k] if j > k else 1 / math.sqrt(rest)


@inlined
def solve(factor: Floats, block: Floats) -> None:
    """Replace each x by the solution of L y = x, whose length is the Mahalanobis length of x."""
    for j in range(len(factor)):
        rest, row = load_row(block, j), factor[j]
        for k in range(j):
            rest = rest - load_row(block, k) * row[k]
        store(block, j * LANES, j * LANES + LANES, rest * row[j])
