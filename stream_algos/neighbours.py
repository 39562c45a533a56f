"""Each micro-cluster's nearest neighbours, exactly."""

import numpy as np

from stream_algos.jit import inlined, lean_kernel
from stream_algos.lanes import count_bits, first_bit
from stream_algos.points import Floats, Ints
from stream_algos.search import RUN, finish, run_below
from stream_algos.sketch import BATCH, Singles, Sketch, compare, enclosing, key_limit, sketch_of
from stream_algos.table import HEAD, Table, size


def nearest_neighbours(table: Table, cells: Ints, k: int) -> tuple[Ints, Floats]:
    """Return the nearest cells of each of `cells`, itself first: indices and squared distances.

    `k` must be less than RUN. Ties go to the neighbours of the nearest cell already done, so that
    adjacent cells agree, and then to the lower index.
    """
    n = size(table)
    shape = len(cells), min(k, n)
    indices, distances2 = np.zeros(shape, np.int64), np.full(shape, np.inf)
    guides, guides2, listed = np.full(n, -1), np.full(n, np.inf), np.empty(n + 1, np.int64)
    sketch, pool, pool2 = sketch_of(table), np.empty((2, RUN), np.int64), np.zeros(RUN)
    _search(table, sketch, cells, indices, distances2, guides, guides2, listed, pool, pool2)
    return indices, distances2


@lean_kernel
def _search(
    table: Table,
    sketch: Sketch,
    cells: Ints,
    indices: Ints,
    distances2: Floats,
    guides: Ints,
    guides2: Floats,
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
        limit = enclosing(sketch, keys, i, k)
        keys[i] = np.inf
        favoured = indices[max(guides[i], 0)][: k if guides[i] >= 0 else 0]
        count = _list_below(keys, key_limit(sketch, i, limit), favoured, listed)
        pool[0, 0], pool2[0], held = i, 0.0, 1
        for slot in range(count):
            distance2 = _distance2(table, i, listed[slot], limit)
            pool[0, np.uint64(held)], pool2[np.uint64(held)] = listed[slot], distance2
            held += distance2 < limit
            if held == RUN:
                _keep_nearest(pool, pool2, held, found, found2)
                held, limit = k, found2[k - 1]
        _keep_nearest(pool, pool2, held, found, found2)
        for slot in range(k):
            j = np.uint64(found[slot])
            guides[j] += (row - guides[j]) * (found2[slot] < guides2[j])
            guides2[j] = min(guides2[j], found2[slot])


@inlined
def _list_below(keys: Singles, limit: float, favoured: Ints, listed: Ints) -> int:
    """List the cells whose keys are below the limit, the favoured first. Returns their number."""
    count = 0
    for slot in range(len(favoured)):
        j = np.uint64(favoured[slot])
        listed[np.uint64(count)] = j
        count += keys[j] < limit
        keys[j] = np.inf
    for first in range(0, len(keys), RUN):
        hits = run_below(keys, first, limit)
        while hits:
            listed[np.uint64(count)] = first + first_bit(hits)
            hits &= hits - 1
            count += 1
    return count


@inlined
def _distance2(table: Table, i: int, j: int, limit: float) -> float:
    """The squared distance between two cells, or anything beyond the limit."""
    a, b, gain = table.centers[np.uint64(i)], table.centers[np.uint64(j)], table.gain
    if len(a) >= HEAD:
        return finish(a, b, gain, HEAD, _sum_pairs(a, b, gain, HEAD), limit)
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
    cells, ties = pool[0], pool[1]
    for slot in range(RUN):
        ties[slot] = 0
    for slot in range(held):
        nearer = count_bits(run_below(pool2, 0, pool2[slot]) << (RUN - held))
        place = nearer + ties[nearer]
        ties[nearer] += 1
        if place < len(found):
            found[place], found2[place] = cells[slot], pool2[slot]
    for slot in range(len(found)):
        cells[slot], pool2[slot] = found[slot], found2[slot]
