"""A k-d tree, and the searches on it that never list all pairs.

Node 1 is the root and node i has children 2i and 2i + 1. Points are known by their position in
the tree's order, and lengths are sums of powers (see `Space.to_sums`).
"""

from typing import NamedTuple

import numpy as np

from offline.arrays import Bools, Floats, Ints
from stream_algos.kernels.jit import inlined, inner, kernel, lean_kernel
from stream_algos.kernels.simd import LANES, below, first_bit, load, store

LEAF = LANES


class Tree(NamedTuple):
    """Points in tree order, with the range and the bounding box of each node."""

    rows: Ints
    points: Floats
    columns: Floats
    start: Ints
    stop: Ints
    low: Floats
    high: Floats
    power: float


def build(points: Floats, power: float) -> Tree:
    """Split at the median of the widest column until a node holds at most `LEAF` points."""
    n, d = points.shape
    nodes = 2 << ((n - 1) // LEAF).bit_length()
    rows, (start, stop) = np.arange(n), np.zeros((2, nodes), np.int64)
    low, high = np.zeros((2, nodes, d))
    columns = np.array(points.T, order="C")
    _split(columns, rows, start, stop, low, high)
    return Tree(rows, points[rows], columns, start, stop, low, high, power)


@lean_kernel
def _split(columns: Floats, rows: Ints, start: Ints, stop: Ints, low: Floats, high: Floats) -> None:
    """Order `columns` and `rows` by quickselect, filling in each node."""
    stop[1] = len(rows)
    for node in range(1, len(start)):
        first, last, axis = start[node], stop[node] - 1, 0
        for f in range(len(columns)):
            least, most = np.inf, -np.inf
            for value in columns[f, first : last + 1]:
                least, most = min(least, value), max(most, value)
            low[node, f], high[node, f] = least, most
            if most - least > high[node, axis] - low[node, axis]:
                axis = f
        if 2 * node >= len(start):
            continue
        middle, keys = (first + last + 1) // 2, columns[axis]
        start[2 * node], stop[2 * node] = first, middle
        start[2 * node + 1], stop[2 * node + 1] = middle, last + 1
        while first < last:
            i, j = first, last
            pivot = keys[first + (node * 7919 + last * 104_729) % (last - first + 1)]
            while i <= j:
                while keys[i] < pivot:
                    i += 1
                while keys[j] > pivot:
                    j -= 1
                if i <= j:
                    rows[i], rows[j] = rows[j], rows[i]
                    for f in range(len(columns)):
                        columns[f, i], columns[f, j] = columns[f, j], columns[f, i]
                    i, j = i + 1, j - 1
            if j < middle:
                first = i
            if middle < i:
                last = j


@inner
def _add(total: float, gap: float, power: float) -> float:
    """Add one column's difference to a sum of powers."""
    if power == 2:
        return total + gap * gap
    if power == 1:
        return total + abs(gap)
    return max(total, abs(gap)) if power == np.inf else total + float(abs(gap) ** power)


@inlined
def _to_box(points: Floats, i: int, low: Floats, high: Floats, node: int, power: float) -> float:
    """From point `i` to the nearest place in a node's box."""
    total = 0.0
    for f in range(points.shape[1]):
        gap = max(low[node, f] - points[i, f], points[i, f] - high[node, f], 0.0)
        total = _add(total, gap, power)
    return total


@inlined
def _scan(tree: Tree, points: Floats, i: int, leaf: int, limit: float, out: Floats) -> int:
    """Measure from point `i` to a leaf's points. Returns a bit for each that is below the limit."""
    columns, first, count = tree.columns, tree.start[leaf], tree.stop[leaf] - tree.start[leaf]
    if tree.power == 2:
        gap = load(columns, first, columns.size) - points[i, 0]
        total = gap * gap
        for f in range(1, points.shape[1]):
            gap = load(columns, f * columns.shape[1] + first, columns.size) - points[i, f]
            total = total + gap * gap
        store(out, 0, LEAF, total)
    else:
        for j in range(count):
            out[j] = 0.0
        for f in range(points.shape[1]):
            for j in range(count):
                out[j] = _add(out[j], columns[f, first + j] - points[i, f], tree.power)
    return int(below(load(out, 0, LEAF), limit) & (1 << count) - 1)


@inner
def _push_from_leaf(leaf: int, stack: Ints) -> int:
    """Stack a leaf over the siblings of its ancestors, which cover the rest; return the height."""
    depth = 0
    while leaf >> depth > 1:
        depth += 1
    for level in range(depth):
        stack[level] = (leaf >> (depth - 1 - level)) ^ 1
    stack[depth] = leaf
    return depth + 1


@inner
def _find(parent: Ints, i: int) -> int:
    """The root of `i` in a union-find forest."""
    while parent[i] != i:
        parent[i] = parent[parent[i]]
        i = parent[i]
    return i


@kernel
def nearest(tree: Tree, queries: Floats, sums: Floats, found: Ints) -> None:
    """Fill `sums[m, k]`, which holds upper bounds, and `found` with each query's k nearest.

    Each row is left as a heap with the farthest first.
    """
    _, _, _, start, _, low, high, power = tree
    k, buffer = sums.shape[1], np.empty(LEAF)
    stack, bounds = np.empty(64, np.int64), np.empty(64)
    for i in range(len(queries)):
        stack[0], bounds[0], top = 1, 0.0, 1
        while top:
            top -= 1
            node = stack[top]
            if bounds[top] >= sums[i, 0]:
                continue
            if 2 * node < len(start):
                left = _to_box(queries, i, low, high, 2 * node, power)
                right = _to_box(queries, i, low, high, 2 * node + 1, power)
                stack[top], bounds[top] = 2 * node + (left <= right), max(left, right)
                stack[top + 1], bounds[top + 1] = stack[top] ^ 1, min(left, right)
                top += 2
                continue
            hits = _scan(tree, queries, i, node, sums[i, 0], buffer)
            while hits:
                j, hits = first_bit(hits), hits & hits - 1
                if buffer[j] >= sums[i, 0]:
                    continue
                slot, child = 0, 1
                while child < k:
                    child += child + 1 < k and sums[i, child + 1] > sums[i, child]
                    if sums[i, child] <= buffer[j]:
                        break
                    sums[i, slot], found[i, slot] = sums[i, child], found[i, child]
                    slot, child = child, 2 * child + 1
                sums[i, slot], found[i, slot] = buffer[j], start[node] + j


@kernel
def weight_within(
    tree: Tree, weights: Floats, totals: Floats, reach: float, enough: float
) -> Floats:
    """The weight within `reach` of each point, counted until it is `enough`.

    `totals[i]` is the weight of the first i points.
    """
    _, points, _, start, stop, low, high, power = tree
    out, buffer, stack = np.empty(len(points)), np.empty(LEAF), np.empty(64, np.int64)
    beyond = np.nextafter(reach, np.inf)
    for leaf in range(len(start) // 2, len(start)):
        for i in range(start[leaf], stop[leaf]):
            top, weight = _push_from_leaf(leaf, stack), 0.0
            while top and weight < enough:
                top -= 1
                node = stack[top]
                if _to_box(points, i, low, high, node, power) > reach:
                    continue
                if 2 * node >= len(start):
                    hits = _scan(tree, points, i, node, beyond, buffer)
                    while hits:
                        weight += weights[start[node] + first_bit(hits)]
                        hits &= hits - 1
                    continue
                farthest = 0.0
                for f in range(points.shape[1]):
                    gap = max(high[node, f] - points[i, f], points[i, f] - low[node, f])
                    farthest = _add(farthest, gap, power)
                if farthest <= reach:
                    weight += totals[stop[node]] - totals[start[node]]
                else:
                    stack[top], stack[top + 1] = 2 * node, 2 * node + 1
                    top += 2
            out[i] = weight
    return out


@kernel
def connect(tree: Tree, reach: float, parent: Ints, whole: Bools) -> None:
    """Point `parent` at the root of each point's component, joining those within `reach`.

    Works upwards, joining each node's two halves. `whole` marks the nodes known to be one
    component: a pair of those is skipped once joined, so a large reach costs nothing extra.
    """
    _, points, _, start, stop, low, high, power = tree
    leaves, buffer, stack = len(start) // 2, np.empty(LEAF), np.empty((128, 2), np.int64)
    beyond = np.nextafter(reach, np.inf)
    for node in range(len(start) - 1, 0, -1):
        stack[0, 0], stack[0, 1] = (node, node) if node >= leaves else (2 * node, 2 * node + 1)
        top = 1
        while top:
            top -= 1
            a, b = stack[top, 0], stack[top, 1]
            both = whole[a] and whole[b]
            if both and _find(parent, start[a]) == _find(parent, start[b]):
                continue
            apart = 0.0
            for f in range(points.shape[1]):
                gap = max(low[a, f] - high[b, f], low[b, f] - high[a, f], 0.0)
                apart = _add(apart, gap, power)
            if apart > reach:
                continue
            if min(a, b) < leaves:
                for child in range(2):
                    stack[top + child, 0], stack[top + child, 1] = 2 * min(a, b) + child, max(a, b)
                top += 2
                continue
            for i in range(start[a], stop[a]):
                if _to_box(points, i, low, high, b, power) > reach:
                    continue
                root = _find(parent, i)
                if whole[b] and root == _find(parent, start[b]):
                    continue
                hits = _scan(tree, points, i, b, beyond, buffer)
                while hits:
                    parent[_find(parent, start[b] + first_bit(hits))] = root
                    hits &= hits - 1
        root, whole[node] = _find(parent, start[node]), True
        for i in range(start[node], stop[node]):
            if _find(parent, i) != root:
                whole[node] = False
                break
    for i in range(len(parent)):
        parent[i] = _find(parent, i)


class Forest(NamedTuple):
    """What Boruvka's algorithm knows between rounds."""

    component: Ints
    """Of each point."""
    uniform: Ints
    """Of each node: the component of all its points, or -1."""
    core: Floats
    least_core: Floats
    """Of each node."""
    target: Ints
    """Of each point: its nearest in another component, or -1 if not known."""
    cost: Floats
    """The cost of that edge, or a lower bound on it."""
    cheapest: Floats
    """Of each component: the cost of its cheapest known edge."""


@kernel
def find_cheapest_edges(tree: Tree, forest: Forest) -> None:
    """Search from each point that could better its component's cheapest edge."""
    _, points, _, start, stop, low, high, power = tree
    component, uniform, core, least_core, target, cost, cheapest = forest
    buffer, stack = np.empty(LEAF), np.empty(128, np.int64)
    for leaf in range(len(start) // 2, len(start)):
        for i in range(start[leaf], stop[leaf]):
            own = component[i]
            if target[i] >= 0 or cost[i] >= cheapest[own]:
                continue
            top, bound = _push_from_leaf(leaf, stack), cheapest[own]
            while top and bound > cost[i]:
                top -= 1
                node = stack[top]
                if uniform[node] == own or least_core[node] >= bound:
                    continue
                if _to_box(points, i, low, high, node, power) >= bound:
                    continue
                if 2 * node < len(start):
                    left = _to_box(points, i, low, high, 2 * node, power)
                    right = _to_box(points, i, low, high, 2 * node + 1, power)
                    stack[top] = 2 * node + (left <= right)
                    stack[top + 1] = stack[top] ^ 1
                    top += 2
                    continue
                hits = _scan(tree, points, i, node, bound, buffer)
                while hits:
                    j, hits = start[node] + first_bit(hits), hits & hits - 1
                    edge = max(buffer[j - start[node]], core[i], core[j])
                    if edge < bound and component[j] != own:
                        bound, target[i] = edge, j
            cost[i] = cheapest[own] = bound
