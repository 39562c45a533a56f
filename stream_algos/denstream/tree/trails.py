"""A cluster that moves leaves a trail of fading micro-clusters, which may lead into another."""

import math

import numpy as np

from stream_algos.cluster_features import CFTable, size
from stream_algos.kernels.jit import lean_kernel
from stream_algos.kernels.pooling import Pooled, pool
from stream_algos.validation import Floats, Ints

FASTEST = 4.0
"""A trail fades at most this many more times in a half-life."""


def forget_trails(table: CFTable, groups: Ints, ages: Floats, mass: Floats, motion: float) -> None:
    """Fade the mass of each group again, `motion` times for each radius that it moves.

    `groups` count from 0, and `ages` are in half-lives. A group's velocity is the slope of its
    centres against their ages, less what chance would give.
    """
    count, radii2 = int(groups.max()) + 1, table.cells["radius2"][: size(table)].copy()
    pooled = pool(table.centers, table.gain, radii2, mass, groups, count)
    offsets = ages - (np.bincount(groups, mass * ages) / pooled.weights)[groups]
    spreads2 = np.bincount(groups, mass * offsets**2) / pooled.weights
    chance = 4 * np.bincount(groups, mass**2) / pooled.weights**2  # over the effective node count
    _fade(
        table,
        groups,
        ages,
        offsets,
        spreads2,
        chance,
        mass,
        motion,
        pooled,
        np.zeros_like(pooled.means),
    )


@lean_kernel
def _fade(
    table: CFTable,
    groups: Ints,
    ages: Floats,
    offsets: Floats,
    spreads2: Floats,
    chance: Floats,
    mass: Floats,
    motion: float,
    pooled: Pooled,
    covariances: Floats,
) -> None:
    for i, k in enumerate(groups):
        share = mass[i] * offsets[i] / pooled.weights[k]
        for j in range(len(table.gain)):
            covariances[k, j] += share * (table.centers[i, j] - pooled.means[k, j]) * table.gain[j]
    for k in range(len(spreads2)):
        explained = 0.0  # the share of the group's variance that is its motion
        for value in covariances[k]:
            explained += value * value / (spreads2[k] * pooled.radii2[k] + 1e-300)
        explained = min(max(explained - chance[k], 0.0), 0.99)
        speed = math.sqrt(explained / (1 - explained) / (spreads2[k] + 1e-300))
        spreads2[k] = min(motion * speed, FASTEST)
    for i, k in enumerate(groups):
        mass[i] *= 2.0 ** -min(spreads2[k] * ages[i], 20.0)
