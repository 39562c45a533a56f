"""The silhouette of every branch of the tree, in one sweep from the top.

It is that of mean squared distances, which the clusters' centres and variances give. A node is
left out of its own cluster, or the finest level would always look best.

The mean squared distance to a branch is a weighted mean of those to its children. So one child is
at least as near, and the distance to the nearest other cluster only falls as merges are undone.
"""

from typing import NamedTuple

import numpy as np

from stream_algos.cluster_features import Records
from stream_algos.denstream.tree.graph import TINY
from stream_algos.denstream.tree.merging import Tree, roots
from stream_algos.denstream.tree.nodes import Nodes, by_mass
from stream_algos.kernels.crossing import Crossing, cross, fill_block
from stream_algos.kernels.jit import inlined, lean_kernel
from stream_algos.kernels.pooling import pool
from stream_algos.kernels.simd import LANES, aligned_zeros
from stream_algos.validation import Floats, Ints

MOST_JUDGES = 2000
"""The silhouette is that of this many nodes at most."""
WHOLE = 10
"""A node as heavy as this many average ones, or a twentieth of all, may be a whole cluster."""
AROUND, FURTHEST = 32, 25
"""No other cluster counts as further than the 26th of 32 sampled nodes. Otherwise a few wild points
against all the rest would be the best level of any tree."""


class _Judges(NamedTuple):
    """The nodes whose silhouettes are taken, in an order that keeps each branch's together."""

    nodes: Ints
    spans: Ints  # (2 n - 1, 2): each branch's first judge, and the one after its last
    heavy: float  # a node of this mass is not left out of its cluster


def silhouettes(nodes: Nodes, tree: Tree, first: int) -> Floats:
    """Each branch's sum over its nodes, which weigh their shares of the whole mass.

    Level t is what there is after t merges. A branch gets its mean over the levels that have it,
    from `first` up to the one with two clusters.
    """
    n, mass, radius2 = len(nodes.info), nodes.info["mass"].copy(), nodes.info["radius2"].copy()
    places, labels = np.empty(2 * n - 1, np.int64), roots(tree.children, np.arange(n - 1) >= first)
    _number(tree.children, first, places)
    leaves = pool(nodes.centers, nodes.ones, radius2, mass, places[labels], n - first)
    judges, sample, found = _judges(tree, mass), by_mass(mass, AROUND), np.zeros(2 * n - 1)
    means = np.concatenate([nodes.centers[sample], leaves.means])
    radii2 = np.concatenate([radius2[sample], leaves.radii2])
    crossing = cross(nodes.centers[judges.nodes], means, radii2)
    distances2, lanes = aligned_zeros((AROUND + 2 * (n - first), LANES)), np.empty((4, LANES))
    _sweep(nodes.info, tree, first, judges, crossing, labels, places, distances2, lanes, found)
    return np.asarray(found / mass[judges.nodes].sum())


def _judges(tree: Tree, mass: Floats) -> _Judges:
    n, total = len(mass), float(mass.sum())
    step = -(-n // MOST_JUDGES)
    order, spans = np.empty(-(-n // step), np.int64), np.zeros((2 * n - 1, 2), np.int64)
    _line_up(tree.children, step, order, spans)
    return _Judges(order, spans, min(WHOLE * total / n, max(total / (2 * WHOLE), 5.0 * WHOLE)))


@lean_kernel
def _number(children: Ints, first: int, places: Ints) -> None:
    """Number the clusters of level `first` from 0, and after them the branches above."""
    n, leaves = len(children) + 1, 0
    for t in range(first, n - 1):
        places[n + t] = n + t - 2 * first
        for child in children[t]:
            if child < n + first:
                places[child], leaves = leaves, leaves + 1


@lean_kernel
def _line_up(children: Ints, step: int, order: Ints, spans: Ints) -> None:
    """List every `step`th node from the left of the tree to the right."""
    n = len(children) + 1
    for i in range(0, n, step):
        spans[i, 1] = 1
    for t in range(n - 1):
        spans[n + t, 1] = spans[children[t, 0], 1] + spans[children[t, 1], 1]
    for t in range(n - 2, -1, -1):
        start = spans[n + t, 0]
        for child in children[t]:
            spans[child, 0], spans[child, 1] = start, start + spans[child, 1]
            start = spans[child, 1]
    for i in range(0, n, step):
        order[spans[i, 0]] = i


@lean_kernel
def _sweep(
    info: Records,
    tree: Tree,
    first: int,
    judges: _Judges,
    crossing: Crossing,
    labels: Ints,
    places: Ints,
    distances2: Floats,
    lanes: Floats,
    found: Floats,
) -> None:
    """Take a block of judges at a time through all the levels.

    `distances2` has a row for each sampled node and then each branch, short of the judges' radii.
    """
    n, children = len(info), tree.children
    radius2, inside, counted, gained = lanes[0], lanes[1], lanes[2], lanes[3]
    outside, rows = distances2[FURTHEST], distances2[AROUND:]
    for start in range(0, len(judges.nodes), LANES):
        fill_block(crossing, start, distances2)
        _sort_furthest(distances2)
        _mix_upwards(tree, first, places, rows)
        for x in range(LANES):
            radius2[x] = info[judges.nodes[min(start + x, len(judges.nodes) - 1)]].radius2
            inside[x], counted[x], gained[x] = 1.0, 0.0, 0.0
        for t in range(n - 2, first - 1, -1):
            for branch in (children[t, 0], children[t, 1]):
                row, total = rows[places[branch]], tree.mass[branch]
                low, high = judges.spans[branch, 0] - start, judges.spans[branch, 1] - start
                for x in range(max(low, 0), min(high, LANES)):
                    found[n + t] += gained[x]
                    mass = info[judges.nodes[start + x]].mass
                    left_out = mass if mass < judges.heavy else 0.0
                    squares = (row[x] + radius2[x]) * total - 2 * left_out * radius2[x]
                    inside[x] = max(squares / max(total - left_out, 1e-9), TINY)
                    levels = t + 1 - max(first, branch - n + 1)
                    counted[x] = mass / levels if branch >= n or not left_out else 0.0
                    row[x], gained[x] = np.inf, 0.0
            a, b = rows[places[children[t, 0]]], rows[places[children[t, 1]]]
            for x in range(LANES):
                outside[x] = min(outside[x], a[x], b[x])
                beyond = outside[x] + radius2[x]
                gained[x] += counted[x] * (beyond - inside[x]) / max(beyond, inside[x])
        for x in range(min(LANES, len(judges.nodes) - start)):
            found[labels[judges.nodes[start + x]]] += gained[x]


@inlined
def _sort_furthest(distances2: Floats) -> None:
    """In each lane, sort the sampled nodes from place FURTHEST on."""
    for last in range(AROUND - 1, FURTHEST - 1, -1):
        for row in range(last):
            a, b = distances2[row], distances2[row + 1]
            for x in range(LANES):
                a[x], b[x] = min(a[x], b[x]), max(a[x], b[x])


@inlined
def _mix_upwards(tree: Tree, first: int, places: Ints, distances2: Floats) -> None:
    """From the rows of the clusters of level `first`, fill those of the branches above."""
    n = len(tree.children) + 1
    for t in range(first, n - 1):
        light, heavy = tree.children[t, 0], tree.children[t, 1]
        a, b, both = distances2[places[light]], distances2[places[heavy]], distances2[places[n + t]]
        share = tree.mass[light] / tree.mass[n + t]
        for x in range(LANES):
            both[x] = b[x] + share * (a[x] - b[x])
