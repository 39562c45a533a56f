"""Stored points in the shape in which they were sent: as columns, JSON rows or a file."""

import io
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from numpy.typing import NDArray

from shoal.points.batch import Batch, Integers
from shoal.points.json_rows import as_text
from shoal.points.layout import Layout
from shoal.points.table import Floats

CSV = "text/csv"
ARROW = "application/vnd.apache.arrow.stream"
PARQUET = "application/vnd.apache.parquet"

_TYPES = {"boolean": pa.bool_(), "integer": pa.int64(), "long": pa.int64(), "number": pa.float64()}
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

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


def with_names(columns: Columns, clusters: Integers, names: Mapping[int, str]) -> Columns:
    """Adds each row's `cluster_name`, after its `cluster`. It is null if the cluster has none."""
    title = "cluster_name"
    while title in columns:
        title += "_"
    named = list(columns.items())
    place = list(columns).index("cluster") + 1 if "cluster" in columns else len(named)
    named.insert(place, (title, np.array(list(map(names.get, clusters.tolist())), object)))
    return dict(named)


def written_times(seconds: Floats, zone: ZoneInfo) -> NDArray[Any]:
    """Unix seconds as text such as 2026-03-01 08:00:00+01:00, which Shoal reads back."""
    distinct, places = np.unique(seconds, return_inverse=True)
    moments = (_EPOCH + timedelta(seconds=second) for second in distinct.tolist())
    texts = [moment.astimezone(zone).isoformat(" ") for moment in moments]
    return np.array(texts, object)[places]


def json_rows_of(columns: Columns) -> list[dict[str, Any]]:
    """A missing value is NaN here, which the JSON encoder writes as null."""
    cells = [c.tolist() if isinstance(c, np.ndarray) else c for c in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]


class Exporter:
    """Writes a CSV, Arrow or Parquet file part by part.

    `types` gives each column that is a list its type, so that every part has one schema.
    """

    def __init__(self, media_type: str, types: Mapping[str, str]) -> None:
        self._media_type = media_type
        self._types = types
        self._sink = _Sink()
        self._writer: Any = None

    def write(self, columns: Columns) -> bytes:
        table = self._table(columns)
        if self._writer is None:
            writers = {
                CSV: pyarrow.csv.CSVWriter,
                ARROW: pa.ipc.new_stream,
                PARQUET: pyarrow.parquet.ParquetWriter,
            }
            self._writer = writers[self._media_type](self._sink, table.schema)
        self._writer.write_table(table)
        return self._sink.drain()

    def finish(self) -> bytes:
        self._writer.close()
        return self._sink.drain()

    def _table(self, columns: Columns) -> Any:
        named: list[tuple[str, Any]] = []
        for name, values in columns.items():
            if isinstance(values, list):
                named.append((name, _attribute(values, self._types[name])))
            elif values.dtype == object:
                named.append((name, pa.array(values, pa.string())))
            elif values.ndim == 1:
                named.append((name, _numbers(values)))
            elif self._media_type == CSV:
                named += [(f"{name}{i}", _numbers(column)) for i, column in enumerate(values.T)]
            else:
                vectors = pa.FixedSizeListArray.from_arrays(_numbers(values), values.shape[1])
                named.append((name, vectors))
        names, arrays = pa.array([name for name, _ in named]), [array for _, array in named]
        if self._media_type == CSV:
            names, *arrays = map(_as_plain_text, [names, *arrays])
        return pa.table(arrays, names.to_pylist())


class _Sink(io.RawIOBase):
    """A file that hands over what has been written to it so far."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._parts.append(bytes(data))
        return len(self._parts[-1])

    def drain(self) -> bytes:
        data, self._parts = b"".join(self._parts), []
        return data


def _numbers(values: Any) -> Any:
    return pa.array(np.ravel(values), from_pandas=True)  # so NaN is null


def _attribute(cells: list[Any], kind: str) -> Any:
    if kind == "mixed":
        cells = [as_text(cell) for cell in cells]
    elif kind == "number":
        cells = [None if cell is None else float(cell) for cell in cells]
    return pa.array(cells, _TYPES.get(kind, pa.string()))


def _as_plain_text(array: Any) -> Any:
    """An apostrophe before text that a spreadsheet would run as a formula."""
    if array.type != pa.string():
        return array
    return pc.replace_substring_regex(array, _FORMULA, r"'\1")
