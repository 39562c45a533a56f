"""Agglomerative clustering. A point's weight counts as so many copies of it.

Single linkage is a minimum spanning tree, and Ward's and centroid linkage work from cluster
means. The rest needs every distance, and is scipy's unless there are weights.
"""

import numpy as np

from offline.arrays import NOISE, Bools, Floats, Ints, renumber
from offline.catalogue.declaration import Size
from offline.catalogue.hierarchies import Agglomerative
from offline.choosing import fit_nested
from offline.dendrogram import Dendrogram
from offline.estimation import widest_plateau
from offline.geometry.centre_linkage import centre_linkage
from offline.geometry.space import ROUNDING, Space
from offline.geometry.spanning import Edges, spanning_tree
from offline.problem import Fit, Problem

_SMALL_SHARE = 0.01
_ISOLATION = 3


def fit(problem: Problem, params: Agglomerative) -> Fit:
    linkage = params.linkage_for(problem.metric)
    tree = _build(problem.stage(0, 0.9), params, linkage)
    isolated = _isolated(tree, problem.weights, linkage)
    outliers = tree.under(isolated) != NOISE
    noise = outliers & (params.outliers == "noise")
    # Only a merge with points other than noise on both sides changes the number of clusters.
    counts = (tree.totals((~noise).astype(np.float64))[tree.children] > 0).all(axis=1)
    splits = np.flatnonzero(counts & (tree.heights > 0))[::-1]

    def cut(made: Bools) -> Ints:
        return renumber(np.where(noise, NOISE, tree.cut(made)))

    def partition(k: int) -> Ints:
        merges = len(tree.heights)
        return cut(np.arange(merges) < splits[: k - 1].min(initial=merges))

    if params.height is None:
        result = fit_nested(problem, params, partition)
        if linkage == "single" and params.k == "auto":  # it follows shapes, as the indices do not
            end = widest_plateau(tree, problem.weights).end
            k = 1 + int(np.count_nonzero(tree.heights[splits] >= end))
            if k > 1:
                result.labels, result.estimated["k"] = partition(k), k
    else:
        # Centroid heights can fall, and a merge is made only if all those below it are.
        too_high = np.maximum.accumulate(tree.heights) > params.height * ROUNDING
        result = Fit(cut(~too_high))
    result.estimated["linkage"] = linkage
    result.details["linkage"], result.outliers = tree.linkage(), np.flatnonzero(outliers)
    return result


def _build(problem: Problem, params: Agglomerative, linkage: str) -> Dendrogram:
    space, weights = problem.space, problem.weights
    size = Size(
        len(space), space.points.shape[1], problem.metric, weighted=bool((weights != 1).any())
    )
    if linkage == "single" or size.n == 1:
        return Dendrogram.from_edges(spanning_tree(space, problem.report))
    if params.by_means(size):
        edges = centre_linkage(space.points, weights, linkage == "ward", problem.report)
        return Dendrogram.from_edges(edges)
    if linkage == "average" and size.weighted:
        return Dendrogram.from_edges(_weighted_average(space.matrix(), weights.copy()))
    from scipy.cluster import hierarchy

    if linkage in ("ward", "centroid") and space.has_means:
        space = Space.euclidean(space.points)
    condensed, filled = np.empty(size.n * (size.n - 1) // 2), 0
    for first in range(0, size.n, 256):
        problem.report(0.5 * filled / len(condensed))
        block = space.take(slice(first, None)).distances(space.points[first : first + 256])
        for i, row in enumerate(block, 1):
            condensed[filled : filled + len(row) - i] = row[i:]
            filled += len(row) - i
    merges = hierarchy.linkage(condensed, linkage)
    return Dendrogram(np.sort(merges[:, :2].astype(np.int64, order="C")), merges[:, 2].copy())


def _weighted_average(gaps: Floats, mass: Floats) -> Edges:
    """Average linkage by following chains of nearest neighbours until two choose each other."""
    np.fill_diagonal(gaps, np.inf)
    barred, chain = np.zeros(len(gaps)), [0]
    merges: list[tuple[int, int, float]] = []
    while len(merges) < len(gaps) - 1:
        row = gaps[a := chain[-1]] + barred
        b = int(row.argmin())
        if len(chain) == 1 or row[b] < row[chain[-2]]:
            chain.append(b)
            continue
        b = chain[-2]
        merges.append((a, b, row[b]))
        gaps[a] = gaps[:, a] = (mass[a] * gaps[a] + mass[b] * gaps[b]) / (mass[a] + mass[b])
        mass[a], barred[b] = mass[a] + mass[b], np.inf
        chain = chain[:-2] or [a]
    merges.sort(key=lambda merge: merge[2])
    return Edges(*map(np.array, zip(*merges, strict=True)))


def _isolated(tree: Dendrogram, weights: Floats, linkage: str) -> Bools:
    """The small branches that join a large one from much farther than is usual."""
    mass = tree.totals(weights)
    small = mass <= max(_SMALL_SHARE * mass[-1], weights.mean())
    sides, lengths = mass[tree.children], tree.heights
    if linkage == "ward":  # from the growth in error back to the distance between the means
        lengths = lengths * np.sqrt((1 / sides).sum(axis=1) / 2)
    joining = small[tree.children].any(axis=1) & ~small[tree.leaves :] & (lengths > 0)
    isolated = np.zeros(len(mass), np.bool_)
    if joining.any():
        remote = lengths > _ISOLATION * np.quantile(lengths[joining], 0.85, method="lower")
        isolated[tree.children[remote & joining & ~small[tree.children].all(axis=1)]] = True
    return np.asarray(isolated & small)
