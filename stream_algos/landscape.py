"""The density around each micro-cluster, measured in a way that holds in any dimension.

The measure is the RMS distance to the nearest so many points (the "distance to a measure" of Chazal,
Cohen-Steiner and Merigot, 2011). Between the points of two micro-clusters, the mean squared distance
is that of their centres plus both squared radii, so it needs no kernel and no volume.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_algos.jit import inner, lean_kernel
from stream_algos.neighbours import nearest_neighbours
from stream_algos.points import Floats, Ints
from stream_algos.table import LIGHTEST, Records, Table, fading, size, weights_now

NEIGHBOURS = 32
SPAN_POINTS = 5.0
LEVEL_POINTS = 15.0
LEVEL_CELLS = 5.0
BROAD = 2.0
FINE_POINTS = 10.0
FINE_CELLS = 2.0
LUMPINESS = 0.1
SPAN_FLOOR = 0.25
LEVEL_FLOOR = 0.05
FLOOR_CAP = 100.0
EVEN_FROM = 0.28
EVEN_POWER = 2.0
FEW_CELLS = 16
LW = 0.3
TINY = 1e-300

SITE = np.dtype(
    [
        ("weight", "f8"),
        ("count", "f8"),  # how many independent points that weight is worth
        ("noise", "f8"),  # the variance of the weight, per unit of weight
        ("radius2", "f8"),
        ("grain2", "f8"),  # differences much finer than this mean nothing
        ("span2", "f8"),  # mean squared distance to the nearest SPAN_POINTS
        ("level", "f8"),  # log RMS distance to the nearest LEVEL_POINTS: low is dense
        ("broad", "f8"),  # the same for twice as many
        ("fine", "f8"),  # the same for FINE_POINTS
        ("thinness", "f8"),  # one over the dimension of the data around it
        ("before", "i8"),  # its cluster at the last refresh
    ]
)


class Landscape(NamedTuple):
    """What the hierarchy knows about n micro-clusters."""

    sites: Records  # (n,) of SITE
    near: Ints  # (n, k): the nearest cells, itself first
    near2: Floats  # (n, k): their squared distances
    centers: Floats
    gain: Floats
    dispersion: float  # the variance of a count over its mean: 1 if random, less if evenly spaced


def survey(table: Table, mu: float, automatic: bool) -> Landscape:
    """Measure the density around every cell."""
    n = size(table)
    cells, sites = table.cells[:n], np.zeros(n, SITE)
    near, near2 = nearest_neighbours(table, NEIGHBOURS)
    weights = weights_now(table)
    # Copies of a point are one piece of evidence where all points have copies. Where few do, or
    # there are few distinct points at all, they count in full.
    grams = np.clip(cells["grams"] * fading(table), LIGHTEST, weights)
    grams = np.minimum(grams, min(mu / SPAN_POINTS, 1) if n < FEW_CELLS else 4 * np.median(grams))
    sites["weight"], sites["count"] = weights, weights / grams
    sites["radius2"], sites["before"] = cells["radius2"], cells["cluster"]
    if n >= FEW_CELLS or not automatic:
        sites["grain2"] = np.where(
            cells["radius2"] > 0,
            np.minimum(cells["grain2"], FLOOR_CAP * cells["radius2"]),
            cells["grain2"],
        )
    point, cell = (
        grams.mean(),
        weights.mean() ** (1 - LW) * ((weights**2).sum() / weights.sum()) ** LW
        if n >= FEW_CELLS
        else 0.0,
    )
    level = max(LEVEL_POINTS * point, LEVEL_CELLS * cell)
    evenness = _measure(sites, near, near2, level, max(FINE_POINTS * point, FINE_CELLS * cell))
    dispersion = (EVEN_FROM / max(evenness, EVEN_FROM)) ** EVEN_POWER
    sites["noise"] = dispersion * grams + LUMPINESS * (weights - grams)
    return Landscape(sites, near, near2, table.centers, table.gain, dispersion)


@lean_kernel
def _measure(sites: Records, near: Ints, near2: Floats, level: float, fine: float) -> float:
    """Fill in the sites' lengths, and return how evenly spaced the points are.

    That is the volume within a point's first neighbour as a share of that within its fourth: a
    quarter for random points, and more for a grid or for points placed by hand.
    """
    even = total = 0.0
    for i in range(len(sites)):
        site, row, row2 = sites[i], near[i], near2[i]
        site.span2 = _mean_square(sites, row, row2, SPAN_POINTS, True) + SPAN_FLOOR * site.grain2
        floor = LEVEL_FLOOR * site.grain2 + TINY
        site.level = 0.5 * math.log(_mean_square(sites, row, row2, level, False) + floor)
        site.broad = 0.5 * math.log(_mean_square(sites, row, row2, BROAD * level, False) + floor)
        site.fine = 0.5 * math.log(_mean_square(sites, row, row2, fine, False) + floor)
        site.thinness = _thinness(sites, row, row2)
        total += site.count
        if site.count < 1.01 and len(row) >= FEW_CELLS and row2[4] > 0:
            even += (row2[1] / row2[4]) ** (0.5 / site.thinness)
    return even / total


@inner
def _mean_square(sites: Records, row: Ints, row2: Floats, wanted: float, by_count: bool) -> float:
    """The mean squared distance from cell `row[0]` to the nearest `wanted` weight or points."""
    held = total = 0.0
    for slot in range(len(row)):
        other = sites[row[slot]]
        taken = min(other.count if by_count else other.weight, wanted - held)
        held += taken
        total += taken * (row2[slot] + other.radius2)
        if held >= wanted:
            break
    return float((total / held + sites[row[0]].radius2) * min(wanted / held, 1e6))


@inner
def _thinness(sites: Records, row: Ints, row2: Floats) -> float:
    """How fast distance grows with the number of neighbours: 1 on a curve, 1/2 in a plane."""
    many = len(row) - 1
    few = many // 3
    inside = total = 0.0
    for slot in range(1, many + 1):
        total += row2[slot] + sites[row[0]].radius2 + sites[row[slot]].radius2
        if slot == few:
            inside = total
    if inside == 0:
        return 1.0
    growth = 0.5 * math.log(total / many / (inside / few)) / math.log((many + 0.5) / (few + 0.5))
    return min(max(growth, 0.05), 1.0)
