"""CSV as Arrow tables, block by block, with one reading of its columns throughout."""

import re
from bisect import bisect
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from shoal.errors import InvalidPoint, MalformedBody, quoted
from shoal.points.formats import arrow_table, spelling
from shoal.points.formats.arrow_table import Notes
from shoal.points.formats.dialect import Dialect, records, sniff
from shoal.points.formats.media import BOM, Decimal, Hints, count_lines, text_of
from shoal.points.formats.spelling import Spelling
from shoal.points.formats.text_column import TextColumn
from shoal.points.table import BARE, Fault, PointTable, check_size, name_key, refusal

_TOTAL = r"((?i:(grand |sub)?totals?|summe|gesamt)|Sum|SUM):?$"
_ONE_LINE_FROM_TEXT = re.compile(rb'[ \t",;|]*+[A-Za-z_][^\r\n\0]*+')
_CELLS_AT_ONCE = 50_000  # held as Python strings


class Cells(NamedTuple):
    """The rows of a block that are not blank, as columns of trimmed text."""

    columns: list[Any]
    faults: dict[int, str]
    line_of: Callable[[int], int]


class UnclearNumber(InvalidPoint):
    """The rows so far do not show which decimal mark a file uses."""


def read(body: bytes, hints: Hints) -> PointTable:
    body = body.removeprefix(BOM)
    if hints.header != "absent" and _ONE_LINE_FROM_TEXT.fullmatch(body):
        raise MalformedBody(
            "The CSV starts with text, as a header does, but has no line break. `curl -d` removes "
            "them: use --data-binary. If it is one row, end it with a line break."
        )
    if (dialect := sniff(body, hints)) is None:
        raise InvalidPoint("The body holds no points.")
    # Blank lines and line ends inside quotes are not rows, so this allows for some.
    check_size(count_lines(body) // 4, 1)
    check_size(body.count(dialect.delimiter.encode()) // 32, 32)
    file = CsvFile(dialect, hints)
    cells = file.cells(body, 1)
    file.learn(cells)
    table = arrow_table.table_of(file.table(cells), cells.line_of)
    inner = cache(lambda: _lines_inside_cells(body, dialect))

    def sheet_row_of(row: int) -> int:
        return (line := cells.line_of(row)) - bisect(inner(), line)

    return replace(table, sheet_row_of=sheet_row_of)


def _lines_inside_cells(body: bytes, dialect: Dialect) -> list[int]:
    """The lines that start within a quoted cell, and so are no row of a spreadsheet."""
    rows = records(body.decode(errors="replace"), dialect.delimiter) if b'"' in body else ()
    return [line for first, last, _ in rows for line in range(first + 1, last + 1)]


def whole_records(data: bytes, delimiter: str) -> int:
    """How many bytes at the start of `data` are complete rows."""
    if b'"' not in data:
        return max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
    found = _records_pattern(delimiter).match(data)
    return found.end() if found else 0


@cache
def _records_pattern(delimiter: str) -> re.Pattern[bytes]:
    """Text after a closing quote is let pass on one line. Over several, it shows a stray quote."""
    d = re.escape(delimiter)
    opening = rf"(?:(?<![^{d}\r\n])|(?<={d} ))"
    quote = rf'{opening}"(?:(?:[^"\r\n]++|"")*+"|(?:[^"]++|"")*+"(?= *[{d}\r\n]))|(?!{opening})"'
    return re.compile(rf'(?:(?:[^"\r\n]++|{quote})*+[\r\n])*+'.encode())


class CsvFile:
    def __init__(self, dialect: Dialect, hints: Hints) -> None:
        self.dialect = dialect
        self._spellings = [
            Spelling("exported text" if i in dialect.exported_text else "blank", hints.decimal)
            for i in range(len(dialect.names))
        ]
        self._unclear: dict[int, int] = {}  # column: a row whose value depends on the decimal mark
        self._bare: bool | None = None
        self._counted: bool | None = None  # the first column only numbers the rows

    def cells(self, block: bytes, first_line: int) -> Cells:
        """`block` is whole rows, and starts at `first_line` of the file."""
        if (above := self.dialect.skipped_lines - first_line + 1) > 0:
            top = re.match(rb"(?:[^\r\n]*+(?:\r\n|\r|\n|\Z)){%d}" % above, block)
            block, first_line = block[top.end() if top else 0 :], first_line + above
        delimiter = self.dialect.delimiter
        if not block.isascii():
            text_of(block, first_line)
        if b'"' in block and (end := whole_records(block + b"\n", delimiter)) < len(block):
            raise MalformedBody(
                f"Line {first_line + count_lines(block[:end])} opens a quote that is not closed "
                'where its cell ends. Inside quotes, write a quote twice: "5"" nail".'
            )
        faults: dict[int, str] = {}
        if (columns := self._quickly(block)) is None:
            columns, faults = self._row_by_row(block)
        check_size(len(columns[0]), len(columns))
        lines = cache(lambda: [r.line for r in records(block.decode(), delimiter, first_line)])
        return Cells(columns, _totals(columns) | faults, lambda row: lines()[row])

    def _quickly(self, block: bytes) -> list[Any] | None:
        """The columns, if every row has just the right number of cells."""
        names, delimiter = list(map(str, range(len(self._spellings)))), self.dialect.delimiter
        if f'{delimiter} "'.encode() in block or b'  "' in block or block.startswith(BOM):
            return None
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(block),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(block) + 1, column_names=names
                ),
                pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = [_trimmed(arrow_table.whole(column)) for column in table.columns]
        if all(column.null_count for column in columns):
            given = np.any([c.is_valid().to_numpy(zero_copy_only=False) for c in columns], axis=0)
            columns = [column.filter(given) for column in columns]
        return columns

    def _row_by_row(self, block: bytes) -> tuple[list[Any], dict[int, str]]:
        names = self.dialect.names
        width = len(names)
        needed = max((i + 1 for i, name in enumerate(names) if name), default=width)
        faults: dict[int, str] = {}

        def rows() -> Iterator[list[str]]:
            for row, (_, _, cells) in enumerate(records(block.decode(), self.dialect.delimiter)):
                if len(cells) < needed or any(cells[width:]):
                    faults[row], cells = self._misfit(cells, needed), []
                yield cells if len(cells) == width else (cells + [""] * width)[:width]

        pieces, count, remaining = [pa.array([], pa.string())], 0, rows()
        while some := list(islice(remaining, 1 + _CELLS_AT_ONCE // width)):
            check_size(count := count + len(some), width)
            pieces.append(pa.array(list(chain.from_iterable(some)), pa.string()))
        flat = pa.concat_arrays(pieces)
        flat = pc.if_else(pc.equal(flat, ""), None, flat)
        return [flat.take(np.arange(i, len(flat), width)) for i in range(width)], faults

    def _misfit(self, cells: list[str], needed: int) -> str:
        count = f"{len(cells)} cells" if len(cells) > 1 else f"one cell, {quoted(cells[0])}"
        others = "header has" if self.dialect.named else "other rows have"
        hint = ". Quote any cell that holds the separator" if len(cells) > needed else ""
        return f"has {count}, but the {others} {needed}{hint}"

    def learn(self, cells: Cells) -> None:
        """Settle whatever these rows show and earlier ones did not."""
        self._unclear = {}
        for i, (column, how) in enumerate(zip(cells.columns, self._spellings, strict=True)):
            if how.kind == "blank":
                how.kind = spelling.kind_of(column)
            if how.kind == "number" and how.decimal is None:
                how.decimal, rows = spelling.decimal_of(column)
                self._unclear |= dict.fromkeys([i], rows[0]) if rows else {}

    def table(self, cells: Cells, first_row: int = 0) -> Any:
        """The rows last learnt from, with notes on how to read the columns that stay text."""
        for i, row in self._unclear.items():
            self._spellings[i].decimal = self._decimal(cells, i, row, first_row)
        if self._bare is None and len(cells.columns[0]):
            kinds = {how.kind for how in self._spellings}
            self._bare = not self.dialect.named and kinds <= {"number", "blank"}
        columns, spellings = [], {}
        for i, (column, how) in enumerate(zip(cells.columns, self._spellings, strict=True)):
            typed = TextColumn(column, how).typed()
            if typed is not None and typed.type == pa.float64() and name_key(self._name(i)) == "id":
                typed = None  # 1.10 is another id than 1.1
            if self._is_left_out(i, column):
                continue
            columns.append((self._name(i), column if typed is None else typed))
            if typed is None:
                spellings[self._name(i)] = how
        table = pa.table([array for _, array in columns], [name for name, _ in columns])
        return Notes(spellings, cells.faults, bool(self._bare)).added_to(table)

    def _is_left_out(self, i: int, column: Any) -> bool:
        """Whether a column is pandas' row numbers, or only the result of a separator at the end."""
        if self.dialect.names[i]:
            return False
        if i == 0 and self.dialect.named:
            if self._counted is None and len(column):
                self._counted = pc.mean(pc.ascii_is_decimal(column)).as_py() != 0
            return bool(self._counted)
        last = i == len(self._spellings) - 1
        return (last or self.dialect.named) and self._spellings[i].kind == "blank" and i > 0

    def _name(self, i: int) -> str:
        if not self.dialect.named:
            return f"{BARE}{i}"
        return self.dialect.names[i] or (f"column {i + 1}" if i else arrow_table.INDEX)

    def _decimal(self, cells: Cells, column: int, row: int, first_row: int) -> Decimal:
        """The mark of a column with numbers such as 1,234 and no others, by the other columns."""
        if own := self._spellings[column].decimal:
            return own
        cell = cells.columns[column][row].as_py()
        marks = {how.decimal for how in self._spellings if how.decimal}
        if "." in cell and self.dialect.delimiter != ";" and "comma" not in marks:
            return "point"
        if len(marks) == 1:
            return marks.pop()
        reason = (
            f"has {quoted(cell)}, whose {'point' if '.' in cell else 'comma'} may mark decimals or "
            "thousands. Say which is the decimal mark: --decimal point or comma (decimal=point or "
            "comma in Content-Type)"
        )
        error = refusal(
            first_row + row, Fault(self._name(column), reason), lambda _: cells.line_of(row)
        )
        raise UnclearNumber(error.detail, **error.members)

    def look_ahead(self, later: Cells) -> bool:
        """Learn decimal marks from later rows. True once there is enough to go on."""
        for column, how in zip(later.columns, self._spellings, strict=True):
            if how.kind == "number" and how.decimal is None:
                how.decimal = spelling.decimal_of(column)[0]
        marks = {how.decimal for how in self._spellings if how.decimal}
        return len(marks) == 1 or all(self._spellings[i].decimal for i in self._unclear)


def _trimmed(column: Any) -> Any:
    trimmed = pc.utf8_trim_whitespace(column)
    if trimmed.equals(column):
        return column
    return pc.if_else(pc.equal(trimmed, ""), None, trimmed)


def _totals(columns: list[Any]) -> dict[int, str]:
    """The fault of a last row that sums up the others, as under a spreadsheet."""
    last = len(columns[0]) - 1
    for column in columns[:20] if last > 1 and len(columns) > 1 else ():
        word = column[last].as_py()
        if word and re.match(_TOTAL, word) and pc.index(column, word).as_py() == last:
            return {last: f"is marked {quoted(word)}, so it seems to sum up the others. Remove it"}
    return {}
