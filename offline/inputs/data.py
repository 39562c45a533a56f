"""What a job clusters: a table of points, or a matrix of their distances or similarities."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from offline.arrays import Floats, chunks
from offline.errors import BadRequest

LARGEST = 1e100  # sums of squares of such values are still finite


@dataclass(frozen=True, kw_only=True, eq=False)
class Data:
    """Numeric and nominal columns, or one square matrix, with what is known about each point."""

    numeric: Floats | None = None
    numeric_names: Sequence[str] = ()
    nominal: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    distances: Floats | None = None
    similarities: Floats | None = None
    weights: Floats | None = None
    truth: Sequence[Any] | None = None
    model: bytes | None = None
    """A saved online model, for a method that sets `uses_stream_model`."""

    @property
    def matrix(self) -> Floats | None:
        return self.similarities if self.distances is None else self.distances

    def __len__(self) -> int:
        columns = (self.numeric, self.matrix, *self.nominal.values())
        return next((len(column) for column in columns if column is not None), 0)


def as_data(source: Any) -> Data:
    """Read an array, a list of rows, a mapping of columns or a data frame."""
    if isinstance(source, Data):
        return source
    if isinstance(source, Mapping) or hasattr(source, "columns"):
        names = source if isinstance(source, Mapping) else source.columns
        return _from_columns({str(name): source[name] for name in names})
    try:
        array = np.asarray(source)
    except ValueError:
        raise BadRequest("The rows differ in length; every point needs the same columns.") from None
    if array.dtype.kind in "iuf":
        return Data(numeric=array[:, None] if array.ndim == 1 else array)
    if array.ndim not in (1, 2):
        raise BadRequest("The points must be an array, a list of rows or a data frame.")
    cells = np.asarray(source, dtype=object).reshape(len(array), -1)
    return _from_columns({f"x{j}": column for j, column in enumerate(cells.T)})


def scalars(column: Any) -> list[Any]:
    """A column as Python values, with None for every spelling of a missing one."""
    if hasattr(column, "isna"):
        column = column.astype(object).where(~column.isna(), None)
    values = column.tolist() if hasattr(column, "tolist") else column
    values = (value.item() if isinstance(value, np.generic) else value for value in values)
    return [None if isinstance(value, float) and value != value else value for value in values]


def _from_columns(columns: Mapping[str, Any]) -> Data:
    numeric, nominal = {}, {}
    for name, column in columns.items():
        if getattr(getattr(column, "dtype", None), "kind", "O") in "iuf":
            numeric[name] = np.asarray(column, dtype=np.float64)
            continue
        values = scalars(column)
        kinds = set(map(type, values)) - {type(None)}
        if kinds <= {str, bool} or str(getattr(column, "dtype", "")) == "category":
            nominal[name] = values
        elif kinds <= {int, float}:
            numeric[name] = np.array(values, dtype=np.float64)
        else:
            found = " and ".join(sorted(kind.__name__ for kind in kinds))
            raise BadRequest(f"Column {name!r} holds {found}; it must be all numbers or all text.")
    if len({len(column) for column in numeric.values()}) > 1:
        raise BadRequest("The columns differ in length.")
    stacked = np.column_stack(list(numeric.values())) if numeric else None
    return Data(numeric=stacked, numeric_names=list(numeric), nominal=nominal)


def validated(data: Data) -> Data:
    """Check `data`, and return it with float64 arrays and a name for every column."""
    numeric, names = _checked_numeric(data)
    data = replace(data, numeric=numeric, numeric_names=names)
    has_points = numeric is not None or bool(data.nominal)
    if has_points + (data.distances is not None) + (data.similarities is not None) > 1:
        raise BadRequest("Give only one of points, distances and similarities.")
    if data.distances is not None:
        data = replace(data, distances=_checked_matrix(data.distances, "distances"))
    if data.similarities is not None:
        data = replace(data, similarities=_checked_matrix(data.similarities, "similarities"))
    if len(data) == 0:
        raise BadRequest("There are no points to cluster.")
    columns = {f"Column {name!r}": column for name, column in data.nominal.items()}
    weights = None if data.weights is None else _floats(data.weights, "weights").ravel()
    for name, column in {**columns, "weights": weights, "truth": data.truth}.items():
        if column is not None and len(column) != len(data):
            raise BadRequest(f"{name} has {len(column)} values for {len(data)} points.")
    return replace(data, weights=None if weights is None else _checked_weights(weights))


def _floats(values: Any, name: str) -> Floats:
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise BadRequest(f"{name} must hold only numbers, in rows of equal length.") from None


def _first_wild_cell(array: Floats) -> tuple[int, int] | None:
    if array.size == 0 or (array.min() >= -LARGEST and array.max() <= LARGEST):
        return None
    return divmod(int(np.argmin(np.abs(array) <= LARGEST)), len(array[0]))


def _checked_numeric(data: Data) -> tuple[Floats | None, list[str]]:
    if data.numeric is None:
        return None, []
    numeric = _floats(data.numeric, "The points")
    if numeric.ndim != 2:
        raise BadRequest(f"The points must be rows of columns, not of shape {numeric.shape}.")
    names = list(data.numeric_names) or [f"x{j}" for j in range(numeric.shape[1])]
    if len(names) != numeric.shape[1]:
        raise BadRequest(f"There are {len(names)} names for {numeric.shape[1]} numeric columns.")
    if cell := _first_wild_cell(numeric):
        raise BadRequest(
            f"Row {cell[0]}, column {names[cell[1]]!r} is {numeric[cell]}; "
            f"values must be finite and at most {LARGEST:g} in size."
        )
    return (numeric if names else None), names


def _checked_matrix(values: Any, name: str) -> Floats:
    matrix = _floats(values, name)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.size == 0:
        raise BadRequest(f"{name} must be a square matrix, not of shape {matrix.shape}.")

    def refuse(row: int, column: int, rule: str) -> BadRequest:
        return BadRequest(f"{name}[{row}][{column}] is {matrix[row, column]:g}; {rule}.")

    if cell := _first_wild_cell(matrix):
        raise refuse(*cell, f"values must be finite and at most {LARGEST:g} in size")
    rounding = 1e-6 * max(matrix.max(), -matrix.min())
    for rows in chunks(len(matrix), 128):
        uneven = np.abs(matrix[rows] - matrix[:, rows].T) > rounding
        if uneven.any():
            i, j = np.argwhere(uneven)[0] + (rows.start, 0)
            raise refuse(i, j, f"it must be symmetric, but [{j}][{i}] is {matrix[j, i]:g}")
    if name == "distances":
        if matrix.min() < -rounding:
            raise refuse(*divmod(int(matrix.argmin()), len(matrix)), "no distance is negative")
        if matrix[(i := int(matrix.diagonal().argmax())), i] > rounding:
            raise refuse(i, i, "the diagonal must be 0 (are these similarities?)")
    return matrix


def _checked_weights(weights: Floats) -> Floats | None:
    valid = (weights >= 1 / LARGEST) & (weights <= LARGEST)  # no product of two is 0 or inf
    if not valid.all():
        row = int(valid.argmin())
        raise BadRequest(
            f"The weight of row {row} is {weights[row]}; it must be finite and > 0, "
            f"from {1 / LARGEST:g} to {LARGEST:g}."
        )
    return None if (weights == 1).all() else weights
