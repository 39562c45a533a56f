"""DBSCAN (Ester, Kriegel, Sander and Xu, 1996).

No neighbourhood is stored, so memory does not depend on eps. A border point joins its nearest
core point, not the first to reach it, so the order of the points does not matter.
"""

import numpy as np

from offline.arrays import NOISE, Bools, Ints, renumber
from offline.catalogue.density import Dbscan, Optics
from offline.estimation import plateau, usual_neighbours
from offline.geometry import neighbours
from offline.geometry.space import ROUNDING, Space
from offline.problem import Fit, Problem

_ROLES = np.array(["noise", "border", "core"], dtype=object)


def fit(problem: Problem, params: Dbscan) -> Fit:
    min_samples = min_samples_for(problem, params)
    eps = plateau(problem.stage(0, 0.8), min_samples).radius if params.eps is None else params.eps
    enough = min_samples / ROUNDING
    core = neighbours.weight_within(problem.space, problem.weights, eps, enough) >= enough
    problem.report(0.85)
    labels = np.full(len(problem), NOISE)
    if core.any():
        labels[core] = neighbours.components(problem.space.take(np.flatnonzero(core)), eps)
    result = with_borders(problem.space, labels, core, eps)
    result.estimated = {"eps": eps, "min_samples": min_samples}
    return result


def min_samples_for(problem: Problem, params: Dbscan | Optics) -> int:
    """`min_samples` as given, or its default."""
    return params.min_samples or (usual_neighbours(problem) if params.eps is None else 5)


def with_borders(space: Space, labels: Ints, core: Bools, eps: float) -> Fit:
    """Given the labels of the core points, label the others and say which role each has."""
    if core.any() and not core.all():
        gaps, found = neighbours.closest(space.take(np.flatnonzero(core)), space.points[~core])
        labels[~core] = np.where(gaps <= eps * ROUNDING, labels[core][found], NOISE)
    roles = _ROLES[(labels != NOISE).astype(np.int64) + core]
    return Fit(renumber(labels), per_point={"roles": roles}, reach=eps)
