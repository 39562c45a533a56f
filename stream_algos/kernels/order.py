"""Orders and ranks from numpy's vectorised sorts, several times as fast as its own."""

from typing import Any

import numpy as np

from stream_algos.kernels.jit import inlined, lean_kernel
from stream_algos.kernels.simd import INDEX_BITS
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


def distinct(values: Ints) -> tuple[Ints, Ints]:
    """The same as `np.unique(values, return_inverse=True)`."""
    found, ranks = np.sort(values), np.empty(len(values), np.int64)
    return found[: _rank(values.copy(), found, ranks)], ranks


@lean_kernel
def _rank(values: Ints, found: Ints, ranks: Ints) -> int:
    """Leave each of the sorted values `found` there once. Returns their number."""
    count = 0
    for value in found:
        found[count] = value
        count += count == 0 or value != found[count - 1]
    for i, value in enumerate(values):
        low, left = 0, count
        while left > 1:
            low += (found[low + left // 2] <= value) * (left // 2)
            left -= left // 2
        ranks[i] = low
    return count


@inlined
def keyed(value: float, place: int) -> Any:
    """An integer that orders as a value does, to eleven digits, and then by the earlier place.

    The value is not negative, and the place is under 2^15. Integers compare without branches.
    """
    return (np.float64(value).view(np.int64) | INDEX_BITS) - place


@inlined
def place_of(key: Any) -> int:
    """The place that was `keyed`."""
    return int(~key & INDEX_BITS)
