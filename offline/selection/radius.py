"""Estimates a radius or a threshold from the points.

As the radius grows, groups of points merge. The best radius lies on the widest plateau: a range,
on a log scale, over which most points are in sizeable groups and no two of those merge. Of two
plateaus, that with more groups counts for more, and no credit is given for radii far beyond the
usual spacing of points, where clusters would be lumped into groups of clusters.
"""

from typing import NamedTuple

import numpy as np

from offline.arrays import Floats
from offline.geometry.neighbours import core_distances
from offline.problem import Problem
from offline.selection.distinct import distinct
from offline.trees.dendrogram import Dendrogram
from offline.trees.spanning import spanning_tree

_LEAST_SCORE = 0.02
"""Chance splits of a single group score less than this."""


class Plateau(NamedTuple):
    """A range of radii that gives the same groups, and a good radius within it."""

    radius: float
    end: float
    """Where two groups merge. Infinite if there is only one."""


def default_min_samples(problem: Problem) -> int:
    """The weight of a neighbourhood that evens out chance in a density estimate."""
    count = np.clip(round(np.sqrt(len(problem)) / 6), 4, 40)
    return max(round(min(count, len(problem) / 3) * problem.weights.mean()), 1)


def estimate_eps(problem: Problem, min_samples: int | None = None) -> tuple[float, int]:
    """DBSCAN's eps, with `min_samples` as given or its default."""
    points = distinct(problem).problem
    min_samples = min_samples or default_min_samples(points)
    return plateau(points, min_samples).radius, min_samples


def plateau(points: Problem, min_samples: int = 1) -> Plateau:
    """Find the widest plateau of groups of distinct points with `min_samples` neighbours."""
    core = core_distances(points.space, points.weights, min_samples) if min_samples > 1 else None
    if core is not None and np.isinf(core).any():
        return Plateau(0.0, np.inf)
    tree = Dendrogram.from_edges(spanning_tree(points.space, points.report, core))
    return widest_plateau(tree, points.weights, min_samples)


def widest_plateau(tree: Dendrogram, weights: Floats, min_samples: int = 1) -> Plateau:
    """The widest plateau in a single-linkage dendrogram."""
    heights, total = tree.heights, weights.sum()
    if not heights.any():
        return Plateau(0.0, np.inf)
    sizeable = max(min_samples, max(2, np.sqrt(len(weights)) / 2) * weights.mean())
    mass = tree.totals(weights)
    # After each merge: the share of the weight in sizeable groups, and their effective number.
    share = np.where(mass >= sizeable, mass / total, 0)
    sides, merged, alone = share[tree.children], share[tree.leaves :], share[: tree.leaves]
    covered = alone.sum() + (merged - sides.sum(axis=1)).cumsum()
    squares = alone @ alone + (merged**2 - np.square(sides).sum(axis=1)).cumsum()
    groups = covered**2 / np.maximum(squares, 1e-300)  # the inverse Simpson index
    score = (covered**3 * (groups - 1) * (groups > 1 + 1e-6))[:-1]

    # Credit ends at 2 to 5 times the usual edge: more for a small min_samples, which is noisier.
    widest = (2 + 3 * min(weights.mean() / min_samples, 1)) * np.quantile(heights[heights > 0], 0.9)
    floor = heights[heights > 0][0] / 2
    logs = np.log(np.clip(heights, floor, widest))
    gains = score * np.diff(logs)
    stage = sides.all(axis=1).cumsum()
    scores = np.bincount(stage[:-1], gains, 1)
    if scores.max() < _LEAST_SCORE:
        return Plateau(float(min(heights[-1], widest)), np.inf)
    steps = np.flatnonzero(stage[:-1] == scores.argmax())
    target = np.append(0, gains[steps].cumsum())
    log_radius = np.interp(0.95 * target[-1], target, logs[steps[0] : steps[-1] + 2])
    return Plateau(float(np.exp(log_radius)), float(heights[steps[-1] + 1]))
