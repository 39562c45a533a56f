"""HDBSCAN (Campello, Moulavi and Sander, 2013), with point weights.

Where the hierarchy never splits into two clusters, the points are one cluster, not all noise.
"""

from typing import ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field

from offline.algorithm import Algorithm, Cost, Size
from offline.arrays import NOISE, Floats, Ints, renumber
from offline.geometry.neighbours import core_distances
from offline.problem import Fit, Problem
from offline.selection.distinct import distinct
from offline.selection.radius import default_min_samples
from offline.selection.whole_numbers import spread_whole_numbers
from offline.trees.dendrogram import Dendrogram
from offline.trees.spanning import spanning_tree
from stream_algos.kernels.jit import kernel


class _Condensed(NamedTuple):
    """The hierarchy without its small branches. Cluster 0 is the root; parents come first."""

    parent: Ints
    birth: Floats
    """The density, 1 / distance, at which each cluster appears."""
    stability: Floats
    cluster: Ints
    """For each node of the dendrogram, the last cluster that held it."""
    leaving: Floats
    """The density at which the node left that cluster; -1 if it did not leave whole."""


class Hdbscan(Algorithm):
    """HDBSCAN: the most stable clusters over all densities, so that no radius is needed."""

    name = "hdbscan"
    takes = "distances"
    weighted = True
    complexity = "n log n in few dimensions, otherwise n²; memory n"
    warm_up_params: ClassVar = {}

    min_cluster_size: int | None = Field(
        default=None, ge=2, description="The least weight of a cluster. Omitted: set from n."
    )
    min_samples: int | None = Field(
        default=None,
        ge=1,
        le=1_000_000,
        description="The weight of neighbours, the point itself included, over which density is "
        "measured. Omitted: min_cluster_size if that is given, otherwise set from n.",
    )
    selection: Literal["eom", "leaf"] = Field(
        default="eom", description="Keep the most stable clusters (eom) or the finest (leaf)."
    )
    allow_single_cluster: bool = Field(
        default=False, description="Let all the points compete as one cluster."
    )

    def reduce_by(self, metric: str) -> Literal["sample"]:
        return "sample"

    def cost(self, size: Size) -> Cost:
        neighbours = min(self.min_samples or self.min_cluster_size or 10, size.n)
        return Cost(size.n * (300 + 24 * size.d), 3 * size.search + size.n * neighbours * 1e-7)

    def fit(self, problem: Problem) -> Fit:
        if self.min_cluster_size:
            return self._cluster(problem)
        points = distinct(problem)
        found = self._cluster(spread_whole_numbers(points.problem))
        per_point = {name: values[points.assignment] for name, values in found.per_point.items()}
        return Fit(renumber(found.labels[points.assignment]), found.estimated, per_point=per_point)

    def _cluster(self, problem: Problem) -> Fit:
        n, weights = len(problem), problem.weights
        min_samples = self.min_samples or self.min_cluster_size or default_min_samples(problem)
        usual_size = min(max(5, np.sqrt(n) / 2), n / 4) * weights.mean()
        least = self.min_cluster_size or max(round(usual_size), 2)
        estimated = {"min_samples": min_samples, "min_cluster_size": least}
        if weights.sum() < max(min_samples, least):
            return Fit(np.full(n, NOISE), estimated, per_point={"probabilities": np.zeros(n)})
        core = core_distances(problem.space, weights, min_samples)
        tree = Dendrogram.from_edges(
            spanning_tree(problem.space, problem.stage(0.3, 1).report, core)
        )
        heights = np.append(core, tree.heights)
        finest = np.min(heights, where=heights > 0, initial=1e100) / 2  # stands in for distance 0
        nodes = len(heights)
        condensed = _Condensed(
            np.zeros(nodes, np.int64),
            np.zeros(nodes),
            np.zeros(nodes),
            np.zeros(nodes, np.int64),
            np.full(nodes, -1.0),
        )
        count = _condense(
            tree.children, heights, finest, tree.totals(weights), float(least), condensed
        )
        last, leaving = condensed.cluster[:n], condensed.leaving[:n]
        labels, ends = _select(condensed, count, self)[last], np.zeros(count)
        np.maximum.at(ends, last, leaving)
        ends[condensed.parent[1:count]] = condensed.birth[1:count]
        strength = np.where(labels == NOISE, 0, np.minimum(leaving / ends[labels], 1))
        return Fit(renumber(labels), estimated, per_point={"probabilities": strength})


@kernel
def _condense(
    children: Ints, heights: Floats, finest: float, mass: Floats, least: float, out: _Condensed
) -> int:
    """Descend the dendrogram, filling in `out`; return the number of clusters."""
    parent, birth, stability, cluster, leaving = out
    n, count = len(children) + 1, 1
    for node in range(len(heights) - 1, -1, -1):
        own, density = cluster[node], 1 / max(heights[node], finest)
        if leaving[node] < 0 and (node < n or heights[node] == 0 or mass[node] < least):
            leaving[node] = density
            stability[own] += (density - birth[own]) * mass[node]
        if node < n:
            continue
        splits = min(mass[children[node - n, 0]], mass[children[node - n, 1]]) >= least
        for side in range(2):
            child = children[node - n, side]
            cluster[child], leaving[child] = own, leaving[node]
            if leaving[node] < 0 and (splits or mass[child] < least):
                stability[own] += (density - birth[own]) * mass[child]
                if splits:
                    cluster[child], parent[count], birth[count] = count, own, density
                    count += 1
                else:
                    leaving[child] = density
    return count


def _select(condensed: _Condensed, count: int, params: Hdbscan) -> Ints:
    """For each cluster, the chosen one that contains it, or noise."""
    parent, stability = condensed.parent[:count].tolist(), condensed.stability[:count].tolist()
    below, chosen = [0.0] * count, [True] * count
    for c in range(count - 1, 0, -1):
        below[parent[c]] += max(stability[c], below[c])
        contested = params.selection == "eom" and (parent[c] > 0 or params.allow_single_cluster)
        chosen[parent[c]] = contested and stability[parent[c]] >= below[parent[c]]
    owner = [0 if chosen[0] else NOISE]
    for c in range(1, count):
        owner.append(c if owner[parent[c]] == NOISE and chosen[c] else owner[parent[c]])
    return np.array(owner)
