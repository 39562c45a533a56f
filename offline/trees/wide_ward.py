"""Ward's linkage for points of many columns, in memory proportional to n.

Two clusters that are each other's nearest can merge at once, since no merge brings anything closer
to either. Each round shortlists every cluster's neighbours, and makes the merges that the lists
prove. A merged cluster inherits both lists, and a bound on the rest by Lance and Williams' formula.
"""

from collections.abc import Callable

import numpy as np

from offline.arrays import Floats, Ints
from offline.geometry.distances import squared_gap
from offline.geometry.shortlist import LISTED, Bounds, shortlist
from offline.trees.centre_linkage import centre_linkage
from offline.trees.spanning import Edges
from stream_algos.kernels.jit import inner, kernel

_STALLED = 0.05
"""After a round that merges no more than this share, every pair is measured instead."""


def wide_ward(points: Floats, weights: Floats, report: Callable[[float], None]) -> Edges:
    """The merges in order, as `centre_linkage` gives them."""
    n = len(points)
    means, mass, rows, heights = points - points[0], weights.copy(), np.arange(n), np.zeros(n)
    found: list[tuple[Ints, Ints, Floats]] = []
    while (count := len(rows)) > 1:
        listed = shortlist(Bounds(means), count, LISTED, mass, _within(report, count / n))
        edges = Edges.empty(count)
        made = _merge_proven(means, mass, heights, listed.rows, listed.beyond, edges)
        found.append((rows[edges.source[:made]], rows[edges.target[:made]], edges.length[:made]))
        live = mass > 0
        means, mass, rows, heights = means[live], mass[live], rows[live], heights[live]
        if made <= _STALLED * count:
            rest = centre_linkage(means, mass, True, _within(report, count / n))
            found.append((rows[rest.source], rows[rest.target], rest.length))
            break
    source, target, length = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(length, kind="stable")
    return Edges(source[order], target[order], length[order])


def _within(report: Callable[[float], None], left: float) -> Callable[[float], None]:
    """Reports a round that starts with this share of the clusters, and about halves them."""
    return lambda done: report(1 - left**2 * (1 - 0.75 * done))


@kernel
def _merge_proven(
    means: Floats, mass: Floats, heights: Floats, listed: Ints, beyond: Floats, edges: Edges
) -> int:
    """Merge until the lists prove no more; return how often. A merged-away cluster has mass 0."""
    n, made, before = len(mass), 0, -1
    owner, following, last = np.arange(n), np.full(n, -1), np.arange(n)
    partner, cost = np.full(n, -1), np.zeros(n)  # the cheapest listed merge, or a bound on it
    looked, changed, seen = np.full(n, -1), np.zeros(n, np.int64), np.zeros(n, np.int64)
    visit, busy = 0, True
    while busy:
        before, busy = visit, False
        for a in range(n):
            if mass[a] == 0 or cost[a] > beyond[a]:
                continue
            if looked[a] < changed[a] or (partner[a] >= 0 and looked[a] < changed[partner[a]]):
                visit += 1
                partner[a], cost[a] = _cheapest(
                    means, mass, listed, owner, following, seen, visit, a
                )
                looked[a] = made
            b, least = partner[a], cost[a]
            if b < 0 or least > min(beyond[a], beyond[b], cost[b]):
                continue
            height = max(np.sqrt(least), heights[a], heights[b])  # even after rounding
            edges.source[made], edges.target[made], edges.length[made] = a, b, height
            made += 1
            share, rest = mass[a] / (mass[a] + mass[b]), mass[b] / (mass[a] + mass[b])
            for f in range(means.shape[1]):
                means[b, f] += (means[a, f] - means[b, f]) * share
            # Lance and Williams' formula lies between its values for a light and a heavy third.
            light = share * beyond[a] + rest * beyond[b]
            beyond[b] = min(light, beyond[a] + beyond[b] - least)
            mass[a], mass[b], heights[b], cost[b] = 0.0, mass[a] + mass[b], height, least
            owner[a], following[last[b]], last[b] = b, a, last[a]
            changed[a] = changed[b] = made
            busy = True
        busy |= visit > before
    return made


@inner
def _cheapest(
    means: Floats,
    mass: Floats,
    listed: Ints,
    owner: Ints,
    following: Ints,
    seen: Ints,
    visit: int,
    a: int,
) -> tuple[int, float]:
    """The cheapest merge of `a` with a cluster that one of its members lists, and its cost."""
    best, least, member, seen[a] = -1, np.inf, a, visit
    while member >= 0:
        for b in listed[member]:
            while owner[b] != b:
                owner[b] = owner[owner[b]]
                b = owner[b]
            if seen[b] != visit:
                seen[b] = visit
                cost = squared_gap(means[a], means[b]) * (2 / (1 / mass[a] + 1 / mass[b]))
                if cost < least or (cost == least and b < best):
                    best, least = b, cost
        member = following[member]
    return best, least
