"""Scales a job's columns and transforms them for its metric."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from offline.arrays import Floats, Ints, factorize
from offline.data import Data
from offline.errors import BadRequest
from offline.geometry.distances import ARC, EARTH_RADIUS, HALF, PLAIN, ROOT
from offline.geometry.space import Space, ruler
from offline.options import Options


@dataclass(frozen=True, eq=False)
class Table:
    """A job's columns. Either kind may have width 0."""

    raw: Floats
    scaled: Floats
    """Scaled, and multiplied by `numeric_factors`."""
    numeric_names: list[str]
    numeric_factors: Floats
    codes: Ints
    levels: dict[str, list[Any]]
    """For each nominal column, the value of each code. Missing is a value of its own."""
    nominal_factors: Floats

    def take(self, rows: Ints) -> "Table":
        return replace(self, raw=self.raw[rows], scaled=self.scaled[rows], codes=self.codes[rows])


def tabulate(data: Data, options: Options, weights: Floats) -> Table:
    """Scale the numeric columns and encode the nominal ones."""
    factors = options.feature_weights or {}
    names = list(data.numeric_names)
    raw = np.empty((len(data), 0)) if data.numeric is None else data.numeric
    raw = np.require(raw, np.float64, ["C", "W", "A"])  # the one layout the kernels compile for
    numeric_factors = np.array([factors.get(name, 1.0) for name in names])
    scaled = _scale(raw, options.scale, weights)
    if (numeric_factors != 1).any():
        scaled = scaled * numeric_factors
    codes, levels = np.empty((len(data), len(data.nominal)), np.int64), {}
    for j, (name, column) in enumerate(data.nominal.items()):
        codes[:, j], levels[name] = factorize(column)
    nominal_factors = np.array([factors.get(name, 1.0) for name in levels])
    return Table(raw, scaled, names, numeric_factors, codes, levels, nominal_factors)


def deviations(columns: Floats, weights: Floats) -> Floats:
    """The weighted standard deviation of each column; exactly 0 for a constant one."""
    shifted = columns - columns[0]
    shifted -= weights @ shifted / weights.sum()
    return np.asarray(np.sqrt(np.einsum("i,ij,ij->j", weights, shifted, shifted) / weights.sum()))


def _scale(raw: Floats, scale: str, weights: Floats) -> Floats:
    if scale == "none":
        return raw
    spread = np.ptp(raw, axis=0) if scale in ("minmax", "range") else deviations(raw, weights)
    if scale == "minmax":
        raw = raw - raw.min(axis=0)
    if scale == "standard":
        raw = raw - raw[0]
        raw -= weights @ raw / weights.sum()
    return raw / np.where(spread > 0, spread, 1)


def similarity_ceiling(similarities: Floats) -> float:
    """The similarity that means distance 0: 1, or the largest if some exceed 1."""
    return max(1.0, float(similarities.max()))


def matrix_space(data: Data) -> Space:
    """The space of a distance matrix, or of 1 - similarity."""
    if data.similarities is None:
        matrix = np.array(data.distances, order="C")
    else:
        matrix = np.subtract(similarity_ceiling(data.similarities), data.similarities, order="C")
    np.fill_diagonal(matrix, 0)
    return Space.of_matrix(np.maximum(matrix, 0, out=matrix))


def embed(table: Table, metric: str, p: float | None, weights: Floats) -> Space:
    """The space in which the table's rows are `metric` apart."""
    points, d = table.scaled, table.scaled.shape[1]
    match metric:
        case "matching" | "gower":
            return _mixed(table, metric)
        case "haversine":
            return Space(on_globe(table.raw), ruler(3, 2, ARC))
        case "cosine":
            return Space(_directions(points, "is all zeros", metric), ruler(d, 2, HALF))
        case "correlation":
            centred = points - points[:, :1]
            centred -= centred.mean(axis=1, keepdims=True)
            return Space(_directions(centred, "is constant", metric), ruler(d, 2, HALF))
        case "mahalanobis":
            return Space.euclidean(_whiten(points, weights))
        case "sqeuclidean":
            return Space.euclidean(points, squared=True)
    power = {"manhattan": 1, "chebyshev": np.inf, "minkowski": p or 2}.get(metric, 2)
    if 2 < power < np.inf and np.ptp(points, axis=0).max() > 1e300 ** (1 / power):
        raise BadRequest(f"These values overflow at p = {power:g}. Scale them, or lower p.")
    return Space(points, ruler(d, power, PLAIN if power in (1, np.inf) else ROOT))


def on_globe(places: Floats) -> Floats:
    """Latitudes and longitudes in degrees as points in metres from the centre of the Earth."""
    latitude, longitude = np.radians(places).T
    ring = np.cos(latitude)
    unit = np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])
    return np.asarray(EARTH_RADIUS * unit)


def to_places(points: Floats) -> Floats:
    """The latitudes and longitudes above points inside the globe."""
    x, y, z = points.T
    return np.asarray(
        np.degrees(np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]))
    )


def _directions(points: Floats, fault: str, metric: str) -> Floats:
    lengths: Floats = np.sqrt(np.einsum("ij,ij->i", points, points))
    if not lengths.all():
        raise BadRequest(f"Row {lengths.argmin()} {fault}, so its {metric} distance is undefined.")
    return points / lengths[:, None]


def _whiten(points: Floats, weights: Floats) -> Floats:
    """Coordinates of unit sample covariance, without the directions in which nothing varies."""
    spread = deviations(points, weights)
    if not spread.any():
        return np.zeros((len(points), 1))
    standard = _scale(points[:, spread > 0], "standard", weights)
    freedom = weights.sum() - min(1.0, weights.mean())
    variances, axes = np.linalg.eigh((standard.T * weights) @ standard / freedom)
    kept = variances > 1e-12 * variances[-1]
    return np.ascontiguousarray(standard @ (axes[:, kept] / np.sqrt(variances[kept])))


def _mixed(table: Table, metric: str) -> Space:
    if metric == "matching":
        # With no nominal column, the numbers are taken as codes.
        points = table.codes.astype(np.float64, order="C") if table.levels else table.raw
        mismatch = table.nominal_factors if table.levels else table.numeric_factors
    else:
        total = table.numeric_factors.sum() + table.nominal_factors.sum()
        numeric = _scale(table.raw, "minmax", np.empty(0)) * (table.numeric_factors / total)
        points = np.ascontiguousarray(np.hstack([numeric, table.codes]))
        mismatch = np.append(np.zeros(numeric.shape[1]), table.nominal_factors / total)
    return Space(points, ruler(len(mismatch), 1, PLAIN)._replace(mismatch=mismatch))
