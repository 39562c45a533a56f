"""Sets of seq, stored as runs: the first of each and the one after its last, as rising int64."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shoal.points.batch import Integers


def runs_of(seq: Integers) -> bytes:
    """`seq` rises."""
    starts = np.flatnonzero(np.diff(seq, prepend=-2) != 1)
    ends = seq[np.append(starts, len(seq))[1:] - 1] + 1
    return np.column_stack([seq[starts], ends]).astype("<i8").tobytes()


def within(seq: Integers, *sets: bytes) -> NDArray[np.bool_]:
    """Which of `seq` are in any of the sets."""
    found = np.zeros(len(seq), bool)
    for runs in sets:
        found |= np.frombuffer(runs, "<i8").searchsorted(seq, "right") % 2 == 1
    return found


def meet(first: ArrayLike, to: ArrayLike, *sets: bytes) -> NDArray[np.bool_]:
    """For each range of seq from `first` up to `to`, whether any of it is in any of the sets."""
    found = np.zeros(np.shape(first), bool)
    for runs in sets:
        bounds = np.frombuffer(runs, "<i8")
        low, high = bounds.searchsorted(first, "right"), bounds.searchsorted(to)
        found |= np.less(first, to) & ((low % 2 == 1) | (low < high))
    return found
