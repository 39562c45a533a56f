"""One pass over the pairs of points, for every statistic that needs them all."""

from typing import NamedTuple

import numpy as np

from offline.arrays import Floats, Ints, by_label, chunks, sample_rows
from offline.geometry.space import Space
from offline.validity import silhouette
from stream_algos.kernels.jit import lean_kernel

EXACT_POINTS = 20_000
"""Up to this many points, of up to 64 columns, every pair is measured."""
MEDIAN_POINTS = 600
"""A cluster's median inner distance comes from at most this many of its points."""

_WIDTH, _HEIGHT = 256, 512


class Pairwise(NamedTuple):
    """For each point that was scored."""

    rows: Ints
    stands_for: Floats
    """The weight of all the points that this one stands for."""
    inner: Floats
    """Its mean distance to the rest of its cluster; NaN if it is alone."""
    total: Floats
    """The weighted sum of those distances."""
    outer: Floats
    """Its mean distance to the nearest other cluster."""
    farthest: Floats
    """Its greatest distance within its cluster."""
    nearest: Floats
    """Its least distance to another cluster."""

    @property
    def silhouettes(self) -> Floats:
        return silhouette.widths(self.inner, self.outer)


@lean_kernel
def _accumulate(
    dists: Floats, labels: Ints, weights: Floats, ends: Floats, own: Ints, state: Floats
) -> None:
    """Fold in `dists[targets, scored]`, whose targets are in cluster order.

    `ends` is a cluster's weight at its last target, and 0 elsewhere. The rows of `state` are the
    running sum, then `total`, `outer`, `farthest` and `nearest`.
    """
    running, total, outer, farthest, nearest = state[0], state[1], state[2], state[3], state[4]
    for t in range(len(dists)):
        row, label, weight = dists[t], labels[t], weights[t]
        for j in range(len(row)):
            running[j] += weight * row[j]
            farthest[j] = max(farthest[j], row[j] if own[j] == label else 0.0)
            nearest[j] = min(nearest[j], np.inf if own[j] == label else row[j])
        if ends[t]:
            for j in range(len(row)):
                if own[j] == label:
                    total[j] = running[j]
                else:
                    outer[j] = min(outer[j], running[j] / ends[t])
                running[j] = 0.0


def _choose(space: Space, labels: Ints, seed: int) -> tuple[Ints, Ints]:
    """The rows to score, and those to measure them against, both in cluster order."""
    limit = int(EXACT_POINTS * min(1, 64 / space.points.shape[1]) ** 0.5)
    if space.metric.power not in (1, 2, np.inf):
        limit = min(limit, int(EXACT_POINTS / (4 * space.points.shape[1] ** 0.5)))
    rows = by_label(labels)[np.count_nonzero(labels < 0) :]
    k, size = int(labels.max()) + 1, limit // 2
    if len(rows) <= limit:
        return rows, rows
    if k > size // 10:  # too many clusters to sample each, so score a few points exactly
        return rows[sample_rows(len(rows), max(size**2 // len(rows), 100), seed)], rows
    least, rate = min(size // (2 * k), 50), size / len(rows)
    clusters = np.split(rows, np.bincount(labels[rows]).cumsum()[:-1])
    parts = [c[sample_rows(len(c), max(least, round(rate * len(c))), seed)] for c in clusters]
    return np.concatenate(parts), np.concatenate(parts)


def pairwise(space: Space, weights: Floats, labels: Ints, seed: int) -> Pairwise:
    """Measure the clusters 0 to k - 1, none of them empty. A weight above 1 counts as copies."""
    scored, targets = _choose(space, labels, seed)
    ordered, shares, points = labels[targets], weights[targets], space.points[targets]
    mass = np.bincount(ordered, shares).astype(np.float64)
    ends = np.where(np.diff(ordered, append=-1) != 0, mass[ordered], 0.0)
    # Where a distance costs more than a copy of it, each block serves both its rows and columns.
    mirrored, own = space.is_wide and len(scored) == len(targets), labels[scored]
    groups, states = list(chunks(len(scored), _HEIGHT if mirrored else _WIDTH)), []
    for columns in groups:
        block = space.take(scored[columns])
        states.append(np.repeat([[0.0], [0.0], [np.inf], [0.0], [np.inf]], len(block), axis=1))
        for i, part in enumerate(chunks(columns.stop if mirrored else len(targets), _HEIGHT)):
            dists = block.distances(points[part])
            _accumulate(dists, ordered[part], shares[part], ends[part], own[columns], states[-1])
            if mirrored and part != columns:
                turned, mine = dists.T.copy(), (ordered[columns], shares[columns], ends[columns])
                _accumulate(turned, *mine, own[part], states[i])
    total, outer, farthest, nearest = np.hstack(states)[1:]
    inner = silhouette.mean_inner(total, mass[own], weights[scored])
    growth = np.bincount(labels + 1, weights)[1:] / mass
    return Pairwise(scored, weights[scored] * growth[own], inner, total, outer, farthest, nearest)


def median_distances(space: Space, weights: Floats, labels: Ints, rows: Ints, seed: int) -> Floats:
    """The median distance within each cluster, among `rows` in cluster order; NaN if no pair."""
    k = int(labels.max()) + 1
    medians = np.full(k, np.nan)
    sizes = np.bincount(labels[rows], minlength=k)
    ends = sizes.cumsum()
    for c in np.flatnonzero(sizes > 1):
        inside = rows[ends[c] - sizes[c] + sample_rows(sizes[c], MEDIAN_POINTS, seed)]
        dists, shares = space.take(inside).matrix(), weights[inside]
        if (shares == 1).all():
            medians[c] = np.median(dists[np.tri(len(inside), k=-1, dtype=np.bool_)])
            continue
        pairs = np.outer(shares, shares) - np.diag(shares * np.minimum(shares, 1))
        medians[c] = np.quantile(dists, 0.5, weights=pairs, method="inverted_cdf")
    return medians
