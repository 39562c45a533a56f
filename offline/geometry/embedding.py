"""Transforms a job's features for its metric."""

import numpy as np

from offline.arrays import Floats
from offline.errors import BadRequest
from offline.geometry.distances import ARC, HALF, PLAIN, ROOT
from offline.geometry.space import Space, minkowski
from offline.inputs.data import Data
from offline.inputs.features import Features, deviations, rescale
from stream_algos.preprocess import sphere


def max_similarity(similarities: Floats) -> float:
    """The similarity that means distance 0: 1, or the largest if some exceed 1."""
    return max(1.0, float(similarities.max()))


def matrix_space(data: Data) -> Space:
    """The space of a distance matrix, or of 1 - similarity."""
    if data.similarities is None:
        matrix = np.array(data.distances, order="C")
    else:
        matrix = np.subtract(max_similarity(data.similarities), data.similarities, order="C")
    np.fill_diagonal(matrix, 0)
    return Space.of_matrix(np.maximum(matrix, 0, out=matrix))


def embed(features: Features, metric: str, p: float | None, weights: Floats) -> Space:
    """The space in which the features' rows are `metric` apart."""
    points, d = features.scaled, features.scaled.shape[1]
    match metric:
        case "matching" | "gower":
            return _mixed(features, metric)
        case "haversine":
            return Space(sphere.embed(features.raw, "haversine"), minkowski(3, 2, ARC))
        case "cosine":
            return Space(_directions(points, "is all zeros", metric), minkowski(d, 2, HALF))
        case "correlation":
            centred = points - points[:, :1]
            centred -= centred.mean(axis=1, keepdims=True)
            return Space(_directions(centred, "is constant", metric), minkowski(d, 2, HALF))
        case "mahalanobis":
            return Space.euclidean(_whiten(points, weights))
        case "sqeuclidean":
            return Space.euclidean(points, squared=True)
    power = {"manhattan": 1, "chebyshev": np.inf, "minkowski": p or 2}.get(metric, 2)
    if 2 < power < np.inf and np.ptp(points, axis=0).max() > 1e300 ** (1 / power):
        raise BadRequest(f"These values overflow at p = {power:g}. Scale them, or lower p.")
    return Space(points, minkowski(d, power, PLAIN if power in (1, np.inf) else ROOT))


def _directions(points: Floats, fault: str, metric: str) -> Floats:
    if not (nonzero := points.any(axis=1)).all():
        raise BadRequest(f"Row {nonzero.argmin()} {fault}, so its {metric} distance is undefined.")
    return sphere.embed(points, "cosine")


def _whiten(points: Floats, weights: Floats) -> Floats:
    """Coordinates of unit sample covariance, without the directions in which nothing varies."""
    spread = deviations(points, weights)
    if not spread.any():
        return np.zeros((len(points), 1))
    standard = rescale(points[:, spread > 0], "standard", weights)
    freedom = weights.sum() - min(1.0, weights.mean())
    variances, axes = np.linalg.eigh((standard.T * weights) @ standard / freedom)
    kept = variances > 1e-12 * variances[-1]
    return np.ascontiguousarray(standard @ (axes[:, kept] / np.sqrt(variances[kept])))


def _mixed(features: Features, metric: str) -> Space:
    if metric == "matching":
        # With no nominal column, the numbers are taken as codes.
        points = features.codes.astype(np.float64, order="C") if features.levels else features.raw
        mismatch = features.nominal_factors if features.levels else features.numeric_factors
    else:
        total = features.numeric_factors.sum() + features.nominal_factors.sum()
        numeric = rescale(features.raw, "minmax", np.empty(0)) * (features.numeric_factors / total)
        points = np.ascontiguousarray(np.hstack([numeric, features.codes]))
        mismatch = np.append(np.zeros(numeric.shape[1]), features.nominal_factors / total)
    return Space(points, minkowski(len(mismatch), 1, PLAIN)._replace(mismatch=mismatch))
