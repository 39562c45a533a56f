"""Walks through all the points, and minimum spanning trees."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from offline.arrays import Floats, Ints
from offline.geometry import distances, kdtree
from offline.geometry.space import Space
from offline.trees.wide_edges import find_cheapest_edges

_FEW = 1000  # up to this many wide points, a walk over their matrix is faster than shortlists

Search = Callable[[Ints, Ints, Floats, Floats], None]
"""Given `component`, updates `target`, `cost` and `cheapest`, which are as in `kdtree.Forest`."""


class Edges(NamedTuple):
    """Edges as three parallel arrays."""

    source: Ints
    target: Ints
    length: Floats

    @staticmethod
    def empty(count: int) -> "Edges":
        return Edges(np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count))


def walk(
    space: Space,
    rule: int,
    report: Callable[[float], None],
    core: Floats | None = None,
    start: int = 0,
    limit: float = np.inf,
) -> Edges:
    """Visit every point by a rule of `distances.advance`; return the edge that led to each.

    The first edge, and any other that nothing within `limit` led to, has source -1 and infinite
    length. It takes n² / 2 distances, and memory for n.
    """
    n, d = space.points.shape
    if space.is_wide and n <= 3500:  # one product beats n passes over the points
        space = Space.of_matrix(space.matrix())
    rows = np.append(np.delete(np.arange(n), start), start)
    state = distances.Walk(
        np.ascontiguousarray(space.points[rows].T),
        rows,
        np.zeros(n) if core is None else core[rows],
        np.full(n, np.inf),
        np.full(n, -1),
    )
    steps = max(200_000_000 // (n * d), 1)
    for left in range(n - 1, 0, -steps):
        report(1 - (left / n) ** 2)
        distances.advance(space.metric, state, rule, float(limit), left, steps)
    return Edges(state.source[::-1].copy(), state.rows[::-1].copy(), state.cost[::-1].copy())


def spanning_tree(
    space: Space, report: Callable[[float], None], core: Floats | None = None
) -> Edges:
    """The minimum spanning tree, shortest edge first.

    With `core`, no edge is shorter than the core distance of either end (mutual reachability).
    """
    n, d = space.points.shape
    floors = np.zeros(n) if core is None else space.to_sums(core)
    if space.suits_tree and n > 100 * 2**d:
        tree = kdtree.build(space.points, space.metric.power)
        floors = floors[tree.rows]
        source, target, sums = _boruvka(floors, _on_tree(tree, floors), report)
        edges = Edges(tree.rows[source], tree.rows[target], space.from_sums(sums))
    elif space.is_wide and n > _FEW:
        search = partial(find_cheapest_edges, space.neighbourhoods, floors)
        source, target, sums = _boruvka(floors, search, report)
        edges = Edges(source, target, space.from_sums(sums))
    else:
        source, target, length = walk(space, distances.SPANNING, report, core)
        edges = Edges(source[1:], target[1:], length[1:])
    order = np.argsort(edges.length, kind="stable")
    return Edges(edges.source[order], edges.target[order], edges.length[order])


def _per_node(tree: kdtree.Tree, values: np.ndarray, reduction: np.ufunc) -> np.ndarray:
    levels = [reduction.reduceat(values, tree.start[len(tree.start) // 2 :])]
    while len(levels[-1]) > 1:
        levels.append(reduction(levels[-1][::2], levels[-1][1::2]))
    return np.concatenate([levels[-1], *levels[::-1]])


def _on_tree(tree: kdtree.Tree, core: Floats) -> Search:
    least_core = _per_node(tree, core, np.minimum)

    def search(component: Ints, target: Ints, cost: Floats, cheapest: Floats) -> None:
        lowest = _per_node(tree, component, np.minimum)
        uniform = np.where(lowest == _per_node(tree, component, np.maximum), lowest, -1)
        forest = kdtree.Forest(component, uniform, core, least_core, target, cost, cheapest)
        kdtree.find_cheapest_edges(tree, forest)

    return search


def _boruvka(core: Floats, search: Search, report: Callable[[float], None]) -> Edges:
    """Join every component to its nearest, round after round. Lengths are sums of powers."""
    n = count = len(core)
    component, target, cost = np.arange(n), np.full(n, -1), core.copy()
    found = []
    while count > 1:
        report(1 - np.log(count) / np.log(n))
        target[component[target] == component] = -1
        cheapest = np.full(count, np.inf)
        np.minimum.at(cheapest, component[target >= 0], cost[target >= 0])
        search(component, target, cost, cheapest)
        winners = np.flatnonzero((target >= 0) & (cost == cheapest[component]))
        source = np.empty(count, np.int64)
        source[component[winners]] = winners
        chosen = (np.ones(count), (np.arange(count), component[target[source]]))
        graph = coo_array(chosen, shape=(count, count))
        # Each new component holds one cycle, of equally cheap edges, and one of those must go.
        loops = connected_components(graph, connection="strong")[1]
        on_cycle = np.flatnonzero(np.bincount(loops)[loops] > 1)
        count, merged = connected_components(graph, directed=False)
        source = np.delete(source, on_cycle[np.unique(merged[on_cycle], return_index=True)[1]])
        found.append((source, target[source], cost[source]))
        component = merged[component].astype(np.int64)
    return Edges(*map(np.concatenate, zip(*found, strict=True)))
