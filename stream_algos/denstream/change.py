"""Whether the clusters have changed since the last refresh, which is far quicker to tell than how.

A new micro-cluster takes the cluster of its neighbour, or is noise. Under those labels a cluster
that moves, splits or fades has another centre, radius or weight, and a new one adds to the noise.
"""

import math

import numpy as np

from stream_algos.cluster_features import CFTable, weights_now
from stream_algos.denstream.macro import Summary
from stream_algos.kernels.jit import lean_kernel
from stream_algos.kernels.pooling import Pooled, pool
from stream_algos.kernels.search import squared_distance
from stream_algos.validation import Floats

SLIGHT = 0.1
"""A cluster may always change by this share of its radius or weight."""
CHANCE = 10.0
"""By chance the squares of those shares sum to about 2 / points, and seldom to this / points."""
NOISE_ERRORS = 3.0
"""The noise may grow by this many standard errors."""


def has_changed(table: CFTable, before: Summary, noise: float, points: int, mu: float) -> bool:
    """Compare with the clusters and the weight of noise at a refresh. A half-life has `points`."""
    weights = weights_now(table)
    cells = table.cells[: len(weights)]
    groups = before.ids.searchsorted(cells["cluster"], "right")  # noise is group 0
    radii2, count = cells["radius2"].copy(), len(before.ids) + 1
    now = pool(table.centers, table.gain, radii2, weights, groups, count)
    return _differs(now, before, table.gain, noise, weights.sum() / points, mu)


@lean_kernel
def _differs(
    now: Pooled, before: Summary, gain: Floats, noise: float, unit: float, mu: float
) -> bool:
    """`unit` is the weight that one point in each half-life comes to."""
    if now.weights[0] > noise + max(NOISE_ERRORS * math.sqrt(unit * noise), mu / 2):
        return True
    for k, radius in enumerate(before.radii):
        weight = now.weights[k + 1]
        if weight < mu:
            return True
        shift2 = squared_distance(now.means[k + 1], before.means[k], gain, 0, 0.0, np.inf)
        radius2 = now.radii2[k + 1]
        change2 = 2 * (shift2 + (math.sqrt(radius2) - radius) ** 2) / (radius2 + radius**2 + 1e-300)
        change2 += math.log(weight / before.weights[k]) ** 2
        if change2 > SLIGHT**2 + CHANCE * unit / weight:
            return True
    return False
