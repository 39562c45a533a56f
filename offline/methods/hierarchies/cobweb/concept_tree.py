"""COBWEB's tree, and its four operators: add, create, merge and split.

A concept is one row of sums: its weight, each numeric attribute's sum and sum of squares, and
the weight of each nominal value. The union of concepts is then the sum of their rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from offline.arrays import Floats, Ints, chunks
from stream_algos.kernels.jit import inner, lean_kernel

PEAK = 1 / (2 * np.sqrt(np.pi))
"""The integral of a squared normal density, times its standard deviation."""

MOST_CHILDREN = 64
"""Wide data would otherwise give each point a child of its own, at quadratic cost."""

_OPERATORS = ("add", "create", "merge", "split")
_ADD, _CREATE, _MERGE, _SPLIT = range(4)
# An empty concept, whose child is the root, and the point being placed. As numpy's integers they
# are not literals, for each of which numba would compile its callees again.
_NONE, _POINT = cast(list[int], np.arange(2))


class Points(NamedTuple):
    """What is sorted into the tree."""

    numeric: Floats
    values: Ints
    """The nominal values, numbered across all the attributes."""
    weights: Floats
    factors: Floats
    """The importance of each numeric attribute, then of each nominal value."""
    acuity: float


class _Tree(NamedTuple):
    sums: Floats
    score: Floats
    """A concept's weight times the attribute values that it predicts."""
    parent: Ints
    first: Ints
    """Its first child. Row `_POINT` heads the list of unused rows."""
    following: Ints
    """Its next sibling."""
    leaf: Ints
    """Of each point."""
    operations: Ints


@dataclass(frozen=True)
class Concepts:
    """A finished tree."""

    parent: Ints
    leaf: Ints
    utility: float
    """The category utility of the root's children."""
    operations: dict[str, int]

    def levels(self, depth: int) -> list[Ints]:
        """Each point's concept at each level from the root down; its leaf, below that."""
        depths, nodes = np.zeros(len(self.leaf), np.int64), self.parent[self.leaf]
        while nodes.any():
            depths, nodes = depths + (nodes != _NONE), self.parent[nodes]
        found, nodes = [], self.leaf
        for level in range(max(depth, depths.max()), -1, -1):
            nodes = np.where(depths > level, self.parent[nodes], nodes)
            found += [nodes] if level <= depth else []
        return found[::-1]


def grow(points: Points, order: Ints, cutoff: float, report: Callable[[float], None]) -> Concepts:
    """Sort the points into a new tree in this order."""
    rows, width = 2 * len(order) + 4, 1 + points.numeric.shape[1] + len(points.factors)
    parent, first = np.zeros((2, rows), np.int64)
    following, leaf = np.arange(1, rows + 1), np.empty(len(order), np.int64)
    first[_POINT] = _POINT + 1
    sums, score, operations = np.zeros((rows, width)), np.zeros(rows), np.zeros(4, np.int64)
    tree = _Tree(sums, score, parent, first, following, leaf, operations)
    for part in chunks(len(order), 2000):
        report(part.start / len(order))
        _insert(tree, points, order[part], cutoff)
    root = int(first[_NONE])
    top = np.flatnonzero(parent == root)
    gain = (score[top].sum() - score[root]) / sums[root, 0] / len(top) if len(top) else 0.0
    return Concepts(parent, leaf, gain, dict(zip(_OPERATORS, operations.tolist(), strict=True)))


@inner
def _score(sums: Floats, factors: Floats, acuity: float, a: int, b: int, c: int) -> float:
    """The score of the union of three concepts."""
    d = sums.shape[1] - 1 - len(factors)
    mass = sums[a, 0] + sums[b, 0] + sums[c, 0]
    numeric, nominal = 0.0, 0.0
    for f in range(d):
        mean = (sums[a, 1 + f] + sums[b, 1 + f] + sums[c, 1 + f]) / mass
        square = (sums[a, 1 + d + f] + sums[b, 1 + d + f] + sums[c, 1 + d + f]) / mass
        numeric += factors[f] / np.sqrt(max(square - mean * mean, acuity * acuity))
    for v in range(d, len(factors)):
        nominal += factors[v] * (sums[a, 1 + d + v] + sums[b, 1 + d + v] + sums[c, 1 + d + v]) ** 2
    return float(mass * PEAK * numeric + nominal / mass)


@inner
def _move(tree: _Tree, node: int, parent: int) -> None:
    """Take `node` from its parent and give it to another."""
    first, following, old = tree.first, tree.following, tree.parent[node]
    if first[old] == node:
        first[old] = following[node]
    else:
        sibling = first[old]
        while following[sibling] != node:
            sibling = following[sibling]
        following[sibling] = following[node]
    following[node], first[parent], tree.parent[node] = first[parent], node, parent


@inner
def _unite(tree: _Tree, points: Points, node: int, a: int, b: int) -> None:
    """Make `node` the union of two concepts, either of which may be itself."""
    tree.score[node] = _score(tree.sums, points.factors, points.acuity, a, b, _NONE)
    for f in range(tree.sums.shape[1]):
        tree.sums[node, f] = tree.sums[a, f] + tree.sums[b, f]


@inner
def _spawn(tree: _Tree, points: Points, parent: int, a: int, b: int) -> int:
    """A new child of `parent` that is the union of two concepts."""
    node = int(tree.first[_POINT])
    tree.parent[node] = _POINT
    _move(tree, node, parent)
    _unite(tree, points, node, a, b)
    return node


@inner
def _hosts(tree: _Tree, points: Points, node: int) -> tuple[int, int, float, float, float, int]:
    """The two children that gain most from the point, and their gains; the sum of all the
    children's scores, and their number."""
    best, second, most, next_most, total, count = _NONE, _NONE, -np.inf, -np.inf, 0.0, 0
    child = tree.first[node]
    while child != _NONE:
        gain = _score(tree.sums, points.factors, points.acuity, child, _POINT, _NONE)
        gain -= tree.score[child]
        if gain > most:
            best, second, most, next_most = child, best, gain, most
        elif gain > next_most:
            second, next_most = child, gain
        total, count, child = total + tree.score[child], count + 1, tree.following[child]
    return best, second, most, next_most, total, count


@inner
def _choose(tree: _Tree, points: Points, node: int, cutoff: float) -> tuple[int, int, int]:
    """The operator of greatest category utility at `node`, and the two best hosts."""
    score = tree.score
    best, second, gain, next_gain, total, count = _hosts(tree, points, node)
    total -= score[node]
    margin = 1e-12 * score[node]  # a tie goes to the simpler operator
    operator, utility = _ADD, (total + gain) / count + margin
    worthwhile = max(utility, cutoff * tree.sums[node, 0] + margin)
    if count < MOST_CHILDREN and (total + score[_POINT]) / (count + 1) > worthwhile:
        operator, utility = _CREATE, (total + score[_POINT]) / (count + 1) + margin
    if count > 2:
        merged = _score(tree.sums, points.factors, points.acuity, best, second, _POINT)
        merged = (total + merged - score[best] - score[second]) / (count - 1)
        if merged > utility:
            operator, utility = _MERGE, merged + margin
    if tree.first[best] != _NONE:
        _, _, inner_gain, _, inner_total, inner_count = _hosts(tree, points, best)
        split = total - score[best] + inner_total + max(inner_gain, next_gain)
        count += inner_count - 1
        if count <= MOST_CHILDREN and split / count > utility:
            operator = _SPLIT
    return operator, best, second


@lean_kernel
def _insert(tree: _Tree, points: Points, order: Ints, cutoff: float) -> None:
    """Sort each point down from the root until it rests in a leaf."""
    sums, score, first, d = tree.sums, tree.score, tree.first, points.numeric.shape[1]
    for i in order:
        for f in range(sums.shape[1]):
            sums[_POINT, f] = 0.0
        weight = sums[_POINT, 0] = points.weights[i]
        for f in range(d):
            sums[_POINT, 1 + f] = weight * points.numeric[i, f]
            sums[_POINT, 1 + d + f] = weight * points.numeric[i, f] ** 2
        for value in points.values[i]:
            sums[_POINT, 1 + 2 * d + value] = weight
        _unite(tree, points, _POINT, _POINT, _NONE)
        node, host = first[_NONE], _NONE  # `host` is the concept that the point will start under
        while node != _NONE:
            if first[node] == _NONE:
                union = _score(sums, points.factors, points.acuity, node, _POINT, _NONE)
                utility = (score[node] + score[_POINT] - union) / (sums[node, 0] + weight) / 2
                if utility <= cutoff + 1e-12 * score[_POINT] / weight:
                    _unite(tree, points, node, node, _POINT)
                    break
                host = _spawn(tree, points, tree.parent[node], node, _POINT)
                _move(tree, node, host)
                node = _NONE
                break
            _unite(tree, points, node, node, _POINT)
            operator, best, second = _choose(tree, points, node, cutoff)
            while operator == _SPLIT:
                while first[best] != _NONE:
                    _move(tree, first[best], node)
                _move(tree, best, _POINT)
                tree.operations[_SPLIT] += 1
                operator, best, second = _choose(tree, points, node, cutoff)
            tree.operations[operator] += 1
            host, node = node, (_NONE if operator == _CREATE else best)
            if operator == _MERGE:
                node = _spawn(tree, points, host, best, second)
                _move(tree, best, node)
                _move(tree, second, node)
        tree.leaf[i] = node if node != _NONE else _spawn(tree, points, host, _POINT, _NONE)
