"""Imputation: a missing value (NaN) is filled from the stream's recent rows, the donors.

The donors change only at fixed point counts, so a filled value does not depend on batching. They
are few and recent, so old values are forgotten, and medians keep a wild one from counting.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_algos.erased import Erased
from stream_algos.params import Missing
from stream_algos.serialization import require, restore
from stream_algos.validation import MAX_MAGNITUDE, BadPoint, Floats

DONORS = 256
"""Fewer are kept of rows that are wider than 64."""
WILD = 10.0
"""A mean leaves out values that are this many times as far from the median as the 80th centile."""
_AT_ONCE = 1 << 20  # differences held while neighbours are sought


def first_values(rows: Floats) -> Floats:
    """Each feature's first value that is not missing."""
    given = ~np.isnan(rows)
    for column in np.flatnonzero(~given.any(axis=0)).tolist():
        raise BadPoint(0, column, "is missing, and there is no value of it to fill the gap from")
    values: Floats = rows[given.argmax(axis=0), np.arange(rows.shape[1])]
    return values


def one_digit(value: float) -> float:
    """Near enough to fill a gap with, and no copy of anyone's value."""
    return float(f"{value:.0e}")


class Filler:
    """Fills with the donors' mean, or with the median of those nearest in the row's other values.

    `initial` (d,) stands in for a feature of which the donors have no value.
    """

    def __init__(self, method: Missing, initial: Floats) -> None:
        self.method = method
        self.last = np.array(initial, float)  # what each feature was last filled with
        self.period = min(DONORS, max(16, 64 * DONORS // len(initial)))
        self.recent = np.full((2 * self.period, len(initial)), np.nan)  # row i is at i % its length

    def learn(self, rows: Floats, seen: int) -> Floats:
        """Fill the rows, which follow `seen` others, and keep them as later donors."""
        gaps = np.isnan(rows)
        if not np.count_nonzero(gaps):
            self._keep(rows, seen)
            return rows
        filled, start = rows.copy(), 0
        while start < len(rows):
            at = seen + start
            stop = start + (1 if at < self.period else self.period - at % self.period)
            if (blank := gaps[start:stop]).any():
                part = filled[start:stop] = self.fill(rows[start:stop], at)
                latest = len(blank) - 1 - blank[::-1].argmax(axis=0)
                self.last = np.where(blank.any(axis=0), part[latest, range(len(latest))], self.last)
            self._keep(rows[start:stop], at)
            start = stop
        return filled

    def fill(self, rows: Floats, seen: int) -> Floats:
        """Fill each gap as it would be after `seen` rows, changing nothing."""
        gaps = np.isnan(rows)
        if not np.count_nonzero(gaps):
            return rows
        end = seen if seen < self.period else seen - seen % self.period
        donors = self.recent[np.arange(max(0, end - self.period), end) % len(self.recent)]
        filled: Floats = np.where(gaps, self.last, rows)
        if not end:
            return filled
        middle, reach = _middle_and_reach(donors)
        wanted = np.flatnonzero(gaps.any(axis=0) & ~np.isnan(middle))
        if self.method == "mean":
            for j in wanted:
                tame = np.abs(donors[:, j] - middle[j]) <= WILD * reach[j]
                filled[gaps[:, j], j] = donors[tame, j].mean().clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)
            return filled
        holed, step = np.flatnonzero(gaps.any(axis=1)), 1 + _AT_ONCE // donors.size
        for some in np.split(holed, range(step, len(holed), step)):
            distances = _distances(rows[some], donors, reach)
            for j in wanted[gaps[some][:, wanted].any(axis=0)]:
                asking, giving = gaps[some, j], ~np.isnan(donors[:, j])
                filled[some[asking], j] = _vote(distances[asking][:, giving], donors[giving, j])
        return filled

    def erase(self, erased: Erased) -> None:
        """Drop these points from the donors, and their values from those last filled in."""
        self.recent[erased.among(self.recent)] = np.nan
        middle = _centile(self.recent, 0.5)
        for j in np.flatnonzero(erased.has_each(self.last[None])):
            self.last[j] = one_digit(self.last[j]) if np.isnan(middle[j]) else middle[j]

    def dump(self, seen: int) -> dict[str, NDArray[Any]]:
        """The arrays that `load` takes."""
        return {"last_filled": self.last, "donors": self.recent[:seen]}

    def load(self, arrays: Mapping[str, NDArray[Any]], seen: int) -> None:
        """Take over a stored state."""
        restore(arrays["last_filled"], self.last, "filling")
        donors = arrays["donors"]
        require(donors.shape == self.recent[:seen].shape, "filling")
        require(not (np.abs(donors) > MAX_MAGNITUDE).any(), "filling")
        self.recent[:seen] = donors

    def _keep(self, rows: Floats, seen: int) -> None:
        size, at = len(self.recent), seen % len(self.recent)
        if at + len(rows) <= size:
            self.recent[at : at + len(rows)] = rows
        else:
            self.recent[np.arange(at, at + len(rows))[-size:] % size] = rows[-size:]


def _centile(values: Floats, share: float) -> Floats:
    """Of each column's values that are not NaN, rounded down to one of them."""
    rank = (share * (np.count_nonzero(~np.isnan(values), axis=0) - 1)).astype(int)
    found: Floats = np.sort(values, axis=0)[rank, np.arange(values.shape[1])]
    return found


def _middle_and_reach(donors: Floats) -> tuple[Floats, Floats]:
    """Each feature's median, and how far from it most values are, of those that differ at all."""
    middle = _centile(donors, 0.5)
    away = np.abs(donors - middle)
    reach = _centile(np.where(away > 0, away, np.nan), 0.8)
    return middle, np.where(reach > 0, reach, 1.0)


def _distances(rows: Floats, donors: Floats, reach: Floats) -> Floats:
    """Manhattan distances (rows, donors) in reaches. A value that either lacks counts as one."""
    steps = np.abs(rows[:, None] - donors) / np.maximum(reach, 1e-100)
    distances: Floats = np.where(np.isnan(steps), 1.0, np.minimum(steps, WILD)).sum(axis=2)
    return distances


def _vote(distances: Floats, values: Floats) -> Floats:
    """The median value of each row's nearest donors: one, three or five as there are more."""
    k = min(5, 1 + 2 * (len(values) // 24))
    nearest = np.argsort(distances[:, ::-1], axis=1, kind="stable")[:, :k]  # ties go to the newest
    medians: Floats = np.sort(values[::-1][nearest], axis=1)[:, k // 2]
    return medians
