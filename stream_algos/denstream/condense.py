"""A coarse copy of the micro-clusters, without the places where points have seldom been."""

import math

import numpy as np

from stream_algos.cluster_features import CFTable, pool, weights_now
from stream_algos.kernels.codes import errors_of, estimate
from stream_algos.kernels.heads import LEAST_SLACK, STRETCH, Singles, scan_heads
from stream_algos.kernels.jit import inlined, inner, lean_kernel
from stream_algos.kernels.order import keyed, place_of
from stream_algos.kernels.quantile import weighted_quantile
from stream_algos.kernels.search import squared_distance
from stream_algos.kernels.simd import LANES, below, first_bit, load
from stream_algos.validation import Floats, Ints

GROUPS, GROUPS_ON_A_LINE = 256, 16
POINTS_PER_GROUP = 4
"""On average, at least. A mean of a few points says better what is expected than one point does."""
LEAST_WEIGHT = 5.0
"""A lighter group is left out, unless it has half the mean weight."""
RESOLUTION = 0.001


def condense(table: CFTable) -> tuple[Floats, Floats]:
    """Pool cells, of which there is at least one. Returns centres, and each feature's resolution.

    That is the least squared offset that means anything: the variance within a typical group. Whole
    numbers often have none, and get RESOLUTION of their whole variance. No wild tenth of the points
    inflates either.
    """
    weights, d = weights_now(table), len(table.gain)
    most = min(GROUPS if d > 1 else GROUPS_ON_A_LINE, len(weights))
    moments, floors, work = np.zeros((2, most, d)), np.empty(d), np.empty((3, len(weights)))
    count = _condense(table, weights, np.zeros(len(weights), np.int64), moments, floors, work)
    return moments[0, :count].copy(), floors


@lean_kernel
def _condense(
    table: CFTable, weights: Floats, groups: Ints, moments: Floats, floors: Floats, work: Floats
) -> int:
    """Leave the groups' centres and variances first in `moments`, and return their number."""
    points = min(max(_sum(weights), len(weights)), table.state[0].seen)  # weights are in any unit
    most = int(min(max(points // POINTS_PER_GROUP, 1), moments.shape[1]))
    count = _group(table, weights, most, groups, work)
    centers, variances, totals = moments[0], moments[1], work[2, :count]
    totals[:] = 0.0
    for i, group in enumerate(groups):
        total = totals[group] + weights[i]
        share, variance = weights[i] / total, variances[group]
        pool(centers[group], variance, table.centers[i], share, totals[group] / total)
        for j in range(len(variance)):
            variance[j] += share * table.variances[i, j]
        totals[group] = total
    least, kept = min(LEAST_WEIGHT, _sum(totals) / count / 2), 0
    for group in range(count):
        if totals[group] >= least:
            for j in range(len(floors)):
                centers[kept, j], variances[kept, j] = centers[group, j], variances[group, j]
            totals[kept], kept = totals[group], kept + 1
    for j in range(len(floors)):
        floors[j] = _resolution(centers[:kept, j], variances[:kept, j], totals[:kept], work)
    return kept


@inlined
def _sum(values: Floats) -> float:
    total = 0.0
    for value in values:
        total += value
    return total


@inner
def _group(table: CFTable, weights: Floats, most: int, groups: Ints, work: Floats) -> int:
    """Put each cell with its nearest seed. The next seed has the most weight * distance^2."""
    n, least2, singles = len(weights), work[0], work[1].view(np.float32)
    bounds, limits = singles[:n], singles[n:]
    least2[:] = 1.0
    seed = _heaviest(weights, least2)
    least2[:] = limits[:] = np.inf
    for group in range(most):
        center, slack = table.centers[seed], LEAST_SLACK
        if table.codes.shape[1]:
            _bound_by_codes(table, seed, work[2:], bounds)
        else:
            slack = scan_heads(table.heads, center, table.gain, 0, n, bounds, group)
        for first in range(0, n, LANES):
            hits = below(load(bounds, first, n) - load(limits, first, n), slack)
            while hits:
                i = np.uint64(first + first_bit(hits))
                hits &= hits - 1
                cell = table.centers[i]
                distance2 = squared_distance(center, cell, table.gain, 0, 0.0, least2[i])
                groups[i] += (group - groups[i]) * (distance2 < least2[i])
                least2[i] = min(least2[i], distance2)
                limits[i] = STRETCH * least2[i]
        seed = _heaviest(weights, least2)
        if least2[seed] == 0:
            return group + 1
    return most


@inlined
def _bound_by_codes(table: CFTable, seed: int, estimates: Floats, out: Singles) -> None:
    """Give each cell no more than about its squared distance to the seed."""
    point, errors = table.centers[seed : seed + 1], errors_of(table.codes)
    error = estimate(table.codes, 0, len(out), point, table.gain, estimates)
    for i in range(len(out)):
        least = math.sqrt(max(estimates[0, i], 0.0)) - error - errors[i]
        out[i] = min(max(least, 0.0), 1e18) ** 2


@inlined
def _heaviest(weights: Floats, lengths2: Floats) -> int:
    """The first place with the greatest product."""
    best = 0
    for i in range(len(weights)):
        best = max(best, keyed(weights[i] * lengths2[i], i))
    return place_of(best)


@inner
def _resolution(centers: Floats, variances: Floats, weights: Floats, work: Floats) -> float:
    """That of one feature. The first two rows of `work` are overwritten."""
    values, spare, total = work[0, : len(weights)], work[1], _sum(weights)
    for i in range(len(values)):
        values[i] = centers[i]
    median = weighted_quantile(values, weights, total / 2, spare)
    for i in range(len(values)):
        values[i] = variances[i]
    within = weighted_quantile(values, weights, total / 2, spare)
    rounding, mean = (1e-10 * median) ** 2 + 1e-100, 0.0
    if within > rounding:
        return within + rounding
    for i in range(len(values)):
        values[i] = (centers[i] - median) ** 2 + variances[i]
        mean += weights[i] / total * values[i]
    whole = weighted_quantile(values, weights, 0.9 * total, spare) / 2.7  # as of a normal deviate
    return RESOLUTION * (whole if whole > rounding else mean) + rounding
