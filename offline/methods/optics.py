"""OPTICS (Ankerst, Breunig, Kriegel and Sander, 1999).

The cut at eps gives exactly DBSCAN's clusters, since border points are placed as they are there.
"""

import numpy as np

from offline.arrays import NOISE, renumber
from offline.catalogue.density import Optics
from offline.estimation import plateau
from offline.geometry.distances import REACHABLE
from offline.geometry.neighbours import core_distances
from offline.geometry.space import ROUNDING
from offline.geometry.spanning import walk
from offline.methods.dbscan import min_samples_for, with_borders
from offline.problem import Fit, Problem


def fit(problem: Problem, params: Optics) -> Fit:
    min_samples, limit = min_samples_for(problem, params), params.max_eps or np.inf
    core = core_distances(problem.space, problem.weights, min_samples)
    steps = walk(
        problem.space, REACHABLE, problem.stage(0.1, 0.7).report, core, 0, limit * ROUNDING
    )
    position = np.argsort(steps.target)
    reachability = steps.length[position]
    if params.xi is not None:
        from sklearn.cluster import cluster_optics_xi

        count = int(np.clip(round(min_samples / problem.weights.mean()), 2, max(len(problem), 2)))
        labels = np.full(len(problem), NOISE)
        if np.isfinite(reachability).any():
            labels, _ = cluster_optics_xi(
                reachability=np.maximum(reachability, 1e-150),  # it divides by these
                predecessor=steps.source[position],
                ordering=steps.target,
                min_samples=count,
                xi=params.xi,
            )
        result = Fit(renumber(labels))
    else:
        eps = params.eps
        if eps is None:
            eps = min(plateau(problem.stage(0.7, 1), min_samples, core).radius, limit)
        is_core = core <= eps * ROUNDING
        valleys = (steps.length > eps * ROUNDING).cumsum()[position]
        result = with_borders(problem.space, np.where(is_core, valleys, NOISE), is_core, eps)
        result.estimated["eps"] = eps
    result.estimated["min_samples"] = min_samples
    core = np.where(core <= limit * ROUNDING, core, np.inf)
    result.per_point |= {"reachability": reachability, "core_distances": core}
    result.rows["ordering"] = steps.target
    return result
