"""One JSON point on each line."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import Any

import msgspec

from shoal.errors import InvalidPoint, MalformedBody
from shoal.points import json_rows
from shoal.points.formats import geojson
from shoal.points.formats.media import BOM, count_lines, text_of
from shoal.points.json_rows import JsonColumn
from shoal.points.table import Column, Fault, PointTable, check_size, refusal

_FEWEST_LINES = 500  # that repay the making of a decoder
_MOST_FIELDS = 256  # since it searches them one by one for a field that is out of order
_decode = msgspec.json.Decoder().decode


def read(body: bytes) -> PointTable:
    body = body.removeprefix(BOM)
    check_size(count_lines(body) // 4, 1)  # blank lines are not rows, but they are not free
    json_rows.check_counts(body)
    lines = list(filter(bytes.strip, body.splitlines()))
    check_size(len(lines), 1)
    line_numbers = cache(lambda: numbers_of_lines(body))

    def line_of(row: int) -> int:
        return line_numbers()[row]

    if columns := _columns_if_alike(lines):
        return PointTable(columns, len(lines), False, line_of)
    try:
        rows = list(map(_decode, lines))
    except (ValueError, RecursionError):
        text_of(body)
        rows = list(map(_forgivingly, lines))
    if rows and geojson.is_feature(rows[0]):
        return geojson.table_of(rows, line_of)
    if set(map(type, rows)) in ({dict}, {list}, set()):
        return json_rows.table_of(rows, line_of)

    objects, arrays = (sum(type(row) is shape for row in rows) for shape in (dict, list))
    shape = dict if objects >= arrays else list
    faults = {i: _fault(row, shape) for i, row in enumerate(rows) if type(row) is not shape}
    if len(faults) == len(rows):
        raise refusal(0, faults[0], line_of)
    if not (stand_in := next((row for row in rows if type(row) is shape and row), None)):
        raise InvalidPoint("The body holds no points.")
    rows = [row if type(row) is shape else stand_in for row in rows]
    return replace(json_rows.table_of(rows, line_of), faults=faults)


def _columns_if_alike(lines: list[bytes]) -> dict[str, Column] | None:
    """The columns, if all lines have the same fields. Half the time goes on dicts otherwise."""
    with suppress(ValueError, RecursionError):
        first = _decode(lines[0]) if len(lines) >= _FEWEST_LINES else None
        if type(first) is dict and len(first) <= _MOST_FIELDS and not geojson.is_feature(first):
            rows = map(msgspec.structs.astuple, map(_decoder_of(tuple(first)), lines))
            cells = list(chain.from_iterable(rows))
            return {name: JsonColumn(cells[i :: len(first)]) for i, name in enumerate(first)}
    return None


def _decoder_of(names: tuple[str, ...]) -> Callable[[bytes], Any]:
    fields = {f"f{i}": name for i, name in enumerate(names)}
    row = msgspec.defstruct(
        "Row", list(fields), rename=fields, forbid_unknown_fields=True, gc=False
    )
    return msgspec.json.Decoder(row).decode


def numbers_of_lines(body: bytes, first: int = 1) -> list[int]:
    """The number of each line that is not blank."""
    return [number for number, line in enumerate(body.splitlines(), first) if line.strip()]


def _forgivingly(line: bytes) -> Any:
    try:
        return json_rows.parse(line)
    except MalformedBody:
        return None


def _fault(row: Any, shape: type) -> Fault:
    if type(row) in (list, dict):
        return Fault(None, f"is not {'an object' if shape is dict else 'an array'}, as others are")
    return Fault(None, "is not valid JSON. Each line must hold one whole object or array")
