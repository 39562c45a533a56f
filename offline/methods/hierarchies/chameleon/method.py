"""CHAMELEON (Karypis, Han and Kumar, 1999).

Phase 1 bisects the nearest-neighbour graph until its parts are small. Phase 2 merges the pair of
greatest RI * RC ** alpha, where relative interconnectivity (RI) compares the weight of the edges
between two clusters with that of the cuts that would bisect each, and relative closeness (RC)
compares the mean weights of the same edges.

RI is relative to the lighter of the two cuts, not to their mean, so that a small part is not left
beside a large cluster. Clumps of noise do not count towards k, and join the nearest cluster.
"""

import heapq
from typing import ClassVar, NamedTuple

import numpy as np
from pydantic import Field
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from offline.algorithm import Cost, Size, WithK
from offline.arrays import Bools, Ints, generator, members, renumber
from offline.geometry import neighbours
from offline.geometry.space import Space
from offline.methods.hierarchies.chameleon.bisection import bisect
from offline.problem import Fit, Problem
from offline.selection.cluster_count import fit_nested, largest_k
from offline.selection.distinct import equal_rows
from offline.trees.dendrogram import Dendrogram
from offline.trees.pruning import cut_without_outliers, k_at_gap
from offline.trees.spanning import Edges, spanning_tree

_PARTS = 60
_TRIES = 2
_CLEAR_FALL = 3
"""A fall in score by this factor marks a natural number of clusters, however small some are."""


class _Cut(NamedTuple):
    """A set of edges."""

    weight: float
    edges: float


class Chameleon(WithK):
    """CHAMELEON: cuts the neighbour graph into small parts and merges those that fit together."""

    name = "chameleon"
    takes = "distances"
    weighted = False
    complexity = "n log n in few dimensions, otherwise n²"
    warm_up_params: ClassVar = {"k": 2, "parts": 2}

    neighbors: int = Field(default=10, ge=2, le=200, description="Neighbours of each point.")
    parts: int | None = Field(
        default=None,
        ge=2,
        le=2000,
        description="The number of parts to cut the graph into. Omitted: set from n and k.",
    )
    alpha: float = Field(
        default=2,
        ge=0,
        le=10,
        description="Pairs merge by relative interconnectivity times relative closeness to "
        "this power.",
    )

    def cost(self, size: Size) -> Cost:
        edges = size.n * self.neighbors
        return Cost(
            130 * edges,
            size.search
            + edges * 3e-6 * min(size.d, 12) ** 0.5
            + self.seconds_to_choose_k(size) / 4,
        )

    def fit(self, problem: Problem) -> Fit:
        rows, copies = equal_rows(problem.space)
        space = problem.space.take(rows)  # copies of a point would fill each other's neighbourhoods
        graph = _neighbour_graph(space, self.neighbors)
        k = 2 if self.k == "auto" else self.k
        wanted = max(self.parts or max(min(_PARTS, len(space) // (2 * self.neighbors)), 3 * k), k)
        parts = _partition(graph, wanted, problem.stage(0.2, 0.5))
        part_of = np.empty(len(space), np.int64)
        for part, inside in enumerate(parts):
            part_of[inside] = part
        merges = _merge(graph, parts, part_of, self.alpha, problem.stage(0.5, 0.9))
        tree = Dendrogram.from_edges(_connect_components(merges, space, parts))
        own_choice = k_at_gap(tree, part_of, largest_k(problem, self), _CLEAR_FALL)
        result = fit_nested(
            problem,
            self,
            lambda k: renumber(cut_without_outliers(tree, part_of, space, k, _CLEAR_FALL)[copies]),
            own_choice,
        )
        result.estimated["parts"] = self.parts or len(parts)
        return result


def _neighbour_graph(space: Space, k: int) -> csr_array:
    """Join each point to its k nearest, by an edge that weighs more the shorter it is."""
    n = len(space)
    dists, found = neighbours.nearest(space, min(k + 1, n))
    source, target, dists = np.repeat(np.arange(n), found.shape[1]), found.ravel(), dists.ravel()
    usual, other = np.median(dists[dists > 0]) if dists.any() else 1.0, source != target
    weights = 1 / (0.1 + dists[other] / usual)
    graph = coo_array((weights, (source[other], target[other])), shape=(n, n)).tocsr()
    return graph + graph.T


def _bisect(graph: csr_array, seed: int) -> Bools:
    """The best of a few bisections, by the weight of the cut for the sizes of its sides."""
    rng = generator(seed)
    sides = [bisect(graph, rng) for _ in range(_TRIES)]
    return min(sides, key=lambda side: side @ (graph @ ~side) / side.var())


def _pieces(graph: csr_array, rows: Ints) -> list[Ints]:
    count, labels = connected_components(graph[rows][:, rows], directed=False)
    return [rows[inside] for inside in members(labels, count)]


def _partition(graph: csr_array, wanted: int, problem: Problem) -> list[Ints]:
    """Bisect the largest part until there are enough. Every part is connected."""
    parts = _pieces(graph, np.arange(graph.shape[0]))
    while len(largest := max(parts, key=len)) > max(1.5 * graph.shape[0] / wanted, 1) or (
        len(parts) < wanted and len(largest) > 1
    ):
        problem.report(len(parts) / wanted)
        side = _bisect(graph[largest][:, largest], problem.seed)
        parts = [part for part in parts if part is not largest]
        parts += _pieces(graph, largest[side]) + _pieces(graph, largest[~side])
    return parts


def _inner_cut(graph: csr_array, rows: Ints, seed: int) -> _Cut:
    if len(rows) < 2:
        return _Cut(0, 0)
    inside = graph[rows][:, rows]
    side = _bisect(inside, seed)
    crossing = inside[side][:, ~side]
    return _Cut(float(crossing.sum()), crossing.nnz)


def _merge(
    graph: csr_array, parts: list[Ints], part_of: Ints, alpha: float, problem: Problem
) -> Edges:
    """Merge while any two clusters share an edge.

    The length of a merge is 1 / its score, and 1 for any join that is as good as the insides.
    """
    edges = graph.tocoo()
    shape, ends = (len(parts), len(parts)), (part_of[edges.row], part_of[edges.col])
    weights = coo_array((edges.data, ends), shape=shape).tocsr().tocoo()
    counts = coo_array((np.ones(edges.nnz), ends), shape=shape).tocsr().data
    links: dict[int, dict[int, _Cut]] = {part: {} for part in range(len(parts))}
    for a, b, weight, count in zip(weights.row, weights.col, weights.data, counts, strict=True):
        if a != b:
            links[int(a)][int(b)] = _Cut(weight, count)
    rows, first = list(parts), list(range(len(parts)))
    inner = [_inner_cut(graph, part, problem.seed) for part in parts]

    def score(a: int, b: int) -> float:
        between, sizes = links[a][b], (len(rows[a]), len(rows[b]))
        if not (inner[a].edges and inner[b].edges):  # a single point has nothing to compare with
            return 1e9 * between.weight
        interconnectivity = between.weight / min(inner[a].weight, inner[b].weight)
        usual = np.average([inner[c].weight / inner[c].edges for c in (a, b)], weights=sizes)
        return float(interconnectivity * (between.weight / between.edges / usual) ** alpha)

    queue = sorted((-score(a, b), a, b) for a in links for b in links[a] if a < b)
    merges: list[tuple[int, int, float]] = []
    while queue:
        negated, a, b = heapq.heappop(queue)
        if a not in links or b not in links:
            continue
        problem.report(len(merges) / len(parts))
        merges.append((first[a], first[b], 1 / np.clip(-negated, 1e-100, 1)))
        merged = len(rows)
        rows.append(np.append(rows[a], rows[b]))
        first.append(first[a])
        inner.append(_inner_cut(graph, rows[merged], problem.seed))
        sides, links[merged] = (links.pop(a), links.pop(b)), {}
        for other in sorted((sides[0].keys() | sides[1].keys()) - {a, b}):
            cuts = [links[other].pop(old) for old in (a, b) if old in links[other]]
            links[other][merged] = links[merged][other] = _Cut(*map(sum, zip(*cuts, strict=True)))
            heapq.heappush(queue, (-score(other, merged), other, merged))
    source, target, lengths = np.array(merges).reshape(-1, 3).T
    return Edges(source.astype(np.int64), target.astype(np.int64), lengths)


def _connect_components(merges: Edges, space: Space, parts: list[Ints]) -> Edges:
    """Finish the hierarchy where the graph is in pieces, by joining the nearest first."""
    links = coo_array((merges.length, (merges.source, merges.target)), shape=(len(parts),) * 2)
    piece = connected_components(links, directed=False)[1]
    nearest = spanning_tree(space.take(np.array([part[0] for part in parts])), lambda _: None)
    bridges = []
    for i, (a, b) in enumerate(zip(nearest.source, nearest.target, strict=True)):
        if piece[a] != piece[b]:
            piece[piece == piece[a]] = piece[b]
            bridges.append(i)
    nearest = nearest._replace(length=np.full(len(parts), 1e6 * merges.length.max(initial=1)))
    return Edges(
        *(np.append(own, more[bridges]) for own, more in zip(merges, nearest, strict=True))
    )
