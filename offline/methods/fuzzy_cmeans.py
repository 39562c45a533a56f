"""Fuzzy c-means (Bezdek, 1981), started from k-means.

Memberships come from ratios to the nearest centre's distance, which stay in [0, 1] however close
m is to 1.
"""

import numpy as np

from offline.arrays import Floats, chunks
from offline.catalogue.centres import FuzzyCMeans
from offline.choosing import fit_flat
from offline.geometry.space import Space
from offline.methods import kmeans
from offline.problem import Fit, Problem, soft_fit


def fit(problem: Problem, params: FuzzyCMeans) -> Fit:
    return fit_flat(problem, params, lambda part, k: _solve(part, k, params), kmeans.trial)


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
