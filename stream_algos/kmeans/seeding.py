"""Batch k-means on a small weighted sample, from which the online model takes its seeds."""

import numpy as np

from stream_algos.cluster_features import CFTable, index_centers, pool, squared_radii
from stream_algos.kernels.codes import Codes, encode, encode_all, estimate_distances, new_codes
from stream_algos.kernels.jit import inlined, inner, kernel, lean_kernel
from stream_algos.kernels.random import uniform
from stream_algos.kernels.search import squared_distance
from stream_algos.kmeans.update import nearest_centers
from stream_algos.validation import Floats, Ints

LLOYD_STEPS = 10
SWAPS = 4
"""The most attempts to move a centre somewhere better, for each centre."""
ROUND = 16
"""Attempts are made in rounds of this many, or of k / 4 if that is more."""
PROGRESS = 0.01
"""Rounds, and then Lloyd's steps, end with the first that takes less than this off the error."""


def fit_sample(rows: Floats, weights: Floats, table: CFTable, seed: int) -> tuple[Ints, float]:
    """Fill a table by k-means++, local search (Lattanzi and Sohler, 2019) and Lloyd's steps.

    Returns each row's centre, and the weighted squared error.
    """
    codes = new_codes(*rows.shape)
    encode_all(codes, rows, table.gain)
    owners, error = _choose_seeds(rows, weights, codes, table, seed)
    for step in range(LLOYD_STEPS):
        if step:
            index_centers(table)
            owners, distances2 = nearest_centers(table, rows, False)
            error = float((weights * distances2).sum())
        held = np.zeros(len(table.cells))
        _move_to_means(rows, weights, owners, table, held)
        before, error = error, float((held * squared_radii(table)).sum())
        if error >= (1 - PROGRESS) * before:
            break
    return owners, error


@lean_kernel
def _move_to_means(
    rows: Floats, weights: Floats, owners: Ints, table: CFTable, held: Floats
) -> None:
    """Give each centre that has rows their mean and variances, and add up their weight."""
    for i in range(len(rows)):
        c = owners[i]
        total = held[c] + weights[i]
        share, rest, held[c] = weights[i] / total, held[c] / total, total
        pool(table.centers[c], table.variances[c], rows[i], share, rest)


@kernel
def _choose_seeds(
    rows: Floats, weights: Floats, codes: Codes, table: CFTable, seed: int
) -> tuple[Ints, float]:
    """Make some of the rows the table's centres. Returns each row's centre, and the error."""
    n, k, gain = len(rows), len(table.cells), table.gain
    owners, best = np.zeros((2, n), np.int64), np.full((2, n), np.inf)
    offered, losses, rough = np.zeros(n), np.zeros(k), np.zeros(k)
    error, last_error, length = np.inf, np.inf, max(ROUND, k // 4)
    for attempt in range(k * (1 + SWAPS)):
        if attempt >= k and (attempt - k) % length == 0:
            if error >= (1 - PROGRESS) * last_error:
                break
            last_error = error
        pick = _draw(weights, best[0], uniform(seed + attempt) * error)
        _estimate(codes, rows[pick], gain, offered)
        for i in range(n):
            if offered[i] == 0:
                offered[i] = squared_distance(rows[i], rows[pick], gain, 0, 0.0, best[1, i])
        target = attempt if attempt < k else _worth_moving(weights, offered, owners, best, losses)
        if target < 0:
            continue
        for j in range(len(gain)):
            table.centers[target, j] = rows[pick, j]
        encode(table.codes, target, rows[pick], gain)
        error = 0.0
        for i in range(n):
            if attempt >= k and (owners[0, i] == target or owners[1, i] == target):
                _rank_centers(table, rows[i], i, owners, best, rough)
            else:
                _offer(i, target, offered[i], owners, best)
            error += weights[i] * best[0, i]
    return owners[0], error


@inner
def _draw(weights: Floats, distances2: Floats, left: float) -> int:
    """The row at which the weighted squared distances add up to `left`, or else the first."""
    for i in range(len(weights)):
        left -= weights[i] * distances2[i]
        if left < 0:
            return i
    return 0


@inner
def _worth_moving(
    weights: Floats, offered: Floats, owners: Ints, best: Floats, losses: Floats
) -> int:
    """The centre whose move to the offered place would lower the error most, or -1."""
    saved, target = 0.0, 0
    for c in range(len(losses)):
        losses[c] = 0.0
    for i in range(len(weights)):
        kept = min(offered[i], best[0, i])
        saved += weights[i] * (best[0, i] - kept)
        losses[np.uint64(owners[0, i])] += weights[i] * (min(offered[i], best[1, i]) - kept)
    for c in range(len(losses)):
        if losses[c] < losses[target]:
            target = c
    return target if losses[target] < saved else -1


@inlined
def _offer(i: int, center: int, distance2: float, owners: Ints, best: Floats) -> None:
    """Keep row `i`'s two nearest centres up to date."""
    if distance2 < best[0, i]:
        owners[1, i], best[1, i] = owners[0, i], best[0, i]
        owners[0, i], best[0, i] = center, distance2
    elif distance2 < best[1, i]:
        owners[1, i], best[1, i] = center, distance2


@inlined
def _estimate(codes: Codes, x: Floats, gain: Floats, out: Floats) -> None:
    """Squared distances that are close enough to choose seeds by, and 0 for those still to find."""
    if codes.shape[1]:
        estimate_distances(codes, x, gain, out)
    else:
        for i in range(len(out)):
            out[i] = 0.0


@inner
def _rank_centers(
    table: CFTable, x: Floats, i: int, owners: Ints, best: Floats, rough: Floats
) -> None:
    """Find the two nearest centres of row `i`, which is x."""
    _estimate(table.codes, x, table.gain, rough)
    best[0, i] = best[1, i] = np.inf
    for c in range(len(rough)):
        distance2 = rough[c] or squared_distance(
            x, table.centers[c], table.gain, 0, 0.0, best[1, i]
        )
        _offer(i, c, distance2, owners, best)
