"""Each micro-cluster's nearest neighbours, exactly."""

import numpy as np

from stream_algos.kernels.heads import HEAD, Singles
from stream_algos.kernels.jit import inlined, lean_kernel
from stream_algos.kernels.search import RUN, run_below, squared_distance
from stream_algos.kernels.simd import LANES, below, count_bits, first_bit, load
from stream_algos.kernels.sketch import (
    BATCH,
    Coded,
    Sketch,
    compare,
    enclosing,
    key_limit,
    sketch_of,
)
from stream_algos.validation import Floats, Ints

_AT_ONCE = 6  # candidates listed between two branches, which are hard to predict


def nearest_neighbours(centers: Floats, gain: Floats, cells: Ints, k: int) -> tuple[Ints, Floats]:
    """Return the nearest cells of each of `cells`, itself first: indices and squared distances.

    `k` must be less than RUN. Ties go to the neighbours of the nearest cell already done, so that
    adjacent cells agree, and then to the lower index.
    """
    n = len(centers)
    shape = len(cells), min(k, n)
    indices, distances2 = np.zeros(shape, np.int64), np.full(shape, np.inf)
    nearest_done, nearest_done2, listed = (
        np.full(n, -1),
        np.full(n, np.inf),
        np.empty(n + 1, np.int64),
    )
    sketch, pool, pool2 = sketch_of(centers, gain), np.empty((3, RUN), np.int64), np.zeros(2 * RUN)
    _search(sketch, cells, indices, distances2, nearest_done, nearest_done2, listed, pool, pool2)
    return indices, distances2


@lean_kernel
def _search(
    sketch: Sketch,
    cells: Ints,
    indices: Ints,
    distances2: Floats,
    nearest_done: Ints,
    nearest_done2: Floats,
    listed: Ints,
    pool: Ints,
    pool2: Floats,
) -> None:
    """Measure the cells that the sketch cannot rule out, and keep the nearest."""
    k = indices.shape[1]
    for row, i in enumerate(cells):
        if row % BATCH == 0:
            compare(sketch, cells[row : row + BATCH])
        keys, found, found2 = sketch.keys[row % BATCH], indices[row], distances2[row]
        limit = enclosing(sketch, row % BATCH, i, k)
        keys[i] = np.inf
        preferred = indices[max(nearest_done[i], 0)][: k if nearest_done[i] >= 0 else 0]
        count = _candidates(keys, key_limit(sketch, i, limit), preferred, listed)
        pool[0, 0], pool2[0], held = i, 0.0, 1
        for slot in range(count):
            distance2 = _distance2(sketch.coded, i, listed[slot], limit)
            pool[0, np.uint64(held)], pool2[np.uint64(held)] = listed[slot], distance2
            held += distance2 < limit
            if held == RUN:
                _keep_nearest(pool, pool2, held, found, found2)
                held, limit = k, found2[k - 1]
        _keep_nearest(pool, pool2, held, found, found2)
        for slot in range(k):
            j = np.uint64(found[slot])
            nearest_done[j] += (row - nearest_done[j]) * (found2[slot] < nearest_done2[j])
            nearest_done2[j] = min(nearest_done2[j], found2[slot])


@inlined
def _candidates(keys: Singles, limit: float, preferred: Ints, listed: Ints) -> int:
    """List the cells whose keys are below the limit, the preferred first. Returns their number."""
    count = 0
    for slot in range(len(preferred)):
        j = np.uint64(preferred[slot])
        listed[np.uint64(count)] = j
        count += keys[j] < limit
        keys[j] = np.inf
    for first in range(0, len(keys), RUN):
        hits = run_below(keys, first, limit)
        while hits:
            for _ in range(_AT_ONCE):
                listed[np.uint64(count)] = first + first_bit(hits)
                count += hits != 0
                hits &= hits - 1
    return count


@inlined
def _distance2(coded: Coded, i: int, j: int, limit: float) -> float:
    """The squared distance between two cells, or anything beyond the limit."""
    a, b, gain = coded.centers[np.uint64(i)], coded.centers[np.uint64(j)], coded.gain
    if len(a) >= HEAD:
        return squared_distance(a, b, gain, HEAD, _sum_pairs(a, b, gain, HEAD), limit)
    return _sum_pairs(a, b, gain, len(a))


@inlined
def _sum_pairs(a: Floats, b: Floats, gain: Floats, width: int) -> float:
    total = 0.0
    for pair in range(width // 2):
        j, k = 2 * pair, 2 * pair + 1
        total += ((a[j] - b[j]) * gain[j]) ** 2 + ((a[k] - b[k]) * gain[k]) ** 2
    if width % 2:
        total += ((a[width - 1] - b[width - 1]) * gain[width - 1]) ** 2
    return float(total)


@inlined
def _keep_nearest(pool: Ints, pool2: Floats, held: int, found: Ints, found2: Floats) -> None:
    """Sort the nearest of the `held` candidates into `found`, and leave only them in the pool.

    A candidate's place is the count of nearer ones, which takes no branch. Ties keep their order.
    """
    cells, ranked, ties, ranked2 = pool[0], pool[1], pool[2], pool2[RUN:]
    lower, upper = load(pool2, 0, held), load(pool2, LANES, held)
    for slot in range(RUN):
        ties[slot] = 0
    for slot in range(held):
        own2 = pool2[slot]
        nearer = np.uint64(count_bits(below(lower, own2) | below(upper, own2) << LANES))
        place = nearer + np.uint64(ties[nearer])
        ties[nearer] += 1
        ranked[place], ranked2[place] = cells[slot], own2
    for slot in range(len(found)):
        found[slot] = cells[slot] = ranked[slot]
        found2[slot] = pool2[slot] = ranked2[slot]
