"""What the text in a CSV column stands for, and how its numbers are written."""

import re
from typing import Any, Literal

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shoal.errors import quoted
from shoal.points.formats.media import Decimal
from shoal.points.table import Floats

TextKind = Literal["blank", "number", "vector", "boolean", "text", "exported text"]

_WHOLE = r"\d+|[1-9]\d{0,2}(?:[ '’]\d{3})+"  # noqa: RUF001
_EXPONENT = r"(?:[eE][+-]?\d+)?"
PATTERNS: dict[Decimal, str] = {
    "point": rf"^[+-]?(?:(?:{_WHOLE}|[1-9]\d{{0,2}}(?:,\d{{2,3}})*,\d{{3}})(?:\.\d*)?|\.\d+)"
    rf"{_EXPONENT}$",
    "comma": rf"^[+-]?(?:(?:{_WHOLE}|[1-9]\d{{0,2}}(?:\.\d{{3}})+)(?:,\d+)?|,\d+){_EXPONENT}$",
}
INFINITY = r"(?i)^[+-]?inf(inity)?$"
MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none", "\\n", "?")

# These say nothing of a column's kind, though in a column of numbers the last few are errors.
_SILENT = (*MISSING, "-", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
_NUMBER = re.compile(
    "|".join([*PATTERNS.values(), r"^[+-]?(?i:inf|infinity)$", r"^\(\d[\d.,]*\)$|^\d[\d.,]*-$"])
)
_ADDRESS = re.compile(r"\d+(\.\d+){3}")
_WITH_UNIT = re.compile(
    r"[+-]?([$€£¥] ?)[+-]?\d[\d.,]*|[+-]?\d[\d.,]*( ?[%$€£¥°].?| [^\W\d][^\s\d]{0,3}[23]?)"
    r"|[+-]?\d+[.,]\d+([^\W\d]{1,3})"
)
_VECTOR = re.compile(r"\[\s*([+-]?\.?\d|null\b|nan\b)", re.IGNORECASE)
_SAMPLE = 400


class Spelling(msgspec.Struct, array_like=True):
    """How one column is read."""

    kind: TextKind = "blank"
    decimal: Decimal | None = None


def is_number(cell: str) -> bool:
    return bool(_NUMBER.match(cell.replace("\N{MINUS SIGN}", "-").replace("\xa0", " ")))


def is_vector(cell: str) -> bool:
    return bool(_VECTOR.match(cell))


def cast(cells: Any, to: Any) -> Any | None:
    """The cells as another Arrow type, if all of them are plainly of it."""
    try:
        if len(cells) > _SAMPLE:
            cells[:20].cast(to)  # a cast that fails is slow, and does not stop at the first failure
        return cells.cast(to)
    except pa.ArrowInvalid:
        return None


def is_among(cells: Any, words: tuple[str, ...]) -> Any:
    return pc.is_in(pc.ascii_lower(cells), pa.array(words))


def in_ascii(cells: Any) -> Any:
    """With plain digits, spaces and minus signs for their typographic forms."""
    if pc.all(pc.string_is_ascii(cells)).as_py() is not False:
        return cells
    cells = pc.replace_substring_regex(cells, "[²³¹⁰-₉]", "^")  # or 10² would become 102
    return pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "\N{MINUS SIGN}", "-")


def kind_of(cells: Any) -> TextKind:
    """What most of the cells are, so that a few bad ones cannot turn numbers into text."""
    cells = cells.drop_null()
    if not len(cells):
        return "blank"
    numbers = cast(cells, pa.float64())
    if numbers is not None and pc.any(pc.is_finite(numbers)).as_py():
        return "text" if _are_codes(cells) else "number"
    cells = cells.filter(pc.invert(is_among(cells, _SILENT)))
    if not len(cells):
        return "blank"
    if len(cells) > _SAMPLE:
        cells = cells.take(np.random.default_rng(0).choice(len(cells), _SAMPLE, replace=False))
    sample: list[str] = in_ascii(pc.utf8_slice_codeunits(cells, 0, 100)).to_pylist()
    numeric = [cell for cell in sample if is_number(cell) and not _ADDRESS.fullmatch(cell)]
    has_phrase = any(" " in cell and not re.search(r"\d", cell) for cell in sample)  # breaks a tie
    if 2 * len(numeric) >= len(sample) + has_phrase or 2 * len(set(numeric)) > len(set(sample)):
        return "text" if _are_codes(pa.array(numeric)) else "number"
    if 2 * sum(map(is_vector, sample)) >= len(sample):
        return "vector"
    if 2 * sum(cell.lower() in ("true", "false") for cell in sample) > len(sample):
        return "boolean"
    # Quantities such as "12 kg" are meant as numbers: better an error than a nominal attribute.
    units = [found[found.lastindex or 0] for found in map(_WITH_UNIT.fullmatch, sample) if found]
    measured = len(set(units)) == 1 and len(units) + len(numeric) > 0.9 * len(sample)
    return "number" if measured else "text"


def _are_codes(numbers: Any) -> bool:
    """Whether the cells are digits padded with zeros, as postal codes are."""
    if not pc.all(pc.ascii_is_decimal(numbers)).as_py():
        return False
    lengths = pc.binary_length(numbers).to_numpy()
    padded = pc.starts_with(numbers, "0").to_numpy(zero_copy_only=False) & (lengths > 1)
    return bool(padded.any() and (lengths.min() == lengths.max() or padded.mean() >= 0.5))


def decimal_of(cells: Any) -> tuple[Decimal | None, list[int]]:
    """The decimal mark that most numbers prove or, if none does, the rows where it matters."""
    for part in (cells[:_SAMPLE], cells):
        marked = pc.or_(pc.match_substring(part, "."), pc.match_substring(part, ","))
        if not pc.any(marked).as_py():
            continue
        part = in_ascii(part)
        point, comma = (pc.match_substring_regex(part, p) for p in PATTERNS.values())
        lead = (pc.sum(point).as_py() or 0) - (pc.sum(comma).as_py() or 0)
        if pc.any(pc.xor(point, comma)).as_py():
            return ("point" if lead >= 0 else "comma"), []
        if len(part) == len(cells):
            return None, pc.indices_nonzero(pc.and_(marked, point))[:1].to_pylist()
    return None, []


def parse(cells: Any, decimal: Decimal) -> tuple[Floats, Any]:
    """The numbers, and the rows that are neither a number nor missing."""
    if decimal == "point" and (numbers := cast(cells, pa.float64())) is not None:
        return numbers.to_numpy(zero_copy_only=False), np.empty(0, int)
    cells = in_ascii(cells)
    valid = pc.or_(
        pc.match_substring_regex(cells, PATTERNS[decimal]),
        pc.match_substring_regex(cells, INFINITY),
    )
    known = pc.or_(valid, is_among(cells, MISSING))
    cells = pc.if_else(valid, cells, None)
    for grouping in (" ", "'", "\u2019", "," if decimal == "point" else "."):
        cells = pc.replace_substring(cells, grouping, "")
    numbers = pc.replace_substring(cells, ",", ".").cast(pa.float64())
    bad = pc.indices_nonzero(pc.invert(known))
    return numbers.to_numpy(zero_copy_only=False), bad.to_numpy()


def why_not(cell: str, decimal: Decimal) -> str:
    """What is wrong with a cell that `parse` could not read."""
    reason = f"has {quoted(cell)}, which is not a number"
    if any(re.match(pattern, cell) for pattern in PATTERNS.values()):
        return f"{reason} with a decimal {decimal}, as the others are"
    if cell[0] != "#" and any(map(str.isdigit, cell[:100])):
        return f"{reason}. Write it plainly, with no unit, or name the features without it"
    return reason
