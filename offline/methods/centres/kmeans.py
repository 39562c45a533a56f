"""k-means (Lloyd, 1982).

Several starts are tried on a weighted sample, and the best is improved by moving its least useful
centre to where the error is greatest. Lloyd's iteration then finishes on all the points.
"""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from offline.algorithm import Cost, MaxIter, Size, WithK
from offline.arrays import Floats, renumber
from offline.geometry import lloyd
from offline.geometry.space import Space
from offline.problem import Fit, Problem
from offline.selection.cluster_count import Partition, fit_flat
from offline.trees.centre_linkage import centre_linkage
from offline.trees.dendrogram import Dendrogram

_SEARCH_POINTS = 10_000
_WARD_POINTS = 3000


class KMeans(WithK):
    """Lloyd's k-means: compact clusters of like size, each around its mean."""

    name = "kmeans"
    takes = "coordinates"
    weighted = True
    complexity = "n k d per iteration"
    warm_up_params: ClassVar = {"k": 2}

    init: Literal["k-means++", "random", "ward"] = Field(
        default="k-means++", description="How the first centres are chosen."
    )
    n_init: int = Field(default=3, ge=1, le=100, description="Starts to try; the best is kept.")
    max_iter: MaxIter = 300
    tol: float = Field(
        default=1e-4,
        ge=0,
        le=1,
        description="Stop when the squared movement of the centres is at most this share of "
        "the mean variance of a column. 0 waits for unchanged centres.",
    )
    max_error: float | None = Field(
        default=None, ge=0, description="Stop once the sum of squared errors is at most this."
    )

    def cost(self, size: Size) -> Cost:
        k = self.likely_k
        searched = min(size.n, max(10_000, 30 * k))
        passes = min(self.max_iter, 10) * size.n + 50 * self.n_init * searched
        seconds = passes * (k + 10) * size.pair / 2 + self.seconds_to_choose_k(size)
        return Cost(64 * size.n + 24 * k**2, seconds)

    def fit(self, problem: Problem) -> Fit:
        def with_k(problem: Problem, k: int) -> Fit:
            solution = solve(problem, k, self)
            details = {"iterations": solution.iterations, "stopped_by": solution.stop}
            return Fit(renumber(solution.labels), details=details)

        return fit_flat(problem, self, with_k, trial)


def trial(problem: Problem) -> Partition:
    """A quick k-means for each k of a curve."""
    return lambda k: solve(problem, k, KMeans(n_init=1, max_iter=20, tol=1e-3)).labels


def solve(problem: Problem, k: int, params: KMeans | None = None) -> lloyd.Solution:
    """k-means on the problem's points."""
    params, rng = params or KMeans(), problem.rng()
    size = max(_WARD_POINTS, 2 * k) if params.init == "ward" else max(_SEARCH_POINTS, 30 * k)
    points, weights = lloyd.coreset(problem.points, problem.weights, size, rng)
    sampled = len(points) < len(problem)
    limits = (params.max_iter, params.tol, None if sampled else params.max_error)
    solutions = [
        lloyd.lloyd(points, weights, _start(points, weights, k, params.init, rng), *limits)
        for _ in range(1 if params.init == "ward" else params.n_init)
    ]
    best = min(solutions, key=lambda solution: lloyd.error(points, weights, solution))
    while params.init == "k-means++" and best.stop in ("tolerance", "unchanged centres") and k > 2:
        improved = lloyd.lloyd(points, weights, _relocated(points, weights, best), *limits)
        if lloyd.error(points, weights, improved) >= 0.995 * lloyd.error(points, weights, best):
            break
        best = improved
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
