"""A metric in which the steps between neighbours are more alike in all directions.

Neighbours are mostly in one cluster, so their steps show the spread within clusters without knowing
them (Art, Gnanadesikan and Kettenring, 1982). Dividing by it lets columns that move together count
as one, and gives more say to those in which the clusters are narrow.
"""

import math

import numpy as np

from stream_algos.denstream.tree.graph import TINY, neighbours_among
from stream_algos.denstream.tree.nodes import Nodes, by_mass
from stream_algos.kernels.blocks import blocks_of
from stream_algos.kernels.cholesky import add_outers, factorise, solve
from stream_algos.kernels.jit import lean_kernel
from stream_algos.kernels.order import distinct
from stream_algos.kernels.search import squared_distance
from stream_algos.kernels.simd import LANES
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
    sources, draws = distinct(by_mass(nodes.info["mass"], SOURCES))
    near, near2 = neighbours_among(nodes, sources, STEPS)
    lengths2 = near2.sum(axis=1)
    # The long steps of sparse nodes would otherwise be all that counts.
    weights = np.bincount(draws) / (lengths2 + np.sort(lengths2)[len(sources) // 2] + TINY)
    blocks = blocks_of(nodes.centers)
    _whiten(
        nodes, sources, near, weights, ridge, blocks, np.zeros((d + 1, LANES)), np.zeros((d, d))
    )


@lean_kernel
def _whiten(
    nodes: Nodes,
    sources: Ints,
    near: Ints,
    weights: Floats,
    ridge: float,
    blocks: Floats,
    steps: Floats,
    factor: Floats,
) -> None:
    """The steps keep their mean squared length, so that radii stay true."""
    centers, d, before, after = nodes.centers, len(factor), 0.0, 0.0
    for x in range(near.size):
        row, lane = x // STEPS, x % LANES
        source, target = centers[sources[row]], centers[near[row, x % STEPS]]
        for j in range(d):
            steps[j, lane] = source[j] - target[j]
        steps[d, lane] = weights[row]
        if lane == LANES - 1 or x == near.size - 1:
            before = add_outers(factor, steps, steps[d])
            steps[d] = 0.0
    if before < 1e-100:
        return
    factorise(factor, ridge * before / d)
    for b in range(len(blocks)):
        solve(factor, blocks[b])
    for i in range(len(centers)):
        for j in range(d):
            centers[i, j] = blocks[i // LANES, j, i % LANES]
    for row, i in enumerate(sources):
        for j in near[row]:
            length2 = squared_distance(centers[i], centers[j], nodes.ones, 0, 0.0, np.inf)
            after += weights[row] * length2
    factor_back = math.sqrt(before / max(after, TINY))
    for center in centers:
        for j in range(d):
            center[j] *= factor_back
