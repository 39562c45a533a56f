"""A column of CSV cells."""

import math
import re
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shoal.points.formats import spelling
from shoal.points.formats.spelling import Spelling, cast
from shoal.points.json_rows import JsonColumn
from shoal.points.table import Column, Floats, Kind, check_size
from shoal.points.times import COMPACT, iso_seconds

_INTEGER = re.compile(r"-?\d+", re.ASCII)
_WHOLE = re.compile(r"-?\d+|-?[1-9]\d{0,14}\.0|0\.0", re.ASCII)  # pandas writes 7.0 beside a blank
_CODE = re.compile(r"\+?0\d+|\+\d+|-?\d{19,}", re.ASCII)  # text that a number would not give back
_DAY_NUMBERS = (36_526, 51_136)  # the years 2000 to 2039
_BOOLEANS = {"true": True, "false": False}
_KINDS: dict[str, Kind] = {"blank": "blank", "number": "number", "vector": "vector"}
_ESCAPED_FORMULA = r"^'(\s*[=+\-@]|[\t\r])"
_decode = msgspec.json.Decoder().decode


class TextColumn(Column):
    """Cells are trimmed, and null where blank. Any that spells a number can serve as one."""

    def __init__(self, cells: Any, how: Spelling) -> None:
        self._cells = cells
        self._how = how

    def kind(self) -> Kind:
        return _KINDS.get(self._how.kind, "other")

    def width(self) -> int:
        return next((len(cell) for cell in self._vectors if type(cell) is list), 0)

    def numbers(self, width: int | None) -> tuple[Floats, dict[int, str]]:
        if width is not None:
            return JsonColumn(self._vectors).numbers(width)
        numbers, bad = self._parsed
        cells = self._cells.take(bad).to_pylist()
        reasons = [spelling.why_not(cell, self._how.decimal or "point") for cell in cells]
        return numbers[:, None], dict(zip(bad.tolist(), reasons, strict=True))

    def values(self) -> list[Any]:
        cells = self._cells
        match self._how.kind:
            case "number":
                return list(map(_number, cells.to_pylist(), *self._numbers_and_flaws()))
            case "vector":
                return self._vectors
            case "boolean":
                return [cell and _BOOLEANS.get(cell.lower(), cell) for cell in cells.to_pylist()]
            case "exported text":
                cells = pc.replace_substring_regex(cells, _ESCAPED_FORMULA, r"\1")
        return list(cells.to_pylist())

    def seconds(self) -> Floats | None:
        if self._how.kind != "number":
            return iso_seconds(self._cells)
        return None if self._are_compact_dates() else super().seconds()

    def may_be_day_numbers(self) -> bool:
        numbers = self._parsed[0] if self._how.kind == "number" else np.zeros(1)
        return bool(((numbers >= _DAY_NUMBERS[0]) & (numbers < _DAY_NUMBERS[1])).all())

    def written(self) -> list[Any]:
        return list(self._cells.to_pylist()) if self._how.kind == "number" else self.values()

    def ids(self) -> list[Any]:
        if self._how.kind not in ("number", "boolean"):
            return self.values()
        pairs = zip(self.values(), self._cells.to_pylist(), strict=True)
        return [v if v is None or _WHOLE.fullmatch(cell) else cell for v, cell in pairs]

    def written_times(self) -> list[Any]:
        if self._how.kind == "number" and not self._are_compact_dates():
            return self.values()
        cells: list[Any] = self._cells.to_pylist()
        if self._how.kind == "number":  # a slip such as 20261301 is not a day in August 1970
            return [c if c is None or re.fullmatch(COMPACT, c) else f"{c} (?)" for c in cells]
        return cells

    def typed(self) -> Any | None:
        """The cells as an Arrow array of numbers, if that says all that the text does."""
        cells = self._cells
        if (
            self._how.kind != "number"
            or cells.null_count == len(cells)
            or self.may_be_day_numbers()
        ):
            return None
        numbers, bad = self._parsed
        if len(bad) or np.count_nonzero(np.isfinite(numbers)) + cells.null_count < len(cells):
            return None
        whole = cells.filter(numbers == np.rint(numbers))
        mark = "," if self._how.decimal == "comma" else "."
        if not len(whole) or pc.all(pc.match_substring(whole, mark)).as_py():
            return pa.array(numbers, from_pandas=True)
        integers = cast(cells, pa.int64())
        if integers is None or not integers.cast(pa.string()).equals(cells):
            return None
        return None if self._are_compact_dates() else integers

    def _are_compact_dates(self) -> bool:
        sample = self._cells.drop_null()[:1000]
        if not (self._parsed[0] >= 19000101).any():
            return False
        return bool(pc.mean(pc.match_substring_regex(sample, f"^{COMPACT}$")).as_py() >= 0.5)

    def _numbers_and_flaws(self) -> tuple[list[float], list[bool]]:
        numbers, bad = self._parsed
        flawed = np.isinf(numbers)
        flawed[bad] = True
        return numbers.tolist(), flawed.tolist()

    @cached_property
    def _parsed(self) -> tuple[Floats, Any]:
        """The numbers, and the rows that are neither a number nor missing."""
        return spelling.parse(self._cells, self._how.decimal or "point")

    @cached_property
    def _vectors(self) -> list[Any]:
        marks = pc.sum(pc.count_substring_regex(self._cells, r"[,\[{]|[\d.]\s+[\d.+-]")).as_py()
        check_size(1 + (marks or 0) // 32, 32)
        return [cell and _vector(cell) for cell in self._cells.to_pylist()]


def _number(cell: str | None, number: float, flawed: bool) -> Any:
    if cell is None or flawed or _CODE.fullmatch(cell):
        is_long_integer = cell and len(cell) <= 20 and re.fullmatch(r"-?[1-9][0-9]+", cell)
        return int(cell) if cell and is_long_integer else cell
    if _INTEGER.fullmatch(cell):
        return int(cell)
    return None if math.isnan(number) else number


def _vector(cell: str) -> Any:
    """A JSON array, or one as Python or numpy prints it. Other text stays as it is."""
    if cell.lower() in spelling.MISSING:
        return None
    if cell[0] + cell[-1] != "[]":
        return cell
    try:
        return _decode(cell)
    except (ValueError, RecursionError):
        pass
    try:
        items = re.split(r"\s*,\s*|\s+", cell[1:-1].strip())
        return [None if item.lower() in spelling.MISSING else float(item) for item in items]
    except ValueError:
        return cell
