"""Finds the copies of some points among what a model holds, so that it can forget them."""

import numpy as np
from numpy.typing import NDArray

from stream_algos.cluster_features import CFTable, size, subset
from stream_algos.validation import Floats

Mask = NDArray[np.bool_]

ROUNDING = 1e-14
"""A copy may differ by this share, as a mean of one point or a direction normalised twice does."""


class Erased:
    """Points (n, d) to forget. A missing value (NaN) stands for whatever it was filled with."""

    def __init__(self, rows: Floats) -> None:
        self.rows = rows[~np.isnan(rows).all(axis=1)]
        self._sorted = np.sort(self.rows, axis=0)  # by column, with NaN last
        # Each group of rows is sorted by the most varied of its features, which all of them have.
        self._groups: list[tuple[int, Floats]] = []
        left, columns = self.rows, self._sorted
        while len(left):
            distinct = (np.diff(columns, axis=0) > 0).sum(axis=0) + ~np.isnan(columns[0])
            key = int(distinct.argmax())
            left, given = left[np.argsort(left[:, key])], int((~np.isnan(left[:, key])).sum())
            self._groups.append((key, left[:given]))
            left = left[given:]
            columns = np.sort(left, axis=0)

    def among(self, points: Floats, rounding: float = ROUNDING) -> Mask:
        """Which of the points (m, d) are copies of an erased one."""
        found = np.zeros(len(points), bool)
        for key, rows in self._groups if len(points) else ():
            low, high = _equal_range(rows[:, key], points[:, key], rounding)
            for i in np.flatnonzero(low < high).tolist():
                near = rows[low[i] : high[i]]
                same = np.isnan(near) | (np.abs(near - points[i]) <= rounding * np.abs(near))
                found[i] |= same.all(axis=1).any()
        return found

    def has(self, feature: int, values: Floats) -> Mask:
        """Which of the values an erased point has in that feature."""
        low, high = _equal_range(self._sorted[:, feature], values, ROUNDING)
        return np.asarray(low < high)

    def has_each(self, vectors: Floats) -> Mask:
        """As `has`, for each feature of the vectors (m, d)."""
        return np.column_stack([self.has(j, column) for j, column in enumerate(vectors.T)])

    def without_cells(self, table: CFTable) -> CFTable:
        """The table without the cells that hold an erased point and next to nothing else."""
        centers, variances = table.centers[: size(table)], table.variances[: size(table)]
        alone = self.among(centers) & (variances.sum(axis=1) <= ROUNDING * (centers**2).sum(axis=1))
        return subset(table, np.flatnonzero(~alone), len(table.cells)) if alone.any() else table


def _equal_range(ordered: Floats, values: Floats, rounding: float) -> NDArray[np.intp]:
    """Where the run that equals each value starts and ends. NaN equals nothing."""
    slack = rounding * np.abs(values)
    low, high = ordered.searchsorted(values - slack), ordered.searchsorted(values + slack, "right")
    return np.stack([low, np.where(np.isnan(values), low, high)])
