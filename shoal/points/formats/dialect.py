"""Finds a CSV file's separator and header in its first lines."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import NamedTuple

from shoal import limits
from shoal.errors import MalformedBody, quoted
from shoal.points.formats.media import DELIMITERS, Hints, by_magic, by_markup, count_lines, text_of
from shoal.points.formats.spelling import MISSING, is_number, is_vector
from shoal.points.table import check_size

csv.field_size_limit(limits.BODY_BYTES)

HEAD_BYTES = limits.MIB
_HEAD_RECORDS = 100
_HEAD_CELLS = 20_000
_YEAR = r"(1[89]|20)\d\d"


class Record(NamedTuple):
    line: int  # where it starts
    last_line: int
    cells: list[str]


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    names: tuple[str, ...]  # empty where a column has none
    named: bool  # there is a header
    skipped_lines: int  # above the first row
    exported_text: frozenset[int] = frozenset()  # the columns that Shoal itself wrote as text


def records(text: str, delimiter: str, first_line: int = 1) -> Iterator[Record]:
    """The rows that are not blank, with their cells trimmed."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    line = first_line
    for row in reader:
        if any(cells := list(map(str.strip, row))):
            cells = cells[:-1] if delimiter == " " and not cells[-1] else cells
            yield Record(line, first_line + reader.line_num - 1, cells)
        line = first_line + reader.line_num


def sniff(data: bytes, hints: Hints) -> Dialect | None:
    """The dialect of the file that starts with `data`, unless that is all blank."""
    text = _head(data)
    choices = [DELIMITERS[hints.delimiter]] if hints.delimiter else [*DELIMITERS.values()]
    if told := re.match(r'"?sep=([,;\t|])"?[,;]*(?=[\r\n])', text, re.IGNORECASE):
        text, choices = text[told.end() :], [told[1]]
    samples = {d: _sample(text, d) for d in choices if d in text or d in (",", choices[0])}
    delimiter = max(samples, key=lambda d: _fitness(samples[d], d))
    if not (rows := samples[delimiter]):
        return None
    width = _usual_width(rows)
    check_size(1, width)
    if hints.header == "absent":
        return Dialect(delimiter, ("",) * width, False, 1 if told else 0)
    if (at := _header(rows, width, hints.header == "present")) is None:
        first = next((row for row in rows if not row.cells[0].startswith("#")), rows[0])
        return Dialect(delimiter, ("",) * width, False, first.line - 1)

    header, below = rows[at], rows[at + 1 :]
    check_size(1, len(header.cells))
    names = [re.sub(r"^Unnamed: \d+$", "", name) for name in header.cells]
    names[0] = names[0].removeprefix("# ")  # as numpy writes it
    if 2 * sum(any(row.cells[len(names) :]) for row in below) < len(below):
        names += [""] * (width - len(names))  # the rows end with a separator
    exported: frozenset[int] = frozenset()
    if text.startswith('"seq","cluster",'):  # tripled, quotes stay in the cells
        marked = _sample(text.replace('"', '"""'), delimiter)[1:]
        exported = frozenset(i for r in marked for i, c in enumerate(r.cells) if c[:1] == '"')
    return Dialect(delimiter, tuple(names), True, header.last_line, exported)


def _head(data: bytes) -> str:
    if by_magic(data) or data.startswith(b"\xd0\xcf\x11\xe0"):
        raise MalformedBody(
            "This is not CSV, but a workbook, an archive or another binary file. Save it as "
            '"CSV UTF-8" or xlsx, or say which format it has.'
        )
    head = data[:HEAD_BYTES]
    if len(data) > HEAD_BYTES:
        head = head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + 1]
        if not count_lines(head):
            raise MalformedBody(f"Line 1 is longer than {HEAD_BYTES:,} bytes. Is this CSV?")
    text = text_of(head)
    if re.match(r'\s*(\[\s*)?\{\s*"|\s*\[\s*\[?\s*-?\d', text[:1000]):
        raise MalformedBody("This looks like JSON, not CSV. Say which format it has.")
    if kind := by_markup(head):
        raise MalformedBody(f"This is not CSV. Send Content-Type: {kind}.")
    if re.match(r"\s*<(\?xml|!doctype|html|kml)", text[:1000], re.IGNORECASE):
        raise MalformedBody("This is XML or HTML, not CSV. Of those, only GPX can be read.")
    if re.match(r"(\S+ +)?(\d+:\S+ +)+\d+:[\d.e+-]+ *[\r\n]", text[:100_000]) and "," not in text:
        raise MalformedBody("These are sparse vectors, as LIBSVM writes them. Send dense rows.")
    return text


def _sample(text: str, delimiter: str) -> list[Record]:
    rows, cells = [], 0
    for row in islice(records(text, delimiter), _HEAD_RECORDS):
        rows.append(row)
        if (cells := cells + len(row.cells)) > _HEAD_CELLS and len(rows) > 4:
            break
    return rows


def _usual_width(rows: list[Record]) -> int:
    """Titles come first, so later rows count for a little more."""
    widths = Counter[int]()
    for i, row in enumerate(rows):
        widths[len(row.cells)] += len(rows) + i
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _fitness(rows: list[Record], delimiter: str) -> tuple[float, ...]:
    """The right separator gives rows of one length and, among those that do, the most numbers."""
    width = _usual_width(rows)
    fitting = [row.cells for row in rows if len(row.cells) == width]
    cells = [cell for row in fitting[-5:] for cell in row[:50]]
    numeric = sum(map(_is_numeric, cells)) / max(1, len(cells))
    if width < 2 or (delimiter == " " and numeric < 0.6):
        return (0, delimiter == ",")
    return (1, delimiter != " ", len(fitting) / len(rows), numeric, width if not numeric else 0)


def _is_numeric(cell: str) -> bool:
    return is_number(cell) or is_vector(cell)


def _header(rows: list[Record], width: int, present: bool) -> int | None:
    """Among the rows above the first with numbers, the one that names most columns of numbers."""
    body = [row.cells for row in rows if len(row.cells) == width][-30:]
    body = body[len(body) > 1 :]
    numeric = [i for i in range(width) if _are_numeric([cells[i] for cells in body])]

    def filled(at: int, columns: Iterable[int] = range(width)) -> int:
        cells = rows[at].cells  # pandas leaves the first name out
        return sum(i == 0 or (i < len(cells) and cells[i].lower() not in MISSING) for i in columns)

    def is_data(at: int) -> bool:
        cells = rows[at].cells
        is_sparse = 2 * filled(at) <= width or (cells[0].startswith("#") and len(cells) != width)
        if is_sparse and not _is_numeric(next(filter(None, cells))):
            return False  # such as "Rows exported:,120"
        numbers = any(_is_numeric(cells[i]) for i in numeric if i < len(cells))
        return numbers and not (at == 0 and _are_numbered_names(cells, body))

    if not numeric:
        return next((at for at in range(len(rows)) if 2 * filled(at) > width), 0)
    start = next((at for at in range(len(rows)) if is_data(at)), len(rows))
    if not (above := range(max(start, present))):
        return None
    at = max(above, key=lambda at: (filled(at, numeric), 2 * filled(at) > width, filled(at) > 1))
    if present or start == len(rows) or filled(at) > 1 or filled(start) == 1:
        return at
    if all(rows[i].cells[0].startswith("#") for i in above):
        return None
    raise MalformedBody(
        f"Line {rows[at].line} ({quoted(rows[at].cells[0])}) has one cell, and the rows below it "
        "have more. If it is a title, add a header below it or remove it; if the numbers have "
        "decimal commas, say --delimiter semicolon (delimiter=semicolon in Content-Type)."
    )


def _are_numeric(cells: list[str]) -> bool:
    given = [cell for cell in cells if cell.lower() not in MISSING]
    return 2 * sum(map(_is_numeric, given)) >= len(given) > 0


def _are_numbered_names(cells: list[str], body: list[list[str]]) -> bool:
    """Whether a first row with numbers is a header, such as pandas' 0,1,2 or a run of years."""
    places = [i for i, cell in enumerate(cells) if _is_numeric(cell)]
    if not all(re.fullmatch(r"[0-9]{1,4}", cells[i]) for i in places) or body == [cells]:
        return False
    numbers = [int(cells[i]) for i in places]
    steps = {b - a for a, b in pairwise(numbers)}
    below = [row[i] for row in body for i in places if i < len(row)]
    whole = any(cell.lstrip("-").isdigit() for cell in below)
    if steps and min(steps) > 0 and places[0] > 0 and cells[0]:  # country,1990,2000,2015
        are_years = all(re.fullmatch(_YEAR, cells[i]) for i in places)
        if are_years and 2 * sum(bool(re.fullmatch(_YEAR, cell)) for cell in below) < len(below):
            return True
        if len(numbers) > 2 and len(steps) == 1 and len(body) > 4 and not whole:
            return True  # sample,400,410,420
    if steps - {1}:
        return False
    if not cells[0] and numbers[0] == 0:
        return True
    if len(numbers) < 2:
        return False
    # pandas counts from 0. A short run from 1 is more likely a point than a header.
    return 1900 <= numbers[0] <= 2100 or (not whole and numbers[0] <= (len(numbers) > 3))
