"""Making room in a full table of micro-clusters."""

import math

import numpy as np

from stream_algos.cluster_features import (
    CFTable,
    Records,
    add_point,
    fade,
    size,
    subset,
    weights_now,
)
from stream_algos.kernels.jit import lean_kernel
from stream_algos.kernels.neighbours import nearest_neighbours
from stream_algos.kernels.order import stable_order
from stream_algos.kernels.search import squared_distance
from stream_algos.validation import Ints

FREED_SHARE = 1 / 4
"""The share of the budget that is freed at once, which spreads the cost of finding what to free."""
SEARCHED_SHARE = 0.6
"""Partners are sought only for this share of the micro-clusters, those with the least error."""
CANDIDATES = 3
"""A micro-cluster may merge with one of this many neighbours."""


def make_room(table: CFTable, rules: Records, budget: int) -> CFTable:
    """Grow the table up to the budget; at the budget, merge or drop micro-clusters.

    A given epsilon forbids merging, so the lightest go. Otherwise those pairs merge whose union
    has the least squared error. That evens out the error among micro-clusters, as the best
    quantiser does, and spares the heavy ones: noise merges with noise. Error is in units of the
    epsilon under which a pair last took a point, so the resolution follows a stream whose spread
    shrinks. Under `max_radius`, the lightest go in place of unions that would be too wide.
    """
    n = size(table)
    if n < budget:
        return subset(table, np.arange(n), min(max(2 * n, 8), budget))
    wanted, weights = max(int(n * FREED_SHARE), 1), weights_now(table)
    if not rules["automatic"][0]:
        return subset(table, np.sort(stable_order(weights)[wanted:]), n)
    epsilon2, errors = table.cells["epsilon2"], weights * table.cells["radius2"]
    with np.errstate(all="ignore"):
        least = stable_order(errors / np.maximum(epsilon2, 1e-300))
        sources = np.sort(least[: math.ceil(n * SEARCHED_SHARE)])
        near, near2 = nearest_neighbours(table.centers[:n], table.gain, sources, CANDIDATES + 1)
        own, near, near2 = near[:, :1], near[:, 1:], near2[:, 1:]
        costs = errors[own] + errors[near] + near2 / (1 / weights[own] + 1 / weights[near])
        too_wide = 2 * costs > rules["max_radius2"][0] * (weights[own] + weights[near])
        costs = np.where(too_wide, np.inf, costs / np.maximum(epsilon2[own], epsilon2[near]))
    order = stable_order(costs.min(axis=1))
    order = order[~too_wide.all(axis=1)[order]]
    partners, status = near[order, costs.argmin(axis=1)[order]], np.zeros(n, np.int64)
    _merge_pairs(table, sources[order], partners, wanted, status)
    if too_wide.any():
        unmerged = np.flatnonzero(status == 0)
        status[unmerged[stable_order(weights[unmerged])[: wanted - np.sum(status < 0)]]] = -1
    return subset(table, np.flatnonzero(status >= 0), n)


def shrink(table: CFTable, rules: Records, budget: int) -> CFTable:
    """Merge or drop micro-clusters as `make_room` does, until the table is within the budget."""
    while (n := size(table)) > budget:
        table = make_room(subset(table, np.arange(n), n), rules, n)
    return subset(table, np.arange(n), min(len(table.cells), budget))


@lean_kernel
def _merge_pairs(table: CFTable, sources: Ints, partners: Ints, wanted: int, status: Ints) -> None:
    """Merge `wanted` cells into their partners. `status` becomes -1 if gone and 1 if grown."""
    for pair in range(len(sources)):
        i, j = sources[pair], partners[pair]
        if status[i] != 0 or status[j] < 0:
            continue
        source, target = table.cells[i], table.cells[j]
        fade(source, table.state[0])
        fade(target, table.state[0])
        if source.weight > target.weight:
            target.id, target.cluster, target.reach2 = source.id, source.cluster, source.reach2
        share = source.weight / (source.weight + target.weight)
        unit_weight = share * source.unit_weight + (1 - share) * target.unit_weight
        distance2 = squared_distance(table.centers[i], table.centers[j], table.gain, 0, 0.0, np.inf)
        add_point(table, j, table.centers[i], source.weight, distance2)
        for feature in range(len(table.gain)):
            table.variances[j, feature] += share * table.variances[i, feature]
        target.unit_weight = unit_weight
        target.radius2 += share * source.radius2
        target.epsilon2 = max(target.epsilon2, source.epsilon2)
        target.arrived += share * (source.arrived - target.arrived)
        target.created = min(target.created, source.created)
        target.expires = max(target.expires, source.expires)
        status[i], status[j] = -1, 1
        wanted -= 1
        if wanted == 0:
            return
