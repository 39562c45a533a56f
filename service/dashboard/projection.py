"""A plane to draw many dimensions on, which stays put while the points stream by."""

from typing import NamedTuple

import numpy as np

from shoal.points.table import Floats

FITTED_POINTS = 1000
WORTH_MOVING = 1.3
"""A new plane replaces the old when it shows this many times as much of the spread."""


class Plane(NamedTuple):
    origin: Floats  # (d,)
    axes: Floats  # (2, d), with each feature's scaling multiplied in

    def project(self, points: Floats) -> Floats:
        return (points - self.origin) @ self.axes.T


def steady_plane(points: Floats, scaling: Floats, old: Plane | None) -> tuple[Plane, float]:
    """The principal plane of the scaled points, or `old` if it is nearly as good.

    Also gives the share of the spread that the plane shows.
    """
    points = points[:: -(-len(points) // FITTED_POINTS)]
    origin = np.median(points, axis=0)
    offsets = _tamed((points - origin) * scaling)
    # Judged on the points that it was fitted to, a plane in many dimensions would always win.
    half = np.random.default_rng(0).random(len(offsets)) < 0.5
    if old is not None:
        directions = old.axes / np.where(scaling > 0, scaling, np.inf)
        kept = np.linalg.qr(directions.T)[0].T
        rival = _share(offsets[~half], _principal(offsets[half]))
        if rival <= WORTH_MOVING * _share(offsets[~half], kept):
            return old, _share(offsets, kept)
    axes = _principal(offsets)
    if old is not None:
        axes *= np.copysign(1, (axes * directions).sum(axis=1, keepdims=True))
    return Plane(origin, axes * scaling), _share(offsets, axes)


def _tamed(offsets: Floats) -> Floats:
    """Centred, within the unit ball, and with the farthest few too near to own an axis."""
    lengths = np.linalg.norm(offsets, axis=1, keepdims=True)
    reach = np.quantile(lengths, 0.95) or lengths.max() or 1
    offsets = offsets / np.maximum(lengths, reach)
    return np.asarray(offsets - offsets.mean(axis=0))


def _principal(offsets: Floats) -> Floats:
    """The first two principal axes, by subspace iteration, which is linear in the dimensions."""
    basis = np.random.default_rng(0).standard_normal((offsets.shape[1], 8))
    for _ in range(6):
        basis = np.linalg.qr(offsets.T @ (offsets @ basis))[0]
    reduced = offsets @ basis
    return np.asarray((basis @ np.linalg.eigh(reduced.T @ reduced)[1][:, :-3:-1]).T)


def _share(offsets: Floats, axes: Floats) -> float:
    whole = np.square(offsets).sum()
    return float(np.square(offsets @ axes.T).sum() / whole) if whole else 1.0
