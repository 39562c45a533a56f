"""The cheapest edge out of each component, for Borůvka's algorithm on points of many columns."""

import numpy as np

from offline.arrays import Floats, Ints, chunks
from offline.geometry.distances import squared_gap
from offline.geometry.shortlist import Neighbourhoods, bound_of
from stream_algos.kernels.heads import Singles
from stream_algos.kernels.jit import lean_kernel
from stream_algos.kernels.simd import LANES, below, first_bit, load

_ROWS, _COLUMNS = 384, 2048


def find_cheapest_edges(
    near: Neighbourhoods,
    core: Floats,
    component: Ints,
    target: Ints,
    cost: Floats,
    cheapest: Floats,
) -> None:
    """Take edges from the shortlists, and search only from points that may have a cheaper one.

    An edge costs the greatest of its squared length and the `core` of its ends. A point's `cost`
    is that of its cheapest edge, to `target`, or a lower bound if that is -1.
    """
    listed, sums = near.at_least(1)
    costs = np.maximum(np.maximum(sums, core[:, None]), core[listed.rows])
    costs[component[listed.rows] == component[:, None]] = np.inf
    best, each = costs.argmin(axis=1), np.arange(len(core))
    offer, offered = costs[each, best], listed.rows[each, best]
    np.minimum.at(cheapest, component, offer)
    np.maximum(cost, np.minimum(offer, listed.beyond), out=cost, where=target < 0)
    proven = (target < 0) & (offer <= cost)
    target[proven], cost[proven] = offered[proven], offer[proven]
    pending = np.flatnonzero((target < 0) & (cost < cheapest[component]))
    pending = pending[np.argsort(cost[pending], kind="stable")]
    for part in chunks(len(pending), _ROWS):
        rows = pending[part]
        rows = rows[cost[rows] < cheapest[component[rows]]]
        target[rows], cost[rows] = offered[rows], offer[rows]
        for columns in chunks(len(core), _COLUMNS):
            tile, unit2 = near.bounds.between(rows, columns), near.bounds.unit2
            _improve(tile, unit2, rows, columns.start, near.points, core, component, target, cost)
        np.minimum.at(cheapest, component[rows], cost[rows])
    # An offer that no search has beaten is the cheapest of its component, and so of its point.
    unbeaten = (target < 0) & (offer == cheapest[component])
    target[unbeaten], cost[unbeaten] = offered[unbeaten], offer[unbeaten]


@lean_kernel
def _improve(
    tile: Singles,
    unit2: float,
    rows: Ints,
    left: int,
    points: Floats,
    core: Floats,
    component: Ints,
    target: Ints,
    cost: Floats,
) -> None:
    """Measure the edges from `rows` that the tile's bounds allow to be cheaper than their own."""
    for slot, i in enumerate(rows):
        row = tile[slot]
        for start in range(0, len(row), LANES):
            hits = below(load(row, start, len(row)), bound_of(cost[i], unit2))
            while hits:
                j = left + start + first_bit(hits)
                hits &= hits - 1
                floor = max(core[i], core[j])
                if component[j] != component[i] and floor < cost[i]:
                    found = max(squared_gap(points[i], points[j]), floor)
                    if found < cost[i]:
                        target[i], cost[i] = j, found
