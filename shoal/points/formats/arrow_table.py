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
    # An exported window starts with where each point was, and in which cluster, and then its time.
    is_export = names[:2] == ["seq", "cluster"] and len(columns) > 3
    if is_export and all(column.kind() == "number" for column in list(columns.values())[:3]):
        del columns["seq"], columns["cluster"]
        for name, chunks in zip(names, table.columns, strict=True):
            if chunks.type == pa.string() and name in columns and name not in notes.spellings:
                columns[name] = TextColumn(whole(chunks), Spelling("text"))  # "12" stays text
    if notes.bare:
        columns = {BARE: _Positions(list(columns.values()))}
    return PointTable(columns, rows, notes.bare, line_of, faults=faults, headerless=notes.bare)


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
