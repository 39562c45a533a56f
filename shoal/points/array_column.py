"""A column that is already an array of numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shoal.points.table import Column, Floats, Kind


class ArrayColumn(Column):
    """Numbers (n,) or vectors (n, width). NaN is a missing value."""

    def __init__(self, array: NDArray[Any]) -> None:
        self._array = array

    def kind(self) -> Kind:
        if self._array.ndim == 2:
            return "vector"
        return "blank" if np.isnan(self._array).all() else "number"

    def width(self) -> int:
        return int(self._array.shape[1])

    def numbers(self, width: int | None) -> tuple[Floats, dict[int, str]]:
        array, rows = self._array, len(self._array)
        if array.shape[1:] == (() if width is None else (width,)):
            return np.asarray(array, float).reshape(rows, -1), {}
        if array.ndim == 1:
            reason = f"has a number, not an array of {width} numbers"
        elif width is None:
            reason = "has an array, which is not a number"
        else:
            reason = f"has {array.shape[1]} values, but this stream's have {width}"
        return np.full((rows, width or 1), np.nan), dict.fromkeys(range(rows), reason)

    def values(self) -> list[Any]:
        array = self._array
        blank = np.isnan(array)
        cells: list[Any] = (
            np.where(blank, np.array(None), array) if blank.any() else array
        ).tolist()
        return cells
