"""Mending the borders of a cut, which early merges have left ragged."""

import math

import numpy as np

from stream_algos.denstream.tree.constants import Constants
from stream_algos.denstream.tree.graph import TINY, Graph
from stream_algos.denstream.tree.nodes import Nodes
from stream_algos.kernels.jit import lean_kernel
from stream_algos.kernels.pooling import Pooled, pool
from stream_algos.kernels.search import squared_distance
from stream_algos.validation import Floats, Ints

SWEEPS = 3
UNTIED = 0.02
"""Added to the share of a node's edges that lead to a cluster, so that its logarithm is finite."""


def mend_borders(nodes: Nodes, graph: Graph, labels: Ints, constants: Constants) -> None:
    """Move each node to the neighbouring cluster with most of its edges and the nearest centre."""
    mass, count = nodes.info["mass"].copy(), int(labels.max()) + 1
    pull = constants.pull * min(max(graph.dimension - 2, 0), 100)
    for _ in range(SWEEPS if count > 1 else 0):
        found = pool(nodes.centers, nodes.ones, nodes.info["radius2"].copy(), mass, labels, count)
        variance = float((found.weights * found.radii2).sum() / mass.sum()) + TINY
        if not _move(nodes, graph, labels, found, pull / variance, np.zeros(count)):
            return


@lean_kernel
def _move(
    nodes: Nodes, graph: Graph, labels: Ints, found: Pooled, pull: float, ties: Floats
) -> int:
    """One sweep. Returns the number of nodes moved."""
    moved = 0
    for i in range(len(labels)):
        own, total = labels[i], TINY
        if 2 * nodes.info[i].mass >= found.weights[own]:
            continue
        others = 0
        for j in graph.near[i]:
            others += labels[np.uint64(j)] != own
        if not others:
            continue
        for slot, j in enumerate(graph.near[i]):
            ties[labels[j]] += graph.weights[i, slot] + TINY
            total += graph.weights[i, slot] + TINY
        best, most = own, -np.inf
        for slot in range(-1, graph.near.shape[1]):
            k = labels[graph.near[i, slot]] if slot >= 0 else own
            if ties[k] or slot < 0:
                distance2 = squared_distance(
                    nodes.centers[i], found.means[k], nodes.ones, 0, 0.0, np.inf
                )
                score = math.log(ties[k] / total + UNTIED) - pull * distance2
                if score > most:
                    best, most = k, score
            ties[k] = 0.0
        labels[i] = best
        moved += best != own
    return moved
