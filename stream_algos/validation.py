"""What counts as a point, and how arrays, data frames and dicts become rows of floats."""

import functools
import math
import struct
from collections.abc import Callable, Collection, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stream_algos.kernels.jit import lean_kernel
from stream_algos.params import MAX_SPAN, Metric

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

MAX_MAGNITUDE = 1e100
"""The largest coordinate. Below it, no weighted sum of scaled squares can overflow."""
MAX_WEIGHT = 1e12

ABSENT: Floats = np.empty(0)
"""Stands for weights or times that were not given, so that kernels have one signature."""
NO_LABELS: Ints = np.empty(0, np.int64)

_FLOAT = np.dtype(np.float64)
_PLAIN = {float, int}
_METRICS = {"euclidean": 0, "cosine": 1, "haversine": 2}
_REASONS = (
    "",
    "is not a finite number",
    f"is beyond the limit of {MAX_MAGNITUDE:g} either side of zero",
    "is a zero vector, which has no direction for the cosine metric",
    "is not a latitude from -90 to 90",
    "is not a longitude from -180 to 180",
)


class BadPoint(ValueError):
    """A point that cannot be learnt. `row` and `column` count from 0."""

    def __init__(self, row: int, column: int | None, reason: str) -> None:
        super().__init__(row, column, reason)
        self.row, self.column, self.reason = row, column, reason

    def __str__(self) -> str:
        column = "" if self.column is None else f", column {self.column}"
        return f"row {self.row}{column} {self.reason}"


def check_points(X: ArrayLike, metric: Metric = "euclidean", gaps: bool = False) -> Floats:
    """Return `X` as a float64 matrix (n, d), or raise BadPoint for its first unusable value.

    With `gaps`, NaN stands for a missing value and is let through.
    """
    rows = _matrix(X, metric)
    fault, row, column = _first_fault(rows, _METRICS[metric], 0)
    if fault and gaps:
        fault, row, column = _first_fault(np.where(np.isnan(rows), 0.0, rows), _METRICS[metric], 0)
    if fault:
        raise BadPoint(row, None if column < 0 else column, _REASONS[fault])
    return rows


def bad_points(X: ArrayLike, metric: Metric = "euclidean") -> list[BadPoint]:
    """Return what `check_points` would raise for each unusable row."""
    rows, row = _matrix(X, metric), -1
    found: list[BadPoint] = []
    while True:
        fault, row, column = _first_fault(rows, _METRICS[metric], row + 1)
        if not fault:
            return found
        found.append(BadPoint(row, None if column < 0 else column, _REASONS[fault]))


def check_weights(sample_weight: ArrayLike | None, n: int) -> Floats:
    """Return one weight in (0, MAX_WEIGHT] for each row, or ABSENT."""
    if sample_weight is None:
        return ABSENT
    weights = _per_row(sample_weight, n, "sample_weight")
    row = _first_outside(weights, 0.0, MAX_WEIGHT)
    if row >= 0:
        raise BadPoint(row, None, f"has a weight that is not above 0 and at most {MAX_WEIGHT:g}")
    return weights


def check_times(time: ArrayLike | None, n: int) -> Floats:
    """Return one finite time for each row, or ABSENT."""
    if time is None:
        return ABSENT
    times = _per_row(time, n, "time")
    if _first_outside(times, -MAX_SPAN, MAX_SPAN) >= 0:
        if not np.isfinite(times).all():
            raise BadPoint(int(np.isfinite(times).argmin()), None, "has a time that is not finite")
        return np.clip(times, -MAX_SPAN, MAX_SPAN)
    return times


def by_name(point: Mapping[Any, Any], features: Sequence[str]) -> list[Any]:
    """Put the values of a point, or the columns of a frame, in the order of `features`."""
    if len(point) == len(features):
        try:
            return [point[name] for name in features]
        except KeyError:
            named = {str(name): value for name, value in point.items()}
            if named.keys() == set(features):
                return [named[name] for name in features]
    raise ValueError(f"expected the features {list(features)}, and got {list(point)}")


def pack_row(values: Collection[Any]) -> Floats:
    """Make a matrix of one row from the values of a dict."""
    row = np.empty((1, len(values)))
    try:
        _packer(len(values))(row, 0, *values)
    except (struct.error, OverflowError) as error:
        raise ValueError(f"a point's features must be numbers: {error}") from error
    return row


@functools.lru_cache(maxsize=64)
def _packer(width: int) -> Callable[..., None]:
    return struct.Struct(f"{width}d").pack_into


def _matrix(X: ArrayLike, metric: Metric) -> Floats:
    rows = _numbers(X, "points")
    if rows.ndim != 2 or (rows.shape[1] == 0 and len(rows)):
        raise ValueError(f"points must have the shape (rows, features), not {rows.shape}")
    if metric == "haversine" and rows.shape[1] != 2:
        raise ValueError(f"haversine takes latitude and longitude, not {rows.shape[1]} features")
    return rows


def _numbers(values: Any, what: str) -> Floats:
    """Convert to the one array type that kernels take. Text and booleans are not numbers."""
    if type(values) is np.ndarray and values.dtype is _FLOAT and values.flags.carray:
        return values
    if isinstance(values, list | tuple):
        one_row = len(values) == 1 and type(values[0]) is list
        if one_row and _PLAIN.issuperset(map(type, values[0])):
            try:
                return np.array(values, _FLOAT)
            except OverflowError as error:
                raise ValueError(f"{what} hold a number that is too large") from error
        if not (values and all(type(row) is np.ndarray for row in values)):
            values = np.array(values, dtype=object)
    array = np.asarray(values)
    kinds = set(map(type, array.flat)) if array.dtype == object else {array.dtype.type}
    for kind in kinds:
        if issubclass(kind, list | tuple | np.ndarray):
            raise ValueError(f"{what} must all have the same length")
        if issubclass(kind, bool | np.timedelta64) or not issubclass(kind, Real):
            raise ValueError(f"{what} must be numbers, not {kind.__name__}")
    try:
        return np.array(array, _FLOAT, order="C")
    except OverflowError as error:
        raise ValueError(f"{what} hold a number that is too large") from error


def _per_row(values: ArrayLike, n: int, what: str) -> Floats:
    array = _numbers(values, f"the values of {what}")
    if array.ndim == 0:
        return np.full(n, array)
    if array.shape != (n,):
        raise ValueError(f"{what} must have one value for each of the {n} rows, not {array.shape}")
    return array


@lean_kernel
def _first_fault(rows: Floats, metric: int, start: int) -> tuple[int, int, int]:
    """Return an index into _REASONS (0 when all is well), the row and the column."""
    for i in range(start, len(rows)):
        row = rows[i]
        usable = zeros = 0
        for j in range(len(row)):
            usable += abs(row[j]) <= MAX_MAGNITUDE
            zeros += row[j] == 0
        if usable < len(row):
            for j in range(len(row)):
                if not abs(row[j]) <= MAX_MAGNITUDE:
                    return 2 if math.isfinite(row[j]) else 1, i, j
        if metric == 1 and zeros == len(row):
            return 3, i, -1
        if metric == 2 and abs(row[0]) > 90:
            return 4, i, 0
        if metric == 2 and abs(row[1]) > 180:
            return 5, i, 1
    return 0, 0, 0


@lean_kernel
def _first_outside(values: Floats, above: float, most: float) -> int:
    for i in range(len(values)):
        if not above < values[i] <= most:
            return i
    return -1
