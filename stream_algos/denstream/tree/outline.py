"""The tree as users see it: the current clusters, the groups above them and their parts."""

from typing import NamedTuple

import numpy as np

from stream_algos.cluster_features import CFTable, size, weights_now
from stream_algos.denstream.tree.cut import branch_moments
from stream_algos.validation import Floats, Ints

SMALLEST_PART = 1 / 16
"""A part is listed only if it has this share of its cluster's weight, and at least `mu`."""


class Branch(NamedTuple):
    """A group of points. Its `id` is its place in the outline, and changes with each refresh."""

    id: int
    parent: int | None
    cluster: int | None  # the current cluster that it is; None above them and for their parts
    center: Floats
    weight: float
    radius: float


def outline(table: CFTable, merges: Ints, mu: float) -> list[Branch]:
    """List the branches from the root, each after its parent. Centres are embedded.

    `merges` (n - 1, 2) is a tree over all the cells. It is rearranged so that each current cluster
    is one branch, and noise is left out.
    """
    n, weights = size(table), weights_now(table)
    labels = table.cells["cluster"][:n]
    children, clusters = _regroup(merges, labels.tolist(), weights.tolist())
    if not clusters:
        return []
    means, totals, radii2 = branch_moments(table, np.array(children, np.int64).reshape(-1, 2))
    root = n + len(children) - 1 if len(clusters) > 1 else next(iter(clusters))
    found: list[Branch] = []
    waiting: list[tuple[int, int | None, float]] = [(root, None, 0.0)]
    for branch, parent, least in waiting:
        cluster, place = clusters.get(branch), len(found)
        radius = float(np.sqrt(radii2[branch]))
        found.append(Branch(place, parent, cluster, means[branch], float(totals[branch]), radius))
        if cluster is not None:
            least = max(mu, SMALLEST_PART * totals[branch])
        while branch >= n:  # what is too light to be listed is passed over
            light, branch = sorted(children[branch - n], key=totals.__getitem__)
            if totals[light] >= least:
                waiting += [(branch, place, least), (light, place, least)]
                break
    return found


def _regroup(
    merges: Ints, labels: list[int], weights: list[float]
) -> tuple[list[tuple[int, int]], dict[int, int]]:
    """Return new merges, and the branch that each cluster is.

    Parts of one cluster merge where the tree joins them. Clusters merge where it joins the branches
    that hold most of them.
    """
    n, totals = len(labels), np.bincount(np.add(labels, 1), weights)[1:]
    children: list[tuple[int, int]] = []
    parts = [{k: (i, weights[i])} if k >= 0 else {} for i, k in enumerate(labels)]
    leaders = [
        k if k >= 0 and 2 * w > totals[k] else None for k, w in zip(labels, weights, strict=True)
    ]
    placed, joins = {k for k in leaders if k is not None}, []
    for a, b in merges.tolist():
        fewer, both = sorted((parts[a], parts[b]), key=len)
        leading = [k for k in (leaders[a], leaders[b]) if k is not None]
        for k, (branch, weight) in fewer.items():
            if k in both:
                children.append((branch, both[k][0]))
                branch, weight = n + len(children) - 1, weight + both[k][1]
            both[k] = branch, weight
            if k not in placed and 2 * weight > totals[k]:
                placed.add(k)
                leading.append(k)
        joins += [(leading[0], k) for k in leading[1:]]
        parts.append(both)
        leaders.append(leading[0] if leading else None)
    tops = {k: branch for k, (branch, _) in parts[-1].items()}
    clusters = {branch: k for k, branch in tops.items()}
    for kept, gone in joins:
        children.append((tops[kept], tops[gone]))
        tops[kept] = n + len(children) - 1
    return children, clusters
