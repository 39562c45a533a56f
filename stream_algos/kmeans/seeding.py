"""Batch k-means on a small weighted sample, from which the online model takes its seeds."""

import numpy as np

from stream_algos.cluster_features import CFTable, index_centers, pool, squared_radii
from stream_algos.kernels.byte_products import POINTS
from stream_algos.kernels.codes import (
    Codes,
    encode,
    encode_all,
    errors_of,
    estimate,
    is_close,
    new_codes,
)
from stream_algos.kernels.jit import inlined, inner, kernel, lean_kernel
from stream_algos.kernels.random import uniform
from stream_algos.kernels.search import squared_distance
from stream_algos.kernels.simd import LANES, below, first_bit, load
from stream_algos.kmeans.update import nearest_centers
from stream_algos.validation import Floats, Ints

LLOYD_STEPS = 10
SWAPS = 4
"""The most attempts to move a centre somewhere better, for each centre."""
ROUND = 16
"""Attempts are made in rounds of this many, or of k / 4 if that is more."""
PROGRESS = 0.01
"""Rounds, and then Lloyd's steps, end with the first that takes less than this off the error."""

_UNKNOWN = 1e-300  # only an estimate of 0 is below this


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
    """Make some of the rows the table's centres. Returns each row's centre, and the error.

    Where there are codes, several rows are drawn at once. Each is then kept with the chance that
    its distance has kept, which is the same as drawing it afresh.
    """
    n, k, gain = len(rows), len(table.cells), table.gain
    owners, best = np.zeros((2, n), np.int64), np.full((2, n), np.inf)
    offers, losses, sums = np.zeros((POINTS, n)), np.zeros(k), np.zeros(n)
    picks, drawn2 = np.zeros(POINTS, np.int64), np.zeros(POINTS)
    points, rough, lost = (
        np.zeros((POINTS, len(gain))),
        np.zeros((POINTS, k)),
        np.zeros(n, np.int64),
    )
    attempt, last_error, length = 0, np.inf, max(ROUND, k // 4)
    round_end = k
    while True:
        error = _add_up(weights, best[0], sums)
        if attempt >= round_end:
            if error >= (1 - PROGRESS) * last_error or attempt >= k * (1 + SWAPS):
                return owners[0], error
            last_error, round_end = error, min(round_end + length, k * (1 + SWAPS))
        count = POINTS if codes.shape[1] and attempt else 1
        for p in range(count):
            picks[p] = np.searchsorted(sums, uniform(seed + p) * error, side="right") % n
            drawn2[p] = best[0, picks[p]] * uniform(-seed - p - 2)
        seed += count
        _estimate(codes, rows, picks[:count], gain, points, offers)
        for p in range(count):
            x, offered = rows[picks[p]], offers[p]
            if best[0, picks[p]] < drawn2[p]:
                continue
            for first in range(0, n, LANES):
                hits = below(load(offered, first, n), _UNKNOWN)
                while hits:
                    i = first + first_bit(hits)
                    hits &= hits - 1
                    offered[i] = squared_distance(rows[i], x, gain, 0, 0.0, best[1, i])
            target = attempt
            if attempt >= k:
                target = _worth_moving(weights, offered, owners, best, losses)
            attempt += 1
            if target >= 0:
                for j in range(len(gain)):
                    table.centers[target, j] = x[j]
                encode(table.codes, target, x, gain)
                orphans = _list_near(target, owners, lost) if attempt > k else 0
                _offer_to_all(target, offered, owners, best)
                _rank_centers(table, rows, lost[:orphans], owners, best, points, rough)


@inner
def _add_up(weights: Floats, distances2: Floats, sums: Floats) -> float:
    """Fill `sums` with the running sum of the weighted squared distances, and return the last."""
    total = 0.0
    for i in range(len(weights)):
        sums[i] = total = total + weights[i] * distances2[i]
    return total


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


@inner
def _offer_to_all(center: int, offered: Floats, owners: Ints, best: Floats) -> None:
    n = len(offered)
    for first in range(0, n, LANES):
        hits = below(load(offered, first, n) - load(best[1], first, n), 0.0)
        while hits:
            i = first + first_bit(hits)
            hits &= hits - 1
            _offer(i, center, offered[i], owners, best)


@inner
def _list_near(center: int, owners: Ints, listed: Ints) -> int:
    """List the rows that have this centre among their two nearest. Returns their number."""
    count = 0
    for i in range(len(listed)):
        if owners[0, i] == center or owners[1, i] == center:
            listed[count], count = i, count + 1
    return count


@inner
def _estimate(
    codes: Codes, rows: Floats, picks: Ints, gain: Floats, points: Floats, out: Floats
) -> None:
    """For each pick, squared distances that are close enough to choose seeds by, or else 0."""
    if not codes.shape[1]:
        for p in range(len(picks)):
            for i in range(out.shape[1]):
                out[p, i] = 0.0
        return
    for p in range(len(picks)):
        for j in range(len(gain)):
            points[p, j] = rows[picks[p], j]
    error = estimate(codes, 0, out.shape[1], points[: len(picks)], gain, out)
    errors = errors_of(codes)
    for p in range(len(picks)):
        found = out[p]
        for i in range(len(found)):
            found[i] = found[i] if is_close(found[i], error + errors[i]) else 0.0


@inner
def _rank_centers(
    table: CFTable,
    rows: Floats,
    picks: Ints,
    owners: Ints,
    best: Floats,
    points: Floats,
    rough: Floats,
) -> None:
    """Find the two nearest centres of each of these rows."""
    for slot in range(len(picks)):
        if slot % POINTS == 0:
            _estimate(table.codes, rows, picks[slot : slot + POINTS], table.gain, points, rough)
        i, found = picks[slot], rough[slot % POINTS]
        best[0, i] = best[1, i] = np.inf
        for first in range(0, len(found), LANES):
            hits = below(load(found, first, len(found)), best[1, i])
            while hits:
                c = first + first_bit(hits)
                hits &= hits - 1
                distance2 = found[c] or squared_distance(
                    rows[i], table.centers[c], table.gain, 0, 0.0, best[1, i]
                )
                _offer(i, c, distance2, owners, best)
