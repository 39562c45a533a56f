"""An Arrow table as points. CSV, Parquet and record arrays all come this way."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from shoal.errors import InvalidPoint, MalformedBody, ShoalError, quoted
from shoal.points.formats.arrow_column import ArrowColumn
from shoal.points.formats.spelling import Spelling
from shoal.points.formats.text_column import TextColumn
from shoal.points.json_rows import JsonColumn
from shoal.points.table import BARE, Column, Fault, Floats, Kind, PointTable, check_size, refusal

INDEX = "index"  # the name given to a data frame's index, if it holds more than row numbers

_CLUSTER_NAME = "cluster_name"
_NOTES = b"shoal.csv"
_PANDAS_INDEX = re.compile(r"__index_level_(\d+)__")
_DAMAGE = (pa.ArrowException, OSError, EOFError, ValueError, LookupError, RecursionError)


class Notes(msgspec.Struct):
    """What a table that was read from CSV needs beyond its types. It goes in the metadata."""

    spellings: dict[str, Spelling] = {}  # of the columns that are still text
    faults: dict[int, str] = {}
    bare: bool = False

    def added_to(self, table: Any) -> Any:
        return table.replace_schema_metadata({_NOTES: msgspec.json.encode(self)})


class _Series(msgspec.Struct):
    field_name: str
    pandas_type: str
    metadata: dict[str, Any] | None = None


class _Frame(msgspec.Struct):
    columns: list[_Series] = []


@contextmanager
def reading(what: str, *own: type[Exception]) -> Iterator[None]:
    """Turns the many ways in which a library reports a damaged file into one."""
    try:
        yield
    except ShoalError:
        raise
    except (*_DAMAGE, *own) as error:
        cause = " ".join(str(error).split())[:200].rstrip(".")
        raise MalformedBody(f"This is not a whole, valid {what} file ({cause}).") from None


def whole(column: Any) -> Any:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def table_of(table: Any, line_of: Callable[[int], int] | None = None) -> PointTable:
    names, rows = table.column_names, table.num_rows
    check_size(rows, len(names))
    for name, count in Counter(names).items():
        if count > 1:
            raise InvalidPoint(f"{count} columns are named {quoted(name)}. Rename or remove some.")
    if not rows or not names:
        raise InvalidPoint("The body holds no points.")
    notes = msgspec.json.decode((table.schema.metadata or {}).get(_NOTES, b"{}"), type=Notes)
    faults = {row: Fault(None, why[:200]) for row, why in notes.faults.items() if 0 <= row < rows}
    if len(faults) == rows:
        raise refusal(0, faults[0], line_of)

    columns: dict[str, Column] = {}
    for name, chunks in zip(names, table.columns, strict=True):
        array = whole(chunks)
        if level := _PANDAS_INDEX.fullmatch(name):
            if pa.types.is_integer(array.type):
                continue
            plain = INDEX if level[1] == "0" else f"{INDEX}_{level[1]}"
            name = name if plain in names else plain
        if name in notes.spellings and array.type == pa.string():
            columns[name] = TextColumn(array, notes.spellings[name])
        else:
            columns[name] = ArrowColumn(name, array)
    if _is_export(columns):
        del columns["seq"], columns["cluster"]
        if next(iter(columns)) == _CLUSTER_NAME:
            del columns[_CLUSTER_NAME]
        for name, chunks in zip(names, table.columns, strict=True):
            if chunks.type == pa.string() and name in columns and name not in notes.spellings:
                columns[name] = TextColumn(whole(chunks), Spelling("text"))  # "12" stays text
    for name in _pandas_categories(table) & columns.keys():
        columns[name].categorical = True
    if not notes.bare:
        return PointTable(columns, rows, False, line_of, faults=faults)
    vector: dict[str, Column] = {BARE: _Positions(list(columns.values()))}
    return PointTable(
        vector, rows, True, line_of, faults=faults, headerless=True, by_position=columns
    )


def _is_export(columns: dict[str, Column]) -> bool:
    """Whether it starts with each point's seq and cluster, and then its cluster's name or time."""
    if list(columns)[:2] != ["seq", "cluster"] or len(columns) <= 3:
        return False
    (_, seq), (_, cluster), (name, third), *_ = columns.items()
    if not seq.kind() == cluster.kind() == "number":
        return False
    return name == _CLUSTER_NAME or third.kind() == "number" or third.seconds() is not None


def _pandas_categories(table: Any) -> set[str]:
    """The unordered Categoricals, by pandas' notes. A dictionary may be only to save space."""
    try:
        notes = msgspec.json.decode(
            (table.schema.metadata or {}).get(b"pandas", b"{}"), type=_Frame
        )
    except msgspec.DecodeError:
        return set()
    return {
        c.field_name
        for c in notes.columns
        if c.pandas_type == "categorical" and not (c.metadata or {}).get("ordered")
    }


class _Positions(Column):
    """Columns with no names, as one vector."""

    def __init__(self, columns: list[Column]) -> None:
        self._columns = columns

    def kind(self) -> Kind:
        return "vector"

    def width(self) -> int:
        return len(self._columns)

    def numbers(self, width: int | None) -> tuple[Floats, dict[int, str]]:
        if width != len(self._columns):
            return JsonColumn(self.values()).numbers(width)
        parts, faults = [], {}
        for position, column in reversed(list(enumerate(self._columns))):
            numbers, reasons = column.numbers(None)
            parts.append(numbers)
            for row, reason in reasons.items():
                faults[row] = reason.replace(", which is", f" in column {position + 1}, which is")
        return np.concatenate(parts[::-1], axis=1), faults

    def values(self) -> list[Any]:
        return list(map(list, zip(*(column.values() for column in self._columns), strict=True)))
