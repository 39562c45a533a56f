"""Fuzzy c-means (Bezdek, 1981), started from k-means.

Memberships come from ratios to the nearest centre's distance, which stay in [0, 1] however close
m is to 1.
"""

import numpy as np
from pydantic import Field

from offline.algorithm import Cost, MaxIter, Size, WithK
from offline.arrays import Floats, chunks
from offline.geometry.space import Space
from offline.methods.centres import kmeans
from offline.problem import Fit, Problem, soft_fit
from offline.selection.cluster_count import fit_flat


class FuzzyCMeans(WithK):
    """Fuzzy c-means: every point belongs to every cluster, by a share that falls with distance."""

    name = "fuzzy_cmeans"
    takes = "coordinates"
    weighted = True
    complexity = "n k d per iteration"

    m: float = Field(default=2, gt=1, le=100, description="Fuzziness: near 1 is nearly k-means.")
    max_iter: MaxIter = 300
    tol: float = Field(
        default=1e-5, ge=0, le=1, description="Stop when no membership changes by more than this."
    )

    def cost(self, size: Size) -> Cost:
        cells = size.n * self.likely_k
        seconds = min(self.max_iter, 25) * cells * (size.pair + 5e-9)
        memory = 64 * cells + 16 * size.n * size.d + 48 * size.reduced_from * self.likely_k
        return Cost(memory, seconds + self.seconds_to_choose_k(size))

    def fit(self, problem: Problem) -> Fit:
        return fit_flat(problem, self, lambda part, k: _solve(part, k, self), kmeans.trial)


def _solve(problem: Problem, k: int, params: FuzzyCMeans) -> Fit:
    start = kmeans.solve(problem.stage(0, 0.1), k)
    centres = start.centres[np.bincount(start.labels, minlength=len(start.centres)) > 0]
    origin = centres[0].copy()
    centres -= origin
    parts = list(chunks(len(problem), max(32_768 // len(centres), 256)))
    spaces = [Space.euclidean(problem.points[part] - origin, squared=True) for part in parts]
    memberships = np.zeros((len(centres), len(problem)))
    for iteration in range(1, params.max_iter + 1):
        sums, mass, change, objective = np.zeros_like(centres), np.zeros(len(centres)), 0.0, 0.0
        for part, space in zip(parts, spaces, strict=True):
            squares = space.distances(centres)
            shares = _memberships(squares, params.m)
            change = max(change, np.abs(shares - memberships[:, part]).max())
            memberships[:, part] = shares
            shares **= params.m
            shares *= problem.weights[part]
            sums += shares @ space.points
            mass += shares.sum(axis=1)
            objective += float(np.vdot(shares, squares))
        np.divide(sums, mass[:, None], out=centres, where=mass[:, None] > 0)
        problem.report(iteration / (iteration + 20))
        if change <= params.tol:
            break
    result, _ = soft_fit(memberships)
    result.fuzziness = params.m
    result.details = {
        "iterations": iteration,
        "stopped_by": "tolerance" if change <= params.tol else "max_iter",
        "objective": objective,
        "partition_coefficient": np.average(np.square(memberships).sum(0), weights=problem.weights),
    }
    return result


def _memberships(squares: Floats, m: float) -> Floats:
    """The shares `[k, n]` for these squared distances. A point on a centre belongs wholly to it."""
    least = squares.min(axis=0)
    if least.all():
        shares: Floats = least / squares
    else:
        shares = np.divide(least, squares, out=np.ones_like(squares), where=squares > 0)
    if m != 2:
        shares **= 1 / (m - 1)
    shares *= 1 / shares.sum(axis=0)
    return shares
