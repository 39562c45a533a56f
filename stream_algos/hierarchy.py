"""The automatic macro step: density peaks, merged unless the valley between them is significant."""

import math

import numpy as np

from stream_algos.jit import lean_kernel
from stream_algos.neighbours import nearest_neighbours
from stream_algos.points import Floats, Ints
from stream_algos.table import Table, size, weights_now


def link_by_density(table: Table, mu: float) -> tuple[Ints, Floats]:
    """Return each cell's group from 0, or -1, and the squared distance that it labels within."""
    n, weights = size(table), weights_now(table)
    indices, distances2 = nearest_neighbours(table, 12)
    cells = table.cells[:n]
    mass = np.cumsum(weights[indices], axis=1)
    last = np.minimum((mass < max(2 * mu, 8 * weights.mean())).sum(axis=1), indices.shape[1] - 1)
    last = np.where(mass[:, -1] < 3 * mu, (mass < mu / 2).sum(axis=1).clip(0, last), last)
    span2 = distances2[np.arange(n), last] + cells["radius2"] + cells["grain2"] / 4 + 1e-300
    level = np.log(mass[np.arange(n), last]) - np.log(span2)
    roots = np.arange(n)
    _climb(np.argsort(-level, kind="stable"), level, indices, distances2, span2, roots)
    heavy = np.bincount(roots, weights, n) >= mu
    return np.where(heavy, np.cumsum(heavy) - 1, -1)[roots], 2 * span2


@lean_kernel
def _climb(
    order: Ints, level: Floats, indices: Ints, distances2: Floats, span2: Floats, roots: Ints
) -> None:
    for i in order:
        for slot in range(1, indices.shape[1]):
            j = indices[i, slot]
            if level[j] < level[i] or distances2[i, slot] > 4 * min(span2[i], span2[j]):
                continue
            a, b = i, j
            while roots[a] != a:
                a = roots[a]
            while roots[b] != b:
                b = roots[b]
            if level[a] > level[b]:
                a, b = b, a
            if level[a] - level[i] < math.log(2.5):
                roots[a] = b
    for i in order:
        while roots[roots[i]] != roots[i]:
            roots[i] = roots[roots[i]]
