"""Tests of whether the points differ from a uniform scatter over the box that holds them."""

from typing import Any

import numpy as np
from scipy.special import betainc, chdtrc

from offline.arrays import Floats
from offline.geometry.neighbours import closest, nearest
from offline.geometry.space import Space
from offline.problem import Problem

TENDENCY_POINTS = 5000
"""The tests look at no more points than this."""

_LEAST_POINTS = 10
_AXES = 10


def tendency(problem: Problem) -> dict[str, Any]:
    """Hopkins' statistic, and a chi-squared test on counts in equal cells."""
    reason = None
    if not problem.space.has_coordinates:
        reason = "it needs numeric coordinates"
    elif len(problem) < _LEAST_POINTS:
        reason = f"it needs at least {_LEAST_POINTS} points"
    else:
        sample = problem.sample(TENDENCY_POINTS)
        box = _box(sample.points, on_sphere=problem.metric == "haversine")
        if box.size:
            hopkins = _hopkins(box, sample.weights, sample.rng())
            return {"hopkins": hopkins, "chi_squared": _chi_squared(box, sample.weights)}
        reason = "all the points are equal"
    return {"hopkins": None, "chi_squared": None, "undefined": reason}


def _box(points: Floats, on_sphere: bool) -> Floats:
    """The points from the corner of their box, on the widest axes first.

    Axes are the columns that vary or, if those are many or the box is flat, the principal ones.
    """
    points = points.compress(np.ptp(points, axis=0) > 0, axis=1)
    if not points.size:
        return points
    if on_sphere or points.shape[1] > _AXES:
        centred = points - points.mean(axis=0)
        spreads, axes = np.linalg.svd(centred[:: len(centred) // 400 + 1], full_matrices=False)[1:]
        kept = min(2 if on_sphere else _AXES, np.count_nonzero(spreads >= 1e-9 * spreads[0]))
        points = centred @ axes[:kept].T
    extent = np.ptp(points, axis=0)
    widest = np.argsort(-extent)[: np.count_nonzero(extent)]
    return np.ascontiguousarray((points - points.min(axis=0))[:, widest])


def _hopkins(box: Floats, weights: Floats, rng: np.random.Generator) -> dict[str, Any]:
    """Near 0.5 for a uniform scatter, and near 1 for clustered points."""
    (n, d), space = box.shape, Space.euclidean(box)
    probes = max(min(n // 10, 200), 3)
    empty = closest(space, rng.random((probes, d)) * box.max(axis=0))[0]
    rows = rng.choice(n, probes, replace=False, p=weights / weights.sum())
    filled = nearest(space, 2, box[rows])[0].max(axis=1)
    unit = max(empty.max(), filled.max())
    volume, own_volume = ((empty / unit) ** d).sum(), ((filled / unit) ** d).sum()
    statistic = volume / (volume + own_volume)
    p_value = betainc(probes, probes, 1 - statistic)
    return {"statistic": statistic, "p_value": p_value, "probes": probes}


def _chi_squared(box: Floats, weights: Floats) -> dict[str, Any]:
    """On a grid over up to three axes, with at least five points expected in a cell."""
    n = len(box)
    axes = min(box.shape[1], 3, int(np.log2(n / 5)))
    side = int(np.clip((n / 5) ** (1 / axes) + 1e-9, 2, 10))
    counts = np.histogramdd(box[:, :axes], side, weights=weights)[0].ravel()
    counts *= weights.sum() / (weights @ weights)  # the sample size that these weights are worth
    statistic = np.square(counts - counts.mean()).sum() / counts.mean()
    p_value = chdtrc(len(counts) - 1, statistic)
    return {"statistic": statistic, "p_value": p_value, "cells": len(counts)}
