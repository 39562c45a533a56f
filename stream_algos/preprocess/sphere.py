"""Cosine and haversine as Euclidean distance on a sphere, so that one set of kernels serves all.

Cosine points go on the unit sphere, where lengths are chords: sqrt(2 - 2 cos). Latitude and
longitude go on a sphere the size of the Earth, whose chords are converted to and from arcs.
"""

import math

import numpy as np

from stream_algos.kernels.jit import lean_kernel
from stream_algos.params import Metric
from stream_algos.validation import Floats

EARTH_RADIUS = 6_371_008.8
"""The mean radius, in metres."""


def embed(rows: Floats, metric: Metric) -> Floats:
    """Map checked points to the space in which the models work."""
    if metric == "euclidean":
        return rows
    if metric == "cosine":
        embedded = np.empty_like(rows)
        _normalise(rows, embedded)
    else:
        embedded = np.empty((len(rows), 3))
        _place_on_earth(rows, embedded)
    return embedded


def to_user(centers: Floats, metric: Metric) -> Floats:
    """Map means of embedded points back to the user's coordinates."""
    if metric != "haversine":
        return centers.copy()
    x, y, z = centers.T
    angles: Floats = np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])
    return np.degrees(angles)


def variances_to_user(centers: Floats, variances: Floats, metric: Metric) -> Floats:
    """Per-feature variances in the user's coordinates; to first order under haversine."""
    if metric != "haversine":
        return variances
    cos2 = np.maximum(np.cos(np.radians(to_user(centers, metric)[:, 0])) ** 2, 1e-12)
    total = variances.sum(axis=1)
    north = np.minimum(variances[:, 2] / cos2, total)
    metres2: Floats = np.column_stack([north, (total - north) / cos2])
    return metres2 * math.degrees(1 / EARTH_RADIUS) ** 2


def length_to_user(chords: Floats, metric: Metric) -> Floats:
    """Convert distances between embedded points to the user's unit."""
    return arc(chords) if metric == "haversine" else chords


def length_from_user(length: float, metric: Metric) -> float:
    """Convert a length in the user's unit to a distance between embedded points."""
    return chord(length) if metric == "haversine" else length


def arc(chords: Floats) -> Floats:
    """Metres along the Earth's surface, from metres through it. It compiles for one number too."""
    return 2 * EARTH_RADIUS * np.arcsin(np.minimum(chords / (2 * EARTH_RADIUS), 1))


def chord(metres: float) -> float:
    """Metres through the Earth, from metres along its surface."""
    return 2 * EARTH_RADIUS * math.sin(min(metres / (2 * EARTH_RADIUS), math.pi / 2))


@lean_kernel
def _normalise(rows: Floats, out: Floats) -> None:
    for i in range(len(rows)):
        row, unit = rows[i], out[i]
        lift, total = 1.0, 0.0
        for j in range(len(row)):
            total += row[j] * row[j]
        if total < 1e-200:  # the squares may have underflowed
            lift, total = 2.0**700, 0.0
            for j in range(len(row)):
                total += (row[j] * lift) ** 2
        shrink = 1 / math.sqrt(total) if total else 0.0
        for j in range(len(row)):
            unit[j] = row[j] * lift * shrink


@lean_kernel
def _place_on_earth(rows: Floats, out: Floats) -> None:
    for i in range(len(rows)):
        latitude, longitude = math.radians(rows[i, 0]), math.radians(rows[i, 1])
        out[i, 0] = EARTH_RADIUS * math.cos(latitude) * math.cos(longitude)
        out[i, 1] = EARTH_RADIUS * math.cos(latitude) * math.sin(longitude)
        out[i, 2] = EARTH_RADIUS * math.sin(latitude)
