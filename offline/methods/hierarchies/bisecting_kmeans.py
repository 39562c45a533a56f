"""Bisecting k-means (Steinbach, Karypis and Kumar, 2000)."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from pydantic import Field

from offline.algorithm import Cost, Size, WithK
from offline.arrays import Ints
from offline.methods.centres import kmeans
from offline.methods.centres.kmeans import KMeans
from offline.methods.hierarchies.divisive import Split, divide
from offline.problem import Fit, Problem
from offline.validity.squares import sums_of_squares


class BisectingKMeans(WithK):
    """Splits the cluster of largest variance with 2-means until there are k."""

    name = "bisecting_kmeans"
    takes = "coordinates"
    weighted = True
    complexity = "n d log k per iteration"

    split: Literal["variance", "sse"] = Field(
        default="variance",
        description="Split the cluster with the largest mean (variance) or total (sse) squared "
        "distance to its centre.",
    )
    n_init: int = Field(default=3, ge=1, le=100, description="Starts to try for each split.")

    def cost(self, size: Size) -> Cost:
        seconds = size.n * self.largest_k.bit_length() * 100 * size.pair + self.largest_k * 3e-3
        return Cost(size.n * (100 + 24 * size.d), seconds + self.seconds_to_choose_k(size) / 4)

    def fit(self, problem: Problem) -> Fit:
        two_means = KMeans(n_init=self.n_init)

        def propose(rows: Ints) -> tuple[float, Callable[[], Split]]:
            weights, together = problem.weights[rows], np.zeros(len(rows), np.int64)
            error = sums_of_squares(problem.points[rows], weights, together).cohesion

            def split() -> Split:
                return Split(kmeans.solve(problem.take(rows).stage(0, 0), 2, two_means).labels == 0)

            return error / (weights.sum() if self.split == "variance" else 1), split

        return divide(problem, self, propose)
