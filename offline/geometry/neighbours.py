"""Neighbourhood questions, answered by a k-d tree or shortlists where they help, or in blocks.

None of them holds more than a block of distances, however large the radius.
"""

from collections.abc import Iterator

import numpy as np

from offline.arrays import Floats, Ints, chunks, renumber
from offline.geometry import kdtree
from offline.geometry.space import ROUNDING, Space

_FEW = 64  # up to this many targets, brute force is faster than a tree
_LONGEST_LIST = 100  # for more neighbours than this, whole blocks are faster than shortlists


def _nearest_in_blocks(
    space: Space, k: int, queries: Floats | None
) -> Iterator[tuple[Ints | slice, Floats, Ints]]:
    if space.suits_tree and len(space) > _FEW:
        tree = kdtree.build(space.points, space.metric.power)
        points = tree.points if queries is None else queries
        for rows in chunks(len(points), 1_000_000 // k):
            sums = np.full((len(points[rows]), k), np.inf)
            found = np.zeros(sums.shape, np.int64)
            kdtree.nearest(tree, points[rows], sums, found)
            asked = tree.rows[rows] if queries is None else rows
            yield asked, space.from_sums(sums), tree.rows[found]
        return
    asking = np.arange(len(space if queries is None else queries))
    if space.is_wide and queries is None and k <= _LONGEST_LIST:
        listed, sums = space.neighbourhoods.at_least(k)
        order = sums.argsort(axis=1, kind="stable")[:, :k]
        sums, found = np.take_along_axis(sums, order, 1), np.take_along_axis(listed.rows, order, 1)
        if (proven := sums[:, -1] <= listed.beyond).any():
            yield asking[proven], space.from_sums(sums[proven]), found[proven]
        asking, queries = asking[~proven], space.points[~proven]
    for rows, block in space.blocks(queries):
        found = block.argmin(axis=1)[:, None] if k == 1 else block.argpartition(k - 1)[:, :k]
        yield asking[rows], np.take_along_axis(block, found, axis=1), found


def nearest(space: Space, k: int, queries: Floats | None = None) -> tuple[Floats, Ints]:
    """The distances and rows `[m, k]` of the k nearest points to each query, in no order.

    With no queries, each point asks, and is one of its own neighbours.
    """
    shape = (len(space if queries is None else queries), k)
    dists, found = np.empty(shape), np.empty(shape, np.int64)
    for rows, block_dists, block_found in _nearest_in_blocks(space, k, queries):
        dists[rows], found[rows] = block_dists, block_found
    return dists, found


def closest(space: Space, queries: Floats) -> tuple[Floats, Ints]:
    """The distance and row of the point nearest to each query."""
    dists, found = nearest(space, 1, queries)
    return dists[:, 0], found[:, 0]


def core_distances(space: Space, weights: Floats, enough: float) -> Floats:
    """The radius around each point that holds `enough` weight; infinite if none does."""
    core, enough = np.full(len(space), np.inf), enough / ROUNDING
    if weights.sum() < enough:
        return core
    pending, k = np.arange(len(space)), int(np.ceil(enough / weights.mean()))
    while len(pending):
        k = min(k, len(space))
        queries = None if len(pending) == len(space) else space.points[pending]
        for rows, dists, found in _nearest_in_blocks(space, k, queries):
            if (near := weights[found]).min() == near.max() and (k - 1) * near.max() < enough:
                radius, held = dists.max(axis=1), near.sum(axis=1)
            else:
                order = dists.argsort(axis=1)
                totals = np.take_along_axis(near, order, axis=1).cumsum(axis=1)
                each, last = np.arange(len(dists)), np.minimum((totals < enough).sum(axis=1), k - 1)
                radius, held = dists[each, order[each, last]], totals[:, -1]
            core[pending[rows]] = np.where((held >= enough) | (k == len(space)), radius, np.inf)
        pending, k = np.flatnonzero(np.isinf(core)), 4 * k
    return core


def _reach(space: Space, radius: float) -> float:
    return float(space.to_sums(np.array([radius * ROUNDING]))[0])


def weight_within(space: Space, weights: Floats, radius: float, enough: float = np.inf) -> Floats:
    """The weight within `radius` of each point, its own included, counted at least to `enough`."""
    out = np.empty(len(space))
    if space.suits_tree:
        tree = kdtree.build(space.points, space.metric.power)
        ordered = weights[tree.rows]
        totals = np.append(0.0, ordered.cumsum())
        out[tree.rows] = kdtree.weight_within(
            tree, ordered, totals, _reach(space, radius), float(enough)
        )
        return out
    for rows, block in space.blocks():
        out[rows] = np.less_equal(block, radius * ROUNDING, out=block) @ weights
    return out


def components(space: Space, radius: float) -> Ints:
    """Label the connected components of the graph that joins points within `radius`."""
    labels = np.arange(len(space))
    if space.suits_tree:
        tree = kdtree.build(space.points, space.metric.power)
        roots = labels.copy()
        kdtree.connect(tree, _reach(space, radius), roots, np.zeros(len(tree.start), np.bool_))
        labels[tree.rows] = roots
        return renumber(labels)
    for rows, block in space.blocks():
        for row, near in enumerate(block <= radius * ROUNDING, rows.start):
            met = labels[near]
            if (met != labels[row]).any():
                joined = np.zeros(len(labels), np.bool_)
                joined[met] = True
                labels[joined[labels]] = labels[row]
    return renumber(labels)
