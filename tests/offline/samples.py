"""Small data sets with known clusters."""

import numpy as np
from scipy.spatial.distance import squareform
from sklearn.metrics import adjusted_rand_score as ari

import offline

__all__ = ["LINE", "WEATHER", "ari", "blobs", "lower_triangle", "partition", "rings"]

LINE = [0, 1, 2, 10, 11, 20, 22]

# Quinlan's weather table.
_DAYS = """sunny hot high false, sunny hot high true, overcast hot high false,
rainy mild high false, rainy cool normal false, rainy cool normal true, overcast cool normal true,
sunny mild high false, sunny cool normal false, rainy mild normal false, sunny mild normal true,
overcast mild high true, overcast hot normal false, rainy mild high true"""
_COLUMNS = zip(*(day.split() for day in _DAYS.split(",")), strict=True)
_NAMES = ("outlook", "temperature", "humidity", "windy")
WEATHER = offline.Data(nominal=dict(zip(_NAMES, _COLUMNS, strict=True)))


def blobs(n=90, d=2, k=3, sigma=0.3, seed=0):
    """k Gaussian blobs whose centres are on a circle, at least 10 apart."""
    rng = np.random.default_rng(seed)
    labels, angles = rng.permutation(n) % k, 0.3 + 2 * np.pi * np.arange(k) / k
    points = rng.normal(0, sigma, (n, d))
    points[:, :2] += (
        5 / np.sin(np.pi / k) * np.column_stack([np.cos(angles), np.sin(angles)])[labels]
    )
    return points, labels


def rings(n=600, seed=0):
    """A disc inside a ring."""
    rng = np.random.default_rng(seed)
    labels, angles = np.arange(n) % 2, rng.uniform(0, 2 * np.pi, n)
    radii = np.where(labels, rng.uniform(1.45, 1.85, n), 0.55 * np.sqrt(rng.random(n)))
    return radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)]), labels


def lower_triangle(text, diagonal=0):
    """The symmetric matrix whose rows under the diagonal are separated by slashes."""
    rows = [[float(value) for value in row.split()] for row in text.split("/")]
    matrix = squareform([row[j] for j in range(len(rows)) for row in rows[j:]])
    np.fill_diagonal(matrix, diagonal)
    return matrix


def partition(labels):
    """The clusters as sorted lists of items, numbered from 1."""
    return sorted((np.flatnonzero(labels == c) + 1).tolist() for c in set(labels) - {-1})
