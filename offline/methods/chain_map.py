"""The chain map: a nearest-neighbour walk, cut at its long steps."""

import numpy as np

from offline import thresholds
from offline.catalogue.graphs import ChainMap
from offline.geometry.distances import NEAREST
from offline.geometry.space import ROUNDING
from offline.geometry.spanning import walk
from offline.problem import Fit, Problem


def fit(problem: Problem, params: ChainMap) -> Fit:
    chain = walk(problem.space, NEAREST, problem.stage(0, 0.7).report, start=params.start)

    def estimate(problem: Problem) -> float:
        # Steps back to points that the walk left behind are long too, so allow only a few cuts.
        cuts = int(np.sqrt(len(problem)))
        rare = np.sort(chain.length[1:])[-cuts] if len(problem) >= 100 else 0.0
        return max(thresholds.separating(problem.stage(0.7, 1)), float(rare))

    threshold, estimated = thresholds.resolve(problem, params, estimate)
    labels = np.empty(len(problem), np.int64)
    labels[chain.target] = np.append(0, (chain.length[1:] > threshold * ROUNDING).cumsum())
    return Fit(labels, estimated, {"steps": chain.length}, rows={"ordering": chain.target})
