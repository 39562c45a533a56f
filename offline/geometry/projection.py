"""Fewer columns that keep most of the spread."""

import numpy as np

from offline.arrays import Floats

_POWER_STEPS = 3


def principal(points: Floats, weights: Floats, count: int, rng: np.random.Generator) -> Floats:
    """The points in about the span of their `count` principal axes, by subspace iteration."""
    centred = points - weights @ points / weights.sum()
    centred /= (unit := max(centred.max(), -centred.min()) or 1.0)
    singles, shares = centred.astype(np.float32), (weights / weights.max()).astype(np.float32)
    axes = rng.normal(size=(points.shape[1], count))
    for _ in range(_POWER_STEPS):
        spread = singles.T @ (shares[:, None] * (singles @ axes.astype(np.float32)))
        axes = np.linalg.qr(spread.astype(np.float64))[0]
    return np.asarray(centred @ (axes * unit))
