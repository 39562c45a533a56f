"""Columns of whole numbers, which are known only to within a unit.

Points that share such a value lie on a ridge, which any index or density takes for a cluster.
"""

from dataclasses import replace

import numpy as np

from offline.problem import Problem
from stream_algos.denstream.tree.nodes import FEW_FEATURES, FEW_PLACES

_PER_VALUE = 4
"""With fewer points than this for each value, there are no ridges."""
_BY_COLUMN = ("euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski")


def spread_whole_numbers(problem: Problem) -> Problem:
    """Move each count to a random place within its unit. Columns that all have few values stay."""
    raw, points = problem.features.raw, problem.points
    if problem.metric not in _BY_COLUMN or raw.shape != points.shape or raw.shape[1] > FEW_FEATURES:
        return problem
    values, steps = [np.unique(column) for column in raw.T], np.zeros(raw.shape[1])
    for j, own in enumerate(values):
        if 2 < len(own) <= len(raw) / _PER_VALUE and np.median(np.diff(own)) == 1:
            steps[j] = np.ptp(points[:, j]) / np.ptp(own)
    if not steps.any() or max(map(len, values)) < FEW_PLACES:
        return problem
    moved = points + steps * (problem.rng().random(points.shape) - 0.5)
    return replace(problem, space=replace(problem.space, points=moved))
