"""Parquet.

A small file can hold far more than its footer admits, and pyarrow allocates what each page claims.
So the page headers are read first. They are in Thrift's compact protocol (see parquet.thrift).
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet

from shoal import limits
from shoal.points.formats import arrow_table, expansion
from shoal.points.table import PointTable, check_size

_PAGE_BYTES = 256  # the least that each counts for, as a measure of the work it takes
_PLAIN, _DELTA_LENGTHS, _SHARED_PREFIXES = 0, 6, 7  # encodings; in others, text is in a dictionary


class _Page(NamedTuple):
    size: int  # decompressed
    values: int
    encoding: int
    longest: int  # that a text can be, if the page can stand for more bytes than it has


# INT96 times reach the year 9999, which nanoseconds do not.
_open = partial(
    pyarrow.parquet.ParquetFile, page_checksum_verification=True, coerce_int96_timestamp_unit="us"
)


def read(body: bytes) -> PointTable:
    with arrow_table.reading("Parquet"):
        file = _open(pa.BufferReader(body))
        expansion.check_schema(file.schema_arrow, file.metadata.num_rows)
        coded, at_once = _check_pages(body, file)
        # Text is kept in dictionaries until its full size is known.
        file = _open(pa.BufferReader(body), read_dictionary=coded)
        at_once = min(at_once, limits.VALUES // _width(file))
        kept, rows, size = [], 0, 0.0
        for batch in file.iter_batches(at_once, use_threads=False):
            expansion.check_schema(batch.schema, rows := rows + batch.num_rows)
            batch.validate(full=True)
            expansion.check_bytes(size := size + expansion.row_bytes(batch).sum())
            kept.append(batch)
        return arrow_table.table_of(pa.Table.from_batches(kept) if kept else pa.table({}))


def batches(source: Any) -> tuple[int, Iterator[Any]]:
    """The count of rows in a trusted file of any size, and those rows a few at a time."""
    file = _open(source, buffer_size=1 << 16, pre_buffer=False)
    return file.metadata.num_rows, _small_batches(file)


def _small_batches(file: Any) -> Iterator[Any]:
    for number in range(file.num_row_groups):
        group = file.metadata.row_group(number)
        values = sum(group.column(i).num_values for i in range(group.num_columns))
        size = max(1, group.total_byte_size, expansion.VALUE_BYTES * values)
        at_once = max(1, min(1 << 16, 8 * limits.MIB * group.num_rows // size))
        yield from file.iter_batches(at_once, [number], use_threads=False)


def _width(file: Any) -> int:
    return max(1, sum(expansion.least_values(field.type) for field in file.schema_arrow))


def _check_pages(body: bytes, file: Any) -> tuple[list[int], int]:
    """The text columns to read as dictionaries, and how many rows it is safe to read at once."""
    leaves = [file.schema.column(i) for i in range(len(file.schema))]
    coded = {i for i, leaf in enumerate(leaves) if leaf.physical_type == "BYTE_ARRAY"}
    size = values = 0
    longest = [0] * len(leaves)  # that one row's text can be, beyond what `size` counts
    footer = _Thrift(body, len(body) - 8 - int.from_bytes(body[-8:-4], "little")).struct()
    for group in _field(footer, 4, list):
        for i, chunk in enumerate(_field(group, 1, list)):
            for page in _pages(body, _field(chunk, 3, dict)):
                size += max(_PAGE_BYTES, page.size, page.values * max(0, leaves[i].length))
                values += page.values
                if page.encoding in (_DELTA_LENGTHS, _SHARED_PREFIXES):
                    coded.discard(i)  # pyarrow cannot read these as dictionaries
                if leaves[i].physical_type == "BYTE_ARRAY":
                    in_lists = longest[i] + page.longest * page.values
                    is_flat = not leaves[i].max_repetition_level
                    longest[i] = max(longest[i], page.longest) if is_flat else in_lists
                expansion.check_bytes(size - limits.MIB)
                check_size(values // 32, 32)
    row = sum(size for i, size in enumerate(longest) if i not in coded)
    expansion.check_bytes(row)
    return sorted(coded), max(1, min(limits.ROWS, limits.BODY_BYTES // max(1, row)))


def _pages(body: bytes, chunk: dict[int, Any]) -> Iterator[_Page]:
    start, dictionary = _field(chunk, 9, int), chunk.get(11)
    if type(dictionary) is int and 0 < dictionary < start:
        start = dictionary
    reader, left = _Thrift(body, start), _field(chunk, 5, int)
    dictionary_size = 0
    while left > 0:
        header = reader.struct()
        kind, size, stored = (_field(header, number, int) for number in (1, 2, 3))
        values = encoding = 0
        if kind in (0, 3):  # data, in the first or the second layout
            about = _field(header, 8 if kind else 5, dict)
            values, encoding = _field(about, 1, int), _field(about, 4 if kind else 2, int)
        elif kind == 2:
            dictionary_size = size = max(size, 4 * _field(_field(header, 7, dict), 1, int))
        reader.at += stored
        left -= values
        longest = {_PLAIN: 0, _DELTA_LENGTHS: 0, _SHARED_PREFIXES: size}
        yield _Page(size, values, encoding, longest.get(encoding, dictionary_size))


def _field(struct: Any, number: int, kind: type) -> Any:
    value = struct.get(number) if type(struct) is dict else None
    if type(value) is not kind or (type(value) is int and value < 0):
        raise ValueError("a header is damaged")
    return value


class _Thrift:
    """Reads a struct's integers, lists and inner structs by field number, and no more."""

    def __init__(self, data: bytes, at: int) -> None:
        self._data = data
        self.at = at

    def struct(self) -> dict[int, Any]:
        fields, number = {}, 0
        while (head := self._byte()) & 15:
            number = number + (head >> 4) if head >> 4 else self._signed()
            fields[number] = None if head & 15 < 3 else self._value(head & 15)
        return fields

    def _value(self, kind: int) -> Any:
        if kind in (4, 5, 6):
            return self._signed()
        if kind == 12:
            return self.struct()
        if kind in (9, 10):
            head = self._byte()
            count = self._unsigned() if head >> 4 == 15 else head >> 4
            if count > len(self._data) - self.at:
                raise ValueError("a header is damaged")
            return [self._value(head & 15) for _ in range(count)]
        size = self._unsigned() if kind == 8 else {1: 1, 2: 1, 3: 1, 7: 8, 13: 16}[kind]
        self.at += size
        return None

    def _byte(self) -> int:
        self.at += 1
        return self._data[self.at - 1]

    def _unsigned(self) -> int:
        number = 0
        for shift in range(0, 70, 7):
            number |= ((byte := self._byte()) & 127) << shift
            if byte < 128:
                return number
        raise ValueError("a header is damaged")

    def _signed(self) -> int:
        number = self._unsigned()
        return (number >> 1) ^ -(number & 1)
