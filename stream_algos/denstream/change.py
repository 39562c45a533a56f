"""Whether the clusters have changed since the last refresh, which is far quicker to tell than how.

A new micro-cluster takes the cluster of its neighbour, or is noise. Under those labels a cluster
that moves, splits or fades has another centre, radius or weight, and a new one adds to the noise.
"""

import math

import numpy as np

from stream_algos.cluster_features import LIGHTEST, CFTable, weights_now
from stream_algos.denstream.macro import Summary
from stream_algos.kernels.jit import lean_kernel
from stream_algos.kernels.order import stable_order
from stream_algos.kernels.pooling import Pooled, pool
from stream_algos.kernels.search import squared_distance
from stream_algos.validation import Floats, Ints

SLIGHT = 0.1
"""A cluster may always change by this share of its radius or weight."""
CHANCE = 10.0
"""By chance the squares of those shares sum to about 2 / points, and seldom to this / points."""
TOGETHER = 2.0
"""All weights may change together by this factor."""
NOISE_ERRORS = 3.0
"""The noise may grow by this many standard errors."""
PROBES = 128
"""Its densest place is sought about this many of its micro-clusters, the heaviest."""

Noise = tuple[float, float]
"""The weight of all the noise, and the most of it that lies within the usual reach of one place."""


def noise_of(table: CFTable, weights: Floats) -> Noise:
    """Measure the noise, given each cell's weight."""
    strays = (table.cells["cluster"][: len(weights)] < 0).nonzero()[0]
    return _noise(table, weights, strays, strays[stable_order(weights[strays])[-PROBES:]])


def has_changed(table: CFTable, before: Summary, noise: Noise, points: int, mu: float) -> bool:
    """Compare with the clusters and the noise of a refresh. `points` came since the last look."""
    weights = weights_now(table)
    cells, unit = table.cells[: len(weights)], weights.sum() / points
    growth = weights.sum() / (before.weights.sum() + noise[0] + LIGHTEST)
    growth = min(max(growth, 1 / TOGETHER), TOGETHER)
    for now, then in zip(noise_of(table, weights), noise, strict=True):
        if now > growth * then + max(NOISE_ERRORS * math.sqrt(unit * growth * then), mu / 2):
            return True
    groups = before.ids.searchsorted(cells["cluster"], "right") - 1
    radii2 = cells["radius2"].copy()
    pooled = pool(table.centers, table.gain, radii2, weights, groups, len(before.ids))
    return _differs(pooled, before, table.gain, growth, unit, mu)


@lean_kernel
def _noise(table: CFTable, weights: Floats, strays: Ints, probes: Ints) -> Noise:
    cells, reach2, clustered = table.cells, 0.0, LIGHTEST
    for i, weight in enumerate(weights):
        if cells[i].cluster >= 0:
            reach2, clustered = reach2 + weight * min(cells[i].reach2, 1e200), clustered + weight
    reach2, total, most = reach2 / clustered, 0.0, 0.0
    for i in probes:
        center, near = table.centers[i], 0.0
        for j in strays:
            apart2 = cells[i].radius2 + cells[j].radius2
            apart2 = squared_distance(center, table.centers[j], table.gain, 0, apart2, reach2)
            near += weights[j] * (apart2 <= reach2)
        most = max(most, near)
    for i in strays:
        total += weights[i]
    return total, most


@lean_kernel
def _differs(
    now: Pooled, before: Summary, gain: Floats, growth: float, unit: float, mu: float
) -> bool:
    """`unit` is the weight that one point at each look comes to."""
    for k, radius in enumerate(before.radii):
        weight, radius2 = now.weights[k], now.radii2[k]
        if weight < mu:
            return True
        shift2 = squared_distance(now.means[k], before.means[k], gain, 0, 0.0, np.inf)
        # With more features a radius varies less by chance, and a split changes it less.
        widening2 = len(gain) * (math.sqrt(radius2) - radius) ** 2
        change2 = 2 * (shift2 + widening2) / (radius2 + radius**2 + 1e-300)
        change2 += math.log(weight / (growth * before.weights[k])) ** 2
        if change2 > SLIGHT**2 + CHANCE * unit / weight:
            return True
    return False
