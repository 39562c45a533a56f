"""Whitening by a Cholesky factor. Unlike LAPACK's, its rounding is the same on every processor."""

import math

from stream_algos.kernels.jit import inlined
from stream_algos.validation import Floats


@inlined
def add_outer(lower: Floats, a: Floats, b: Floats, weight: float) -> float:
    """Add weight * (a - b)(a - b)' to a lower triangle, and return what that adds to its trace."""
    trace = 0.0
    for j in range(len(lower)):
        step, row = weight * (a[j] - b[j]), lower[j]
        trace += step * (a[j] - b[j])
        for k in range(j + 1):
            row[k] += step * (a[k] - b[k])
    return trace


@inlined
def factorise(lower: Floats, ridge: float) -> None:
    """Replace the lower triangle of a covariance S by L, where L L' = S + ridge * I."""
    for j in range(len(lower)):
        lower[j, j] += ridge
        for k in range(j + 1):
            rest = lower[j, k]
            for before in range(k):
                rest -= lower[j, before] * lower[k, before]
            lower[j, k] = rest / lower[k, k] if k < j else math.sqrt(rest)


@inlined
def solve(factor: Floats, x: Floats) -> None:
    """Replace x by the solution of L y = x, whose length is the Mahalanobis length of x."""
    for j in range(len(factor)):
        rest = x[j]
        for k in range(j):
            rest -= factor[j, k] * x[k]
        x[j] = rest / factor[j, j]
