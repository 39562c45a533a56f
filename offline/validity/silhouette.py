"""The silhouette (Rousseeuw, 1987). A weight above 1 counts as copies."""

import numpy as np

from offline.arrays import Floats, Ints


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


def from_matrix(dists: Floats, weights: Floats, labels: Ints) -> float | None:
    """The mean width, if there are two clusters. Many partitions can share one matrix."""
    rows = np.flatnonzero(labels >= 0)
    ids, own = np.unique(labels[rows], return_inverse=True)
    if len(ids) < 2:
        return None
    shares = np.zeros((len(labels), len(ids)))
    shares[rows, own] = weights = weights[rows]
    sums, mass, each = (dists @ shares)[rows], shares.sum(axis=0), np.arange(len(rows))
    inner = mean_inner(sums[each, own], mass[own], weights)
    sums[each, own] = np.inf
    return float(np.average(widths(inner, (sums / mass).min(axis=1)), weights=weights))
