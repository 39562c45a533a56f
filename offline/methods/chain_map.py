"""The chain map: a nearest-neighbour walk, cut at its long steps."""

import numpy as np

from offline import thresholds
from offline.catalogue.graphs import ChainMap
from offline.geometry.distances import NEAREST
from offline.geometry.space import ROUNDING
from offline.geometry.spanning import walk
from offline.problem import Fit, Problem


def fit(problem: Problem, params: ChainMap) -> Fit:
    threshold, estimated = thresholds.resolve(problem, params)
    chain = walk(problem.space, NEAREST, problem.stage(0.5, 1).report, start=params.start)
    labels = np.empty(len(problem), np.int64)
    labels[chain.target] = np.append(0, (chain.length[1:] > threshold * ROUNDING).cumsum())
    return Fit(labels, estimated, {"steps": chain.length}, rows={"ordering": chain.target})
