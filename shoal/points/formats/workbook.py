"""One sheet of an Excel workbook (xlsx). It is read as the CSV that it would be saved as."""

import csv
import io
import warnings
import zipfile
import zlib
from collections.abc import Iterable
from contextlib import closing
from datetime import date, time
from typing import Any
from xml.etree.ElementTree import ParseError

import openpyxl

from shoal.errors import InvalidPoint, quoted
from shoal.points.formats import arrow_table, csv_file, expansion
from shoal.points.formats.media import Hints
from shoal.points.table import PointTable, check_size

_DAMAGE = (zipfile.BadZipFile, zlib.error, ParseError, TypeError, AttributeError, RuntimeError)

# These are about styles and extensions, which are not read.
warnings.filterwarnings("ignore", category=UserWarning, module=r"openpyxl\.")


def read(body: bytes, hints: Hints) -> PointTable:
    """The sheet that `hints` names, or else the first visible one that has a table of numbers."""
    with arrow_table.reading("xlsx workbook", *_DAMAGE):
        with zipfile.ZipFile(io.BytesIO(body)) as archive:
            expansion.check_bytes(sum(member.file_size for member in archive.infolist()))
        book = openpyxl.load_workbook(
            io.BytesIO(body), read_only=True, data_only=True, keep_links=False
        )
        with closing(book):
            text = _Sheets().first_table(_chosen(book.worksheets, hints.sheet))
    return csv_file.read(text.encode(), hints._replace(delimiter="comma", decimal="point"))


def _chosen(sheets: list[Any], name: str | None) -> list[Any]:
    if name is None:
        return [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    if named := [sheet for sheet in sheets if sheet.title.lower() == name.lower()]:
        return named
    titles = ", ".join(quoted(sheet.title) for sheet in sheets[:20])
    raise InvalidPoint(f"The workbook has no sheet {quoted(name)}. It has: {titles}.")


class _Sheets:
    """Writes sheets out as CSV, within one request's limits for all of them together."""

    def __init__(self) -> None:
        self._rows = self._cells = self._size = 0

    def first_table(self, sheets: list[Any]) -> str:
        fallback = ""
        for sheet in sheets:
            sheet.reset_dimensions()  # the size that a sheet claims is often wrong
            text, numeric_rows = self._as_csv(sheet.iter_rows(values_only=True))
            if numeric_rows > 1:
                return text
            fallback = max(fallback, text, key=len)
        return fallback

    def _as_csv(self, rows: Iterable[tuple[Any, ...]]) -> tuple[str, int]:
        kept, numeric_rows = [], 0
        for row in rows:
            cells = list(map(_text, row))
            self._rows, self._cells = self._rows + 1, self._cells + len(cells)
            self._size += sum(map(len, cells))
            check_size(self._rows // 4, 1)
            check_size(self._cells // 32, 32)
            expansion.check_bytes(self._size)
            while cells and not cells[-1]:
                cells.pop()
            kept.append(cells)
            numeric_rows += any(type(cell) in (int, float) for cell in row)
        while kept and not kept[-1]:
            kept.pop()
        check_size(len(kept), width := max(map(len, kept), default=0))
        csv.writer(text := io.StringIO()).writerows(c + [""] * (width - len(c)) for c in kept)
        return text.getvalue(), numeric_rows


def _text(cell: Any) -> str:
    if isinstance(cell, date | time):
        return cell.isoformat()
    return "" if cell is None else str(cell)
