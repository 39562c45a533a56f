"""Which nodes are too sparse for their cluster.

In the tail of a cluster, however long, the mass at each level falls steadily. Noise is what lies
far beyond such a tail, or a background, which shows as mass that stops falling.
"""

import math

import numpy as np

from stream_algos.denstream.tree.constants import Constants
from stream_algos.denstream.tree.graph import Graph, levels_of
from stream_algos.denstream.tree.nodes import Nodes
from stream_algos.kernels.jit import lean_kernel
from stream_algos.kernels.order import stable_order
from stream_algos.kernels.pooling import pool
from stream_algos.kernels.search import squared_distance
from stream_algos.validation import Floats, Ints

CORE, MEDIAN, EDGE = 0.15, 0.5, 0.85
"""Quantiles of a cluster's levels."""
BIN, BINS = 0.1, 80
"""The histogram of levels above each cluster's core."""
SPANS = (4, 6, 9, 14, 20)
"""The numbers of bins over which its curvature is measured."""
SPARSER = 0.5
"""A cluster can be mere background only if its level is this much above that of the others."""
DISTINCT = 0.8
"""The silhouette that a light and far sparser cluster needs."""


def noise_levels(
    nodes: Nodes, graph: Graph, labels: Ints, constants: Constants
) -> tuple[Floats, Floats]:
    """Each node's level, and that beyond which it would be noise."""
    mass, count, levels = nodes.info["mass"].copy(), labels.max() + 1, np.empty(len(labels))
    totals = np.asarray(np.bincount(labels, mass), float)
    supports = np.minimum(graph.support, np.maximum(totals / 2, 2))
    levels_of(nodes.info, graph.near, graph.near2, labels, supports, levels)
    order, quantiles = stable_order(levels), np.zeros((3, count))
    _quantiles(order, labels, levels, mass, totals, np.zeros(count), quantiles)
    core, median, edge = quantiles
    start = np.inf  # on a line, even a Gaussian's histogram is convex
    if graph.dimension > 1.5:
        start = _background(levels - core[labels], mass, constants.background, np.zeros((2, BINS)))
    limits = median + constants.tail * (edge - median) + constants.slack
    widest = [min(start, 1 + math.log1p(total) / 2) for total in totals.tolist()]
    limits = np.minimum(limits, core + widest)

    # A background can be a group of its own. In many dimensions it is all of it, and surrounds the
    # clusters as only a ring does in few. A faint patch of it is about as wide as it is far.
    dense = levels[order[np.searchsorted(np.cumsum(mass[order]), mass.sum() / 4)]]
    if count > 1 and (sparse := np.flatnonzero(median > dense + SPARSER)).size:
        found = pool(nodes.centers, nodes.ones, nodes.info["radius2"].copy(), mass, labels, count)
        for k in sparse.tolist():
            faint = median[k] > dense + 3 * SPARSER and totals[k] < mass.sum() / 10
            score = _silhouette(found.means, found.weights, found.radii2, nodes.ones, k)
            if score < (DISTINCT if faint else -2 * graph.authority):
                limits[k] = -np.inf
    return levels, np.where(
        mass >= graph.support, np.maximum(levels, limits[labels]), limits[labels]
    )


@lean_kernel
def _quantiles(
    order: Ints,
    labels: Ints,
    levels: Floats,
    mass: Floats,
    totals: Floats,
    held: Floats,
    out: Floats,
) -> None:
    for i in order:
        k = labels[i]
        for row, share in enumerate((CORE, MEDIAN, EDGE)):
            if held[k] < share * totals[k]:
                out[row, k] = levels[i]
        held[k] += mass[i]


@lean_kernel
def _background(levels: Floats, mass: Floats, enough: float, sums: Floats) -> float:
    """The level at which the log histogram is most surely convex, or infinity if it nowhere is."""
    counts, variances = sums[0], sums[1]
    for i in range(len(levels)):
        at = min(max(levels[i] / BIN, -BINS), 2 * BINS)
        for b in range(max(int(at) - 3, 0), min(int(at) + 4, BINS)):
            part = max(1 - abs(b - at) / 2.5, 0.0) * mass[i]
            counts[b] += part
            variances[b] += part * (part + 4)  # neighbours share most of their level
    found = np.inf
    for middle in range(3, BINS - SPANS[-1]):
        for span in SPANS:
            low, high = max(middle - span, 0), middle + span
            if counts[high] < 3 or high < 8:
                continue
            share = (middle - low) / (high - low)
            chord = (1 - share) * math.log1p(counts[low]) + share * math.log1p(counts[high])
            error2 = (variances[middle] + 1) / (counts[middle] + 1) ** 2 + 0.02
            error2 += share**2 * variances[high] / counts[high] ** 2
            excess = (chord - math.log1p(counts[middle]) - 0.1) / math.sqrt(error2)
            if excess > enough:
                enough, found = excess, middle * BIN
    return found


@lean_kernel
def _silhouette(means: Floats, weights: Floats, radii2: Floats, ones: Floats, k: int) -> float:
    """That of cluster k, by the mean squared distances within it and to the nearest other."""
    least = np.inf
    for other in range(len(means)):
        if other != k and weights[other] > 0:
            both = radii2[k] + radii2[other]
            least = min(least, squared_distance(means[k], means[other], ones, 0, both, np.inf))
    return float((least - 2 * radii2[k]) / (max(least, 2 * radii2[k]) + 1e-300))
