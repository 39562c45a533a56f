"""Near neighbours among points of many columns, from matrix products in single precision.

The products give only lower bounds, with room for the worst rounding. They decide which pairs are
worth measuring, and those are measured directly, so no answer depends on their last bits.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from offline.arrays import Floats, Ints, chunks
from offline.geometry.distances import squared_gap
from stream_algos.kernels.heads import Singles
from stream_algos.kernels.jit import inlined, inner, kernel, lean_kernel
from stream_algos.kernels.simd import LANES, below, first_bit, load

LISTED = 24
"""A shortlist is at least this long."""

_TILE = 768
_PROBES = 32
_CAST, _UNDERFLOW = 1 - 1e-6, 1e-30  # the most that storing a bound in single precision adds


class Bounds:
    """Lower bounds on squared distances: (1 - error) (|a|² + |b|²) - 2 a.b, as one product.

    Points that are too close for single precision to tell apart get double precision.
    """

    def __init__(self, points: Floats) -> None:
        n, d = points.shape
        origin = np.median(points[:: n // _PROBES + 1], axis=0)
        unit = float(np.maximum(points.max(axis=0) - origin, origin - points.min(axis=0)).max())
        unit = max(unit, 1e-150)
        self.unit2 = unit**2
        """A bound of 1 is this squared distance."""
        for dtype in (np.float32, np.float64):
            error = (d + 16) * 2 * float(np.finfo(dtype).eps)
            self._rows: NDArray[np.floating] = np.ones((n, d + 2), dtype)
            for part in chunks(n, 32_768 // d):
                self._rows[part, :d] = moved = (points[part] - origin) / unit
                self._rows[part, d] = (1 - error) * np.einsum("ij,ij->i", moved, moved)
            if n <= LISTED or self._resolves(error):
                break

    def _resolves(self, error: float) -> bool:
        """Whether most points' neighbours differ in distance by much more than the error."""
        probes = slice(None, None, len(self._rows) // _PROBES + 1)
        near = np.partition(self.between(probes, slice(None)), (LISTED - 8, LISTED))
        gaps = near[:, LISTED] - near[:, LISTED - 8]
        return bool(np.mean(gaps > 4 * error * self._rows[probes, -2] + _UNDERFLOW) > 0.75)

    def between(self, rows: Ints | slice, columns: slice) -> Singles:
        """The bounds `[rows, columns]`, in units of `unit2`."""
        own = self._rows[rows]
        left = -2 * own
        left[:, -2], left[:, -1] = 1, own[:, -2]
        return np.asarray(left @ self._rows[columns].T, np.float32)


@inlined
def bound_of(distance2: float, unit2: float) -> np.float32:
    """Every pair within this squared distance has a bound below the result."""
    return np.float32(distance2 / unit2 / _CAST + _UNDERFLOW)


class Shortlist(NamedTuple):
    """For each of n points, those that may be nearest, itself among them."""

    rows: Ints
    """`[n, k]`, by rising row."""
    beyond: Floats
    """No point that is not listed has a smaller squared distance."""


def shortlist(
    bounds: Bounds,
    n: int,
    k: int,
    mass: Floats | None = None,
    report: Callable[[float], None] = lambda _: None,
) -> Shortlist:
    """List k points for each, visiting each pair once.

    With `mass`, a squared distance counts 2 m m' / (m + m') times, as in Ward's linkage.
    """
    if n <= k:
        return Shortlist(np.tile(np.arange(n), (n, 1)), np.full(n, np.inf))
    keys, rows = np.full((n, k), np.inf, np.float32), np.zeros((n, k), np.int64)
    limits, heaviest = np.full(n, np.inf, np.float32), 1.0 if mass is None else mass.max()
    halves = None if mass is None or mass.min() == heaviest else heaviest / (2 * mass)
    for part in chunks(n, _TILE):
        report((part.start / n) ** 2)
        for other in reversed(list(chunks(part.stop, _TILE))):
            tile = bounds.between(part, other)
            if halves is not None:
                tile /= halves[part, None] + halves[other]
            _offer_tile(tile, part.start, other.start, keys, rows, limits)
    beyond = np.maximum(limits.astype(np.float64) * _CAST - _UNDERFLOW, 0)
    return Shortlist(np.sort(rows), beyond * bounds.unit2 * heaviest)


@lean_kernel
def _offer_tile(
    tile: Singles, top: int, left: int, keys: Singles, rows: Ints, limits: Singles
) -> None:
    """Offer each pair to the lists of both its points. `limits` are the lists' greatest keys."""
    width = tile.shape[1]
    for i in range(top, top + len(tile)):
        row = tile[i - top]
        for start in range(0, width, LANES):
            found = load(row, start, width)
            hits = below(found, limits[i])
            while hits:
                j = start + first_bit(hits)
                hits &= hits - 1
                if row[j] < limits[i]:
                    limits[i] = _replace_greatest(keys, rows, i, row[j], left + j)
            if top != left:  # a tile on the diagonal has each pair both ways
                hits = below(found - load(limits, left + start, left + width), np.float32(0))
                while hits:
                    j = start + first_bit(hits)
                    hits &= hits - 1
                    limits[left + j] = _replace_greatest(keys, rows, left + j, row[j], i)


@inner
def _replace_greatest(keys: Singles, rows: Ints, i: int, key: float, row: int) -> float:
    """Put an entry in place of the top of heap `i`, and return the new top's key."""
    k, slot = keys.shape[1], 0
    while 2 * slot + 1 < k:
        child = 2 * slot + 1
        child += keys[i, min(child + 1, k - 1)] > keys[i, child]
        if keys[i, child] <= key:
            break
        keys[i, slot], rows[i, slot], slot = keys[i, child], rows[i, child], child
    keys[i, slot], rows[i, slot] = key, row
    return float(keys[i, 0])


@kernel
def measure_listed(points: Floats, rows: Ints) -> Floats:
    """The squared distance from each point to each of its `rows[n, k]`."""
    sums = np.empty(rows.shape)
    for i in range(len(rows)):
        for slot in range(rows.shape[1]):
            sums[i, slot] = squared_gap(points[i], points[rows[i, slot]])
    return sums


class Neighbourhoods:
    """The measured shortlists of a set of points, kept for the next search that they can serve."""

    def __init__(self, points: Floats) -> None:
        self.points, self.bounds = points, Bounds(points)
        self._longest: tuple[Shortlist, Floats] | None = None

    def at_least(self, k: int) -> tuple[Shortlist, Floats]:
        """Lists that nearly always hold the k nearest, and the squared distances to those."""
        n = len(self.points)
        length = min(max(k + 8, LISTED), n)
        if self._longest is None or self._longest[1].shape[1] < length:
            listed = shortlist(self.bounds, n, length)
            self._longest = listed, measure_listed(self.points, listed.rows)
        return self._longest
