"""A set of points with a distance."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from offline.arrays import Floats, Ints, chunks
from offline.geometry import TREE_DIMENSIONS, WIDE_DIMENSIONS, distances
from offline.geometry.distances import ARC, HALF, PLAIN, ROOT, MetricSpec
from offline.geometry.shortlist import Neighbourhoods

ROUNDING = 1 + 1e-9
"""A distance this close to a threshold counts as on it, as 0.1 + 0.2 should on 0.3."""

_BLOCK = 1 << 20
_PRODUCT_DIMENSIONS = 16


def minkowski(d: int, power: float = 2, form: int = ROOT) -> MetricSpec:
    """A Minkowski metric over `d` numeric columns."""
    return MetricSpec(float(power), form, np.zeros(d), np.empty((0, 0)))


@dataclass(frozen=True, eq=False)
class Space:
    """Points, transformed so that `metric` gives the distance that the user asked for."""

    points: Floats
    metric: MetricSpec

    @classmethod
    def euclidean(cls, points: Floats, squared: bool = False) -> "Space":
        return cls(points, minkowski(points.shape[1], 2, PLAIN if squared else ROOT))

    @classmethod
    def of_matrix(cls, matrix: Floats) -> "Space":
        rows = np.arange(len(matrix), dtype=np.float64)[:, None]
        return cls(rows, minkowski(1, 1, PLAIN)._replace(matrix=matrix))

    def __len__(self) -> int:
        return len(self.points)

    @property
    def has_coordinates(self) -> bool:
        return not (self.metric.matrix.size or self.metric.mismatch.any())

    @property
    def has_means(self) -> bool:
        return self.has_coordinates and self.metric.power == 2

    @property
    def suits_tree(self) -> bool:
        return self.has_coordinates and self.points.shape[1] <= TREE_DIMENSIONS

    @property
    def is_wide(self) -> bool:
        return self.has_means and self.points.shape[1] > WIDE_DIMENSIONS

    @cached_property
    def neighbourhoods(self) -> Neighbourhoods:
        return Neighbourhoods(self.points)

    @cached_property
    def columns(self) -> Floats:
        return np.ascontiguousarray(self.points.T)

    @cached_property
    def _centred(self) -> tuple[Floats, Floats, Floats]:
        origin = self.points.mean(axis=0)
        centred = self.points - origin
        return origin, centred, np.einsum("ij,ij->i", centred, centred)

    def take(self, rows: Ints | slice) -> "Space":
        return replace(self, points=self.points[rows])

    def distances(self, points: Floats) -> Floats:
        """The `[m, n]` distances from `points[m, d]` to the points of this space."""
        if self.has_means and len(points) >= 8 and points.shape[1] > _PRODUCT_DIMENSIONS:
            origin, centred, squares = self._centred
            points = points - origin
            out: Floats = points @ centred.T
            own = np.einsum("ij,ij->i", points, points)
            distances.from_products(out, points, centred, own, squares, self.metric.form)
            return out
        out = np.empty((len(points), len(self)))
        distances.measure_all(self.metric, points, self.columns, out)
        return out

    def row(self, i: int) -> Floats:
        """The distances from point `i` to every point."""
        row: Floats = self.distances(self.points[i : i + 1])[0]
        return row

    def matrix(self) -> Floats:
        return self.distances(self.points)

    def blocks(self, points: Floats | None = None) -> Iterator[tuple[slice, Floats]]:
        """The distances from `points`, or from every point, a few megabytes of rows at a time."""
        points = self.points if points is None else points
        least = min(points.shape[1], 128, 16 * _BLOCK // len(self))  # BLAS needs many rows
        for rows in chunks(len(points), max(_BLOCK // max(len(self), points.shape[1]), least)):
            yield rows, self.distances(points[rows])

    def to_sums(self, distance: Floats) -> Floats:
        """The sums of powers that the metric turns into these distances."""
        if self.metric.form == ARC:
            distances.to_squared_chords(sums := distance.copy())
            return sums
        if self.metric.form == ROOT:
            with np.errstate(over="ignore"):
                return distance**self.metric.power
        return distance * (2.0 if self.metric.form == HALF else 1.0)

    def from_sums(self, sums: Floats) -> Floats:
        """Turn a contiguous array of sums of powers into distances, in place."""
        distances.to_distances(self.metric.power, self.metric.form, sums.reshape(-1))
        return sums
