"""CURE (Guha, Rastogi and Shim, 1998).

Clusters are as far apart as their closest representatives. Outliers are the clusters that stay
small: they do not count towards k, and join the nearest cluster at the end. Points outside the
sample follow the nearest sampled point, which tracks a shape better than its representatives.
"""

import numpy as np
from pydantic import Field

from offline.algorithm import Cost, Size, WithK
from offline.arrays import NOISE, Floats, Ints, renumber, sample_rows
from offline.geometry.distances import PLAIN, measure_all
from offline.geometry.neighbours import closest
from offline.geometry.space import Space
from offline.problem import Fit, Problem
from offline.selection.cluster_count import fit_nested, largest_k
from offline.selection.distinct import distinct
from offline.trees.dendrogram import Dendrogram
from offline.trees.pruning import cut_without_outliers, k_at_gap
from offline.trees.spanning import Edges

_CLEAR_GAP = 1.5


class Cure(WithK):
    """CURE: merges clusters by scattered representatives that are shrunk towards their mean."""

    name = "cure"
    takes = "coordinates"
    weighted = False
    complexity = "`sample`² + n k"

    representatives: int = Field(
        default=20, ge=1, le=200, description="Scattered points that stand for a cluster."
    )
    shrink: float = Field(
        default=0.1,
        ge=0,
        le=1,
        description="How far they move towards the mean: 0 follows shapes, 1 resists outliers.",
    )
    sample: int = Field(
        default=3000,
        ge=10,
        le=30_000,
        description="Above this many points, a sample of this size is merged, and the rest join "
        "the nearest representative.",
    )

    def cost(self, size: Size) -> Cost:
        merged = min(size.n, max(self.sample, 2 * self.largest_k))
        pairs = self.representatives * (merged**2 / 2 + size.n * self.largest_k)
        return Cost(8 * merged**2 + 64 * size.n, pairs * size.pair + merged * 2e-4)

    def fit(self, problem: Problem) -> Fit:
        drawn = sample_rows(len(problem), max(self.sample, 2 * self.largest_k), problem.seed)
        points = distinct(problem.take(drawn))
        rows, nearest = drawn[points.rows], points.assignment
        sample = Space.euclidean(problem.points[rows] - problem.points[0])
        tree = Dendrogram.from_edges(_merge(sample, self, problem.stage(0, 0.8)))
        if len(drawn) < len(problem):
            nearest = closest(problem.space.take(rows), problem.points)[1]

        def partition(k: int) -> Ints:
            labels = cut_without_outliers(tree, np.arange(len(rows)), sample, k, _CLEAR_GAP)
            return renumber(labels[nearest])

        own_choice = k_at_gap(
            tree, np.arange(len(rows)), largest_k(points.problem, self), _CLEAR_GAP
        )
        result = fit_nested(problem, self, partition, own_choice)
        if len(drawn) < len(problem):
            result.sampled["cure"] = len(drawn)
        return result


def _merge(space: Space, params: Cure, problem: Problem) -> Edges:
    """Merge the closest two clusters until one is left."""
    n, points = len(space), space.points
    dists = space.matrix()
    np.fill_diagonal(dists, np.inf)
    partner, cost, removed = dists.argmin(axis=1), dists.min(axis=1), np.zeros(n)
    sizes, means = np.ones(n), points.copy()
    # A representative is a sampled point, so it keeps that point's column for its shrunken place.
    scattered = {i: np.array([i]) for i in range(n)}
    shrunken, owner = Space.euclidean(points.copy()), np.arange(n)
    edges = Edges.empty(n - 1)
    for step in range(n - 1):
        problem.report(step / n)
        while partner[a := int(cost.argmin())] == NOISE:  # its cost is only a lower bound
            row = dists[a] + removed
            partner[a], cost[a] = row.argmin(), row.min()
        b = int(partner[a])
        edges.source[step], edges.target[step], edges.length[step] = a, b, cost[a]
        sizes[a] += sizes[b]
        means[a] += (means[b] - means[a]) * (sizes[b] / sizes[a])
        pool = np.append(scattered[a], scattered.pop(b))
        scattered[a] = chosen = pool[_scatter(points[pool], means[a], params.representatives)]
        places = points[chosen] + params.shrink * (means[a] - points[chosen])
        owner[pool], removed[b], cost[b] = n, np.inf, np.inf
        row = np.full(n + 1, np.inf)
        np.minimum.at(row, owner, _nearest_of(places, shrunken))
        shrunken.columns[:, chosen], shrunken.points[chosen], owner[chosen] = places.T, places, a
        dists[a] = dists[:, a] = row = row[:n]
        partner[(partner == a) | (partner == b)] = NOISE
        partner[row < cost] = a
        np.minimum(cost, row, out=cost)
        partner[a], cost[a] = row.argmin(), row.min()
    return edges


def _nearest_of(places: Floats, targets: Space) -> Floats:
    """Each target's distance to the nearest place. The targets move, so nothing is cached."""
    squares = np.empty((len(places), len(targets)))
    measure_all(targets.metric._replace(form=PLAIN), places, targets.columns, squares)
    return np.asarray(np.sqrt(squares.min(axis=0)))


def _scatter(points: Floats, mean: Floats, count: int) -> Ints:
    """The point farthest from the mean, then each that is farthest from those chosen."""
    if len(points) <= count:
        return np.arange(len(points))
    between = Space.euclidean(points, squared=True).matrix()
    np.fill_diagonal(between, -1)
    chosen = [int(np.square(points - mean).sum(axis=1).argmax())]
    dists = between[chosen[0]]
    for _ in range(count - 1):
        chosen.append(int(dists.argmax()))
        dists = np.minimum(dists, between[chosen[-1]])
    return np.array(chosen)
