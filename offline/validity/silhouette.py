"""The silhouette (Rousseeuw, 1987). A weight above 1 counts as copies."""

import numpy as np

from offline.arrays import Floats, Ints
from stream_algos.kernels.jit import lean_kernel


def mean_inner(totals: Floats, cluster_weights: Floats, weights: Floats) -> Floats:
    """Each point's mean distance to the rest of its cluster, from the sum; NaN if it is alone."""
    others = cluster_weights - np.minimum(weights, 1)
    inner = np.full(len(totals), np.nan)
    np.divide(totals, others, out=inner, where=others > 0)
    return inner


def widths(inner: Floats, outer: Floats) -> Floats:
    """(outer - inner) / max(inner, outer), and 0 for a point that is alone."""
    scale = np.maximum(inner, outer)
    return np.divide(outer - inner, scale, out=np.zeros(len(scale)), where=scale > 0)


@lean_kernel
def _add_rows(dists: Floats, rows: Ints, weights: Floats, own: Ints, sums: Floats) -> None:
    """Add each of `rows`, weighted, to its own cluster's row of `sums`."""
    for i in range(len(rows)):
        row, weight, total = dists[rows[i]], weights[i], sums[own[i]]
        for j in range(len(row)):
            total[j] += weight * row[j]


def from_matrix(dists: Floats, weights: Floats, labels: Ints) -> float | None:
    """The mean width, if there are two clusters. Many partitions can share one matrix."""
    found = each_from_matrix(dists, weights, labels)
    return None if found is None else float(np.average(found, weights=weights[labels >= 0]))


def each_from_matrix(dists: Floats, weights: Floats, labels: Ints) -> Floats | None:
    """The width of each point that is not noise, if there are two clusters."""
    rows = np.flatnonzero(labels >= 0)
    ids, own = np.unique(labels[rows], return_inverse=True)
    if len(ids) < 2:
        return None
    weights, sums = weights[rows], np.zeros((len(ids), len(labels)))
    _add_rows(dists, rows, weights, own, sums)
    mass = np.bincount(own, weights).astype(np.float64)
    sums, each = sums.T[rows], np.arange(len(rows))
    inner = mean_inner(sums[each, own], mass[own], weights)
    sums[each, own] = np.inf
    return widths(inner, (sums / mass).min(axis=1))
