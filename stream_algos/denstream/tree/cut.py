"""Which merges of the tree to undo.

The automatic cut has the best sum of two things: the silhouette, and for each merge that it undoes,
the evidence times the entropy that the split adds. In the plane the evidence decides, since the
silhouette cannot judge a ring. Among embeddings every split is real, and the silhouette says which
of them matter.
"""

import math

import numpy as np
from numpy.typing import NDArray

from stream_algos.cluster_features import CFTable, size, weights_now
from stream_algos.denstream.identity import NEWCOMER
from stream_algos.denstream.tree.constants import Constants
from stream_algos.denstream.tree.evidence import CERTAIN
from stream_algos.denstream.tree.graph import Graph
from stream_algos.denstream.tree.merging import Tree, roots
from stream_algos.denstream.tree.nodes import SMALLEST, Nodes
from stream_algos.denstream.tree.silhouette import silhouettes
from stream_algos.kernels.jit import lean_kernel
from stream_algos.kernels.pooling import Pooled, pool_branches
from stream_algos.validation import Floats, Ints

Splits = NDArray[np.bool_]
"""(n - 1,): for each merge, whether it is undone. If it is, so are all above it."""

MOST_LEAVES = 1000
"""The silhouette looks no further down than this many clusters, unless evidence does."""
YOUNG = 250
"""A stream of this mass needs twice the evidence for its first split."""
FLAT = 0.06
"""Levels within about this share of the best silhouette are as good as it."""
ISOLATED, POOR = 0.96, 0.8
"""The silhouettes of a shape that is five widths from all else, and of blobs that touch."""


def best_cut(nodes: Nodes, graph: Graph, tree: Tree, constants: Constants) -> Splits:
    """The automatic cut. Without enough evidence for one of its splits, it has none."""
    # In many dimensions chance makes far weaker evidence, and true clusters often show none.
    caution = math.sqrt(graph.authority)
    needed = caution * min(constants.first_split * (1 + YOUNG / tree.mass[-1]), CERTAIN - 1)
    n, proven = len(nodes.info), tree.evidence > needed
    split = np.zeros(n - 1, bool)
    if not proven.any():
        return split
    leaves = min(n // 3, MOST_LEAVES, int(n * graph.dimension / 50) + 16)
    bursts, gains = _bursts(nodes, tree), np.zeros(n - 1)
    first = min(n - leaves, int((proven | bursts).argmax()))
    _gains(tree, constants.say * graph.authority, caution, gains)
    found, shares = silhouettes(nodes, tree, first), tree.mass / tree.mass[-1]
    substantial = min(math.sqrt(tree.mass[-1]), constants.substantial)
    scores = found * np.minimum(tree.mass / substantial, 1)
    levels = _from_the_top(scores[tree.children].sum(axis=1) - scores[n:])
    levels[: min(n - leaves, int(proven.argmax()))] = -np.inf
    level = _best_level(tree, levels, _from_the_top(gains), np.empty(n - 1))
    values = scores.copy()
    on_level = roots(tree.children, np.arange(n - 1) >= level)
    values[on_level] = (scores + constants.margin * shares)[on_level]
    gains += 2 * constants.margin * shares[n:] * bursts
    isolated = found > ISOLATED * shares
    isolated[n + tree.connected :] = False
    _best_branches(tree, first, gains, isolated, scores, values, np.ones(2 * n - 1), split)
    # The more splits there are above one, the more tries chance has had.
    from_top = enumerate(tree.evidence[split][::-1].tolist(), 1)
    split &= any(evidence > needed + math.log(tries) / 2 for tries, evidence in from_top)
    return split


def _from_the_top(changes: Floats) -> Floats:
    """Each level's total, given what undoing each merge adds."""
    return np.cumsum(changes[::-1])[::-1].copy()


def _bursts(nodes: Nodes, tree: Tree) -> Splits:
    """The merges of old points with many that are nearly all new, as a new topic's are."""
    ages = np.append(nodes.info["age"] * nodes.info["mass"], np.zeros(len(tree.children)))
    _sum_up(tree.children, ages)
    ages = (ages / tree.mass)[tree.children]
    many = tree.mass[tree.children[:, 0]] >= 4 * SMALLEST
    return np.asarray(many & (ages.min(axis=1) < NEWCOMER * ages.max(axis=1)))


@lean_kernel
def _sum_up(children: Ints, values: Floats) -> None:
    for t in range(len(children)):
        values[len(children) + 1 + t] = values[children[t, 0]] + values[children[t, 1]]


def cut_by_count(tree: Tree, automatic: Splits, count: int, least: float) -> Splits:
    """A cut with `count` clusters of at least this mass, or as many as there can be.

    It nests with the automatic one.
    """
    merges = np.arange(len(automatic))
    order = np.concatenate([merges[automatic][::-1], merges[~automatic][::-1]])
    lighter = tree.mass[tree.children[order, 0]]
    if np.count_nonzero(lighter >= max(least, SMALLEST)) >= count - 1:
        least = max(least, SMALLEST)
    split = np.zeros(len(automatic), bool)
    split[order[lighter >= least][: count - 1]] = True
    _split_above(tree.children, split)
    return split


def cut_by_radius(table: CFTable, tree: Tree, radius: float) -> Splits:
    """The coarsest cut in which only single nodes are wider than `radius`."""
    split: Splits = branch_moments(table, tree.children).radii2[size(table) :] > radius**2
    _split_above(tree.children, split)
    return split


def branch_moments(table: CFTable, children: Ints) -> Pooled:
    """The mean, weight and squared radius of every branch, in the table's own space."""
    n = size(table)
    leaves = Pooled(table.centers[:n], weights_now(table), table.cells["radius2"][:n])
    return pool_branches(leaves, table.gain, children)


@lean_kernel
def _split_above(children: Ints, split: Splits) -> None:
    for t in range(len(split)):
        for child in children[t]:
            split[t] |= child > len(split) and split[child - len(split) - 1]


@lean_kernel
def _gains(tree: Tree, say: float, caution: float, gains: Floats) -> None:
    for t in range(len(gains)):
        a, b = tree.mass[tree.children[t, 0]], tree.mass[tree.children[t, 1]]
        entropy = (a * math.log1p(b / a) + b * math.log1p(a / b)) / tree.mass[-1]
        gains[t] = say * tree.evidence[t] * entropy * (caution if tree.evidence[t] < 0 else 1)


@lean_kernel
def _best_level(tree: Tree, levels: Floats, gains: Floats, pairs: Floats) -> int:
    """The level in the midst of those that score best, which is the least wrong of them.

    Levels are placed by the log of the number of pairs of points that share a cluster.
    """
    n, best, together = len(levels) + 1, 0, 0.0
    for i in range(n):
        together += tree.mass[i] ** 2
    for t in range(n - 1):
        pairs[t] = math.log(together + 1e-300)
        together += 2 * tree.mass[tree.children[t, 0]] * tree.mass[tree.children[t, 1]]
        best = t if levels[t] + gains[t] >= levels[best] + gains[best] else best
    most, width, total, middle = (
        levels[best] + gains[best],
        FLAT * abs(levels[best]) + 1e-9,
        0.0,
        0.0,
    )
    for t in range(n - 1):
        weight = math.exp((levels[t] + gains[t] - most) / width) / (n - t)
        total, middle = total + weight, middle + weight * pairs[t]
    for t in range(n - 1):
        if levels[t] > -np.inf and abs(pairs[t] - middle / total) < abs(
            pairs[best] - middle / total
        ):
            best = t
    return best


@lean_kernel
def _best_branches(
    tree: Tree,
    first: int,
    gains: Floats,
    isolated: NDArray[np.bool_],
    scores: Floats,
    values: Floats,
    counts: Floats,
    split: Splits,
) -> None:
    """Split each branch whose children are worth more than it, by dynamic programming.

    `values`, `scores` (the silhouette alone) and `counts` become those of each branch's best cut.
    An isolated branch that would fall into several poor clusters is one lumpy shape.
    """
    n = len(split) + 1
    for t in range(first, n - 1):
        a, b, branch = tree.children[t, 0], tree.children[t, 1], n + t
        apart, parts = values[a] + values[b] + gains[t], scores[a] + scores[b]
        if apart > values[branch] or t == n - 2:
            values[branch], counts[branch] = apart, counts[a] + counts[b]
            poor = counts[branch] > 2 and parts < POOR * tree.mass[branch] / tree.mass[-1]
            if not (isolated[branch] and poor):
                split[t], scores[branch] = True, parts
    for t in range(n - 2, first - 1, -1):
        for child in tree.children[t]:
            if child >= n and not split[t]:
                split[child - n] = False
