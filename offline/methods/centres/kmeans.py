"""k-means (Lloyd, 1982).

Several starts are tried on a weighted sample, and the best is improved by moving its least useful
centre to where the error is greatest. Lloyd's iteration then finishes on all the points.

With many columns the search keeps only the principal axes. The best k means lie close to the span
of the first k (Drineas and others, 2004), and the rest is mostly noise that traps a search.
"""

import functools
import itertools
from collections.abc import Iterator
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from offline.algorithm import Cost, MaxIter, Size, WithK
from offline.arrays import Floats, Ints, renumber
from offline.geometry import lloyd
from offline.geometry.projection import principal
from offline.geometry.space import Space
from offline.problem import Fit, Problem
from offline.selection.cluster_count import Partition, fit_flat
from offline.trees.centre_linkage import centre_linkage
from offline.trees.dendrogram import Dendrogram

_SEARCH_POINTS = 10_000
_WARD_POINTS = 3000
_AXES = 64
_PROJECTED_POINTS = 1000  # fewer are searched in all their columns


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


def trial(problem: Problem, max_iter: int = 20) -> Partition:
    """A quick k-means for each k of a curve."""
    quick = KMeans(max_iter=max_iter, tol=1e-3)

    @functools.cache
    def on_axes(count: int) -> Floats:
        return _projected(problem.points, problem.weights, count, problem.rng())

    @functools.cache
    def sequence(count: int, tries: int) -> tuple[list[int], Iterator[int]]:
        """The seeds drawn so far, and the rest. Those for k are the first of those for k + 1."""
        space = Space.euclidean(on_axes(count), squared=True)
        return [], lloyd.seeds(space, problem.weights, tries, problem.rng())

    def partition(k: int) -> Ints:
        points, (drawn, rest) = on_axes(_axes(k)), sequence(_axes(k), lloyd.tries_for(k))
        drawn += itertools.islice(rest, max(k - len(drawn), 0))
        return _search(points, problem.weights, [points[drawn[:k]]], quick).labels

    return partition


def _axes(k: int) -> int:
    """How many principal axes a trial of k keeps. The final search keeps twice as many."""
    return _AXES * -(-k // _AXES)


def _projected(points: Floats, weights: Floats, count: int, rng: np.random.Generator) -> Floats:
    """The points on `count` axes, if that saves enough."""
    if len(points) < _PROJECTED_POINTS or points.shape[1] <= 2 * count:
        return points
    return principal(points, weights, count, rng)


def solve(problem: Problem, k: int, params: KMeans | None = None) -> lloyd.Solution:
    """k-means on the problem's points."""
    params, rng = params or KMeans(), problem.rng()
    size = max(_WARD_POINTS, 2 * k) if params.init == "ward" else max(_SEARCH_POINTS, 30 * k)
    points, weights = lloyd.coreset(problem.points, problem.weights, size, rng)
    sampled = len(points) < len(problem)
    searched = points
    if params.init == "k-means++" and params.max_error is None:
        searched = _projected(points, weights, 2 * _axes(k), rng)
    tries = 1 if params.init == "ward" else params.n_init
    starts = [_start(searched, weights, k, params.init, rng) for _ in range(tries)]
    best = _search(searched, weights, starts, params, None if sampled else params.max_error)
    if searched is not points:
        centres = lloyd.means(points, weights, best.labels, k)[0]
    elif sampled:
        centres = np.resize(best.centres, (k, points.shape[1]))  # the sample may lack rare values
    else:
        return best
    limits = (params.max_iter, params.tol, params.max_error)
    return lloyd.lloyd(problem.points, problem.weights, centres, *limits, problem.report)


def _search(
    points: Floats,
    weights: Floats,
    starts: list[Floats],
    params: KMeans,
    max_error: float | None = None,
) -> lloyd.Solution:
    """The best of several starts, with its centres moved for as long as that helps."""
    limits = (params.max_iter, params.tol, max_error)
    solutions = [lloyd.lloyd(points, weights, start, *limits) for start in starts]
    best = min(solutions, key=lambda solution: lloyd.error(points, weights, solution))
    movable = params.init == "k-means++" and len(best.centres) > 2
    while movable and best.stop in ("tolerance", "unchanged centres"):
        improved = lloyd.lloyd(points, weights, _relocated(points, weights, best), *limits)
        if lloyd.error(points, weights, improved) >= 0.995 * lloyd.error(points, weights, best):
            break
        best = improved
    return best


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
