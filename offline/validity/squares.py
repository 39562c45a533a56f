"""Indices built on cluster means and sums of squares."""

from typing import NamedTuple

import numpy as np

from offline.arrays import Floats, Ints
from offline.geometry import lloyd
from offline.geometry.space import Space


class Squares(NamedTuple):
    """Sums of squared Euclidean distances, with noise left out."""

    centres: Floats
    errors: Floats
    """Within each cluster."""
    scatter: Floats
    """Each cluster's mean distance to its centre."""
    cohesion: float
    separation: float
    calinski_harabasz: float | None


def sums_of_squares(points: Floats, weights: Floats, labels: Ints) -> Squares:
    """The sums for labels from 0, of which at least one is not noise."""
    k = int(labels.max()) + 1
    centres, mass = lloyd.means(points, weights, labels, k)
    squared = lloyd.squared_errors(points, centres, labels)
    errors = np.bincount(labels + 1, weights * squared)[1:].astype(np.float64)
    scatter = np.bincount(labels + 1, weights * np.sqrt(squared))[1:] / np.where(mass, mass, 1)
    offsets = centres - centres[mass.argmax()]
    offsets -= np.average(offsets, axis=0, weights=mass)
    within, between = float(errors.sum()), float(mass @ np.square(offsets).sum(axis=1))
    # A weight above 1 counts as copies, and a lighter point as one.
    count, found = np.maximum(weights, 1) @ (labels >= 0), np.count_nonzero(mass)
    ratio = between / (found - 1) / (within / (count - found)) if found > 1 and within else None
    return Squares(centres, errors, scatter, within, between, ratio)


def davies_bouldin(squares: Squares, rows: Ints) -> float:
    """The mean, over the clusters `rows`, of the worst ratio of scatter to separation."""
    worst = np.empty(len(rows))
    for part, dists in Space.euclidean(squares.centres).blocks(squares.centres[rows]):
        dists[np.arange(len(dists)), rows[part]] = np.inf
        with np.errstate(divide="ignore", invalid="ignore"):
            worst[part] = ((squares.scatter[rows[part], None] + squares.scatter) / dists).max(
                axis=1
            )
    return float(worst.mean())
