"""The steps from micro-clusters to clusters, in order."""

import math
from typing import NamedTuple

import numpy as np

from stream_algos.cluster_features import CFTable, size
from stream_algos.denstream.tree.borders import mend_borders
from stream_algos.denstream.tree.constants import CONSTANTS, Constants
from stream_algos.denstream.tree.cut import best_cut, cut_by_count, cut_by_radius
from stream_algos.denstream.tree.graph import Graph, graph_of
from stream_algos.denstream.tree.merging import Tree, roots, tree_of
from stream_algos.denstream.tree.nodes import FEW_PLACES, Nodes, nodes_of
from stream_algos.denstream.tree.noise import noise_levels
from stream_algos.denstream.tree.whitening import whiten
from stream_algos.kernels.jit import lean_kernel
from stream_algos.kernels.order import distinct
from stream_algos.kernels.pooling import pool
from stream_algos.validation import Floats, Ints

LONE_REACH = 3.0
"""A cluster of one micro-cluster labels points within this many of its radii."""
STALE = 2.0
"""In half-lives. The points of a steady cluster are 1.44 old on average."""


class Wanted(NamedTuple):
    """What the user has said about the clusters."""

    mu: float = 6.0  # the least weight
    standardised: bool = False  # whether the features were brought to a standard deviation of 1
    n_clusters: int | None = None
    max_radius: float | None = None  # in the table's space


class Linked(NamedTuple):
    """The result for n cells."""

    groups: Ints  # (n,): from 0, or -1 for noise
    reach2: Floats  # (n,): the squared distance within which a point shares the cell's group


def link_by_tree(table: CFTable, wanted: Wanted, constants: Constants = CONSTANTS) -> Linked:
    """Group the cells, of which there is at least one."""
    nodes, n = nodes_of(table, wanted.mu, wanted.standardised, constants.motion), size(table)
    labels, sparse = np.zeros(n, np.int64), np.zeros(n, bool)
    reach2 = lone2 = LONE_REACH**2 * table.cells["radius2"][:n]
    if n > 1:
        graph, tree = _grow(nodes, constants)
        split, weights = best_cut(nodes, graph, tree, constants), nodes.info["weight"]
        if n < FEW_PLACES and weights.min() >= wanted.mu and not nodes.info["radius2"].any():
            split[:] = True  # a few values that all recur are categories
        if wanted.n_clusters:
            least = wanted.mu * tree.mass[-1] / weights.sum()
            split = cut_by_count(tree, split, wanted.n_clusters, float(least))
        if wanted.max_radius:
            split |= cut_by_radius(table, tree, wanted.max_radius)
        labels = distinct(roots(tree.children, split))[1]
        if not wanted.max_radius:
            mend_borders(nodes, graph, labels, constants)
        levels, limits = noise_levels(nodes, graph, labels, constants)
        sparse, reach2 = levels > limits, nodes.info["stretch2"].copy()
        _reach(limits, reach2)
    labels = _fitting(table, nodes, np.where(sparse, -1, labels), wanted)
    # A value that recurs is a cluster of its own wherever it would be noise.
    alone = (labels < 0) & nodes.info["repeated"] & (not wanted.n_clusters)
    labels[alone], reach2[alone] = labels.max() + 1 + np.arange(alone.sum()), lone2[alone]
    if wanted.max_radius:
        reach2 = np.minimum(reach2, (2 * wanted.max_radius) ** 2)
    groups, ranks = distinct(labels)
    return Linked(ranks - (groups[0] < 0), reach2)


def merges_of(table: CFTable, wanted: Wanted) -> Ints:
    """The tree that `link_by_tree` cuts, as the (n - 1, 2) branches that each merge joins."""
    if size(table) < 2:
        return np.empty((0, 2), np.int64)
    nodes = nodes_of(table, wanted.mu, wanted.standardised, CONSTANTS.motion)
    return _grow(nodes, CONSTANTS)[1].children


def _grow(nodes: Nodes, constants: Constants) -> tuple[Graph, Tree]:
    whiten(nodes, constants.ridge)
    graph = graph_of(nodes, constants)
    return graph, tree_of(nodes, graph, constants)


@lean_kernel
def _reach(levels: Floats, reach2: Floats) -> None:
    """Multiply by each level's squared distance. numpy's exp would differ among processors."""
    for i, level in enumerate(levels):
        reach2[i] *= math.exp(2 * min(level, 240))


def _fitting(table: CFTable, nodes: Nodes, labels: Ints, wanted: Wanted) -> Ints:
    """The labels, with -1 for groups that are too light or too wide."""
    info, count = nodes.info, max(int(labels.max()) + 1, 1)
    # What was a cluster may fade to half the least weight, so that it does not flicker.
    weights = np.bincount(labels + 1, info["weight"] * (1 + info["share"].astype(bool)), count + 1)
    unfit = weights[1:] < wanted.mu
    # Old points alone, such as the trail of a cluster that moves, make no new cluster.
    overdue = info["weight"] * (info["age"] * table.state["rate"] - STALE)
    stale, share = (np.bincount(labels + 1, x, count + 1)[1:] for x in (overdue, info["share"]))
    unfit |= (stale > 0) & (share < 0.5) & share.any()
    if wanted.max_radius:
        radii2 = table.cells["radius2"][: len(info)].copy()
        pooled = pool(table.centers, table.gain, radii2, info["weight"].copy(), labels, count)
        unfit |= pooled.radii2 > wanted.max_radius**2
    elif wanted.n_clusters:  # stray pieces beside the branches that were counted
        unfit[np.argsort(-weights[1:], kind="stable")[wanted.n_clusters :]] = True
    return np.where(unfit[labels], -1, labels)
