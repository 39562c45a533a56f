"""The density around each micro-cluster, measured in a way that holds in any dimension.

The measure is the RMS distance to the nearest so many points (the "distance to a measure" of
Chazal, Cohen-Steiner and Merigot, 2011). Between the points of two micro-clusters, the mean squared
distance is that of their centres plus both squared radii, so it needs no kernel and no volume.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_algos.cluster_features import LIGHTEST, CFTable, Records, fading, size, weights_now
from stream_algos.kernels.jit import inlined, inner, lean_kernel
from stream_algos.kernels.neighbours import nearest_neighbours
from stream_algos.kernels.search import squared_distance
from stream_algos.validation import Floats, Ints

NEIGHBOURS = 32
"""How many micro-clusters each one looks at, itself included."""
SPAN_POINTS = 5.0
"""A span is the distance to this many points: the least that says what is usual here."""
LEVEL_POINTS = 15.0
LEVEL_CELLS = 6.0
"""A level is measured over this many points or average micro-clusters, whichever weighs more."""
LUMPINESS = 0.035
"""A micro-cluster's weight lies on the wrong side of a boundary with this relative variance."""
GRAIN = 0.25
"""The share of epsilon squared below which squared distances mean nothing."""
GRAIN_RADII = 6.0
"""The grain is at most this many times a cell's squared radius."""
RANDOM_EVENNESS = 0.27
"""Random points measure a quarter (see `_evenness`), and seldom more than this."""
FEW_CELLS = 16
TINY = 1e-300

SITE = np.dtype(
    [
        ("weight", "f8"),
        ("count", "f8"),  # how many independent points that weight is worth
        ("noise", "f8"),  # the variance of the weight, per unit of weight
        ("radius2", "f8"),
        ("grain2", "f8"),  # added to squared distances, so that rounded values have no gaps
        ("span2", "f8"),  # the mean squared distance to the nearest SPAN_POINTS
        ("level", "f8"),  # the log RMS distance to the nearest LEVEL_POINTS: low is dense
        ("broad", "f8"),  # the same for twice as many, which finds peaks
        ("fine", "f8"),  # the same for half as many, which finds edges
        ("thinness", "f8"),  # one over the dimension of the data around it
        ("before", "i8"),  # its cluster at the last refresh
    ]
)


class Landscape(NamedTuple):
    """What the hierarchy knows about n micro-clusters, and its working space."""

    sites: Records  # (n,) of SITE
    near: Ints  # (n, k): the nearest cells, itself first
    near2: Floats  # (n, k): their squared distances
    centers: Floats
    gain: Floats
    dispersion: float  # the variance of a count over its mean: 1 if random, less if evenly spaced
    renewals: float  # how many times over the micro-clusters have been replaced
    cells: Ints  # (2, n), working space
    values: Floats  # (3, n), working space
    points: Floats  # (3, d), working space
    sums: Floats  # (4, 8, 2), working space


def survey(table: CFTable, mu: float, automatic: bool) -> Landscape:
    """Measure the density around every cell."""
    n = size(table)
    cells, sites, weights = table.cells[:n], np.zeros(n, SITE), weights_now(table)
    near, near2 = nearest_neighbours(table, np.arange(n), NEIGHBOURS)
    # Copies of a point are one piece of evidence where all points have copies. Where few do, or
    # there are few distinct points at all, they count in full.
    unit_weight = np.clip(cells["unit_weight"] * fading(table), LIGHTEST, weights)
    few = n < FEW_CELLS
    unit_weight = np.minimum(
        unit_weight, min(mu / SPAN_POINTS, 1) if few else 4 * np.sort(unit_weight)[n // 2]
    )
    sites["weight"], sites["count"] = weights, weights / unit_weight
    sites["radius2"], sites["before"] = cells["radius2"], cells["cluster"]
    if not (automatic and few):
        sites["grain2"] = GRAIN * cells["epsilon2"] * (sites["count"] > 1 if automatic else 1)
    if automatic:  # noise may have raised epsilon far above the grain of a tight cluster
        established = (cells["radius2"] > 0) & (sites["count"] > SPAN_POINTS)
        finest = np.where(established, GRAIN_RADII * cells["radius2"], np.inf)
        sites["grain2"] = np.minimum(sites["grain2"], finest)
    level = max(LEVEL_POINTS * unit_weight.sum(), 0 if few else LEVEL_CELLS * weights.sum()) / n
    _measure(sites, near, near2, float(level))
    evenness = 0.0 if few else _evenness(sites, near2)
    dispersion = (RANDOM_EVENNESS / max(evenness, RANDOM_EVENNESS)) ** 2
    sites["noise"] = dispersion * unit_weight + LUMPINESS * (weights - unit_weight)
    renewals = float(table.state["next_id"][0]) / n
    values, points, sums = map(np.zeros, [(3, n), (3, len(table.gain)), (4, 8, 2)])
    known = sites, near, near2, table.centers, table.gain, dispersion, renewals
    return Landscape(*known, np.zeros((2, n), np.int64), values, points, sums)


@inlined
def distance2(land: Landscape, x: Floats, i: int) -> float:
    """The squared distance from a point to the centre of cell `i`."""
    return squared_distance(x, land.centers[i], land.gain, 0, 0.0, np.inf)


@lean_kernel
def _measure(sites: Records, near: Ints, near2: Floats, level: float) -> None:
    """Fill in the sites' lengths."""
    for i in range(len(sites)):
        site, row, row2 = sites[i], near[i], near2[i]
        site.span2 = _mean_square(sites, row, row2, SPAN_POINTS, True) + site.grain2
        floor = site.grain2 / SPAN_POINTS + TINY
        site.level = 0.5 * math.log(_mean_square(sites, row, row2, level, False) + floor)
        site.broad = 0.5 * math.log(_mean_square(sites, row, row2, 2 * level, False) + floor)
        site.fine = 0.5 * math.log(_mean_square(sites, row, row2, level / 2, False) + floor)
        site.thinness = _thinness(sites, row, row2)


@lean_kernel
def _evenness(sites: Records, near2: Floats) -> float:
    """The mean volume within a point's first neighbour, as a share of that within its fourth.

    It is a quarter for random points, and more for a grid or for points placed by hand. The
    dimension at this scale comes from the fourth and twelfth neighbours.
    """
    growth = even = total = 0.0
    for i in range(len(sites)):
        growth += min(math.log((near2[i, 12] + TINY) / (near2[i, 4] + TINY)), 4.0)
        total += sites[i].count
    power = 1.187 * len(sites) / (growth + TINY)  # 1/4 + ... + 1/11 is the mean log volume ratio
    for i in range(len(sites)):
        if sites[i].count < 1.01:  # otherwise it took in a point, which was not evenly spaced
            even += (near2[i, 1] / (near2[i, 4] + TINY)) ** power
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
