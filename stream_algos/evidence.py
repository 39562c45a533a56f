"""Three kinds of evidence that two touching groups of micro-clusters are different clusters.

Each function takes the cells of the lighter and of the heavier group, and their border: the links
(pairs of cells) between them, densest first.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from stream_algos.jit import inner
from stream_algos.landscape import TINY, Landscape
from stream_algos.points import Floats, Ints
from stream_algos.search import finish

EXTENT = 1.5
FRONT = 1.3
FRONT_POWER = 0.6
SMALL_GROUP = 30.0
SADDLES = 5
SCALES = 6
LEAST_POINTS = 10.0
LEAST_CELLS = 2.5
CAPTOP = 0.6
TOP = 0.5
PENALTY = 0.5
MIDWAY = 0.3
DEPTH = 0.05
VALLEY_FLOOR = 0.4
PATCH = 3.0
SLAB = 0.25
SHIFT = 0.1
SIDEWAYS = 3.0
HALO = 12
DIP_RATIO = 0.95
HOLLOW = 1.0
VLUMP = 0.04


class Scratch(NamedTuple):
    """Working space, for n cells of d features."""

    cells: Ints  # (n,)
    marks: Ints  # (n,), all -1 between uses
    values: Floats  # (3, n)
    points: Floats  # (3, d)
    profiles: Floats  # (3, SCALES, 2)
    slabs: Floats  # (8, 2)


def new_scratch(n: int, d: int) -> Scratch:
    """Allocate working space."""
    shapes = (3, n), (3, d), (3, SCALES, 2), (8, 2)
    return Scratch(np.zeros(n, np.int64), np.full(n, -1), *map(np.zeros, shapes))


@inner
def gap(land: Landscape, light: Ints, heavy: Ints, border: Ints, work: Scratch) -> float:
    """How many points the empty space between the groups would hold at their usual density.

    Chance leaves gaps in a curve, but only its two ends face each other across them. So a gap
    counts for more when a long front lies along it, as between the arms of a spiral.
    """
    sites, clearance = land.sites, work.values[0]
    for cells in (light, heavy):
        for i in cells:
            clearance[i] = np.inf
    width = np.inf
    for link in range(len(border)):
        a, b = border[link, 0], border[link, 1]
        clear = math.sqrt(_distance2(land, land.centers[a], b))
        clear -= EXTENT * (math.sqrt(sites[a].radius2) + math.sqrt(sites[b].radius2))
        if clear <= 0:
            return 0.0
        clearance[a], clearance[b] = min(clearance[a], clear), min(clearance[b], clear)
        width = min(width, clear)
    missing, front, judged = 0.0, np.inf, False
    for cells in (light, heavy):
        logs = weight = count = facing = 0.0
        for i in cells:
            within = 0.0
            for slot in range(land.near.shape[1]):
                other = sites[land.near[i, slot]]
                if land.near2[i, slot] >= width * width:
                    break
                if land.near2[i, slot] + sites[i].radius2 + other.radius2 < width * width:
                    within += other.count
            logs += sites[i].weight * math.log(max(within, 1.0))
            weight += sites[i].weight
            count += sites[i].count
            facing += clearance[i] <= FRONT * width
        if not judged:
            missing = max(missing, math.exp(logs / weight) - 1)
        judged = count < SMALL_GROUP  # the edge of a cluster breaks into small, sparse groups
        front = min(front, facing)
    return float(missing * front**FRONT_POWER / land.dispersion)


@inner
def valley(
    land: Landscape, both: Ints, light: Any, heavy: Any, border: Ints, work: Scratch
) -> float:
    """By how many standard errors the border is sparser than both peaks, at the best scale.

    Scales halve from half the lighter group's weight. Finer ones have more places for chance to
    make a valley, and pay for that (as in Dumbgen and Spokoiny's multiscale test, 2001).
    """
    weight = light.weight + heavy.weight
    lump = (light.lumps + heavy.lumps) / weight
    finest = max(LEAST_POINTS * light.weight / light.count, LEAST_CELLS * lump)
    coarsest = max(TOP * light.weight, min(finest, CAPTOP * light.weight))
    scales = min(max(int(math.log2(coarsest / finest)), 0) + 1, SCALES)
    finest = coarsest / 2 ** (scales - 1)
    floor = VALLEY_FLOOR * max(land.sites[light.peak].grain2, land.sites[heavy.peak].grain2) + TINY
    slack = DEPTH * (light.thinness + heavy.thinness) / weight
    peak, other, saddle = work.profiles[0], work.profiles[1], work.profiles[2]
    _profile(land, both, light.peak, light.peak, finest, floor, peak[:scales], work)
    depths, deepest = work.slabs[:scales, 0], 0.0
    depths[:] = np.inf
    for link in range(min(len(border), SADDLES)):
        _profile(land, both, border[link, 0], border[link, 1], finest, floor, saddle[:scales], work)
        for second in range(2):
            if second and link == 0:  # most pairs are settled without the heavier peak
                _profile(land, both, heavy.peak, heavy.peak, finest, floor, other[:scales], work)
            top, deepest = other if second else peak, 0.0
            for s in range(scales):
                depth = (saddle[s, 0] - top[s, 0] - slack) / math.sqrt(
                    saddle[s, 1] + top[s, 1] + TINY
                )
                places = max(math.log(weight / (finest * 2**s)), 0.0)
                depths[s] = min(depths[s], depth - PENALTY * math.sqrt(places))
                deepest = max(deepest, depths[s])
            if deepest == 0:
                return 0.0
    return deepest


@inner
def _profile(
    land: Landscape,
    both: Ints,
    a: int,
    b: int,
    wanted: float,
    floor: float,
    out: Floats,
    work: Scratch,
) -> None:
    """Measure the sparseness around the link from `a` to `b`, which may be one cell.

    Row s of `out` gets the log mean squared distance to the nearest `wanted * 2**s` of weight, and
    that figure's variance. The link's own ends are left out, since they were chosen.
    """
    sites, heap, keys = land.sites, work.cells, work.values[0]
    offset = floor + (sites[a].radius2 + sites[b].radius2) / 2
    offset += (1 - MIDWAY) * _distance2(land, land.centers[a], b) / 4
    middle = work.points[0]
    for j in range(len(middle)):
        middle[j] = land.centers[a, j] + (land.centers[b, j] - land.centers[a, j]) / 2
    for n in range(len(both)):
        heap[n] = i = both[n]
        keys[n] = _distance2(land, middle, i) + sites[i].radius2 + offset
    left = len(both)
    _heapify(heap, keys, left)
    unit = keys[0]  # distances are squared again below, which must not overflow
    held = total = noise = noise1 = noise2 = 0.0
    s = 0
    while s < len(out):
        i, x = heap[0], min(keys[0] / unit, 1e100)
        left = _pop(heap, keys, left)
        weight = sites[i].weight
        weight -= weight / sites[i].count * ((i == a) + (i == b)) / 2
        while s < len(out) and (held + weight >= wanted or left == 0):
            mean = (total + (wanted - held) * x) / wanted
            out[s, 0] = math.log(mean) + math.log(unit)
            out[s, 1] = max(noise * x * x - 2 * noise1 * x + noise2, 0.0) / (wanted * mean) ** 2
            s, wanted = s + 1, 2 * wanted
        variance = weight * (
            sites[i].noise - VLUMP * (sites[i].weight - sites[i].weight / sites[i].count)
        )
        held, total = held + weight, total + weight * x
        noise, noise1, noise2 = noise + variance, noise1 + variance * x, noise2 + variance * x * x


@inner
def dip(land: Landscape, light: Ints, heavy: Ints, border: Ints, work: Scratch) -> float:
    """By how many standard errors the weight dips along the line between the groups' means.

    This looks at one line, fixed by all the points, so it finds far shallower valleys than a search
    does. It suits only compact groups, and declines (-inf) when the line misses their border.
    """
    sites, marks, cells = land.sites, work.marks, work.cells
    start, end, saddle = work.points[0], work.points[1], work.points[2]
    links = min(len(border), SADDLES)
    for n in range(2 * links):
        _blend(saddle, land.centers[border[n // 2, n % 2]], 1 / (n + 1))
    weights = _gather(land, light, heavy, work)
    count = 0
    for i in range(len(sites)):
        if marks[i] >= 0:
            cells[count] = i
            count += 1
    length2 = finish(start, end, land.gain, 0, TINY, np.inf)
    saddle_at, _ = _project(land, saddle, start, end, length2)
    along, off2, aside2 = work.values[0], work.values[1], work.values[2]
    moments = work.slabs
    moments[:] = 0.0
    moments[2] = np.inf
    for n in range(count):
        i = cells[n]
        side, marks[i] = marks[i], -1
        along[n], off2[n] = _project(land, land.centers[i], start, end, length2)
        aside2[n] = _distance2(land, saddle, i) - (along[n] - saddle_at) ** 2 * length2
        aside2[n] = aside2[n] / length2 + sites[i].radius2 / length2
        if side < 2:
            share = sites[i].weight / weights[side]
            moments[2, side] = min(
                moments[2, side], ((along[n] - side) ** 2 + off2[n]) * length2 / sites[i].span2
            )
            along[n] += (1 - 2 * side) * min(share * off2[n], 0.5)  # undo its own pull on the line
        off2[n] += sites[i].radius2 / length2
        if side < 2:
            moments[side, 0] += share * off2[n]
            moments[side, 1] += share * off2[n] ** 2
    if max(moments[2, 0], moments[2, 1]) > HOLLOW:
        return 0.0
    width2 = np.inf
    for side in range(2):
        spread = math.sqrt(max(moments[side, 1] - moments[side, 0] ** 2, 0.0))
        width2 = min(width2, moments[side, 0] + SIDEWAYS * spread + 0.01)

    # Slabs 0 and 1 lie at the means. Three pairs lie between, on the line and beside the saddle.
    slabs = work.slabs
    slabs[:] = 0.0
    for n in range(count):
        site = sites[cells[n]]
        for s in range(len(slabs)):
            at = s if s < 2 else 0.5 + SHIFT * (s // 2 - 2)
            across = 1 - (aside2[n] if s > 2 and s % 2 else off2[n]) / width2
            share = max(1 - ((along[n] - at) / SLAB) ** 2, 0.0) * max(across, 0.0)
            slabs[s, 0] += site.weight * share
            slabs[s, 1] += site.weight * site.noise * share * share
    peak, deepest = int(slabs[1, 0] < slabs[0, 0]), -np.inf
    for s in range(2, len(slabs), 2):
        low = s + int(slabs[s + 1, 0] > slabs[s, 0])
        error = math.sqrt(slabs[peak, 1] + slabs[low, 1] + TINY)
        deepest = max(deepest, (DIP_RATIO * slabs[peak, 0] - slabs[low, 0]) / error)
    return deepest


@inner
def _gather(land: Landscape, light: Ints, heavy: Ints, work: Scratch) -> tuple[float, float]:
    """Mark the lighter group 0, the near part of the heavier 1, and their neighbours 2.

    Puts the two means in `work.points`, and returns the two weights.
    """
    sites, heap, keys = land.sites, work.cells, work.values[0]
    light_weight = heavy_weight = 0.0
    for i in light:
        light_weight += sites[i].weight
        _take(land, i, 0, sites[i].weight / light_weight, work)
    for n in range(len(heavy)):
        heap[n], keys[n] = heavy[n], _distance2(land, work.points[2], heavy[n])
    left = len(heavy)
    _heapify(heap, keys, left)
    while left and heavy_weight < PATCH * light_weight:
        i = heap[0]
        left = _pop(heap, keys, left)
        heavy_weight += sites[i].weight
        _take(land, i, 1, sites[i].weight / heavy_weight, work)
    return light_weight, heavy_weight


@inner
def _take(land: Landscape, i: int, side: int, share: float, work: Scratch) -> None:
    _blend(work.points[side], land.centers[i], share)
    work.marks[i] = side
    for j in land.near[i, 1 : HALO + 1]:
        if work.marks[j] < 0:
            work.marks[j] = 2


@inner
def _blend(mean: Floats, x: Floats, share: float) -> None:
    for j in range(len(mean)):
        mean[j] = x[j] if share == 1 else mean[j] + share * (x[j] - mean[j])


@inner
def _project(
    land: Landscape, x: Floats, start: Floats, end: Floats, length2: float
) -> tuple[float, float]:
    """Where `x` lies along a line from 0 to 1, and its squared distance from it, in its lengths."""
    from_start = finish(x, start, land.gain, 0, 0.0, np.inf) / length2
    along = (from_start - finish(x, end, land.gain, 0, 0.0, np.inf) / length2 + 1) / 2
    return along, max(from_start - along * along, 0.0)


@inner
def _distance2(land: Landscape, x: Floats, i: int) -> float:
    return finish(x, land.centers[i], land.gain, 0, 0.0, np.inf)


@inner
def _heapify(heap: Ints, keys: Floats, size: int) -> None:
    for place in range(size // 2 - 1, -1, -1):
        _sink(heap, keys, size, place, heap[place], keys[place])


@inner
def _pop(heap: Ints, keys: Floats, size: int) -> int:
    _sink(heap, keys, size - 1, 0, heap[size - 1], keys[size - 1])
    return size - 1


@inner
def _sink(heap: Ints, keys: Floats, size: int, place: int, item: int, key: float) -> None:
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += keys[min(child + 1, size - 1)] < keys[child]
        if keys[child] >= key:
            break
        heap[place], keys[place] = heap[child], keys[child]
        place = child
    heap[place], keys[place] = item, key
