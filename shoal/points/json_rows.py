"""Points that come as JSON values."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shoal import limits
from shoal.errors import MalformedBody, quoted
from shoal.points.formats import spelling
from shoal.points.formats.media import BOM, NDJSON, count_lines, text_of
from shoal.points.table import (
    BARE,
    Column,
    Fault,
    Floats,
    Kind,
    PointTable,
    check_size,
    refusal,
    too_many_values,
)

_NUMBER = {int, float}
_FLOATS = list[float]
_SAMPLE = 400
_NON_FINITE = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|Infinity|NaN')
_AS_JSON = {b"Infinity": b"1e999", b"NaN": b"null"}
_decode = msgspec.json.Decoder().decode
_decode_with_infinity = msgspec.json.Decoder(float_hook=float).decode


def parse(body: bytes) -> Any:
    """Parse JSON. Python's NaN and Infinity get through, so that an error can name their row."""
    if len(body) > limits.ROWS:
        check_counts(body)
    body = body.removeprefix(BOM)
    try:
        try:
            return _decode(body)
        except msgspec.DecodeError:
            body = _NON_FINITE.sub(lambda found: _AS_JSON.get(found[0], found[0]), body)
            return _decode_with_infinity(body)
    except RecursionError:
        raise MalformedBody(
            f"The JSON is nested too deeply; the limit is {limits.NESTING}."
        ) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise _malformed(body, str(error)) from None


def _malformed(body: bytes, cause: str) -> MalformedBody:
    if not text_of(body).strip():
        return MalformedBody("The body is empty. Send a point, such as [1.5, 2].")
    found = re.fullmatch(r"(?:JSON is malformed: )?(.*?)(?: \(byte (\d+)\))?", cause, re.DOTALL)
    cause, at = found.groups() if found else (cause, None)
    line = 1 + count_lines(body[: int(at)] if at else body.rstrip())
    near = f", at {quoted(body[int(at) :][:20].decode(errors='ignore'))}" if at else ""
    advice = "If it is in another format, say which with Content-Type."
    if cause == "trailing characters":
        advice = f"For one point on each line, send Content-Type: {NDJSON}."
    return MalformedBody(
        f"Line {line} is not valid JSON ({cause[0].lower()}{cause[1:]}{near}). {advice}"
    )


def check_counts(body: bytes) -> None:
    """Refuse JSON with too many values, without building them."""
    codes = np.frombuffer(body, np.uint8)
    if _are_too_many([codes]) and _are_too_many(_outside_strings(body)):
        raise too_many_values()


def _are_too_many(parts: Iterable[Any]) -> bool:
    counts = np.zeros(3, int)
    for codes in parts:
        counts += [np.count_nonzero(codes == ord(mark)) for mark in ",[{"]
    return bool(counts[0] > limits.VALUES or counts[1] + counts[2] > 4 * limits.ROWS)


def _outside_strings(body: bytes) -> Iterator[Any]:
    """The bytes that are in no string, a part at a time. A line's end closes one that is open."""
    body, quotes = body.replace(b"\\\\", b"").replace(b'\\"', b""), 0
    for start in range(0, len(body), limits.MIB):
        codes = np.frombuffer(body[start : start + limits.MIB], np.uint8)
        so_far = quotes + np.cumsum(codes == ord('"'))
        in_line = so_far - np.maximum.accumulate(so_far * np.isin(codes, list(b"\r\n")))
        yield codes[in_line % 2 == 0]
        quotes = int(in_line[-1])


def is_batch(value: Any) -> bool:
    return type(value) is list and (not value or type(value[0]) in (list, dict))


def table_of(rows: list[Any], line_of: Callable[[int], int] | None = None) -> PointTable:
    """A table of rows that are all arrays or all objects."""
    shapes = set(map(type, rows))
    if shapes == {list}:
        return PointTable({BARE: JsonColumn(rows, vectors=True)}, len(rows), True, line_of)
    if shapes - {dict}:
        row = next(i for i, r in enumerate(rows) if type(r) is not type(rows[0]) or _is_scalar(r))
        reason = (
            f"is {_shown(rows[row])}. Points are all arrays of numbers, such as [1.5, 2], "
            'or all objects, such as {"lat": 40.7, "lon": -74}'
        )
        raise refusal(row, Fault(None, reason), line_of)
    names = dict.fromkeys(chain.from_iterable(rows))
    check_size(len(rows), len(names))
    columns: dict[str, Column] = {n: JsonColumn([row.get(n) for row in rows]) for n in names}
    return PointTable(columns, len(rows), False, line_of, objects=rows)


class JsonColumn(Column):
    """A column of JSON values. Numbers in quotes are read as they are in CSV."""

    def __init__(self, cells: list[Any], vectors: bool = False) -> None:
        self._cells = cells
        self._kind: Kind | None = "vector" if vectors else None
        self._numbers: dict[int | None, tuple[Floats, dict[int, str]]] = {}

    def values(self) -> list[Any]:
        return self._cells

    def kind(self) -> Kind:
        self._kind = self._kind or self._find_kind()
        return self._kind

    def _find_kind(self) -> Kind:
        if self._cells and _is_number(self._cells[0]):
            return "number"
        given = [cell for cell in self._cells if not _is_blank(cell)]
        if not given:
            return "blank"
        tests: dict[Kind, Callable[[Any], bool]] = {"number": _is_number, "vector": _is_vector}
        for kind, test in tests.items():
            if test(given[0]) or 2 * sum(map(test, given)) >= len(given):
                return kind
        some = given[:: 1 + len(given) // _SAMPLE]
        if not any(map(_is_quoted_number, some)):
            return "other"
        cells = pa.array([as_text(cell) for cell in some], pa.string())
        return "number" if spelling.kind_of(pc.utf8_trim_whitespace(cells)) == "number" else "other"

    def seconds(self) -> Floats | None:
        return None if str in map(type, self._cells) else super().seconds()

    def width(self) -> int:
        return next(len(cell) for cell in self._cells if type(cell) is list)

    def numbers(self, width: int | None) -> tuple[Floats, dict[int, str]]:
        if width not in self._numbers:
            self._numbers[width] = self._convert(width)
        return self._numbers[width]

    def _convert(self, width: int | None) -> tuple[Floats, dict[int, str]]:
        cells, shape = self._cells, (len(self._cells), width or 1)
        check_size(*shape)
        try:
            if width is None:
                return _floats(cells).reshape(shape), {}
            if set(map(type, cells)) == {list} and set(map(len, cells)) == {width}:
                # Flattened first: a new list for each row would keep the garbage collector busy.
                return _floats(list(chain.from_iterable(cells))).reshape(shape), {}
        except msgspec.ValidationError:
            pass
        numbers = np.full(shape, np.nan)
        cells, faults = _unquoted(cells) if width is None else _unquoted_vectors(cells)
        self.voted = width is None and cells is not self._cells
        for row, cell in enumerate(cells):
            if not _is_blank(cell):
                try:
                    numbers[row] = _number(cell) if width is None else _vector(cell, width)
                except ValueError as error:
                    faults[row] = str(error)
        return numbers, faults


def _floats(cells: list[Any]) -> Floats:
    return np.fromiter(msgspec.convert(cells, _FLOATS), float, len(cells))


def as_text(cell: Any) -> str | None:
    return cell if cell is None or type(cell) is str else msgspec.json.encode(cell).decode()


def _is_quoted_number(cell: Any) -> bool:
    return type(cell) is str and len(cell) < 100 and spelling.is_number(cell.strip())


def _unquoted(cells: list[Any]) -> tuple[list[Any], dict[int, str]]:
    """The cells with numbers for their text, if any spells one, and what is wrong in bad rows."""
    rows = [row for row, cell in enumerate(cells) if type(cell) is str and cell.strip()]
    if not any(_is_quoted_number(cells[row]) for row in rows):
        return cells, {}
    text = pa.array([cells[row].strip() for row in rows])
    decimal, unclear = spelling.decimal_of(text)
    numbers, bad = spelling.parse(text, decimal or "point")
    faults = {rows[i]: spelling.why_not(text[i].as_py(), decimal or "point") for i in bad.tolist()}
    for row in rows if unclear else ():
        if "," in cells[row]:
            reason = f"has {quoted(cells[row])}, whose comma may mark decimals or thousands"
            faults.setdefault(row, reason)
    cells = list(cells)
    for row, number in zip(rows, numbers.tolist(), strict=True):
        cells[row] = number
    return cells, faults


def _unquoted_vectors(cells: list[Any]) -> tuple[list[Any], dict[int, str]]:
    cells, faults = list(cells), dict[int, str]()
    for row, cell in enumerate(cells):
        if type(cell) is list and str in map(type, cell):
            cells[row], reasons = _unquoted(cell)
            faults |= {row: reasons[min(reasons)]} if reasons else {}
    return cells, faults


def _number(cell: Any, place: str = "") -> float:
    if _is_blank(cell):
        return math.nan
    if not _is_number(cell):
        raise ValueError(f"has {_shown(cell)}{place}, which is not a number")
    try:
        return float(cell)
    except OverflowError:
        return math.inf


def _vector(cell: Any, width: int) -> list[float]:
    if type(cell) is not list:
        raise ValueError(f"has {_shown(cell)}, not an array of {width} numbers")
    if len(cell) != width:
        raise ValueError(f"has {len(cell)} values, but this stream's have {width}")
    return [_number(value, f" at position {i}") for i, value in enumerate(cell)]


def _shown(cell: Any) -> str:
    if type(cell) in (list, dict):
        return "an array" if type(cell) is list else "an object"
    return quoted(cell) if type(cell) is str else msgspec.json.encode(cell).decode()[:60]


def _is_blank(cell: Any) -> bool:
    return cell is None or (type(cell) is str and not cell.strip())


def _is_scalar(cell: Any) -> bool:
    return type(cell) not in (list, dict)


def _is_number(cell: Any) -> bool:
    return type(cell) in _NUMBER


def _is_vector(cell: Any) -> bool:
    return type(cell) is list and any(map(_is_number, cell))
