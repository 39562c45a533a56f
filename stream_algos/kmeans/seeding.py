"""Batch k-means on a small weighted sample, from which the online model takes its seeds."""

import numpy as np

from stream_algos.kernels.jit import inner, kernel
from stream_algos.kernels.random import uniform
from stream_algos.kernels.search import squared_distance
from stream_algos.validation import Floats, Ints

LLOYD_STEPS = 10
SWAPS = 4
"""Attempts to move a centre somewhere better, for each centre."""


@kernel
def fit_sample(rows: Floats, weights: Floats, gain: Floats, centers: Floats, seed: int) -> None:
    """Fill `centers` by k-means++, local search (Lattanzi and Sohler, 2019) and Lloyd's steps."""
    n, k = len(rows), len(centers)
    owners, best = np.zeros((2, n), np.int64), np.full((2, n), np.inf)
    offered, losses = np.zeros(n), np.zeros(k)
    for attempt in range(k * (1 + SWAPS)):
        pick = _draw(weights, best[0], uniform(seed + attempt))
        saved = 0.0
        for c in range(k):
            losses[c] = 0.0
        for i in range(n):
            offered[i] = squared_distance(rows[i], rows[pick], gain, 0, 0.0, best[1, i])
            kept = min(offered[i], best[0, i])
            saved += weights[i] * (best[0, i] - kept)
            losses[owners[0, i]] += weights[i] * (min(offered[i], best[1, i]) - kept)
        target = attempt
        if attempt >= k:
            target = 0
            for c in range(k):
                if losses[c] < losses[target]:
                    target = c
            if not losses[target] < saved:
                continue
        for j in range(len(gain)):
            centers[target, j] = rows[pick, j]
        for i in range(n):
            if attempt >= k and (owners[0, i] == target or owners[1, i] == target):
                _rank_centers(rows, i, centers, gain, owners, best)
            else:
                _offer(i, target, offered[i], owners, best)
    for _ in range(LLOYD_STEPS):
        for c in range(k):
            losses[c] = 0.0
        for i in range(n):
            c = owners[0, i]
            losses[c] += weights[i]
            share = weights[i] / losses[c]
            for j in range(len(gain)):
                centers[c, j] += share * (rows[i, j] - centers[c, j])
        moved = 0
        for i in range(n):
            before = owners[0, i]
            _rank_centers(rows, i, centers, gain, owners, best)
            moved += owners[0, i] != before
        if moved <= n // 100:
            return


@inner
def _draw(weights: Floats, distances2: Floats, chance: float) -> int:
    """Draw a row in proportion to its weighted squared distance; the first while there is none."""
    total = 0.0
    for i in range(len(weights)):
        total += weights[i] * distances2[i]
    left = chance * total
    for i in range(len(weights)):
        left -= weights[i] * distances2[i]
        if left < 0:
            return i
    return 0


@inner
def _offer(i: int, center: int, distance2: float, owners: Ints, best: Floats) -> None:
    """Keep row `i`'s two nearest centres up to date."""
    if distance2 < best[0, i]:
        owners[1, i], best[1, i] = owners[0, i], best[0, i]
        owners[0, i], best[0, i] = center, distance2
    elif distance2 < best[1, i]:
        owners[1, i], best[1, i] = center, distance2


@inner
def _rank_centers(
    rows: Floats, i: int, centers: Floats, gain: Floats, owners: Ints, best: Floats
) -> None:
    best[0, i] = best[1, i] = np.inf
    for c in range(len(centers)):
        _offer(i, c, squared_distance(rows[i], centers[c], gain, 0, 0.0, best[1, i]), owners, best)
