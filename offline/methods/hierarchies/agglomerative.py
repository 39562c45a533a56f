"""Agglomerative clustering. A point's weight counts as so many copies of it.

Single linkage is a minimum spanning tree, and Ward's and centroid linkage work from cluster
means. The rest needs every distance, and is scipy's unless there are weights.
"""

from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from offline.algorithm import Cost, Size, WithK
from offline.arrays import NOISE, Bools, Floats, Ints, renumber
from offline.errors import BadRequest
from offline.geometry import WIDE_DIMENSIONS
from offline.geometry.space import ROUNDING, Space
from offline.inputs.options import EUCLIDEAN_METRICS
from offline.problem import Fit, Problem
from offline.selection.cluster_count import fit_nested, shape_reason
from offline.selection.distinct import distinct
from offline.selection.radius import plateau, widest_plateau
from offline.trees.centre_linkage import centre_linkage
from offline.trees.dendrogram import Dendrogram
from offline.trees.spanning import Edges, spanning_tree
from offline.trees.wide_ward import wide_ward

_SMALL_SHARE = 0.01
_ISOLATION = 3


class Agglomerative(WithK):
    """Merges the two closest clusters until one is left, and cuts the dendrogram."""

    name = "agglomerative"
    takes = "distances"
    weighted = True
    complexity = "n²; memory n² for complete and average, otherwise n"
    warm_up_params: ClassVar = {"k": 2}

    linkage: Literal["auto", "single", "complete", "average", "centroid", "ward"] = Field(
        default="auto",
        description="The distance between clusters. auto is ward where points have a mean, "
        "otherwise average.",
    )
    height: float | None = Field(
        default=None, ge=0, description="Cut the dendrogram at this height, in place of k."
    )
    outliers: Literal["flag", "noise"] = Field(
        default="flag",
        description="Isolated branches are listed in `outliers`. noise also labels them -1, so "
        "that they do not count towards k.",
    )

    @model_validator(mode="after")
    def _one_cut(self) -> Self:
        if self.height is not None and self.k != "auto":
            raise ValueError("give k or height, not both")
        return self

    def linkage_for(self, metric: str) -> str:
        if self.linkage != "auto":
            return self.linkage
        return "ward" if metric in EUCLIDEAN_METRICS else "average"

    def by_means(self, size: Size) -> bool:
        """Whether to work from cluster means. Wide centroid linkage is faster from a matrix."""
        linkage = self.linkage_for(size.metric)
        wide = size.d > WIDE_DIMENSIONS and size.n <= 15_000 and not size.weighted
        suits = linkage == "ward" or (linkage == "centroid" and not wide)
        return suits and size.metric in EUCLIDEAN_METRICS

    def reduce_by(self, metric: str) -> Literal["means", "weighted sample"]:
        return "means" if self.linkage_for(metric) in ("ward", "centroid") else "weighted sample"

    def check(self, size: Size) -> None:
        super().check(size)
        if self.linkage not in ("ward", "centroid") or size.metric in EUCLIDEAN_METRICS:
            return
        if size.metric != "precomputed" or size.weighted:
            given = "a matrix with point weights" if size.metric == "precomputed" else size.metric
            raise BadRequest(
                f"{self.linkage} linkage needs cluster means, which {given} does not give. "
                "Use single, complete or average linkage."
            )

    def cost(self, size: Size) -> Cost:
        linear, choosing = size.n * (200 + 16 * size.d), self.seconds_to_choose_k(size) / 4
        if self.linkage == "single":
            return Cost(linear, min(size.all_pairs / 2, 3 * size.search) + choosing)
        if self.by_means(size):
            return Cost(linear, size.all_pairs * 1.2 + choosing)
        return Cost(linear + 8 * size.n**2, size.all_pairs + size.n**2 * 2e-8 + choosing)

    def fit(self, problem: Problem) -> Fit:
        linkage = self.linkage_for(problem.metric)
        tree = _build(problem.stage(0, 0.9), self, linkage)
        isolated = _isolated(tree, problem.weights, linkage)
        outliers = tree.under(isolated) != NOISE
        noise = outliers & (self.outliers == "noise")
        # Only a merge with points other than noise on both sides changes the number of clusters.
        counts = (tree.totals((~noise).astype(np.float64))[tree.children] > 0).all(axis=1)
        splits = np.flatnonzero(counts & (tree.heights > 0))[::-1]

        def cut(made: Bools) -> Ints:
            return renumber(np.where(noise, NOISE, tree.cut(made)))

        def partition(k: int) -> Ints:
            merges = len(tree.heights)
            return cut(np.arange(merges) < splits[: k - 1].min(initial=merges))

        if self.height is None:
            result = fit_nested(problem, self, partition)
            if linkage == "single" and self.k == "auto":  # the indices favour round clusters
                points = distinct(problem.stage(1, 1)).problem
                has_copies = len(points) != len(problem)
                end = (plateau(points) if has_copies else widest_plateau(tree, points.weights)).end
                k = 1 + int(np.count_nonzero(tree.heights[splits] >= end))
                if k > 1 and k != result.estimated["k"]:
                    result.labels, result.estimated["k"] = partition(k), k
                    result.details["k_reason"] = shape_reason(k)
        else:
            # Centroid heights can fall, and a merge is made only if all those below it are.
            too_high = np.maximum.accumulate(tree.heights) > self.height * ROUNDING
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
    if linkage == "ward" and space.is_wide:
        return Dendrogram.from_edges(wide_ward(space.points, weights, problem.report))
    if params.by_means(size):
        edges = centre_linkage(space.points, weights, linkage == "ward", problem.report)
        return Dendrogram.from_edges(edges)
    if linkage == "average" and size.weighted:
        return Dendrogram.from_edges(_weighted_average(space.matrix(), weights.copy()))
    from scipy.cluster import hierarchy

    if linkage == "centroid" and space.has_means:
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


def _weighted_average(dists: Floats, mass: Floats) -> Edges:
    """Average linkage by following chains of nearest neighbours until two choose each other."""
    np.fill_diagonal(dists, np.inf)
    removed, chain = np.zeros(len(dists)), [0]
    merges: list[tuple[int, int, float]] = []
    while len(merges) < len(dists) - 1:
        row = dists[a := chain[-1]] + removed
        b = int(row.argmin())
        if len(chain) == 1 or row[b] < row[chain[-2]]:
            chain.append(b)
            continue
        b = chain[-2]
        merges.append((a, b, row[b]))
        dists[a] = dists[:, a] = (mass[a] * dists[a] + mass[b] * dists[b]) / (mass[a] + mass[b])
        mass[a], removed[b] = mass[a] + mass[b], np.inf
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
