"""Stored points as named columns again, in the shape in which they were sent."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from service.points.batch import Batch
from service.points.layout import Layout

Columns = dict[str, NDArray[Any] | list[Any]]  # an array of two dimensions is a vector field


def columns_of(
    batch: Batch,
    layout: Layout,
    attributes: list[str],
    weight: str | None = None,
    first: Columns | None = None,
    time: bool = True,
) -> Columns:
    """The columns `first`, then time, weight, features and attributes.

    A field whose name is taken by an earlier column gets an underscore after it.
    """
    named: list[tuple[str, Any]] = [(layout.time or "time", batch.time)] if time else []
    if weight:
        named.append((weight, batch.weight))
    start = 0
    for field in layout.fields:
        end = start + (field.width or 1)
        values = batch.features[:, start:end]
        named.append((field.name, values if field.width else values[:, 0]))
        start = end
    named += [(name, batch.attributes.get(name) or [None] * len(batch)) for name in attributes]

    columns, own = dict(first or {}), {name for name, _ in named}
    for name, values in named:
        free = name
        while free in columns or (free != name and free in own):
            free += "_"
        columns[free] = values
    return columns


def json_rows_of(columns: Columns) -> list[dict[str, Any]]:
    """A missing value is NaN here, which the JSON encoder writes as null."""
    cells = [c.tolist() if isinstance(c, np.ndarray) else c for c in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]
