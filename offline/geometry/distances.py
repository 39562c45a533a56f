"""The kernels that measure distances.

Every metric is reduced to a `MetricSpec` over transformed points. Targets are stored a column per
point, so the loops vectorise across points without reordering any sum.
"""

from typing import NamedTuple

import numpy as np

from offline.arrays import Floats, Ints
from stream_algos.kernels.jit import inlined, inner, kernel, lean_kernel
from stream_algos.kernels.search import squared_distance
from stream_algos.preprocess import sphere

# How a sum of powers becomes a distance: as it is; by its root; halved, which is 1 - cos between
# unit vectors; or as the arc over that squared chord.
PLAIN, ROOT, HALF, ARC = range(4)

# What a walk minimises at each step.
NEAREST, REACHABLE, SPANNING = range(3)

_TILE = 1024

_arc, _chord = inlined(sphere.arc), inlined(sphere.chord)


class MetricSpec(NamedTuple):
    """A distance: `form` applied to the sum over columns of |difference| ** `power`."""

    power: float
    form: int
    mismatch: Floats
    """Per column: if positive, the column holds codes, and two that differ cost this much."""
    matrix: Floats
    """If not empty, it holds the distances, and a point's one coordinate is its row."""


@lean_kernel
def to_distances(power: float, form: int, sums: Floats) -> None:
    """Turn sums of powers into distances, in place."""
    if form == ROOT and power == 2:
        for j in range(len(sums)):
            sums[j] = np.sqrt(sums[j])
    elif form == ROOT:
        for j in range(len(sums)):
            sums[j] **= 1 / power
    elif form == HALF:
        for j in range(len(sums)):
            sums[j] *= 0.5
    elif form == ARC:
        for j in range(len(sums)):
            sums[j] = _arc(np.sqrt(sums[j]))


@lean_kernel
def to_squared_chords(arcs: Floats) -> None:
    """Turn metres along the Earth into sums of squares, in place. Half way round reaches all."""
    for j in range(len(arcs)):
        arcs[j] = _chord(arcs[j]) ** 2 if arcs[j] < np.pi * sphere.EARTH_RADIUS else np.inf


@inlined
def squared_gap(a: Floats, b: Floats) -> float:
    """The squared distance between two contiguous rows."""
    return squared_distance(a, b, None, 0, 0.0, np.inf)


@inner
def _measure(metric: MetricSpec, point: Floats, columns: Floats, start: int, out: Floats) -> None:
    """Fill `out` with the distances from `point` to the columns from `start` on."""
    count, power = len(out), metric.power
    if metric.matrix.size:
        row, targets = metric.matrix[int(point[0])], columns[0, start : start + count]
        for j in range(count):
            out[j] = row[int(targets[j])]
        return
    for j in range(count):
        out[j] = 0.0
    unrolled = len(point) // 4 * 4 if power == 2 else 0
    for f in range(0, unrolled, 4):  # the same sums as below, with a quarter of the stores
        a, b = columns[f, start : start + count], columns[f + 1, start : start + count]
        c, d = columns[f + 2, start : start + count], columns[f + 3, start : start + count]
        w, x, y, z = point[f], point[f + 1], point[f + 2], point[f + 3]
        for j in range(count):
            out[j] = out[j] + (a[j] - w) ** 2 + (b[j] - x) ** 2 + (c[j] - y) ** 2 + (d[j] - z) ** 2
    for f in range(unrolled, len(point)):
        x, cost, values = point[f], metric.mismatch[f], columns[f, start : start + count]
        if cost > 0:
            for j in range(count):
                out[j] += cost if values[j] != x else 0.0
        elif power == 2:
            for j in range(count):
                out[j] += (values[j] - x) * (values[j] - x)
        elif power == 1:
            for j in range(count):
                out[j] += abs(values[j] - x)
        elif power == np.inf:
            for j in range(count):
                out[j] = max(out[j], abs(values[j] - x))
        else:
            for j in range(count):
                out[j] += abs(values[j] - x) ** power
    to_distances(power, metric.form, out)


@lean_kernel
def measure_all(metric: MetricSpec, points: Floats, columns: Floats, out: Floats) -> None:
    """Fill `out[m, n]` with the distances from `points[m, d]` to `columns[d, n]`."""
    for start in range(0, columns.shape[1], _TILE):
        for i in range(len(points)):
            _measure(metric, points[i], columns, start, out[i, start : start + _TILE])


@lean_kernel
def from_products(
    products: Floats, a: Floats, b: Floats, a_squares: Floats, b_squares: Floats, form: int
) -> None:
    """Turn the inner products of rows `a` and `b` into distances, in place.

    A pair so close that the subtraction loses most of its digits is measured directly.
    """
    for i in range(len(a)):
        row, own, doubtful = products[i], a_squares[i], 0
        for j in range(len(b)):
            row[j] = own + b_squares[j] - 2 * row[j]
            doubtful += row[j] < 1e-5 * own
        for j in range(len(b) if doubtful else 0):
            if row[j] < 1e-5 * own:
                total = 0.0
                for f in range(a.shape[1]):
                    total += (a[i, f] - b[j, f]) ** 2
                row[j] = total
        to_distances(2.0, form, row)


class Walk(NamedTuple):
    """A walk in progress. Unvisited points fill the front of each array, visited ones the back."""

    columns: Floats
    rows: Ints
    core: Floats
    cost: Floats
    source: Ints


@kernel
def advance(metric: MetricSpec, walk: Walk, rule: int, limit: float, left: int, steps: int) -> None:
    """Take `steps` steps from the point in slot `left`, each to the cheapest unvisited point.

    The cost of a point is its distance from the last one (NEAREST), or the least over visited
    points of that distance raised to the visited point's core distance (REACHABLE) or to both
    core distances (SPANNING). Costs above `limit` are ignored. Ties go to the lowest row.
    """
    columns, rows, core, cost, source = walk
    point, buffer = np.empty(len(columns)), np.empty(_TILE)
    for last in range(left, max(left - steps, 0), -1):
        for f in range(len(point)):
            point[f] = columns[f, last]
        floor, origin, best, least = core[last], rows[last], 0, np.inf
        for start in range(0, last, _TILE):
            stop = min(start + _TILE, last)
            dists, costs, cores = buffer[: stop - start], cost[start:stop], core[start:stop]
            sources, contenders = source[start:stop], 0
            _measure(metric, point, columns, start, dists)
            for j in range(len(dists)):
                gap = max(dists[j], floor, cores[j] if rule == SPANNING else 0.0)
                better = (rule == NEAREST) | ((gap < costs[j]) & (gap <= limit))
                costs[j] = gap if better else costs[j]
                sources[j] = origin if better else sources[j]
                contenders += costs[j] <= least
            for j in range(len(dists) if contenders else 0):
                if costs[j] <= least and (costs[j] < least or rows[start + j] < rows[best]):
                    best, least = start + j, costs[j]
        slot = last - 1
        for f in range(len(point)):
            columns[f, best], columns[f, slot] = columns[f, slot], columns[f, best]
        rows[best], rows[slot] = rows[slot], rows[best]
        core[best], core[slot] = core[slot], core[best]
        cost[best], cost[slot] = cost[slot], cost[best]
        source[best], source[slot] = source[slot], source[best]
