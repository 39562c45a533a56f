"""Evidence along the line between two groups' means, which separates blobs that overlap.

One line, fixed by all the points, shows far shallower valleys than a search among places can.
Weight is counted in slabs across it: one at each mean, and three between. The line has length 1.
"""

import math

import numpy as np

from stream_algos.denstream.tree.landscape import TINY, Landscape, distance2
from stream_algos.denstream.tree.valley import SADDLES
from stream_algos.kernels.heap import heapify, pop
from stream_algos.kernels.jit import inlined, inner
from stream_algos.kernels.search import squared_distance
from stream_algos.validation import Floats, Ints

PATCH = 3.0
"""Only the near part of the heavier group counts, up to this many times the lighter's weight."""
HALO = 12
"""So do this many neighbours of each cell, or any two round pieces would have a waist."""
SLAB = 0.25
"""Half a slab's thickness: about one standard deviation of blobs that only just show a dip."""
SHIFT = 0.1
"""The distance between the middle slabs, since the dip lies nearer to the smaller blob."""
SIDEWAYS = 3.0
"""Slabs reach this many standard deviations beyond the mean squared distance from the line."""
SMEAR = 3.0
"""A micro-cluster thickens a slab by its own extent: this many variances, as on a line."""
STOUT = 0.025
"""Blobs within six standard deviations lie at least this far from the line, in mean square."""
BLUR = 0.23
BLUR_COST = 15.0
"""Two blobs spread less than BLUR along the line; two halves of one spread 0.38, and pay."""

_LIGHT, _HEAVY, _AROUND = 1, 2, 3


@inner
def dip(land: Landscape, light: Ints, heavy: Ints, border: Ints, share: float) -> float:
    """By how many standard errors the weight dips below a `share` of that at the means.

    A bulge is negative. This suits only compact groups, so it is 0 for an arc, which has no point
    near its mean, and at most 0 for two lengths of a band.
    """
    sites, cells, marks = land.sites, land.cells[0], land.cells[1]
    start, end, saddle = land.points[0], land.points[1], land.points[2]
    for n in range(2 * min(len(border), SADDLES)):
        _blend(saddle, land.centers[border[n // 2, n % 2]], 1 / (n + 1))
    weights = _mark(land, light, heavy)
    length2 = squared_distance(start, end, land.gain, 0, TINY, np.inf)
    saddle_at = _project(land, saddle, length2)[0]
    along, off2, aside2 = land.values[0], land.values[1], land.values[2]
    moments, solid = land.sums[0], land.sums[1]
    moments[:] = solid[:] = 0.0
    count = 0
    for i in range(len(sites)):
        if not marks[i]:
            continue
        site, side, marks[i] = sites[i], marks[i] - _LIGHT, 0
        at, off = _project(land, land.centers[i], length2)
        own2 = site.radius2 / length2
        aside2[count] = distance2(land, saddle, i) / length2 - (at - saddle_at) ** 2 + own2
        if side < 2:
            part = site.weight / weights[side]
            moments[side, 0] += part * (off + own2)
            moments[side, 1] += part * (off + own2) ** 2
            solid[side, 1] += part * (at - side) ** 2
            solid[side, 0] += ((at - side) ** 2 + off) * length2 <= site.span2 * (
                1.5 if share < 1 else 3.0
            )
            at += (1 - 2 * side) * min(part * off, 0.5)  # undo its own pull on the line
        cells[count], along[count], off2[count] = i, at, off + own2
        count += 1
    width2 = np.inf
    for side in range(2):
        if not solid[side, 0]:
            return 0.0
        spread = math.sqrt(max(moments[side, 1] - moments[side, 0] ** 2, 0.0))
        width2 = min(width2, moments[side, 0] + SIDEWAYS * spread + 0.01)
    banded = max(moments[0, 0], moments[1, 0]) < STOUT
    blur = math.sqrt((solid[0, 1] + solid[1, 1]) / 2)
    depth = _deepest(land, count, length2, width2, share)
    if share < 1 and depth > 0:
        depth = max(depth - BLUR_COST * max(blur - BLUR, 0.0), 0.0)
    return min(depth, 0.0 if banded else np.inf)


@inner
def _deepest(land: Landscape, count: int, length2: float, width2: float, of_peak: float) -> float:
    """Compare slabs 0 and 1, at the means, with three pairs: on the line and beside the saddle."""
    along, off2, aside2, slabs = land.values[0], land.values[1], land.values[2], land.sums[0]
    slabs[:] = 0.0
    for n in range(count):
        site = land.sites[land.cells[0, n]]
        thin = 1 / math.sqrt(SLAB**2 + SMEAR * site.radius2 * site.thinness / length2)
        on_line = thin * SLAB * max(1 - off2[n] / width2, 0.0)
        beside = thin * SLAB * max(1 - aside2[n] / width2, 0.0)
        for s in range(8):
            at = s if s < 2 else 0.5 + SHIFT * (s // 2 - 2)
            share = max(1 - ((along[n] - at) * thin) ** 2, 0.0)
            share *= beside if s > 2 and s % 2 else on_line
            slabs[s, 0] += site.weight * share
            slabs[s, 1] += site.weight * site.noise * share * share
    peak, deepest = int(slabs[1, 0] < slabs[0, 0]), -np.inf
    for s in range(2, 8, 2):
        low = s + int(slabs[s + 1, 0] > slabs[s, 0])
        error = math.sqrt(slabs[peak, 1] + slabs[low, 1] + TINY)
        deepest = max(deepest, (of_peak * slabs[peak, 0] - slabs[low, 0]) / error)
    return deepest


@inner
def _mark(land: Landscape, light: Ints, heavy: Ints) -> tuple[float, float]:
    """Mark the cells that count, put the two means in `land.points`, and return their weights."""
    sites, heap, keys = land.sites, land.cells[0], land.values[0]
    light_weight = heavy_weight = 0.0
    for i in light:
        light_weight += sites[i].weight
        _take(land, i, _LIGHT, sites[i].weight / light_weight)
    left = len(heavy)
    for n in range(left):
        heap[n], keys[n] = heavy[n], distance2(land, land.points[2], heavy[n])
    heapify(heap, keys, left)
    while left and heavy_weight < PATCH * light_weight:
        i = heap[0]
        left = pop(heap, keys, left)
        heavy_weight += sites[i].weight
        _take(land, i, _HEAVY, sites[i].weight / heavy_weight)
    return light_weight, heavy_weight


@inner
def _take(land: Landscape, i: int, mark: int, share: float) -> None:
    marks = land.cells[1]
    _blend(land.points[mark - _LIGHT], land.centers[i], share)
    marks[i] = mark
    for j in land.near[i, 1 : HALO + 1]:
        marks[j] = marks[j] if marks[j] else _AROUND


@inlined
def _blend(mean: Floats, x: Floats, share: float) -> None:
    for j in range(len(mean)):
        mean[j] = x[j] if share == 1 else mean[j] + share * (x[j] - mean[j])


@inlined
def _project(land: Landscape, x: Floats, length2: float) -> tuple[float, float]:
    """Where `x` lies along the line, from 0 to 1, and its squared distance from it."""
    from_start = squared_distance(x, land.points[0], land.gain, 0, 0.0, np.inf) / length2
    along = (
        from_start - squared_distance(x, land.points[1], land.gain, 0, 0.0, np.inf) / length2 + 1
    ) / 2
    return along, max(from_start - along * along, 0.0)
