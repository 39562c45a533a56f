"""BIRCH (Zhang, Ramakrishnan and Livny, 1996).

A clustering feature is kept as weight, mean and squared deviations, which is the published
triple without its cancellation. When the tree outgrows its budget it is rebuilt from its own
leaves with a larger threshold. Ward's method merges the subclusters, and each point takes the
cluster of the nearest.
"""

from typing import ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from offline.algorithm import Cost, Size, WithK
from offline.arrays import Floats, Ints, renumber
from offline.errors import BadRequest
from offline.geometry import neighbours
from offline.geometry.space import Space
from offline.problem import Fit, Problem
from offline.selection.cluster_count import fit_nested
from offline.trees.centre_linkage import centre_linkage
from offline.trees.dendrogram import Dendrogram
from stream_algos.kernels.jit import inner, kernel

_ROOT, _NODES, _ENTRIES, _SUBCLUSTERS = range(4)


class _ClusteringFeatures(NamedTuple):
    mass: Floats
    means: Floats
    deviations: Floats


class _Tree(NamedTuple):
    entries: _ClusteringFeatures
    child: Ints
    """The node below each entry; -1 for a subcluster."""
    slots: Ints
    """The entries of each node, with room for one too many."""
    filled: Ints
    counters: Ints


class Birch(WithK):
    """BIRCH: one pass builds a tree of small subclusters, which Ward's method then merges."""

    name = "birch"
    takes = "coordinates"
    weighted = True
    complexity = "n d log n"
    warm_up_params: ClassVar = {"k": 2}

    threshold: float | None = Field(
        default=None,
        ge=0,
        description="The largest radius of a subcluster. Omitted: raised from 0 until "
        "`max_subclusters` suffice.",
    )
    branching_factor: int = Field(
        default=50, ge=3, le=1000, description="The most entries in a node of the tree."
    )
    max_subclusters: int = Field(
        default=4000,
        ge=2,
        le=100_000,
        description="With more subclusters than this, the tree is rebuilt with a larger "
        "threshold, which is reported.",
    )

    def check(self, size: Size) -> None:
        super().check(size)
        if self.k != "auto" and self.k > self.max_subclusters:
            raise BadRequest(f"k is {self.k}; raise max_subclusters above it.")

    def cost(self, size: Size) -> Cost:
        kept = min(size.n, self.max_subclusters)
        seconds = (size.n * 500 + 2 * kept**2) * size.pair + self.seconds_to_choose_k(size) / 4
        return Cost(100 * size.n + 64 * kept * (size.d + self.branching_factor), seconds)

    def fit(self, problem: Problem) -> Fit:
        points = _ClusteringFeatures(problem.weights, problem.points, np.zeros(len(problem)))
        budget, threshold = min(self.max_subclusters, len(problem)), self.threshold or 0.0
        tree, done = _empty_tree(budget, self.branching_factor, problem.points.shape[1]), 0
        while True:
            problem.report(0.5 * done / len(problem))
            done = _insert(tree, points, done, threshold, budget)
            leaves = _subclusters(tree)
            if len(leaves.mass) <= budget:
                break
            dists = neighbours.nearest(Space.euclidean(leaves.means), 2)[0].max(axis=1)
            threshold = max(1.1 * threshold, float(np.median(dists[dists > 0])) / 2)
            tree = _empty_tree(budget, self.branching_factor, problem.points.shape[1])
            _insert(tree, leaves, 0, threshold, budget + 1)
        edges = centre_linkage(leaves.means, leaves.mass, True, problem.stage(0.5, 0.7).report)
        merged = Dendrogram.from_edges(edges)
        nearest = neighbours.closest(Space.euclidean(leaves.means), problem.points)[1]
        result = fit_nested(problem, self, lambda k: renumber(merged.cut_into(k)[nearest]))
        result.estimated["threshold"] = threshold
        result.details["subclusters"] = len(leaves.mass)
        return result


def _empty_tree(budget: int, branching: int, d: int) -> _Tree:
    """An empty tree. A split leaves each side a third of the entries, which bounds the nodes."""
    nodes = 2 * (budget + 2) // max(branching // 3, 2) + 64
    size = budget + 2 + nodes
    entries = _ClusteringFeatures(np.zeros(size), np.zeros((size, d)), np.zeros(size))
    slots = np.zeros((nodes, branching + 1), np.int64)
    return _Tree(
        entries, np.full(size, -1), slots, np.zeros(nodes, np.int64), np.array([0, 1, 0, 0])
    )


def _subclusters(tree: _Tree) -> _ClusteringFeatures:
    rows = np.flatnonzero(tree.child[: tree.counters[_ENTRIES]] < 0)
    return _ClusteringFeatures(*(field[rows] for field in tree.entries))


@inner
def _squared(a: Floats, i: int, b: Floats, j: int) -> float:
    """The squared distance between `a[i]` and `b[j]`."""
    total = 0.0
    for f in range(a.shape[1]):
        total += (a[i, f] - b[j, f]) ** 2
    return total


@inner
def _absorb(into: _ClusteringFeatures, i: int, source: _ClusteringFeatures, j: int) -> None:
    """Add feature j of `source` to feature i."""
    share = source.mass[j] / (into.mass[i] + source.mass[j])
    gap = _squared(into.means, i, source.means, j)
    into.deviations[i] += source.deviations[j] + into.mass[i] * share * gap
    for f in range(into.means.shape[1]):
        moved = into.means[i, f] + share * (source.means[j, f] - into.means[i, f])
        into.means[i, f] = moved if into.mass[i] else source.means[j, f]
    into.mass[i] += source.mass[j]


@inner
def _new_entry(tree: _Tree, node: int, child: int) -> int:
    """Append an empty entry to a node."""
    entry = int(tree.counters[_ENTRIES])
    tree.counters[_ENTRIES] += 1
    tree.slots[node, tree.filled[node]], tree.child[entry] = entry, child
    tree.filled[node] += 1
    return entry


@inner
def _split(tree: _Tree, parent: int, entry: int) -> None:
    """Share out the overfull node below `entry` between its two farthest entries."""
    entries, slots, filled, node = tree.entries, tree.slots, tree.filled, tree.child[entry]
    means, count, sibling = entries.means, filled[node], tree.counters[_NODES]
    tree.counters[_NODES] += 1
    a, b, widest = 0, 0, -1.0
    for i in range(count):
        for j in range(i):
            gap = _squared(means, slots[node, i], means, slots[node, j])
            if gap > widest:
                a, b, widest = slots[node, i], slots[node, j], gap
    least = max((count - 1) // 3, 2)
    while filled[node] > least:  # move over the entry that most prefers b
        best, preference = 0, -np.inf
        for i in range(filled[node]):
            gap = _squared(means, slots[node, i], means, a)
            gap -= _squared(means, slots[node, i], means, b)
            if gap > preference:
                best, preference = i, gap
        if preference <= 0 and filled[sibling] >= least:
            break
        filled[node] -= 1
        slots[sibling, filled[sibling]] = slots[node, best]
        slots[node, best] = slots[node, filled[node]]
        filled[sibling] += 1
    for above in (entry, _new_entry(tree, parent, sibling)):
        entries.mass[above] = entries.deviations[above] = 0.0
        for i in range(filled[tree.child[above]]):
            _absorb(entries, above, entries, slots[tree.child[above], i])


@kernel
def _insert(
    tree: _Tree, source: _ClusteringFeatures, start: int, threshold: float, budget: int
) -> int:
    """Insert features from `start` until the subclusters exceed `budget`; return where it ended."""
    entries, child, slots, filled, counters = tree
    mass, means, deviations = entries
    path = np.empty((64, 2), np.int64)
    for j in range(start, len(source.mass)):
        if counters[_SUBCLUSTERS] > budget:
            return j
        node, depth = counters[_ROOT], 0
        while True:
            entry, gap = -1, np.inf
            for i in range(filled[node]):
                candidate = _squared(means, slots[node, i], source.means, j)
                if candidate < gap:
                    entry, gap = slots[node, i], candidate
            if entry < 0 or child[entry] < 0:
                break
            _absorb(entries, entry, source, j)
            path[depth, 0], path[depth, 1] = node, entry
            node, depth = child[entry], depth + 1
        joint = mass[entry] + source.mass[j]
        spread = (
            deviations[entry] + source.deviations[j] + mass[entry] * source.mass[j] / joint * gap
        )
        if entry < 0 or spread > threshold * threshold * joint:
            entry = _new_entry(tree, node, -1)
            counters[_SUBCLUSTERS] += 1
        _absorb(entries, entry, source, j)
        while filled[node] == slots.shape[1]:
            if depth:
                depth -= 1
                node, entry = path[depth, 0], path[depth, 1]
            else:
                counters[_ROOT] = counters[_NODES]
                counters[_NODES] += 1
                node, entry = counters[_ROOT], _new_entry(tree, counters[_ROOT], node)
            _split(tree, node, entry)
    return len(source.mass)
