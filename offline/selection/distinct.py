"""The distinct points, on which every automatic choice is made.

Copies of a point are 0 apart, so to any index or density estimate they look like a perfect
cluster. Here a value that recurs is one point, however heavy, and so is a row of great weight.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from offline.arrays import Bools, Ints, renumber, sample_rows
from offline.geometry.neighbours import nearest
from offline.geometry.space import Space
from offline.problem import Problem

_CATEGORIES = 10
"""So few distinct values are categories, not samples from clusters."""
_CAP_QUANTILE = 0.75
"""Weights are capped here: the counts of rounded values still show their density, with no spike."""
_REMOTE = 5
"""A point is remote beyond this many times the distance within which 9 in 10 have a neighbour."""
_PROBES = 200


class Distinct(NamedTuple):
    """The distinct points of a problem."""

    problem: Problem
    """Each weighs as much as all its copies, up to `cap`."""
    rows: Ints
    """A row of each."""
    assignment: Ints
    """The distinct point of each row."""
    cap: float
    """The weight that counts as one whole point."""

    @property
    def counted_once(self) -> Problem:
        """The problem with weights of at most 1, which no index reads as copies."""
        return replace(self.problem, weights=self.problem.weights / self.cap)


def distinct(problem: Problem) -> Distinct:
    """Merge the copies of each point, unless they are a cluster in themselves.

    They are where the values are categories (few, or all equally far apart), and where a value is
    both remote and heavy. That one stays as weight / cap points.
    """
    (rows, assignment), every = equal_rows(problem.space), np.arange(len(problem))
    weights = np.bincount(assignment, problem.weights).astype(np.float64)
    if (weights == 1).all() and len(rows) == len(problem):
        return Distinct(problem, every, every, 1.0)
    space = problem.space.take(rows)
    if _are_categories(space):
        return Distinct(problem, every, every, 1.0)
    cap = float(np.quantile(weights, _CAP_QUANTILE, method="lower"))
    copies = np.ones(len(rows), np.int64)
    if len(heavy := np.flatnonzero(weights >= 2 * cap)):
        kept = heavy[_are_remote(space, heavy)]
        copies[kept] = np.minimum(weights[kept] / cap, max(len(rows) / max(len(kept), 1), 1))
    rows, weights = rows.repeat(copies), np.minimum(weights, cap).repeat(copies)
    first_copy = copies.cumsum() - copies
    return Distinct(replace(problem.take(rows), weights=weights), rows, first_copy[assignment], cap)


def equal_rows(space: Space) -> tuple[Ints, Ints]:
    """A row of each set of points that are 0 apart, and each row's set."""
    if space.metric.matrix.size:
        keys = np.concatenate([block.argmin(axis=1) for _, block in space.blocks()])
    elif np.diff(np.sort(space.points[:, 0])).all():
        return np.arange(len(space)), np.arange(len(space))
    else:
        _, keys, counts = np.unique(space.points[:, 0], return_inverse=True, return_counts=True)
        tied = counts[keys] > 1  # only these rows need be compared whole
        points = np.add(space.points[tied], 0.0, order="C")  # -0.0, whose bytes differ, becomes 0.0
        whole = points.view(np.dtype((np.void, points[0].nbytes))).ravel()
        keys[tied] = len(counts) + np.unique(whole, return_inverse=True)[1]
    _, first, sets = np.unique(keys, return_index=True, return_inverse=True)
    return np.sort(first), renumber(sets)


def _are_categories(space: Space) -> bool:
    if len(space) <= _CATEGORIES:
        return True
    probes = space.take(sample_rows(len(space), _PROBES, 0))
    between = probes.matrix()[np.triu_indices(len(probes), 1)]
    return bool(np.allclose(between, between[0], atol=0))


def _are_remote(space: Space, rows: Ints) -> Bools:
    asked = np.append(rows, sample_rows(len(space), _PROBES, 0))
    spacing = nearest(space, 2, space.points[asked])[0].max(axis=1)
    return np.asarray(spacing[: len(rows)] > _REMOTE * np.quantile(spacing[len(rows) :], 0.9))
