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
from stream_algos.kernels.blocks import falling
from stream_algos.kernels.cholesky import add_outers, factorise, solve
from stream_algos.kernels.jit import inlined, inner
from stream_algos.kernels.search import squared_distance
from stream_algos.kernels.simd import LANES, aligned_zeros, load_row, store, sum_lanes
from stream_algos.validation import Floats, Ints

PLACES = (0.0, 1.0, 0.4, 0.5, 0.6)
"""Along the line: the two means, then where a dip is sought."""
MOST_WHITENED = 40
"""With more features than this, a covariance costs too much and is known too badly."""
BULGE = -1.5
"""The least result."""

# The rows of Patch.values. Lengths are in units of the line.
_MASS, _SHARE, _EXTENT2, _ALONG, _OWN2, _OFF2, _ASIDE2 = range(7)


class Patch(NamedTuple):
    """Working space for up to n nodes: those of one side, then those of the other."""

    values: Floats  # (7, more than n); the lanes beyond the last node have no mass or share
    anchors: Floats  # (2, d): the two means
    steps: Floats  # (blocks, d, LANES), or empty: from each node's mean, and last the line itself
    factor: Floats  # (d, d), or empty: a covariance and then its Cholesky factor
    counts: Floats  # (2, len(PLACES))


def new_patch(n: int, d: int) -> Patch:
    """Working space for any test among n nodes."""
    blocks, whitened = n // LANES + 1, d if 1 < d <= MOST_WHITENED else 0
    values, steps = aligned_zeros((7, blocks * LANES)), aligned_zeros((blocks, whitened, LANES))
    return Patch(values, np.empty((2, d)), steps, np.empty((whitened, whitened)), np.empty((2, 5)))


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
    split, count, values = len(first), len(first) + len(second), patch.values
    lengthwise, across = _lay_out(nodes, first, second, contact, patch)
    if whiten and len(patch.factor):
        _whiten(nodes, first, second, patch)
    low = high = 0.0
    for x in range(count):
        # A node draws its side's mean towards itself, which in many dimensions alone makes a dip.
        share = values[_SHARE, x]
        own = min(share / max(1 - share, 0.1) * values[_OWN2, x], 0.5)
        values[_ALONG, x] += own if x < split else -own
        low += share * values[_ALONG, x] * (x < split)
        high += share * values[_ALONG, x] * (x >= split)
    variance, counts = (
        _count(count, low, max(high - low, 1e-3), dimension, slab, patch),
        patch.counts,
    )
    peak, valley = min(counts[0, 0], counts[0, 1]), np.inf
    for p in range(2, len(PLACES)):
        valley = min(valley, max(counts[0, p], counts[1, p]))
    # The root of a count has the same variance whatever its mean.
    error2 = variance / (counts[0, 0] + counts[0, 1] + TINY) / 2 + TINY
    depth = (math.sqrt(peak) - math.sqrt(valley)) / math.sqrt(error2)
    if lengthwise > 1:  # sides that wind round each other have no middle, and are not end to end
        return max(depth, 0.0), 1.0
    return max(depth, BULGE), lengthwise / across


@inlined
def _lay_out(
    nodes: Nodes, first: Ints, second: Ints, contact: Floats, patch: Patch
) -> tuple[float, float]:
    """Fill the patch. Returns the variances along the line and across it."""
    values, start, end = patch.values, patch.anchors[0], patch.anchors[1]
    totals = _mean(nodes, first, start), _mean(nodes, second, end)
    length2 = squared_distance(start, end, nodes.ones, 0, TINY, np.inf)
    contact_at = _place(
        _apart(nodes, contact, start, length2), _apart(nodes, contact, end, length2)
    )
    lengthwise = across = TINY
    x = 0
    for side, members in enumerate((first, second)):
        for i in members:
            node, center = nodes.info[i], nodes.centers[i]
            ends2 = _apart(nodes, center, start, length2), _apart(nodes, center, end, length2)
            along, share = _place(*ends2), node.mass / totals[side]
            off2 = max(ends2[0] - along * along, 0.0)
            aside2 = max(_apart(nodes, center, contact, length2) - (along - contact_at) ** 2, 0.0)
            values[_MASS, x], values[_SHARE, x] = node.mass, share
            values[_EXTENT2, x] = min(node.radius2 / length2, 1e100)
            values[_ALONG, x], values[_OWN2, x] = along, off2 + (along - side) ** 2
            values[_OFF2, x], values[_ASIDE2, x] = off2, aside2
            lengthwise += share * (along - side) ** 2
            across += share * off2
            x += 1
    values[_MASS, x : x - x % LANES + LANES] = values[_SHARE, x : x - x % LANES + LANES] = 0.0
    return lengthwise, across


@inlined
def _mean(nodes: Nodes, members: Ints, mean: Floats) -> float:
    """Set the mean of some nodes, and return their mass."""
    total = 0.0
    mean[:] = 0.0
    for i in members:
        total += nodes.info[i].mass
        share, center = nodes.info[i].mass / total, nodes.centers[i]
        for j in range(len(mean)):
            mean[j] += share * (center[j] - mean[j])
    return total


@inlined
def _apart(nodes: Nodes, a: Floats, b: Floats, length2: float) -> float:
    return min(squared_distance(a, b, nodes.ones, 0, 0.0, np.inf) / length2, 1e100)


@inlined
def _place(from_start2: float, from_end2: float) -> float:
    """Where a point lies along a line that is 1 long."""
    return (from_start2 - from_end2 + 1) / 2


@inner
def _whiten(nodes: Nodes, first: Ints, second: Ints, patch: Patch) -> None:
    """Measure along the line again, by the sides' covariance shrunk towards a sphere."""
    values, steps, factor, d = patch.values, patch.steps, patch.factor, len(patch.factor)
    x, own, trace = 0, 0.0, 0.0
    for side, members in enumerate((first, second)):
        for i in members:
            own += values[_SHARE, x] * nodes.info[i].radius2
            _set_step(steps, x, nodes.centers[i], patch.anchors[side])
            x += 1
    count, blocks = x, x // LANES + 1
    _set_step(steps, count, patch.anchors[1], patch.anchors[0])
    steps[blocks - 1, :, count % LANES + 1 :] = factor[:] = 0.0
    for b in range(blocks):
        trace = add_outers(factor, steps[b], values[_SHARE, b * LANES :])
    sphere = (own + (trace + own) * (0.1 + 3 * d / min(len(first), len(second)))) / d
    if sphere < 1e-200:
        return
    factorise(factor, sphere)
    for b in range(blocks):
        solve(factor, steps[b])
    line, white2 = steps[blocks - 1, :, count % LANES], TINY
    for value in line:
        white2 += value * value
    for b in range(blocks):
        step = load_row(steps[b], 0)
        along, own2 = step * line[0], step * step
        for j in range(1, d):
            step = load_row(steps[b], j)
            along, own2 = along + step * line[j], own2 + step * step
        store(values[_ALONG], b * LANES, count, along)
        store(values[_OWN2], b * LANES, count, own2)
    for x in range(count):
        values[_ALONG, x] = min(max(values[_ALONG, x] / white2, -1e50), 1e50) + (x >= len(first))
        values[_OWN2, x] = min(values[_OWN2, x] / white2, 1e100)


@inlined
def _set_step(steps: Floats, x: int, to: Floats, origin: Floats) -> None:
    block, lane = steps[x // LANES], x % LANES
    for j in range(len(to)):
        block[j, lane] = to[j] - origin[j]


@inlined
def _count(
    count: int, low: float, span: float, dimension: float, slab: float, patch: Patch
) -> float:
    """Count the mass at each place, on the line and beside it. Returns the means' variance."""
    values, counts, variance = patch.values, patch.counts, 0.0
    sideways = 1 / (8 * slab**2 * max(dimension - 1, 1.0))
    counts[:] = 0.0
    for x in range(count):  # each node widens its kernel, which keeps its area
        values[_EXTENT2, x] = slab / math.sqrt(
            slab**2 + values[_EXTENT2, x] / (dimension * span**2)
        )
    for b in range(-(-count // LANES)):
        mass, height = load_row(values[_MASS], b), load_row(values[_EXTENT2], b)
        on_line = height * falling(load_row(values[_OFF2], b) * sideways)
        beside = height * falling(load_row(values[_ASIDE2], b) * sideways)
        at, rate = (
            (load_row(values[_ALONG], b) - low) * (1 / span),
            height * height * (0.5 / slab**2),
        )
        for p, place in enumerate(PLACES):
            kernel = falling((at - place) * (at - place) * rate)
            counted = mass * kernel * on_line
            counts[0, p] += sum_lanes(counted)
            if p < 2:
                variance += sum_lanes(counted * kernel * on_line)
            else:
                counts[1, p] += sum_lanes(mass * kernel * beside)
    return variance
