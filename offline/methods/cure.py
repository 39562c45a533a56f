"""CURE (Guha, Rastogi and Shim, 1998).

Clusters are as far apart as their closest representatives. Outliers are the clusters that stay
small: they do not count towards k, and join the nearest cluster at the end. Points outside the
sample follow the nearest sampled point, which tracks a shape better than its representatives.
"""

import numpy as np

from offline.arrays import NOISE, Floats, Ints, renumber, sample_rows
from offline.catalogue.hierarchies import Cure
from offline.choosing import fit_nested, largest_k
from offline.dendrogram import Dendrogram
from offline.geometry.distances import PLAIN, measure_all
from offline.geometry.neighbours import closest
from offline.geometry.space import Space
from offline.geometry.spanning import Edges
from offline.problem import Fit, Problem
from offline.pruning import clear_k, cut_without_strays

_CLEAR_GAP = 1.5


def fit(problem: Problem, params: Cure) -> Fit:
    rows = sample_rows(len(problem), max(params.sample, 2 * params.largest_k), problem.seed)
    sample = Space.euclidean(problem.points[rows] - problem.points[0])
    tree = Dendrogram.from_edges(_merge(sample, params, problem.stage(0, 0.8)))
    nearest = (
        closest(problem.space.take(rows), problem.points)[1] if len(rows) < len(problem) else rows
    )

    def partition(k: int) -> Ints:
        labels = cut_without_strays(tree, np.arange(len(rows)), sample, k, _CLEAR_GAP)
        return renumber(labels[nearest])

    own_choice = clear_k(tree, np.arange(len(rows)), largest_k(problem, params), _CLEAR_GAP)
    result = fit_nested(problem, params, partition, own_choice)
    if len(rows) < len(problem):
        result.sampled["cure"] = len(rows)
    return result


def _merge(space: Space, params: Cure, problem: Problem) -> Edges:
    """Merge the closest two clusters until one is left."""
    n, points = len(space), space.points
    gaps = space.matrix()
    np.fill_diagonal(gaps, np.inf)
    partner, cost, barred = gaps.argmin(axis=1), gaps.min(axis=1), np.zeros(n)
    sizes, means = np.ones(n), points.copy()
    # A representative is a sampled point, so it keeps that point's column for its shrunken place.
    scattered = {i: np.array([i]) for i in range(n)}
    shrunken, owner = Space.euclidean(points.copy()), np.arange(n)
    edges = Edges.empty(n - 1)
    for step in range(n - 1):
        problem.report(step / n)
        while partner[a := int(cost.argmin())] == NOISE:  # its cost is only a lower bound
            row = gaps[a] + barred
            partner[a], cost[a] = row.argmin(), row.min()
        b = int(partner[a])
        edges.source[step], edges.target[step], edges.length[step] = a, b, cost[a]
        sizes[a] += sizes[b]
        means[a] += (means[b] - means[a]) * (sizes[b] / sizes[a])
        pool = np.append(scattered[a], scattered.pop(b))
        scattered[a] = chosen = pool[_scatter(points[pool], means[a], params.representatives)]
        places = points[chosen] + params.shrink * (means[a] - points[chosen])
        owner[pool], barred[b], cost[b] = n, np.inf, np.inf
        row = np.full(n + 1, np.inf)
        np.minimum.at(row, owner, _nearest_of(places, shrunken))
        shrunken.columns[:, chosen], shrunken.points[chosen], owner[chosen] = places.T, places, a
        gaps[a] = gaps[:, a] = row = row[:n]
        partner[(partner == a) | (partner == b)] = NOISE
        partner[row < cost] = a
        np.minimum(cost, row, out=cost)
        partner[a], cost[a] = row.argmin(), row.min()
    return edges


def _nearest_of(places: Floats, targets: Space) -> Floats:
    """Each target's distance to the nearest place. The targets move, so nothing is cached."""
    squares = np.empty((len(places), len(targets)))
    measure_all(targets.ruler._replace(form=PLAIN), places, targets.columns, squares)
    return np.asarray(np.sqrt(squares.min(axis=0)))


def _scatter(points: Floats, mean: Floats, count: int) -> Ints:
    """The point farthest from the mean, then each that is farthest from those chosen."""
    if len(points) <= count:
        return np.arange(len(points))
    between = Space.euclidean(points, squared=True).matrix()
    np.fill_diagonal(between, -1)
    chosen = [int(np.square(points - mean).sum(axis=1).argmax())]
    gaps = between[chosen[0]]
    for _ in range(count - 1):
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, between[chosen[-1]])
    return np.array(chosen)
