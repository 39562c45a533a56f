"""A metric in which the steps between neighbours are more alike in all directions.

Neighbours are mostly in one cluster, so their steps show the spread within clusters without knowing
them (Art, Gnanadesikan and Kettenring, 1982). Dividing by it lets columns that move together count
as one, and gives more say to those in which the clusters are narrow.
"""

import math

import numpy as np

from stream_algos.denstream.tree.graph import TINY, neighbours_among
from stream_algos.denstream.tree.nodes import Nodes, by_mass
from stream_algos.kernels.cholesky import add_outer, factorise, solve
from stream_algos.kernels.jit import lean_kernel
from stream_algos.kernels.search import squared_distance
from stream_algos.validation import Floats, Ints

FEATURES = range(4, 65)
"""With fewer, neighbours lie in all directions anyway. With more, a covariance costs too much."""
SOURCES, STEPS = 256, 10
"""The covariance is that of the steps from this many nodes, each to this many neighbours."""


def whiten(nodes: Nodes, ridge: float) -> None:
    """Move the nodes. `ridge` times the mean variance is first added in every direction."""
    n, d = nodes.centers.shape
    if d not in FEATURES or n < 3 * STEPS:
        return
    sources, draws = np.unique(by_mass(nodes.info["mass"], SOURCES), return_counts=True)
    near, near2 = neighbours_among(nodes, sources, STEPS)
    lengths2 = near2.sum(axis=1)
    # The long steps of sparse nodes would otherwise be all that counts.
    weights = draws / (lengths2 + np.sort(lengths2)[len(sources) // 2] + TINY)
    _whiten(nodes, sources, near, weights, ridge, np.zeros((d, d)))


@lean_kernel
def _whiten(
    nodes: Nodes, sources: Ints, near: Ints, weights: Floats, ridge: float, factor: Floats
) -> None:
    """The steps keep their mean squared length, so that radii stay true."""
    centers, before, after = nodes.centers, 0.0, 0.0
    for row, i in enumerate(sources):
        for j in near[row]:
            before += add_outer(factor, centers[i], centers[j], weights[row])
    if before < 1e-100:
        return
    factorise(factor, ridge * before / len(factor))
    for center in centers:
        solve(factor, center)
    for row, i in enumerate(sources):
        for j in near[row]:
            length2 = squared_distance(centers[i], centers[j], nodes.ones, 0, 0.0, np.inf)
            after += weights[row] * length2
    for center in centers:
        for j in range(len(center)):
            center[j] *= math.sqrt(before / max(after, TINY))
