"""A coarse copy of the micro-clusters, without the places where points have seldom been."""

import numpy as np

from stream_algos.cluster_features import CFTable, size, weights_now
from stream_algos.kernels.jit import lean_kernel
from stream_algos.kernels.search import scan_head, squared_distance
from stream_algos.validation import Floats, Ints

GROUPS, GROUPS_ON_A_LINE = 256, 16
POINTS_PER_GROUP = 4
"""On average, at least. A mean of a few points says better what is expected than one point does."""
LEAST_WEIGHT = 5.0
"""A lighter group is left out, unless it has half the mean weight."""
RESOLUTION = 0.001


def condense(table: CFTable) -> tuple[Floats, Floats, Floats]:
    """Pool cells, of which there is at least one. Returns centres, variances and weights."""
    n, weights = size(table), weights_now(table)
    points = min(max(weights.sum(), n), table.state["seen"][0])  # weights may be in any unit
    most = GROUPS if len(table.gain) > 1 else GROUPS_ON_A_LINE
    count = int(min(max(points // POINTS_PER_GROUP, 1), most))
    groups = np.zeros(n, np.int64)
    count = _group(table, weights, count, groups, np.full(n, np.inf), np.empty(n))
    centers, variances = np.zeros((2, count, len(table.gain)))
    totals = np.zeros(count)
    _pool(table, weights, groups, centers, variances, totals)
    kept = totals >= min(LEAST_WEIGHT, totals.mean() / 2)
    return centers[kept], variances[kept], totals[kept]


def resolution(centers: Floats, variances: Floats, weights: Floats) -> Floats:
    """The least squared offset that means anything in each feature of these groups.

    It is the variance within a typical group. Whole numbers often have none, and get RESOLUTION of
    their whole variance. No wild tenth of the points inflates either.
    """
    median = _quantiles(centers, weights, 0.5)
    squares = (centers - median) ** 2 + variances
    rounding = (1e-10 * median) ** 2 + 1e-100
    whole = _quantiles(squares, weights, 0.9) / 2.7  # that quantile of a squared normal deviate
    whole = np.where(whole > rounding, whole, np.average(squares, 0, weights / weights.sum()))
    within = _quantiles(variances, weights, 0.5)
    return np.asarray(np.where(within > rounding, within, RESOLUTION * whole) + rounding)


def _quantiles(values: Floats, weights: Floats, share: float) -> Floats:
    order, columns = np.argsort(values, axis=0, kind="stable"), np.arange(values.shape[1])
    below = np.cumsum(weights[order], axis=0)
    return np.asarray(values[order[(below >= share * below[-1]).argmax(axis=0), columns], columns])


@lean_kernel
def _group(
    table: CFTable, weights: Floats, most: int, groups: Ints, least2: Floats, bounds: Floats
) -> int:
    """Put each cell with its nearest seed. The next seed has the most weight * distance^2."""
    seed, width = 0, len(table.head)
    for i in range(len(weights)):
        seed = i if weights[i] > weights[seed] else seed
    for group in range(most):
        center, worst = table.centers[seed], 0.0
        scan_head(table, center, width, 0, bounds, 0)
        for i in range(len(weights)):
            if bounds[i] < least2[i]:
                distance2 = squared_distance(
                    center, table.centers[i], table.gain, width, bounds[i], least2[i]
                )
                if distance2 < least2[i]:
                    groups[i], least2[i] = group, distance2
            if weights[i] * least2[i] > worst:
                seed, worst = i, weights[i] * least2[i]
        if worst == 0:
            return group + 1
    return most


@lean_kernel
def _pool(
    table: CFTable,
    weights: Floats,
    groups: Ints,
    centers: Floats,
    variances: Floats,
    totals: Floats,
) -> None:
    for i, group in enumerate(groups):
        total = totals[group] + weights[i]
        share, rest = weights[i] / total, totals[group] / total
        totals[group] = total
        for j in range(centers.shape[1]):
            step = table.centers[i, j] - centers[group, j]
            centers[group, j] += share * step
            variances[group, j] = rest * (variances[group, j] + share * step * step)
            variances[group, j] += share * table.variances[i, j]
