"""Fewer centres, by Ward's criterion."""

import numpy as np

from stream_algos.cluster_features import CFTable, fade_all, size, squared_radii, subset
from stream_algos.validation import Floats


def merge_down(table: CFTable, k: int) -> CFTable:
    """Merge centres until at most k are left. The heavier of each pair keeps its id.

    The pair that adds the least squared error goes first: |a - b|^2 / (1 / w_a + 1 / w_b).
    """
    fade_all(table)
    n = size(table)
    weights, centers, variances = table.cells["weight"][:n], table.centers[:n], table.variances
    alive = np.ones(n, bool)

    def costs_of(i: int) -> Floats:
        distances2 = (((centers - centers[i]) * table.gain) ** 2).sum(axis=1)
        others = alive & (np.arange(n) != i)
        return np.where(others, distances2 / (1 / weights + 1 / weights[i]), np.inf)

    costs = np.array([costs_of(i) for i in range(n)])
    for _ in range(n - k):
        kept, gone = sorted(divmod(int(costs.argmin()), n), key=lambda i: (-weights[i], i))
        weights[kept] += weights[gone]
        share, step = weights[gone] / weights[kept], centers[gone] - centers[kept]
        centers[kept] += share * step
        variances[kept] += share * (variances[gone] - variances[kept] + (1 - share) * step**2)
        alive[gone] = False
        costs[gone] = costs[:, gone] = np.inf
        costs[kept] = costs[:, kept] = costs_of(kept)
    table.cells["radius2"][:n] = squared_radii(table)
    return subset(table, np.flatnonzero(alive), k)
