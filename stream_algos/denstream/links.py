"""The classic macro step: a weighted DBSCAN over the potential micro-clusters."""

import math

import numpy as np

from stream_algos.cluster_features import CFTable
from stream_algos.kernels.jit import inner, lean_kernel
from stream_algos.kernels.search import squared_distance
from stream_algos.validation import Floats, Ints


def link_by_distance(
    table: CFTable, members: Ints, spans: Floats, mass: Floats, least: float
) -> Ints:
    """Group the cells `members`, and return a group from 0, or -1, for each.

    Two are neighbours within the sum of their `spans`. One is core when the `mass` of its
    neighbourhood, itself included, is at least `least`. Any other joins its nearest core
    neighbour, so the result does not depend on the order. Time is quadratic and memory linear.
    """
    groups = np.full(len(members), -1)
    _dbscan(table, members, spans, mass, least, groups, mass.copy(), np.empty_like(groups))
    return groups


@inner
def _gap(table: CFTable, a: int, b: int, limit: float) -> float:
    """The distance between two cells, or infinity if it is beyond `limit`."""
    bound = limit * limit * (1 + 1e-9)
    distance = math.sqrt(
        squared_distance(table.centers[a], table.centers[b], table.gain, 0, 0.0, bound)
    )
    return distance if distance <= limit else np.inf


@lean_kernel
def _dbscan(
    table: CFTable,
    members: Ints,
    spans: Floats,
    mass: Floats,
    least: float,
    groups: Ints,
    around: Floats,
    stack: Ints,
) -> None:
    n = len(members)
    for i in range(n):
        for j in range(i):
            lacking = around[i] < least or around[j] < least
            if lacking and _gap(table, members[i], members[j], spans[i] + spans[j]) < np.inf:
                around[i] += mass[j]
                around[j] += mass[i]
    found = 0
    for seed in range(n):
        if around[seed] < least or groups[seed] >= 0:
            continue
        groups[seed], stack[0], depth = found, seed, 1
        while depth:
            depth -= 1
            i = stack[depth]
            for j in range(n):
                free = groups[j] < 0 and around[j] >= least
                if free and _gap(table, members[i], members[j], spans[i] + spans[j]) < np.inf:
                    groups[j], stack[depth] = found, j
                    depth += 1
        found += 1
    for i in range(n):
        best = np.inf
        for j in range(n if around[i] < least else 0):
            if around[j] >= least:
                gap = _gap(table, members[i], members[j], spans[i] + spans[j])
                if gap < best:
                    best, groups[i] = gap, groups[j]
