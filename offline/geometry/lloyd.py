"""Weighted k-means on arrays: seeding and Lloyd's iteration.

Hamerly's bounds (2010) skip the points whose centre cannot have changed. The others are measured
by a matrix product, relative to an origin inside the data so that a large offset costs no digits.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from offline.arrays import Floats, Ints, chunks, sample_rows
from offline.geometry.distances import squared_gap
from offline.geometry.space import Space
from stream_algos.kernels.jit import kernel, lean_kernel


class Solution(NamedTuple):
    """A local optimum of k-means. A centre may have no points if few are distinct."""

    centres: Floats
    labels: Ints
    iterations: int
    stop: str


class _State(NamedTuple):
    labels: Ints
    upper: Floats
    """On each point's distance to its own centre."""
    lower: Floats
    """On its distance to any other."""
    sums: Floats
    mass: Floats
    counts: Ints


@lean_kernel
def _gather(points: Floats, rows: Ints, origin: Floats, out: Floats, squares: Floats) -> None:
    """Copy `rows` of `points`, less `origin`, to `out`, with their squared lengths."""
    for i in range(len(rows)):
        point = points[rows[i]]
        for f in range(len(origin)):
            out[i, f] = point[f] - origin[f]
        squares[i] = squared_gap(point, origin)


@kernel
def _assign(
    state: _State,
    rows: Ints,
    block: Floats,
    squares: Floats,
    products: Floats,
    norms: Floats,
    weights: Floats,
) -> None:
    """Move each of `rows` to its nearest centre, given `products[k, m]` of centres and `block`."""
    labels, upper, lower, sums, mass, counts = state
    m = len(rows)
    first, second, best = np.empty(m), np.empty(m), np.empty(m, np.int64)
    for i in range(m):
        first[i], second[i], best[i] = np.inf, np.inf, 0
    for c in range(len(norms)):
        norm, row = norms[c], products[c]
        for i in range(m):
            score = norm - 2 * row[i]
            second[i] = min(second[i], max(score, first[i]))
            best[i] = c if score < first[i] else best[i]
            first[i] = min(first[i], score)
    for i in range(m):
        point, new, old = rows[i], best[i], labels[rows[i]]
        upper[point] = np.sqrt(max(first[i] + squares[i], 0.0))
        lower[point] = np.sqrt(max(second[i] + squares[i], 0.0))
        if new != old:
            labels[point] = new
            for cluster, sign in ((new, 1), (old, -1)):
                if cluster >= 0:
                    weight = sign * weights[point]
                    counts[cluster] += sign
                    mass[cluster] += weight
                    for f in range(block.shape[1]):
                        sums[cluster, f] += weight * block[i, f]


@lean_kernel
def _update_bounds(state: _State, moved: Floats, farthest: float, out: Ints) -> int:
    """Loosen the bounds by how far the centres moved; list the points that may now change."""
    labels, upper, lower, count = state.labels, state.upper, state.lower, 0
    for i in range(len(labels)):
        upper[i] += moved[labels[i]]
        lower[i] -= farthest
        out[count] = i
        count += upper[i] > lower[i]
    return count


@kernel
def squared_errors(points: Floats, centres: Floats, labels: Ints) -> Floats:
    """Each point's squared distance to its own centre."""
    out = np.empty(len(points))
    for i in range(len(points)):
        out[i] = squared_gap(points[i], centres[labels[i]])
    return out


@lean_kernel
def _add_up(points: Floats, weights: Floats, labels: Ints, anchors: Floats, sums: Floats) -> None:
    """Sum each cluster's weighted offsets from its anchor, skipping noise."""
    for i in range(len(points)):
        c = labels[i]
        if c >= 0:
            for f in range(points.shape[1]):
                sums[c, f] += weights[i] * (points[i, f] - anchors[c, f])


def means(points: Floats, weights: Floats, labels: Ints, k: int) -> tuple[Floats, Floats]:
    """The weighted mean `[k, d]` and the weight of each cluster, leaving out noise."""
    member = np.zeros(k + 1, np.int64)
    member[labels] = np.arange(len(labels))
    anchors, sums = points[member[:k]], np.zeros((k, points.shape[1]))
    _add_up(points, weights, labels, anchors, sums)
    mass = np.bincount(labels + 1, weights, k + 1)[1:].astype(np.float64)
    return anchors + sums / np.where(mass > 0, mass, 1)[:, None], mass


def error(points: Floats, weights: Floats, solution: Solution) -> float:
    """The weighted sum of squared errors."""
    return float(weights @ squared_errors(points, solution.centres, solution.labels))


def seed(space: Space, weights: Floats, k: int, rng: np.random.Generator) -> Ints:
    """The rows of up to k distinct points, by greedy k-means++ under the space's distance."""
    return np.array(list(itertools.islice(seeds(space, weights, tries_for(k), rng), k)))


def tries_for(k: int) -> int:
    """How many candidates greedy k-means++ compares for each of k seeds."""
    return 2 + int(np.log(k))


def seeds(space: Space, weights: Floats, tries: int, rng: np.random.Generator) -> Iterator[int]:
    """One seed after another, for as long as there are distinct points."""
    dists, chance, count = np.full(len(space), np.inf), weights, 1
    while (totals := chance.cumsum())[-1] > 0:
        candidates = np.searchsorted(totals, (1 - rng.random(count)) * totals[-1])
        options = space.distances(space.points[candidates])
        best = int((np.minimum(options, dists, out=options) @ weights).argmin())
        yield int(candidates[best])
        dists, count = options[best], tries
        chance = dists * weights


def lloyd(
    points: Floats,
    weights: Floats,
    centres: Floats,
    max_iter: int = 100,
    tol: float = 1e-4,
    max_error: float | None = None,
    report: Callable[[float], None] | None = None,
) -> Solution:
    """Alternate assignment and averaging. Every label is that of the nearest returned centre."""
    (n, d), k = points.shape, len(centres)
    origin = np.median(centres, axis=0)
    centres = centres - origin
    bounds, totals = (np.empty(n), np.empty(n)), (np.zeros((k, d)), np.zeros(k))
    state = _State(np.full(n, -1), *bounds, *totals, np.zeros(k, np.int64))
    size = min(max(32_768 // max(k, d), 128), n)
    block, squares = np.empty((size, d)), np.empty(size)
    pending, count, stop, settled = np.arange(n), n, "", 0.0
    for iteration in range(max_iter + 1):
        norms = np.einsum("ij,ij->i", centres, centres)
        for part in chunks(count, size):
            rows = pending[part]
            _gather(points, rows, origin, block, squares)
            _assign(state, rows, block, squares, centres @ block[: len(rows)].T, norms, weights)
        if iteration == 0:
            spread = state.mass @ np.square(centres - state.sums.sum(0) / weights.sum()).sum(1)
            settled = tol * (spread + weights @ state.upper**2) / weights.sum() / d
        if max_error is not None:
            reached = weights @ squared_errors(points, centres + origin, state.labels) <= max_error
            stop = "error bound" if reached else stop
        if stop or iteration == max_iter:
            break
        updated = _averages(state, centres, points, origin)
        moved = np.sqrt(np.square(updated - centres).sum(axis=1))
        if not moved.any():
            stop = "unchanged centres"
            break
        centres, stop = updated, "tolerance" if moved @ moved <= settled else ""
        count = _update_bounds(state, moved, moved.max(), pending)
        if report:
            report(iteration / (iteration + 10))
    return Solution(centres + origin, state.labels, iteration, stop or "max_iter")


def _averages(state: _State, centres: Floats, points: Floats, origin: Floats) -> Floats:
    """The mean of each cluster. An empty one moves to a point that is far from its centre."""
    held = (state.counts > 0) & (state.mass > 0)
    updated = np.divide(state.sums, state.mass[:, None], out=centres.copy(), where=held[:, None])
    if not held.all():
        errors = squared_errors(points, updated + origin, state.labels)
        remote = np.argsort(-errors)[: np.count_nonzero(~held)]
        remote = remote[errors[remote] > 1e-20 * np.square(centres).max()]
        updated[np.flatnonzero(~held)[: len(remote)]] = points[remote] - origin
    return updated


def coreset(
    points: Floats, weights: Floats, size: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """A weighted sample of about `size` points on which k-means has nearly the same optima.

    Remote points and those of light clusters are drawn more often, and weigh less, so that a
    small far group is not missed (Bachem, Lucic and Krause's sensitivity sampling).
    """
    if len(points) <= size:
        return points, weights
    rows = sample_rows(len(points), min(size, 2000), int(rng.integers(2**32)))
    rough = points[rows[seed(Space.euclidean(points[rows], True), weights[rows], 8, rng)]]
    labels = lloyd(points, weights, rough, max_iter=0).labels
    errors = weights * squared_errors(points, rough, labels)
    chance = weights / weights.sum() + errors / max(errors.sum(), np.finfo(float).tiny)
    chance = np.minimum(chance * (size / chance.sum()), 1)
    rows = np.flatnonzero(rng.random(len(points)) < chance)
    return points[rows], weights[rows] / chance[rows]
