"""Ward's and centroid linkage from weighted cluster means, in memory proportional to n.

Each cluster remembers its nearest among the slots before its own, and looks again only when that
one has gone and its own turn has come (Müllner's generic algorithm, 2011).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from offline.arrays import Floats, Ints
from offline.trees.spanning import Edges
from stream_algos.kernels.jit import inner, kernel

_TILE = 256


class _Clusters(NamedTuple):
    columns: Floats
    """The means `[d, slots]`. That of a merged-away cluster is infinite."""
    mass: Floats
    rows: Ints
    """A point of each cluster."""
    partner: Ints
    cost: Floats
    """Of merging with the partner; a lower bound on any merge if the partner is -1."""


@inner
def _costs(clusters: _Clusters, slot: int, start: int, ward: bool, out: Floats) -> None:
    """The squared heights at which `slot` would merge with the slots from `start` on."""
    count = len(out)
    for j in range(count):
        out[j] = 0.0
    for f in range(len(clusters.columns)):
        x, values = clusters.columns[f, slot], clusters.columns[f, start : start + count]
        for j in range(count):
            out[j] += (values[j] - x) * (values[j] - x)
    if ward:
        own, masses = clusters.mass[slot], clusters.mass[start : start + count]
        for j in range(count):
            out[j] *= 2 * own * masses[j] / (own + masses[j])


@inner
def _find_partner(clusters: _Clusters, slot: int, ward: bool, buffer: Floats) -> None:
    """Find the nearest of the slots before `slot`."""
    best, least = -1, np.inf
    for start in range((slot - 1) // _TILE * _TILE, -1, -_TILE):
        costs, contenders = buffer[: min(_TILE, slot - start)], 0
        _costs(clusters, slot, start, ward, costs)
        for j in range(len(costs)):
            contenders += costs[j] < least
        for j in range(len(costs) - 1 if contenders else -1, -1, -1):
            if costs[j] < least:
                best, least = start + j, costs[j]
        if least == 0:
            break
    clusters.partner[slot], clusters.cost[slot] = best, least


@kernel
def _merge(clusters: _Clusters, ward: bool, source: Ints, target: Ints, heights: Floats) -> None:
    """Make as many merges as `heights` has room for."""
    columns, mass, rows, partner, cost = clusters
    slots, buffer, done = len(mass), np.empty(_TILE), 0
    least = np.zeros((slots + _TILE - 1) // _TILE)  # a lower bound on the costs in each tile
    while done < len(heights):
        tile = 0
        for t in range(len(least)):
            tile = t if least[t] < least[tile] else tile
        kept = tile * _TILE
        for j in range(kept, min(kept + _TILE, slots)):
            kept = j if cost[j] < cost[kept] else kept
        if cost[kept] > least[tile]:
            least[tile] = cost[kept]
            continue
        gone = partner[kept]
        if gone < 0:
            _find_partner(clusters, kept, ward, buffer)
            continue
        source[done], target[done], heights[done] = rows[gone], rows[kept], np.sqrt(cost[kept])
        done += 1
        mass[kept] += mass[gone]
        for f in range(len(columns)):
            columns[f, kept] += (columns[f, gone] - columns[f, kept]) * (mass[gone] / mass[kept])
            columns[f, gone] = np.inf
        later = partner[gone:]
        for j in range(len(later)):
            later[j] = -1 if (later[j] == gone) | (later[j] == kept) else later[j]
        cost[gone] = np.inf
        if ward:  # a merge never brings two clusters closer, so every bound still holds
            continue
        cost[kept] = least[tile] = 0.0
        for start in range(kept + 1, slots, _TILE):
            costs = buffer[: min(_TILE, slots - start)]
            _costs(clusters, kept, start, ward, costs)
            for j in range(len(costs)):
                if costs[j] < cost[start + j]:
                    partner[start + j], cost[start + j] = kept, costs[j]
                    least[(start + j) // _TILE] = 0.0


def centre_linkage(
    points: Floats, weights: Floats, ward: bool, report: Callable[[float], None]
) -> Edges:
    """The merges in order. Heights are scipy's, with a weight counting as so many copies."""
    n = len(points)
    columns = np.ascontiguousarray((points - points[0]).T)
    clusters = _Clusters(columns, weights.copy(), np.arange(n), np.full(n, -1), np.zeros(n))
    edges, done = Edges.empty(n - 1), 0
    while done < n - 1:
        report(1 - (1 - done / n) ** 2)
        batch = slice(done, min(done + max((n - done) // 8, 64), n - 1))
        _merge(clusters, ward, edges.source[batch], edges.target[batch], edges.length[batch])
        clusters, done = _compacted(clusters), batch.stop
    return edges


def _compacted(clusters: _Clusters) -> _Clusters:
    live = np.isfinite(clusters.columns[0])
    columns, mass, rows, partner, cost = (field.compress(live, axis=-1) for field in clusters)
    return _Clusters(columns, mass, rows, np.append(live.cumsum() - 1, -1)[partner], cost)
