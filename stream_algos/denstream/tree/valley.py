"""Evidence from a border that is sparser than the peaks on both sides, whatever their shape."""

import math
from typing import Any

import numpy as np

from stream_algos.denstream.tree.landscape import TINY, Landscape, distance2
from stream_algos.kernels.heap import heapify, pop
from stream_algos.kernels.jit import inner
from stream_algos.validation import Floats, Ints

SADDLES = 3
"""How many of the densest links stand for a border."""
SCALES = 6
LEAST_POINTS = 10.0
LEAST_CELLS = 2.5
"""The finest scale holds this many points or typical micro-clusters, whichever weighs more."""
PENALTY = 0.4
"""What a scale pays, in standard errors, for the root of the log of the places it could look."""


@inner
def valley(
    land: Landscape, both: Ints, light: Any, heavy: Any, border: Ints, slack: float
) -> float:
    """By how many standard errors the border is sparser than both peaks, at the best scale.

    `both` lists the cells of the groups `light` and `heavy`, and `border` their links, densest
    first. Scales halve from half the lighter group's weight. Finer ones have more places for
    chance to make a valley, and pay for that (as in Dumbgen and Spokoiny's multiscale test, 2001).
    The first `slack` of depth, in log squared distance, does not count.
    """
    weight, coarsest = light.weight + heavy.weight, light.weight / 2
    lump = (light.lumps + heavy.lumps) / weight
    finest = max(LEAST_POINTS * light.weight / light.count, LEAST_CELLS * lump)
    scales = min(max(int(math.log2(coarsest / finest)), 0) + 1, SCALES)
    finest = coarsest / 2 ** (scales - 1)
    floor = max(land.sites[light.peak].grain2, land.sites[heavy.peak].grain2) + TINY
    peak, other, saddle = land.sums[0, :scales], land.sums[1, :scales], land.sums[2, :scales]
    depths, deepest = land.sums[3, :scales, 0], 0.0
    depths[:] = np.inf
    _profile(land, both, light.peak, light.peak, finest, floor, peak)
    for link in range(min(len(border), SADDLES)):
        _profile(land, both, border[link, 0], border[link, 1], finest, floor, saddle)
        for second in range(2):
            if second and link == 0:  # most pairs are settled without the heavier peak
                _profile(land, both, heavy.peak, heavy.peak, finest, floor, other)
            top, deepest = other if second else peak, 0.0
            for s in range(scales):
                depth = (saddle[s, 0] - top[s, 0] - slack) / math.sqrt(
                    saddle[s, 1] + top[s, 1] + TINY
                )
                places = math.log(weight / (finest * 2**s))
                depths[s] = min(depths[s], depth - PENALTY * math.sqrt(places))
                deepest = max(deepest, depths[s])
            if deepest == 0:
                return 0.0
    return deepest


@inner
def _profile(
    land: Landscape, both: Ints, a: int, b: int, wanted: float, floor: float, out: Floats
) -> None:
    """Measure the sparseness around the link from `a` to `b`, which may be one cell.

    Row s of `out` gets the log mean squared distance from its ends to the nearest `wanted * 2**s`
    of weight, and that figure's variance. The ends are left out, since they were chosen.
    """
    sites, heap, keys, middle = land.sites, land.cells[0], land.values[0], land.points[0]
    for j in range(len(middle)):
        middle[j] = land.centers[a, j] + (land.centers[b, j] - land.centers[a, j]) / 2
    offset = floor + (sites[a].radius2 + sites[b].radius2) / 2 + distance2(land, middle, a)
    left = len(both)
    for n in range(left):
        heap[n] = i = both[n]
        keys[n] = distance2(land, middle, i) + sites[i].radius2 + offset
    heapify(heap, keys, left)
    unit = sites[a].span2 + offset  # distances are squared again below, which must not overflow
    held = total = noise = noise1 = noise2 = 0.0
    s = 0
    while s < len(out):
        i, x = heap[0], min(max(keys[0] / unit, 1e-50), 1e50)
        left = pop(heap, keys, left)
        weight = sites[i].weight * (1 - ((i == a) + (i == b)) / 2 / sites[i].count)
        while s < len(out) and (held + weight >= wanted or left == 0):
            mean = (total + (wanted - held) * x) / wanted
            out[s, 0] = math.log(mean) + math.log(unit)
            out[s, 1] = max(noise * x * x - 2 * noise1 * x + noise2, 0.0) / (wanted * mean) ** 2
            out[s, 1] += sites[a].thinness ** 2 * sites[i].noise / wanted  # the last cell's
            s, wanted = s + 1, 2 * wanted
        variance = weight * sites[i].noise
        held, total = held + weight, total + weight * x
        noise, noise1, noise2 = noise + variance, noise1 + variance * x, noise2 + variance * x * x
