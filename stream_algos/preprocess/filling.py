"""Mean imputation: a missing value (NaN) takes its feature's mean so far."""

import numpy as np

from stream_algos.validation import MAX_MAGNITUDE, BadPoint, Floats

_MEAN, _SUM, _COUNT = range(3)


def first_values(rows: Floats) -> Floats:
    """Each feature's first value that is not missing."""
    given = ~np.isnan(rows)
    for column in np.flatnonzero(~given.any(axis=0)).tolist():
        raise BadPoint(0, column, "is missing, and there is no value of it to take the mean of")
    values: Floats = rows[given.argmax(axis=0), np.arange(rows.shape[1])]
    return values


class Filler:
    """Each feature's running mean. `initial` (d,) stands in until it has had a value."""

    def __init__(self, initial: Floats) -> None:
        self.means = np.zeros((3, len(initial)))  # rows: the mean, and the sum and count behind it
        self.means[_MEAN] = initial

    def learn(self, rows: Floats) -> Floats:
        """Add at least one row to the means, and fill each gap with the mean up to its row."""
        # cumsum adds in row order, so the means do not depend on how the points were batched.
        given = ~np.isnan(rows)
        total = np.cumsum(np.vstack([self.means[_SUM], np.where(given, rows, 0)]), axis=0)[1:]
        count = self.means[_COUNT] + np.cumsum(given, axis=0)
        mean = np.where(count > 0, total / np.maximum(count, 1), self.means[_MEAN])
        mean = np.clip(mean, -MAX_MAGNITUDE, MAX_MAGNITUDE)  # rounding must not pass the limit
        self.means = np.stack([mean[-1], total[-1], count[-1]])
        return np.where(given, rows, mean)

    def fill(self, rows: Floats) -> Floats:
        """Fill each gap with the present mean, changing nothing."""
        return np.where(np.isnan(rows), self.means[_MEAN], rows)
