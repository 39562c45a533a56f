"""The tree that groups a stream's micro-clusters, built over every distinct point instead."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from offline.algorithm import Algorithm, Cost, Size
from offline.arrays import Floats, Ints, renumber
from offline.errors import BadRequest
from offline.geometry.neighbours import nearest
from offline.geometry.space import Space
from offline.inputs.features import deviations, rescale
from offline.problem import Fit, Problem
from offline.selection.distinct import equal_rows
from stream_algos.cluster_features import CFTable, index_centers, new_table
from stream_algos.denstream.tree.link import Wanted, link_by_tree
from stream_algos.denstream.tree.nodes import SMALLEST


class Tree(Algorithm):
    """The online model's tree, on all the points: any shapes, noise, and topics of embeddings."""

    name = "tree"
    takes = "coordinates"
    weighted = True
    complexity = "n² d; memory 8 KB a point"
    warm_up_params: ClassVar = {}

    k: int | None = Field(
        default=None,
        ge=1,
        le=10_000,
        description="Cut the tree at about this many clusters, and leave no noise unless "
        "`max_radius` is given. Omitted: as the data show.",
    )
    max_radius: float | None = Field(
        default=None,
        gt=0,
        lt=1e100,
        description="Split until no cluster's RMS distance to its centre is more than this "
        "(metres under haversine).",
    )

    def cost(self, size: Size) -> Cost:
        return Cost(size.n * (8000 + 48 * size.d), size.n * 1e-4 + 2 * size.all_pairs)

    def check(self, size: Size) -> None:
        if self.k and self.k > size.n:
            raise BadRequest(f"k is {self.k}, but there are only {size.n} points to cluster.")

    def reduce_by(self, metric: str) -> Literal["sample"]:
        return "sample"  # the tree reads a weight as copies of one point, and not as a density

    def fit(self, problem: Problem) -> Fit:
        rows, copies = equal_rows(problem.space)
        weights = np.bincount(copies, problem.weights).astype(np.float64)
        weights /= min(float(np.median(weights)), 1)
        points, standardised = _points(problem)
        radius = self.max_radius
        if radius and problem.metric == "haversine":
            radius = float(np.sqrt(problem.space.to_sums(np.array([radius]))[0]))
        # The cut makes no part lighter than SMALLEST unless it must, and none should be dropped.
        least = min(SMALLEST / 2, weights.sum() / (2 * self.k)) if self.k else Wanted().mu
        wanted = Wanted(float(least), standardised, self.k, radius)
        groups = link_by_tree(_table(points[rows], weights), wanted).groups
        if self.k and not radius:
            _adopt_noise(problem.space.take(rows), groups)
        return Fit(renumber(groups[copies]))


def _adopt_noise(space: Space, groups: Ints) -> None:
    """Put each point that is noise in the group of the nearest that is not."""
    noise, kept = np.flatnonzero(groups < 0), np.flatnonzero(groups >= 0)
    if len(noise) and len(kept):
        groups[noise] = groups[kept[nearest(space.take(kept), 1, space.points[noise])[1][:, 0]]]


def _points(problem: Problem) -> tuple[Floats, bool]:
    """The points, and whether they are standardised. If so they keep their 0, which shows skew."""
    features, weights = problem.features, problem.weights
    if problem.metric == "euclidean" and features.scaled is not features.raw:
        spreads = deviations(features.scaled, weights)
        if np.allclose(spreads, deviations(features.raw, weights) > 0):
            return rescale(features.raw, "std", weights), True
    return problem.points, False


def _table(points: Floats, weights: Floats) -> CFTable:
    """A cell for each point."""
    table = new_table(*points.shape)
    cells = table.cells
    table.centers[:] = points
    cells["id"], cells["cluster"] = np.arange(len(points)), -1
    cells["weight"] = cells["unit_weight"] = weights
    table.state["count"] = table.state["seen"] = len(points)
    index_centers(table)
    return table
