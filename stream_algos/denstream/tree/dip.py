"""A test for a dip in density on the line between the means of two sets of nodes.

Mass is counted under a Gaussian kernel at each mean and at three places between. The line is fixed
by all the points, so it shows far shallower dips than a search among places could, and it does so
in any dimension.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_algos.denstream.tree.graph import TINY
from stream_algos.denstream.tree.nodes import Nodes
from stream_algos.kernels.cholesky import add_outer, factorise, solve
from stream_algos.kernels.jit import inlined, inner
from stream_algos.kernels.search import squared_distance
from stream_algos.validation import Floats, Ints

PLACES = (0.0, 1.0, 0.4, 0.5, 0.6)
"""Along the line: the two means, then where a dip is sought."""
MOST_WHITENED = 40
"""With more features than this, a covariance costs too much and is known too badly."""
BULGE = -1.5
"""The least result."""


class Patch(NamedTuple):
    """Working space for a copy of up to n nodes: those of one side, then those of the other."""

    points: Floats  # (n, d)
    values: Floats  # (5, n): mass, squared radius, and what `dip` works out
    anchors: Floats  # (2, d): the two means
    factor: Floats  # (d, d), or empty: a covariance and then its Cholesky factor
    counts: Floats  # (2, len(PLACES))


def new_patch(n: int, d: int) -> Patch:
    """Working space for any test among n nodes."""
    factor = np.empty((d, d) if 1 < d <= MOST_WHITENED else (0, 0))
    return Patch(np.empty((n, d)), np.empty((5, n)), np.empty((2, d)), factor, np.empty((2, 5)))


@inner
def dip(
    nodes: Nodes,
    first: Ints,
    second: Ints,
    contact: Floats,
    whiten: bool,
    dimension: float,
    slab: float,
    patch: Patch,
) -> tuple[float, float]:
    """By how many standard errors the mass between two sides is less than at both their means.

    The way between is straight, or through `contact` where that is denser, as on an arc. With
    `whiten`, a node's place along the line is given by Fisher's discriminant.

    Also returns the sides' variance along the line over that across it, which is high for a band.
    """
    split, count = len(first), len(first) + len(second)
    mass, radius2, along, off2, aside2 = (
        patch.values[0], patch.values[1], patch.values[2], patch.values[3], patch.values[4]
    )  # fmt: skip
    totals = _gather(nodes, first, 0, 0, patch), _gather(nodes, second, split, 1, patch)
    start, end = patch.anchors[0], patch.anchors[1]
    length2 = squared_distance(start, end, nodes.ones, 0, TINY, np.inf)
    contact_at = _project(nodes, patch, contact, length2)[0]
    lengthwise = across = TINY
    for x in range(count):
        along[x], off2[x] = _project(nodes, patch, patch.points[x], length2)
        beside2 = squared_distance(patch.points[x], contact, nodes.ones, 0, 0.0, np.inf) / length2
        aside2[x] = max(beside2 - (along[x] - contact_at) ** 2, 0.0)
        side = int(x >= split)
        lengthwise += mass[x] / totals[side] * (along[x] - side) ** 2
        across += mass[x] / totals[side] * off2[x]
    whiten = whiten and len(patch.factor) > 0 and _whiten(patch, split, count, totals)
    white2 = squared_distance(start, end, nodes.ones, 0, TINY, np.inf)
    low = high = 0.0
    for x in range(count):
        side = int(x >= split)
        at, off = _project(nodes, patch, patch.points[x], white2) if whiten else (along[x], off2[x])
        # A node draws its side's mean towards itself, which in many dimensions alone makes a dip.
        share = mass[x] / totals[side]
        own = min(share / max(1 - share, 0.1) * (off + (at - side) ** 2), 0.5)
        along[x] = at - own if side else at + own
        low, high = low + (1 - side) * share * along[x], high + side * share * along[x]

    span, counts, slab2 = max(high - low, 1e-3), patch.counts, slab**2
    sideways = 8 * slab2 * max(dimension - 1, 1.0)
    variance = 0.0
    counts[:] = 0.0
    for x in range(count):
        extent2, at = min(radius2[x] / length2, 1e100), (along[x] - low) / span
        width2 = slab2 + extent2 / dimension / span**2
        height = math.sqrt(slab2 / width2)
        on_line = height * math.exp(-min(off2[x] / sideways, 50.0))
        beside = height * math.exp(-min(aside2[x] / sideways, 50.0))
        for p, place in enumerate(PLACES):
            kernel = math.exp(-min((at - place) ** 2 / (2 * width2), 50.0))
            counts[0, p] += mass[x] * kernel * on_line
            counts[1, p] += mass[x] * kernel * beside
            if p < 2:
                variance += mass[x] * (kernel * on_line) ** 2
    peak, valley = min(counts[0, 0], counts[0, 1]), np.inf
    for p in range(2, len(PLACES)):
        valley = min(valley, max(counts[0, p], counts[1, p]))
    # The root of a count has the same variance whatever its mean.
    error2 = variance / (counts[0, 0] + counts[0, 1] + TINY) / 2 + TINY
    depth = (math.sqrt(peak) - math.sqrt(valley)) / math.sqrt(error2)
    if lengthwise > 1:  # sides that wind round each other have no middle, and are not end to end
        return max(depth, 0.0), 1.0
    return max(depth, BULGE), lengthwise / across


@inner
def _gather(nodes: Nodes, members: Ints, offset: int, side: int, patch: Patch) -> float:
    """Copy a side into the patch, set its mean, and return its mass."""
    total, mean = 0.0, patch.anchors[side]
    mean[:] = 0.0
    for x, i in enumerate(members):
        node, center, point = nodes.info[i], nodes.centers[i], patch.points[offset + x]
        patch.values[0, offset + x], patch.values[1, offset + x] = node.mass, node.radius2
        total += node.mass
        share = node.mass / total
        for j in range(len(mean)):
            point[j] = center[j]
            mean[j] += share * (center[j] - mean[j])
    return total


@inlined
def _project(nodes: Nodes, patch: Patch, x: Floats, length2: float) -> tuple[float, float]:
    """Where `x` lies along the line, and its squared distance from it, if the line is 1 long."""
    from_start = squared_distance(x, patch.anchors[0], nodes.ones, 0, 0.0, np.inf)
    from_end = squared_distance(x, patch.anchors[1], nodes.ones, 0, 0.0, np.inf)
    from_start, from_end = min(from_start / length2, 1e100), min(from_end / length2, 1e100)
    along = (from_start - from_end + 1) / 2
    return along, max(from_start - along * along, 0.0)


@inner
def _whiten(patch: Patch, split: int, count: int, totals: tuple[float, float]) -> bool:
    """Map the patch by the inverse Cholesky factor of its covariance, shrunk towards a sphere."""
    factor, d, trace, own = patch.factor, len(patch.factor), 0.0, 0.0
    factor[:] = 0.0
    for x in range(count):
        side = int(x >= split)
        point, mean, share = patch.points[x], patch.anchors[side], patch.values[0, x] / totals[side]
        own += share * patch.values[1, x]
        trace += add_outer(factor, point, mean, share)
    sphere = (own + (trace + own) * (0.1 + 3 * d / min(split, count - split))) / d
    if sphere < 1e-200:
        return False
    factorise(factor, sphere)
    for x in range(-2, count):
        solve(factor, patch.points[x] if x >= 0 else patch.anchors[x])
    return True
