"""A data frame, an array or dicts of any size, as request bodies that are within the limits.

The client sends these bodies and the library decodes them, so both read data as the server does.
"""

import io
import json
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from decimal import Decimal
from itertools import chain
from numbers import Real
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shoal.errors import InvalidPoint, ShoalError
from shoal.points.formats import arrow_ipc, expansion, media
from shoal.points.formats.arrow_column import plain

PART_BYTES = 4_000_000
_JSON_ROWS = 50_000  # with every attribute that a stream may have, still within limits.VALUES


class Body(NamedTuple):
    content: bytes
    media_type: str
    rows: int


def is_frame(rows: Any) -> bool:
    """Whether this is a table with named columns: from pandas, Polars, Arrow and the like."""
    return hasattr(rows, "columns") or hasattr(rows, "schema")


def bodies_of(rows: Any) -> Iterator[Body]:
    """One dict, or a flat sequence of numbers, is one point. An iterator is read as needed."""
    if hasattr(rows, "tocsr"):
        raise InvalidPoint("Sparse matrices are not taken. Make it dense, with toarray().")
    if is_frame(rows):
        return of_batches(_as_arrow(rows).to_batches())
    if isinstance(rows, str | bytes) or not isinstance(rows, Iterable):
        raise InvalidPoint(
            f"Points are a data frame, an array, dicts or lists, not {type(rows).__name__}."
        )
    if isinstance(rows, np.ndarray) and (rows.dtype.kind in "fiu" or rows.dtype.names):
        matrix = rows if rows.dtype.names else np.atleast_2d(rows)
        step = array_rows(matrix.shape, matrix.dtype)
        return (of_array(matrix[start : start + step]) for start in range(0, len(matrix), step))
    return _of_rows(iter([rows] if isinstance(rows, Mapping) else rows))


def array_rows(shape: tuple[int, ...], dtype: np.dtype[Any]) -> int:
    """How many of an array's rows go in one body."""
    row_bytes = max(dtype.itemsize, expansion.VALUE_BYTES) * max(shape[1:], default=1)
    return max(1, PART_BYTES // max(1, row_bytes))


def of_array(rows: NDArray[Any]) -> Body:
    np.save(file := io.BytesIO(), np.ascontiguousarray(rows), allow_pickle=False)
    return Body(file.getvalue(), media.NPY, len(rows))


def of_batches(batches: Iterable[Any], at_once: bool = False) -> Iterator[Body]:
    """Arrow record batches, cut or joined to a part's size. `at_once` waits for no later batch."""
    held, size = [], 0.0
    for batch in batches:
        expansion.check_schema(batch.schema, 1)
        batch.validate(full=True)
        most = PART_BYTES * min(8, 1 + batch.num_columns // 128)
        before = np.concatenate([[0], np.cumsum(expansion.row_bytes(batch))])
        pandas = (batch.schema.metadata or {}).get(b"pandas", b"")
        notes = {b"pandas": pandas} if b'"categorical"' in pandas else None  # which `plain` hides
        start = 0
        while start < batch.num_rows and batch.num_columns:
            end = min(batch.num_rows, int(np.searchsorted(before, before[start] + most - size)))
            columns = [plain(column[start:end]) for column in batch.columns]
            held.append(pa.record_batch(columns, batch.schema.names, metadata=notes))
            start, size = end, size + before[end] - before[start]
            if size >= most or at_once:
                yield _joined(held)
                held, size = [], 0
    if held:
        yield _joined(held)


def renumbered(error: ShoalError, first_row: int) -> ShoalError:
    """An error about a row of one body, with the row counted from the start of the data."""
    if type(row := error.members.get("row")) is int:
        error.members["row"] = first_row + row
        error.detail = error.detail.replace(f"Row {row}", f"Row {first_row + row}", 1)
    return error


def to_json(value: Any) -> bytes:
    """JSON of Python's, numpy's and pandas' values. NaN and infinity keep Python's spelling."""
    if b"null" not in (text := _encode(value)):
        return text
    values = msgspec.to_builtins(value, enc_hook=_builtin, builtin_types=[Decimal], str_keys=True)
    return json.dumps(values, default=float, separators=(",", ":")).encode()


def _as_arrow(frame: Any) -> Any:
    try:
        return pa.table(frame)
    except (ValueError, TypeError, OverflowError, pa.ArrowException) as error:
        cause = "; ".join(map(str, reversed(error.args)))
        raise InvalidPoint(
            f"The data frame cannot be read ({cause}). Give each column one name and one type."
        ) from None


def _joined(batches: list[Any]) -> Body:
    table = pa.Table.from_batches(batches).combine_chunks()
    return Body(arrow_ipc.write(table), media.ARROW, table.num_rows)


def _of_rows(rows: Iterator[Any]) -> Iterator[Body]:
    held: list[bytes] = []
    size = 0
    for number, row in enumerate(rows):
        try:
            held.append(to_json([*chain([row], rows)] if isinstance(row, Real) else row))
        except (TypeError, ValueError) as error:
            raise InvalidPoint(f"Row {number}: {error}.", row=number) from None
        size += len(held[-1])
        if size >= PART_BYTES or len(held) == _JSON_ROWS:
            yield _json_array(held)
            held, size = [], 0
    if held:
        yield _json_array(held)


def _json_array(rows: list[bytes]) -> Body:
    return Body(b"[%b]" % b",".join(rows), media.JSON, len(rows))


def _builtin(value: Any) -> Any:
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas' missing values
        return None
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, np.datetime64):
        return value.astype("datetime64[us]").item()
    if isinstance(value, np.floating):
        return float(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a value of type {type(value).__name__} is not a number, text or a time")


_encode = msgspec.json.Encoder(enc_hook=_builtin, decimal_format="number").encode
