"""Multilevel bisection of a weighted graph, in the manner of METIS (Karypis and Kumar, 1998).

Heavy edges are collapsed until the graph is small, that graph is cut along an eigenvector of its
Laplacian, and the cut is refined at each level on the way back. METIS itself has no Python
wheel for Linux on ARM.
"""

import heapq
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from offline.arrays import Bools, Floats, Ints
from stream_algos.kernels.jit import kernel

LEAST_SHARE = 0.25
"""Each side keeps at least this share of the vertices, where the graph allows."""

_COARSE = 60
_EIGENVECTORS = 3
_PATIENCE = 100


class _Graph(NamedTuple):
    """Symmetric, in compressed rows, without loops."""

    starts: Ints
    targets: Ints
    weights: Floats
    sizes: Floats


def bisect(matrix: csr_array, rng: np.random.Generator) -> Bools:
    """One side of a cut that is light for the sizes of its sides. It needs two vertices."""
    starts, targets = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
    graph, levels = _Graph(starts, targets, matrix.data, np.ones(matrix.shape[0])), []
    stalled = False
    while len(graph.sizes) > _COARSE:
        group, coarser = _coarsen(graph, rng.permutation(len(graph.sizes)), stalled)
        levels.append((graph, group))
        graph, stalled = coarser, len(coarser.sizes) > 0.9 * len(graph.sizes)
    side = _spectral(graph)
    _refine(graph, side)
    for graph, group in reversed(levels):
        side = side[group]
        for _ in range(4):
            if not _refine(graph, side):
                break
    return side


def _coarsen(graph: _Graph, order: Ints, stalled: bool) -> tuple[Ints, _Graph]:
    """Each vertex's group, and the graph of the groups."""
    n, edges = len(order), len(graph.targets)
    group, slot = np.full((2, n), -1)
    out = _Graph(np.zeros(n + 1, np.int64), np.empty(edges, np.int64), np.empty(edges), np.zeros(n))
    count = _collapse(graph, order, stalled, group, slot, out)
    used = out.starts[count]
    return group, _Graph(
        out.starts[: count + 1], out.targets[:used], out.weights[:used], out.sizes[:count]
    )


@kernel
def _collapse(
    graph: _Graph, order: Ints, stalled: bool, group: Ints, slot: Ints, out: _Graph
) -> int:
    """Pair each vertex with the free neighbour it is most tied to; return the number of groups.

    If that has `stalled`, as around a hub, vertices with no free neighbour pair with each other.
    """
    starts, targets, weights, sizes = graph
    count, unmatched, pairs = 0, -1, np.empty((len(order), 2), np.int64)
    for v in order:
        if group[v] >= 0:
            continue
        mate, tie = v, 0.0
        for e in range(starts[v], starts[v + 1]):
            if group[targets[e]] < 0 and weights[e] / sizes[targets[e]] > tie:
                mate, tie = targets[e], weights[e] / sizes[targets[e]]
        if mate == v and unmatched >= 0 and stalled:
            group[v], pairs[group[unmatched], 1], unmatched = group[unmatched], v, -1
            continue
        unmatched = v if mate == v else unmatched
        group[v] = group[mate] = count
        pairs[count, 0], pairs[count, 1] = v, mate
        count += 1
    used = 0
    for c in range(count):
        for v in pairs[c, : 1 + (pairs[c, 0] != pairs[c, 1])]:
            out.sizes[c] += sizes[v]
            for e in range(starts[v], starts[v + 1]):
                other = group[targets[e]]
                if other == c:
                    continue
                if slot[other] < out.starts[c]:
                    slot[other], out.targets[used], out.weights[used] = used, other, 0.0
                    used += 1
                out.weights[slot[other]] += weights[e]
        out.starts[c + 1] = used
    return count


def _spectral(graph: _Graph) -> Bools:
    """The best cut that any of the smoothest few eigenvectors makes at any threshold."""
    n, total = len(graph.sizes), graph.sizes.sum()
    weights = csr_array((graph.weights, graph.targets, graph.starts), shape=(n, n)).toarray()
    degrees, root = weights.sum(axis=1), np.sqrt(graph.sizes)
    vectors = np.linalg.eigh((np.diag(degrees) - weights) / np.outer(root, root))[1]
    options = []
    for vector in vectors.T[1 : 1 + _EIGENVECTORS]:
        order = np.argsort(vector / root)
        cuts = (degrees[order] - 2 * np.tril(weights[order][:, order]).sum(axis=1)).cumsum()[:-1]
        shares = graph.sizes[order].cumsum()[:-1] / total
        shortfall = np.maximum(LEAST_SHARE - np.minimum(shares, 1 - shares), 0)
        costs = cuts / (shares * (1 - shares))
        best = np.lexsort((costs, shortfall))[0]
        options.append(((shortfall[best], costs[best]), np.argsort(order) <= best))
    return np.asarray(min(options, key=lambda option: option[0])[1])


@kernel
def _refine(graph: _Graph, side: Bools) -> int:
    """One pass of Fiduccia and Mattheyses: move the best vertex, even at a loss, then go back to
    the best cut seen. Returns the number of moves kept."""
    starts, targets, weights, sizes = graph
    n, cut, held, total = len(sizes), 0.0, 0.0, 0.0
    losses, locked, moves = np.zeros(n), np.zeros(n), np.empty(n, np.int64)
    queue = [(np.inf, 0)]
    for v in range(n):
        before = cut
        for e in range(starts[v], starts[v + 1]):
            crosses = side[targets[e]] != side[v]
            losses[v] += -weights[e] if crosses else weights[e]
            cut += weights[e] * crosses / 2
        held, total = held + sizes[v] * side[v], total + sizes[v]
        if cut > before:
            heapq.heappush(queue, (losses[v], v))
    least = min(LEAST_SHARE * total, held, total - held)
    best, kept, made = cut / (held * (total - held)), 0, 0
    while len(queue) > 1 and made < kept + _PATIENCE:
        loss, v = heapq.heappop(queue)
        after = held - sizes[v] if side[v] else held + sizes[v]
        if locked[v] or loss != losses[v] or min(after, total - after) < least:
            continue
        side[v], locked[v], moves[made] = not side[v], 1, v
        cut, held, made = cut + loss, after, made + 1
        for e in range(starts[v], starts[v + 1]):
            u = targets[e]
            losses[u] += 2 * weights[e] if side[u] == side[v] else -2 * weights[e]
            if not locked[u]:
                heapq.heappush(queue, (losses[u], u))
        if cut / (held * (total - held)) < best * (1 - 1e-9):
            best, kept = cut / (held * (total - held)), made
    for v in moves[kept:made]:
        side[v] = not side[v]
    return kept
