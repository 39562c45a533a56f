"""Building the tree, from the nodes up.

The next merge is that of the pair with the most edge weight over the product of their volumes
(Bonald, Charpentier, Galland and Hollocou, 2018). In few dimensions dense borders go first, and a
pair that seems to be two clusters waits.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from stream_algos.cluster_features import Records
from stream_algos.denstream.tree.constants import Constants
from stream_algos.denstream.tree.evidence import (
    CERTAIN,
    EDGE,
    GROUP,
    Scratch,
    evidence,
    new_scratch,
)
from stream_algos.denstream.tree.graph import TINY, Graph
from stream_algos.denstream.tree.nodes import Nodes
from stream_algos.kernels.heap import heapify, pop, replace_first
from stream_algos.kernels.jit import inlined, inner, lean_kernel
from stream_algos.kernels.order import distinct
from stream_algos.kernels.pooling import pool
from stream_algos.kernels.search import squared_distance
from stream_algos.validation import Floats, Ints


class Tree(NamedTuple):
    """Branches 0 to n - 1 are the nodes, and merge t makes branch n + t."""

    children: Ints  # (n - 1, 2): the lighter first
    evidence: Floats  # (n - 1,): that the two are different clusters
    mass: Floats  # (2 n - 1,)
    connected: int  # this many merges follow edges; the rest join what has none between


class _Forest(NamedTuple):
    """Edge e has the ends 2 e and 2 e + 1."""

    groups: Records  # (n,) of GROUP, at the place of one member
    edges: Records  # of EDGE
    owners: Ints  # each end's group
    following: Ints  # the next end of the same group, or -1
    found: Ints  # (n,): the edge to each group from the one that is being merged, or -1


def tree_of(nodes: Nodes, graph: Graph, constants: Constants) -> Tree:
    """Merge all the nodes."""
    n, most = len(nodes.info), graph.near.size
    ends = np.empty((2, 2 * most), np.int32)
    forest = _Forest(np.zeros(n, GROUP), np.empty(most, EDGE), ends[0], ends[1], np.full(n, -1))
    tree = Tree(np.empty((n - 1, 2), np.int64), np.empty(n - 1), np.zeros(2 * n - 1), 0)
    scratch, middle = new_scratch(*nodes.centers.shape), np.sort(graph.levels)[n // 2]
    _plant(nodes, graph, constants.dense_first * graph.authority, middle, forest, scratch, tree)
    connected = _grow(nodes, graph, constants, forest, scratch, tree, np.arange(n), np.empty(n))
    if connected < n - 1:
        _join_parts(nodes, forest, scratch, tree, connected)
        tree.evidence[connected:] = CERTAIN
    return tree._replace(connected=connected)


def roots(children: Ints, split: Any) -> Ints:
    """Each node's highest branch below the merges that are marked as `split`."""
    found = np.arange(2 * len(children) + 1)
    _descend(children, split, found)
    return found[: len(children) + 1]


@lean_kernel
def _descend(children: Ints, split: Any, found: Ints) -> None:
    n = len(children) + 1
    for t in range(n - 2, -1, -1):
        if not split[t] or found[n + t] != n + t:
            found[children[t, 0]] = found[children[t, 1]] = found[n + t]


@lean_kernel
def _plant(
    nodes: Nodes,
    graph: Graph,
    power: float,
    middle: float,
    forest: _Forest,
    scratch: Scratch,
    tree: Tree,
) -> None:
    """Make a group of each node, and list each edge once."""
    info, count, usual, spreads2 = nodes.info, 0, math.exp(-2 * middle), scratch.keys
    for i, node in enumerate(info):
        group = forest.groups[i]
        group.first = group.last = group.branch = i
        group.edges, group.mass = -1, node.mass
        spreads2[i] = math.exp(2 * graph.levels[i]) * usual
        group.density = node.mass * _density(spreads2[i])
        group.before, group.held, group.share = node.before, node.mass, node.share
        tree.mass[i] = node.mass
    for i in range(len(info)):
        for slot, j in enumerate(graph.near[i]):
            listed = False
            for other in graph.near[j]:
                listed |= other == i
            if listed and j < i:
                continue
            edge = forest.edges[count]
            edge.weight, edge.i, edge.j = graph.weights[i, slot] + TINY, i, j
            gap2 = graph.near2[i, slot] / 4 * usual
            edge.density = _density(max(spreads2[i], spreads2[j]) + gap2)
            edge.haste = edge.density ** (power / 2)
            edge.evidence, edge.delay = np.nan, 1.0
            for end, owner in ((2 * count, i), (2 * count + 1, j)):
                group = forest.groups[owner]
                forest.owners[end], forest.following[end], group.edges = owner, group.edges, end
                group.volume += edge.weight
            count += 1


@inlined
def _density(spread2: float) -> float:
    """That of a plane with this squared spacing, in units of the middle level's."""
    return 1 / min(max(spread2, 1e-26), 1e26)


@lean_kernel
def _grow(
    nodes: Nodes,
    graph: Graph,
    constants: Constants,
    forest: _Forest,
    scratch: Scratch,
    tree: Tree,
    heap: Ints,
    keys: Floats,
) -> int:
    """Merge along edges, and return the number of merges.

    The heap holds each group under its best edge as it last was. That edge is tested only once it
    is the best of all.
    """
    groups, left, merges = forest.groups, len(heap), 0
    old_border = constants.old_border ** (1 - graph.authority)
    for g in range(left):
        keys[g] = -_best_edge(forest, g, old_border)[1]
    heapify(heap, keys, left)
    while left:
        g = heap[0]
        end, affinity = _best_edge(forest, g, old_border) if groups[g].branch >= 0 else (-1, 0.0)
        if end < 0:
            left = pop(heap, keys, left)
        elif -affinity > keys[0]:
            replace_first(heap, keys, left, -affinity)
        else:
            edge, other = forest.edges[end // 2], forest.owners[end ^ 1]
            a, b = (g, other) if groups[g].mass < groups[other].mass else (other, g)
            if math.isnan(edge.evidence):
                found = evidence(nodes, graph, groups[a], groups[b], edge, constants, scratch)
                edge.evidence = found
                if found > -1:
                    wait = constants.say * graph.authority * (found + 1)
                    edge.delay = math.exp(-wait)
                    continue
            tree.evidence[merges] = edge.evidence
            _merge(groups[g], groups[other], scratch.following, tree, merges)
            _move_edges(forest, g, other)
            merges += 1
    return merges


@inlined
def _best_edge(forest: _Forest, g: int, old_border: float) -> tuple[int, float]:
    """The end at group `g` of its edge with the most affinity, or -1, and that affinity."""
    best, most, end, before = -1, -1.0, forest.groups[g].edges, forest.groups[g].before
    while end >= 0:
        edge = forest.edges[np.uint64(end) >> 1]
        other = forest.groups[np.uint64(forest.owners[np.uint64(end ^ 1)])]
        affinity = edge.weight / other.volume * edge.haste * edge.delay - (edge.weight == 0)
        affinity *= old_border if (other.before != before) & (min(other.before, before) >= 0) else 1
        best += (end - best) * ((affinity > most) & (affinity >= 0))
        most, end = max(most, affinity), forest.following[np.uint64(end)]
    return best, most / forest.groups[g].volume


@inner
def _merge(group: Any, other: Any, following: Ints, tree: Tree, t: int) -> None:
    """Add `other` to `group`, as merge `t`."""
    heavier = int(other.mass > group.mass)
    tree.children[t, 1 - heavier], tree.children[t, heavier] = group.branch, other.branch
    group.branch, other.branch = len(tree.children) + 1 + t, -1
    following[group.last], group.last = other.first, other.last
    group.mass += other.mass
    group.volume += other.volume
    group.density += other.density
    if other.before == group.before:
        group.held, group.share = group.held + other.held, group.share + other.share
    elif other.held > group.held:
        group.before, group.held, group.share = other.before, other.held, other.share
    tree.mass[group.branch] = group.mass


@inner
def _move_edges(forest: _Forest, g: int, gone: int) -> None:
    """Give group `g` one untested edge to each neighbour of either group."""
    kept = -1
    for first in (forest.groups[g].edges, forest.groups[gone].edges):
        following = first
        while following >= 0:
            end, following = following, forest.following[following]
            edge, other = forest.edges[end // 2], forest.owners[end ^ 1]
            if other == g or other == gone or edge.weight == 0:  # noqa: SIM109
                edge.weight = 0.0
            elif forest.found[other] < 0:
                forest.found[other], edge.evidence, edge.delay = end // 2, np.nan, 1.0
                forest.owners[end], forest.following[end], kept = g, kept, end
            else:
                twin = forest.edges[forest.found[other]]
                twin.weight, edge.weight = twin.weight + edge.weight, 0.0
                if edge.density > twin.density:
                    twin.density, twin.haste = edge.density, edge.haste
                    twin.i, twin.j = edge.i, edge.j
    forest.groups[g].edges = kept
    while kept >= 0:
        forest.found[forest.owners[kept ^ 1]], kept = -1, forest.following[kept]


def _join_parts(nodes: Nodes, forest: _Forest, scratch: Scratch, tree: Tree, done: int) -> None:
    """Merge the parts that no edge connects, by single linkage of their centres."""
    places = np.flatnonzero(forest.groups["branch"] >= 0)
    places = places[np.argsort(forest.groups["branch"][places])]
    tree.children[done:] = 2 * len(tree.children)
    parts = distinct(roots(tree.children, np.arange(len(tree.children)) >= done))[1]
    mass, radius2 = nodes.info["mass"].copy(), nodes.info["radius2"].copy()
    means = pool(nodes.centers, nodes.ones, radius2, mass, parts, len(places)).means
    links, lengths2 = np.zeros(len(places), np.int64), np.full(len(places), np.inf)
    _span(means, nodes.ones, links, lengths2, np.zeros(len(places), bool))
    order = 1 + np.argsort(lengths2[1:], kind="stable")
    _join(forest.groups, places, order, links, scratch.following, tree, done)


@lean_kernel
def _span(means: Floats, ones: Floats, links: Ints, lengths2: Floats, reached: Any) -> None:
    """Prim's minimum spanning tree: each mean but the first gets a link and its squared length."""
    latest = 0
    for _ in range(len(means) - 1):
        reached[latest], nearest = True, -1
        for i in range(len(means)):
            if not reached[i]:
                length2 = squared_distance(means[i], means[latest], ones, 0, 0.0, lengths2[i])
                if length2 < lengths2[i]:
                    links[i], lengths2[i] = latest, length2
                if nearest < 0 or lengths2[i] < lengths2[nearest]:
                    nearest = i
        latest = nearest


@lean_kernel
def _join(
    groups: Records, places: Ints, order: Ints, links: Ints, following: Ints, tree: Tree, done: int
) -> None:
    for t, part in enumerate(order):
        kept, gone = places[part], places[links[part]]
        _merge(groups[kept], groups[gone], following, tree, done + t)
        for i in range(len(places)):
            places[i] = kept if places[i] == gone else places[i]
