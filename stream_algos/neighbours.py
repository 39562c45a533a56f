"""Each micro-cluster's nearest neighbours."""

import numpy as np

from stream_algos.jit import lean_kernel
from stream_algos.points import Floats, Ints
from stream_algos.search import finish, scan_head
from stream_algos.table import HEAD, Table, size


def nearest_neighbours(table: Table, k: int) -> tuple[Ints, Floats]:
    """Return each cell's nearest cells, itself first: indices and squared distances (n, k)."""
    n = size(table)
    indices, distances2 = np.zeros((n, min(k, n)), np.int64), np.full((n, min(k, n)), np.inf)
    _search(table, indices, distances2, np.empty(n))
    return indices, distances2


@lean_kernel
def _search(table: Table, indices: Ints, distances2: Floats, bounds: Floats) -> None:
    n, k = indices.shape
    for i in range(n):
        x, found, found2 = table.centers[i], indices[i], distances2[i]
        scan_head(table, x, 0, bounds)
        found[0], found2[0], bounds[i] = i, 0.0, np.inf
        limit = found2[k - 1]
        for j in range(n):
            if bounds[j] >= limit:
                continue
            distance2 = finish(x, table.centers[j], table.gain, HEAD, bounds[j], limit)
            if distance2 < limit:
                place = k - 1
                while found2[place - 1] > distance2:
                    found[place], found2[place] = found[place - 1], found2[place - 1]
                    place -= 1
                found[place], found2[place] = j, distance2
                limit = found2[k - 1]
