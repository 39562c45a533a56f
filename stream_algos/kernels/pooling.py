"""The mean, weight and spread of groups of weighted summaries."""

from typing import NamedTuple

import numpy as np

from stream_algos.kernels.jit import inlined, lean_kernel
from stream_algos.kernels.search import squared_distance
from stream_algos.validation import Floats, Ints


class Pooled(NamedTuple):
    """One row for each group."""

    means: Floats
    weights: Floats
    radii2: Floats  # the mean squared distance of its points from its mean, under the gain


def pool(
    centers: Floats, gain: Floats, radii2: Floats, weights: Floats, groups: Ints, count: int
) -> Pooled:
    """Pool the summaries by `groups`, which count from 0. Those of group -1 are left out."""
    pooled = Pooled(np.zeros((count, len(gain))), np.zeros(count), np.zeros(count))
    _pool(centers, gain, radii2, weights, groups, pooled)
    return pooled


def pool_branches(leaves: Pooled, gain: Floats, children: Ints) -> Pooled:
    """The n leaves, and after them row n + t for the union of the two rows `children[t]`."""
    pooled = Pooled(
        *(np.concatenate([part, np.zeros((len(children), *part.shape[1:]))]) for part in leaves)
    )
    _pool_branches(gain, children, pooled)
    return pooled


@lean_kernel
def _pool(
    centers: Floats, gain: Floats, radii2: Floats, weights: Floats, groups: Ints, pooled: Pooled
) -> None:
    for i, group in enumerate(groups):
        if group >= 0:
            _add(pooled, group, centers[i], weights[i], radii2[i], gain)


@lean_kernel
def _pool_branches(gain: Floats, children: Ints, pooled: Pooled) -> None:
    first = len(pooled.weights) - len(children)
    for t in range(len(children)):
        for i in children[t]:
            _add(pooled, first + t, pooled.means[i], pooled.weights[i], pooled.radii2[i], gain)


@inlined
def _add(
    pooled: Pooled, group: int, center: Floats, weight: float, radius2: float, gain: Floats
) -> None:
    mean, before = pooled.means[group], pooled.weights[group]
    pooled.weights[group] += weight
    share, rest = weight / pooled.weights[group], before / pooled.weights[group]
    distance2 = squared_distance(center, mean, gain, 0, 0.0, np.inf)
    pooled.radii2[group] = rest * (pooled.radii2[group] + share * distance2) + share * radius2
    for j in range(len(mean)):
        mean[j] += share * (center[j] - mean[j])
