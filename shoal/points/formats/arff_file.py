"""Weka's ARFF. A nominal attribute is text, even if its values are digits."""

import re

import arff
import pyarrow as pa

from shoal.errors import MalformedBody
from shoal.points.formats import arrow_table
from shoal.points.formats.media import BOM, count_lines, text_of
from shoal.points.formats.spelling import Spelling
from shoal.points.table import PointTable, check_size

_NUMERIC = ("NUMERIC", "REAL", "INTEGER")
_TYPE = r"""(?im)^([ \t]*+@attribute[ \t]++(?:"[^"\n]*+"|'[^'\n]*+'|\S++)[ \t]++)"""


def read(body: bytes) -> PointTable:
    check_size(count_lines(body) // 4, 1)
    check_size(body.count(b",") // 32, 32)
    text = text_of(body.removeprefix(BOM))
    if re.search(r"(?m)^[ \t]*+\{[ \t]*+(\d++[ \t]|\})", text):
        raise MalformedBody("This ARFF file has sparse rows. Save it with dense ones.")
    # The library has no dates, and would cut a fraction off a value that is declared whole.
    text = re.sub(rf"{_TYPE}date\b.*", r"\1string", text)
    text = re.sub(rf"{_TYPE}(integer|real)\b.*", r"\1numeric", text)
    with arrow_table.reading("ARFF", arff.ArffException):
        file = arff.loads(text)
    names, rows = [name for name, _ in file["attributes"]], file["data"]
    check_size(len(rows), len(names))
    columns, spellings = [], {}
    for i, (name, kind) in enumerate(file["attributes"]):
        cells = [row[i] for row in rows]
        if kind not in _NUMERIC:
            spellings[name] = Spelling("text")
            columns.append(pa.array(cells, pa.string()))
        else:
            is_whole = all(c is None or (c.is_integer() and abs(c) < 2**53) for c in cells)
            columns.append(pa.array(cells, pa.float64()).cast("int64" if is_whole else "float64"))
    return arrow_table.table_of(arrow_table.Notes(spellings).added_to(pa.table(columns, names)))
