"""A stable order, from numpy's vectorised sorts, which are unstable but several times as fast."""

import numpy as np

from stream_algos.kernels.jit import lean_kernel
from stream_algos.validation import Floats, Ints

_PLACE_BITS = 32


def stable_order(values: Floats) -> Ints:
    """The same as `np.argsort(values, kind="stable")`."""
    values = np.ascontiguousarray(values)
    order = values.argsort()
    if _add_ranks(values, order):
        order.sort()
    order &= (1 << _PLACE_BITS) - 1
    return order


@lean_kernel
def _add_ranks(values: Floats, order: Ints) -> bool:
    """Put the rank of its value above each place in `order`, and say whether any values tie."""
    rank, before = 0, -np.inf
    for n in range(len(order)):
        value = values[order[n]]
        rank += (value != before) & (before == before)  # NaNs come last, and tie
        order[n] |= rank << _PLACE_BITS
        before = value
    return rank < len(order)
