"""Micro-clusters as the tree sees them: places, and how many independent points each is worth."""

import math
from typing import NamedTuple

import numpy as np

from stream_algos.cluster_features import LIGHTEST, CFTable, Records, fading, size, weights_now
from stream_algos.denstream.tree.trails import forget_trails
from stream_algos.kernels.jit import inner, lean_kernel
from stream_algos.kernels.order import distinct
from stream_algos.kernels.random import uniform
from stream_algos.validation import Floats, Ints

NODE = np.dtype(
    [
        ("mass", "f8"),  # in independent, unfaded points
        ("weight", "f8"),
        ("repeated", "?"),  # one value, which recurs often enough to be a cluster
        ("radius2", "f8"),
        ("stretch2", "f8"),  # the most that a squared length here is in the table's space
        ("age", "f8"),  # the mean of its points
        ("before", "i8"),  # its cluster at the last refresh
        ("share", "f8"),  # of that cluster's mass
    ],
    align=True,
)

SMALLEST = 5.0
"""A group of less mass is evidence of nothing."""
FEW_PLACES, FEW_POINTS = 16, 64
"""Among fewer distinct points than the first, copies count in full, and then up to the second."""
HEAVIEST = 30
"""A node counts for this many average ones at most: more are copies that it holds among others."""
FEW_FEATURES = 16
"""With more features, rounding one of them leaves no ridges."""
WILD = 10.0
"""Values this many standard deviations from the median have no part in judging skew."""


class Nodes(NamedTuple):
    """n nodes in a space of d features, in which distances are plain Euclidean ones."""

    info: Records  # (n,) of NODE
    centers: Floats  # (n, d)
    ones: Floats  # (d,): the gain
    renewals: float  # how many times over fading has replaced the points


def nodes_of(table: CFTable, mu: float, standardised: bool, motion: float) -> Nodes:
    """Scale the micro-clusters, spread rounded values, and take the logarithm of skewed ones."""
    n, state = size(table), table.state[0]
    cells, info, weights = table.cells[:n], np.zeros(n, NODE), weights_now(table)
    units = np.minimum(np.maximum(cells["unit_weight"] * fading(table), LIGHTEST), weights)
    usual = float(np.sort(units)[3 * (n - 1) // 4])
    mass = weights / np.maximum(units, usual)  # faded points count less, and copies once
    ages, renewals = state["clock"] - cells["arrived"], 1.0
    clusters, which = distinct(cells["cluster"])
    if ages.max() * state["rate"] > 1:
        if np.count_nonzero(clusters >= 0) > 1:  # a first split has a stricter test of its own
            renewals = max(float(state["seen"] / mass.sum()), 1.0)
        forget_trails(table, which, ages * state["rate"], mass, motion)
    if n < FEW_PLACES:
        mass = weights * max(SMALLEST / mu, 1)
    else:
        mass = np.minimum(mass, HEAVIEST * mass.sum() / n)
        mass *= min(max(FEW_POINTS / mass.sum(), 1), max(usual, 1))
    info["mass"], info["weight"], info["repeated"] = mass, weights, units >= mu * max(usual, 1)
    info["before"], info["radius2"], info["stretch2"] = cells["cluster"], cells["radius2"], 1
    info["share"] = (cells["cluster"] >= 0) * mass / np.bincount(which, mass)[which]
    info["age"] = ages

    centers = table.centers[:n] * table.gain
    if standardised or centers.shape[1] <= FEW_FEATURES:
        variances, sample = table.variances[:n] * table.gain**2, centers[by_mass(mass, 256)]
        if centers.shape[1] <= FEW_FEATURES:
            steps = _rounding(centers, variances, sample, table.gain)
            _spread(centers, variances, steps, cells["id"].copy())
        if standardised:
            _unskew(centers, variances, np.sort(sample.T).copy(), info)
        info["radius2"] = variances.sum(axis=1)
    return Nodes(info, centers, np.ones(centers.shape[1]), renewals)


def by_mass(mass: Floats, count: int) -> Ints:
    """A systematic sample of nodes, each drawn in proportion to its mass."""
    totals = mass.cumsum()
    return np.asarray(totals.searchsorted(np.arange(0.5, count) / count * totals[-1]))


def _rounding(centers: Floats, variances: Floats, sample: Floats, units: Floats) -> Floats:
    """The step to which each feature seems rounded, or 0.

    A few values are categories, unless they are counts beside a feature that has many.
    """
    exact = np.where(variances == 0, centers, np.nan).T.copy()
    exact.sort()
    gaps, steps = exact[:, 1:] - exact[:, :-1], np.zeros(len(units))
    gaps.sort()  # those of values that are not exact come last
    _find_steps(gaps, sample.T.copy(), units, steps)
    return steps


@lean_kernel
def _find_steps(gaps: Floats, samples: Floats, units: Floats, steps: Floats) -> None:
    many, counts = False, 0  # the second has a bit for each feature
    for j, own in enumerate(gaps):
        spread, same, known = _deviation(samples[j], 0.0), 0, 0
        for gap in own:
            same, known = same + (gap <= 1e-9 * spread), known + (gap >= 0)
        wide = own[same:known]
        many |= len(own) - same >= FEW_PLACES
        if 1 < len(wide) < known / 2:
            step, rungs = wide[(len(wide) - 1) // 2], 0
            for gap in wide:
                rungs += abs(gap - step) < step / 20
            steps[j] = step if rungs >= 4 or 1.5 * step < spread else 0
            counts |= (abs(step / units[j] - 1) < 1e-6) << j
    for j in range(len(steps)):
        steps[j] = units[j] if many and counts >> j & 1 else steps[j]


@lean_kernel
def _spread(centers: Floats, variances: Floats, steps: Floats, ids: Ints) -> None:
    """Move each rounded value to a random place among those that round to it."""
    for i in range(len(centers)):
        for j in range(len(steps)):
            room2 = steps[j] ** 2 - 12 * variances[i, j]
            if room2 > 0:
                centers[i, j] += math.sqrt(room2) * (uniform(ids[i] * len(steps) + j) - 0.5)
                variances[i, j] += room2 / 6  # the true place and this one each vary by a twelfth


@lean_kernel
def _unskew(centers: Floats, variances: Floats, samples: Floats, info: Records) -> None:
    """Put skewed columns on a logarithmic scale, and all beyond two standard deviations.

    `samples` (d, m) is sorted. A column that is not negative becomes asinh(x / shift), with the
    shift that makes its 5th and 95th centiles symmetric, and keeps its spread.
    """
    for j, sample in enumerate(samples):
        median, first, stop = sample[len(sample) // 2], 0, len(sample)
        while sample[first] < median - WILD:
            first += 1
        while sample[stop - 1] > median + WILD:
            stop -= 1
        tame = sample[first:stop]
        low, high = tame[len(tame) // 20], tame[len(tame) * 19 // 20]
        shift, factor = 0.0, 1.0
        if low >= 0 and median > 1e-9 and high - median > 2 * (median - low):
            shift = max((median**2 - low * high) / (low + high - 2 * median), median / 4)
            factor = _deviation(tame, 0.0) / _deviation(tame, shift)
            median = factor * math.asinh(median / shift)
        for i in range(len(centers)):
            x, slope2 = centers[i, j], 1.0
            if shift:
                x, slope2 = factor * math.asinh(x / shift), factor**2 / (x * x + shift * shift)
            x = (x - median) / 2
            centers[i, j], slope2 = 2 * math.asinh(x), slope2 / (1 + x * x)
            variances[i, j] *= slope2
            info[i].stretch2 = min(max(info[i].stretch2, 1 / slope2), 1e100)


@inner
def _deviation(values: Floats, shift: float) -> float:
    """The standard deviation of the values, or given a shift, of asinh(values / shift)."""
    origin = values[len(values) // 2]
    origin, total, squares = math.asinh(origin / shift) if shift else origin, 0.0, 0.0
    for raw in values:
        step = (math.asinh(raw / shift) if shift else raw) - origin
        total, squares = total + step, squares + step * step
    return math.sqrt(max(squares / len(values) - (total / len(values)) ** 2, 0.0)) + 1e-300
