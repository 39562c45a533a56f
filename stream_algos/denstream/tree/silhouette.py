"""The silhouette of every branch of the tree, in one sweep.

It is that of mean squared distances, which the clusters' centres and variances give. A node is
left out of its own cluster, or the finest level would always look best.
"""

import numpy as np

from stream_algos.denstream.tree.graph import TINY
from stream_algos.denstream.tree.merging import Tree, roots
from stream_algos.denstream.tree.nodes import Nodes, by_mass
from stream_algos.kernels.jit import lean_kernel
from stream_algos.kernels.pooling import pool
from stream_algos.kernels.search import squared_distance
from stream_algos.validation import Floats, Ints

MOST_JUDGES = 2000
"""The silhouette is that of this many nodes at most."""
WHOLE = 10
"""A node as heavy as this many average ones, or a twentieth of all, may be a whole cluster."""


def silhouettes(nodes: Nodes, tree: Tree, first: int) -> Floats:
    """Each branch's sum over its nodes, which weigh their shares of the whole mass.

    Level t is what there is after t merges. A branch gets its mean over the levels that have it,
    from `first` up to the one with two clusters.
    """
    n, mass, radius2 = len(nodes.info), nodes.info["mass"].copy(), nodes.info["radius2"].copy()
    branches, labels = np.unique(
        roots(tree.children, np.arange(n - 1) >= first), return_inverse=True
    )
    leaves = pool(nodes.centers, nodes.ones, radius2, mass, labels, len(branches))
    judges, sample = np.arange(0, n, -(-n // MOST_JUDGES)), by_mass(mass, 32)
    distances2, around = np.empty((len(branches), len(judges))), np.empty((32, len(judges)))
    _mean_squares(nodes, judges, leaves.means, leaves.radii2, distances2)
    _mean_squares(nodes, judges, nodes.centers[sample], radius2[sample], around)
    # No other cluster counts as further than most points are. Otherwise a few wild points against
    # all the rest would be the best level of any tree.
    furthest2 = np.sort(around, axis=0)[25]
    found = np.zeros(2 * n - 1)
    heavy = min(WHOLE * mass.mean(), max(mass.sum() / (2 * WHOLE), 5 * WHOLE))
    left_out = np.where(mass < heavy, mass, 0.0)
    judged = np.stack(
        [left_out[judges], radius2[judges], furthest2, mass[judges] / mass[judges].sum()]
    )
    places = np.zeros(2 * n - 1, np.int64)
    places[branches] = np.arange(len(branches))
    clusters = np.stack([branches, np.bincount(labels), np.zeros_like(branches)])
    own = np.stack([labels[judges], np.full(len(judges), -1)])
    _sweep(
        tree.children,
        first,
        distances2,
        judged,
        own,
        clusters,
        leaves.weights,
        places,
        np.zeros(len(branches)),
        found,
    )
    return found


@lean_kernel
def _mean_squares(nodes: Nodes, judges: Ints, means: Floats, radii2: Floats, out: Floats) -> None:
    for start in range(0, len(judges), 8):  # a few at a time stay in the processor's cache
        for k in range(len(means)):
            for x in range(start, min(start + 8, len(judges))):
                i = judges[x]
                both = radii2[k] + nodes.info[i].radius2
                out[k, x] = squared_distance(
                    nodes.centers[i], means[k], nodes.ones, 0, both, np.inf
                )


@lean_kernel
def _sweep(
    children: Ints,
    first: int,
    distances2: Floats,
    judged: Floats,
    own: Ints,
    clusters: Ints,
    totals: Floats,
    places: Ints,
    sums: Floats,
    found: Floats,
) -> None:
    """`distances2[k, x]` is from judge x to cluster k, and `places` maps branches to clusters."""
    mass, radius2, furthest2, shares = judged[0], judged[1], judged[2], judged[3]
    labels, rivals, n = own[0], own[1], len(children) + 1
    branches, sizes, ages = clusters[0], clusters[1], clusters[2]
    for t in range(first, n - 1):
        for x in range(len(labels)):
            k = labels[x]
            if rivals[x] < 0:
                least = np.inf
                for other in range(len(sizes)):
                    if sizes[other] and other != k and distances2[other, x] <= least:
                        least, rivals[x] = distances2[other, x], other
            if sizes[k] > 1 or mass[x] == 0:
                inside = distances2[k, x] * totals[k] - 2 * mass[x] * radius2[x]
                inside = max(inside / max(totals[k] - mass[x], 1e-9), TINY)
                outside = min(distances2[rivals[x], x], furthest2[x])
                sums[k] += shares[x] * (outside - inside) / max(outside, inside)
        for k in range(len(sizes)):
            if sizes[k]:
                ages[k] += 1
                found[branches[k]] += (sums[k] - found[branches[k]]) / ages[k]
                sums[k] = 0.0

        gone, k = places[children[t, 0]], places[children[t, 1]]
        share = totals[gone] / (totals[gone] + totals[k])
        places[n + t], branches[k], ages[k] = k, n + t, 0
        totals[k], sizes[k], sizes[gone] = totals[k] + totals[gone], sizes[k] + sizes[gone], 0
        for x in range(len(labels)):
            distances2[k, x] += share * (distances2[gone, x] - distances2[k, x])
            labels[x] = k if labels[x] == gone else labels[x]
            rivals[x] = -1 if rivals[x] == gone or rivals[x] == k else rivals[x]
