"""Which groups are clusters, and which of their micro-clusters are noise."""

import math

import numpy as np
from numpy.typing import NDArray

from stream_algos.cluster_features import Records
from stream_algos.denstream.tree.landscape import TINY, Landscape
from stream_algos.kernels.jit import inner, lean_kernel
from stream_algos.validation import Floats, Ints

COMPANY = 10.0
OWN_COMPANY = 0.6
"""A group is a fragment unless this share of its points' nearest COMPANY are in no denser group."""
KEEP_WEIGHT = 0.5
"""A cluster is born at a weight of mu, and dies below this share of it."""
ATTACH_SPANS = 5.0
"""A fragment joins a cluster that is within this many of the cluster's spans."""
SPREADS = 5.0
NEAR = 0.7
FAR = 1.7
"""A cluster ends SPREADS times as far above its median level as its densest tenth is below: early
for a uniform shape and late for a Gaussian, but always at 2 to 5.5 times the median distance."""
BAND = 0.7
"""The bandwidth of the histogram of levels, in log density: a factor of two."""
PLATEAU = 3.0
"""Standard errors by which a mode in that histogram must stand out."""
BLENDING = 0.08
"""A group is background if this share of its neighbours are like noise, or far denser clusters."""
BINS = 64


def settle_edges(land: Landscape, order: Ints, owners: Ints, mu: float) -> Ints:
    """Turn groups into clusters numbered from 0, with -1 for noise. `order` is densest first."""
    sites, n = land.sites, len(owners)
    weights = sites["weight"]
    own = np.empty(n)
    _own_company(land, owners, own)
    totals = np.bincount(owners, weights, n)
    least = np.where(_leads_old_cluster(sites, owners, n), KEEP_WEIGHT * mu, mu)
    stands = (totals >= least) & (np.bincount(owners, weights * own, n) >= OWN_COMPANY * totals)
    labels = np.where(stands[owners], owners, -1)
    _attach(land, order, labels)
    _drop_background(sites, np.lexsort((sites["fine"], labels)), labels, np.empty((BINS, 2)))
    totals = np.bincount(labels + 1, weights, n + 1)
    levels = np.bincount(labels + 1, weights * sites["fine"], n + 1) / np.maximum(totals, TINY)
    _blending(land, labels, levels[labels + 1], own)
    blending = np.bincount(labels + 1, weights * own, n + 1)
    kept = (totals[1:] >= least) & (blending <= BLENDING * totals)[1:]
    return np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)[labels]


def _leads_old_cluster(sites: Records, owners: Ints, n: int) -> NDArray[np.bool_]:
    """Whether each group holds most of a cluster of the last refresh."""
    _, old = np.unique(sites["before"], return_inverse=True)
    shares = sites["weight"] / np.bincount(old, sites["weight"])[old]
    return np.bincount(owners, shares * (sites["before"] >= 0), n) > 0.5


@lean_kernel
def _own_company(land: Landscape, owners: Ints, own: Floats) -> None:
    """Find the share of each cell's nearest points that do not belong to a denser group."""
    sites = land.sites
    for i in range(len(sites)):
        held = foreign = 0.0
        for slot in range(land.near.shape[1]):
            j = land.near[i, slot]
            taken = min(sites[j].count - (j == i), COMPANY - held)
            held += taken
            denser = sites[j].level < sites[i].level and land.near2[i, slot] < 9 * sites[i].span2
            foreign += taken * (owners[j] != owners[i] and denser)
            if held >= COMPANY:
                break
        own[i] = 1 - foreign / COMPANY


@lean_kernel
def _blending(land: Landscape, labels: Ints, levels: Floats, shares: Floats) -> None:
    """Find the share of each cell's neighbours that suggest its group is only background.

    Those are noise that is about as dense as the group, and clusters that stand out from it.
    """
    sites = land.sites
    for i in range(len(sites)):
        shares[i] = 0.0
        for slot in range(1, min(int(COMPANY) + 1, land.near.shape[1])):
            j = land.near[i, slot]
            above = levels[i] - sites[j].fine
            telling = above > -BAND * sites[i].thinness / 2 if labels[j] < 0 else above > NEAR
            close = land.near2[i, slot] <= 4 * sites[i].span2
            shares[i] += (labels[j] != labels[i] and telling and close) / COMPANY


@lean_kernel
def _attach(land: Landscape, order: Ints, labels: Ints) -> None:
    """Give each cell that has no cluster that of its nearest neighbour with one, if it is close."""
    for i in order:
        for slot in range(1, land.near.shape[1] if labels[i] < 0 else 0):
            j = land.near[i, slot]
            if labels[j] >= 0:
                if land.near2[i, slot] <= ATTACH_SPANS**2 * land.sites[j].span2:
                    labels[i] = labels[j]
                break


@lean_kernel
def _drop_background(sites: Records, order: Ints, labels: Ints, bins: Floats) -> None:
    """Mark as noise what is too sparse for its cluster. `order` is by cluster, densest first."""
    start = 0
    while start < len(order):
        stop = start
        while stop < len(order) and labels[order[stop]] == labels[order[start]]:
            stop += 1
        limit = _sparsest_member(sites, order[start:stop], bins)
        for i in order[start:stop]:
            if sites[i].fine > limit:
                labels[i] = -1
        start = stop


@inner
def _sparsest_member(sites: Records, cells: Ints, bins: Floats) -> float:
    """The level at which a cluster ends.

    A cluster's own tail holds ever less weight at ever lower density. Background noise has one
    density, so it shows as a second mode in the histogram of levels, and the cut goes between.
    """
    total = 0.0
    for i in cells:
        total += sites[i].weight
    held = thinness = median = dense = 0.0
    for i in cells:
        dense = sites[i].fine if held <= total / 10 else dense
        held += sites[i].weight
        thinness += sites[i].weight * sites[i].thinness
        median = sites[i].fine
        if held >= total / 2:
            break
    lowest, step = sites[cells[0]].fine, BAND * max(thinness / held, 0.2) / 3
    bins[:] = 0.0
    for i in cells:
        at = (sites[i].fine - lowest) / step
        for n in range(max(int(at) - 2, 0), min(int(at) + 4, len(bins))):
            share = max(1 - ((at - n) / 3) ** 2, 0.0)
            bins[n, 0] += share * sites[i].weight
            bins[n, 1] += share * share * sites[i].weight ** 2 * (1 / sites[i].count + 0.1)
    limit, best, before = np.inf, PLATEAU, 0
    for n in range(1, len(bins) - 1):
        before = n - 1 if bins[n - 1, 0] > bins[before, 0] else before
        if bins[n, 0] <= min(bins[n - 1, 0], bins[n + 1, 0]):
            after = n
            for later in range(n, len(bins)):
                after = later if bins[later, 0] > bins[after, 0] else after
            mode = before if bins[before, 0] < bins[after, 0] else after
            depth = (bins[mode, 0] - bins[n, 0]) / math.sqrt(bins[mode, 1] + bins[n, 1] + TINY)
            if depth > best:
                limit, best = lowest + n * step, depth
    return min(limit, median + min(max(SPREADS * (median - dense), NEAR), FAR))
