"""k-means (Lloyd, 1982).

Several starts are tried on a weighted sample, and the best is mended by moving its least useful
centre to where the error is greatest. Lloyd's iteration then finishes on all the points.
"""

import numpy as np

from offline.arrays import Floats, renumber
from offline.catalogue.centres import KMeans
from offline.choosing import Partition, fit_flat
from offline.dendrogram import Dendrogram
from offline.geometry import lloyd
from offline.geometry.centre_linkage import centre_linkage
from offline.geometry.space import Space
from offline.problem import Fit, Problem

_SEARCH_POINTS = 10_000
_WARD_POINTS = 3000


def fit(problem: Problem, params: KMeans) -> Fit:
    def with_k(problem: Problem, k: int) -> Fit:
        solution = solve(problem, k, params)
        details = {"iterations": solution.iterations, "stopped_by": solution.stop}
        return Fit(renumber(solution.labels), details=details)

    return fit_flat(problem, params, with_k, trial)


def trial(problem: Problem) -> Partition:
    """A quick k-means for each k of a curve."""
    return lambda k: solve(problem, k, KMeans(n_init=1, max_iter=20, tol=1e-3)).labels


def solve(problem: Problem, k: int, params: KMeans | None = None) -> lloyd.Solution:
    """k-means on the problem's points."""
    params, rng = params or KMeans(), problem.rng()
    size = max(_WARD_POINTS, 2 * k) if params.init == "ward" else max(_SEARCH_POINTS, 30 * k)
    points, weights = lloyd.condense(problem.points, problem.weights, size, rng)
    sampled = len(points) < len(problem)
    limits = (params.max_iter, params.tol, None if sampled else params.max_error)
    solutions = [
        lloyd.lloyd(points, weights, _start(points, weights, k, params.init, rng), *limits)
        for _ in range(1 if params.init == "ward" else params.n_init)
    ]
    best = min(solutions, key=lambda solution: lloyd.error(points, weights, solution))
    while params.init == "k-means++" and best.stop in ("tolerance", "unchanged centres") and k > 2:
        mended = lloyd.lloyd(points, weights, _relocated(points, weights, best), *limits)
        if lloyd.error(points, weights, mended) >= 0.995 * lloyd.error(points, weights, best):
            break
        best = mended
    if not sampled:
        return best
    centres = np.resize(best.centres, (k, points.shape[1]))  # the sample may lack rare values
    limits = (params.max_iter, params.tol, params.max_error)
    return lloyd.lloyd(problem.points, problem.weights, centres, *limits, problem.report)


def _start(points: Floats, weights: Floats, k: int, init: str, rng: np.random.Generator) -> Floats:
    if init == "k-means++":
        return points[lloyd.seed(Space.euclidean(points, squared=True), weights, k, rng)]
    if init == "random":
        return points[rng.choice(len(points), k, replace=False, p=weights / weights.sum())]
    edges = centre_linkage(points, weights, True, lambda _: None)
    labels = Dendrogram.from_edges(edges).cut_into(k)
    return lloyd.means(points, weights, labels, int(labels.max()) + 1)[0]


def _relocated(points: Floats, weights: Floats, solution: lloyd.Solution) -> Floats:
    """The centres after merging the cheapest pair and halving the cluster of greatest error."""
    centres, labels, k = solution.centres.copy(), solution.labels, len(solution.centres)
    mass = np.bincount(labels, weights, k) + np.finfo(float).tiny
    errors = weights * lloyd.squared_errors(points, centres, labels)
    growth = Space.euclidean(centres, squared=True).matrix() / np.add.outer(1 / mass, 1 / mass)
    np.fill_diagonal(growth, np.inf)
    kept, freed = divmod(int(growth.argmin()), k)
    totals = np.bincount(labels, errors, k)
    totals[[kept, freed]] = -1
    worst = int(totals.argmax())
    if totals[worst] <= 0:
        return centres
    offsets, inside = points[labels == worst] - centres[worst], weights[labels == worst]
    axis = offsets[errors[labels == worst].argmax()]
    for _ in range(3):  # power iteration towards the cluster's principal axis
        axis = axis / np.abs(axis).max()
        axis = (inside * (offsets @ axis)) @ offsets
    axis = axis / np.abs(axis).max()
    step = axis * np.average(np.abs(offsets @ axis), weights=inside) / (axis @ axis)
    centres[kept] = np.average(centres[[kept, freed]], axis=0, weights=mass[[kept, freed]])
    centres[freed], centres[worst] = centres[worst] + step, centres[worst] - step
    return centres
