"""The chain map: a nearest-neighbour walk, cut at its long steps."""

import numpy as np

from offline.algorithm import Cost, Size, WithStart
from offline.geometry.distances import NEAREST
from offline.geometry.space import ROUNDING
from offline.problem import Fit, Problem
from offline.selection import thresholds
from offline.selection.thresholds import Thresholded
from offline.trees.spanning import walk


class ChainMap(WithStart, Thresholded):
    """Walks to the nearest unvisited point; a step beyond the threshold opens a new cluster."""

    name = "chain_map"
    complexity = "n²; memory n"

    def cost(self, size: Size) -> Cost:
        return Cost(
            size.n * (200 + 24 * size.d), size.all_pairs / 2 + self.seconds_to_estimate(size)
        )

    def fit(self, problem: Problem) -> Fit:
        chain = walk(problem.space, NEAREST, problem.stage(0, 0.7).report, start=self.start)

        def estimate(problem: Problem) -> float:
            # Steps back to points that the walk left behind are long too, so allow only a few cuts.
            cuts = int(np.sqrt(len(problem)))
            rare = np.sort(chain.length[1:])[-cuts] if len(problem) >= 100 else 0.0
            return max(thresholds.separating_distance(problem.stage(0.7, 1)), float(rare))

        threshold, estimated = thresholds.resolve(problem, self, estimate)
        labels = np.empty(len(problem), np.int64)
        labels[chain.target] = np.append(0, (chain.length[1:] > threshold * ROUNDING).cumsum())
        return Fit(labels, estimated, {"steps": chain.length}, rows={"ordering": chain.target})
