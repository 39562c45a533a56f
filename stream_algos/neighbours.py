"""Each micro-cluster's nearest neighbours, exactly."""

import numpy as np

from stream_algos.jit import inlined, lean_kernel
from stream_algos.points import Floats, Ints
from stream_algos.search import RUN, any_below, finish, scan_head
from stream_algos.table import HEAD, Table, size


def nearest_neighbours(table: Table, cells: Ints, k: int) -> tuple[Ints, Floats]:
    """Return the nearest cells of each of `cells`, itself first: indices and squared distances."""
    n = size(table)
    shape = len(cells), min(k, n)
    indices, distances2 = np.zeros(shape, np.int64), np.full(shape, np.inf)
    _search(table, cells, indices, distances2, np.full(n, -1), np.full(n, np.inf), np.empty(n))
    return indices, distances2


@lean_kernel
def _search(
    table: Table,
    cells: Ints,
    indices: Ints,
    distances2: Floats,
    guides: Ints,
    guides2: Floats,
    bounds: Floats,
) -> None:
    """Each search starts from the result for the nearest cell already done."""
    n, k = len(bounds), indices.shape[1]
    centers, gain = table.centers, table.gain
    for row, i in enumerate(cells):
        x, found, found2 = centers[i], indices[row], distances2[row]
        scan_head(table, x, HEAD, 0, bounds)
        found[0], found2[0], bounds[i] = i, 0.0, np.inf
        held = 1
        for slot in range(k if guides[i] >= 0 else 0):
            j = indices[guides[i], slot]
            if j != i:
                distance2 = finish(x, centers[j], gain, HEAD, bounds[j], np.inf)
                held = _insert(found, found2, held, j, distance2)
                bounds[j] = np.inf
        limit = found2[k - 1]
        for first in range(0, n, RUN):
            run = bounds[first : first + RUN]
            for j in range(len(run) if any_below(run, limit) else 0):
                if run[j] < limit:
                    distance2 = finish(x, centers[first + j], gain, HEAD, run[j], limit)
                    if distance2 < limit:
                        held = _insert(found, found2, held, first + j, distance2)
                        limit = found2[k - 1]
        for slot in range(k):
            if found2[slot] < guides2[found[slot]]:
                guides[found[slot]], guides2[found[slot]] = row, found2[slot]


@inlined
def _insert(found: Ints, found2: Floats, held: int, j: int, distance2: float) -> int:
    """Put `j` in its place among the `held` found so far, and return how many there are now."""
    place = min(held, len(found) - 1)
    while place > 1 and found2[place - 1] > distance2:
        found[place], found2[place] = found[place - 1], found2[place - 1]
        place -= 1
    found[place], found2[place] = j, distance2
    return min(held + 1, len(found))
