"""Bisecting k-means (Steinbach, Karypis and Kumar, 2000)."""

from collections.abc import Callable

import numpy as np

from offline.arrays import Ints
from offline.catalogue.centres import KMeans
from offline.catalogue.hierarchies import BisectingKMeans
from offline.division import Split, divide
from offline.methods import kmeans
from offline.problem import Fit, Problem
from offline.validity.squares import sums_of_squares


def fit(problem: Problem, params: BisectingKMeans) -> Fit:
    two_means = KMeans(n_init=params.n_init)

    def appraise(rows: Ints) -> tuple[float, Callable[[], Split]]:
        weights, together = problem.weights[rows], np.zeros(len(rows), np.int64)
        error = sums_of_squares(problem.points[rows], weights, together).cohesion

        def split() -> Split:
            return Split(kmeans.solve(problem.take(rows).stage(0, 0), 2, two_means).labels == 0)

        return error / (weights.sum() if params.split == "variance" else 1), split

    return divide(problem, params, appraise)
