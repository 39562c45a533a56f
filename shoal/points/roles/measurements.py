"""Which columns of numbers measure something, and which column is the table's own key."""

import re
from itertools import islice

import numpy as np

from shoal import limits
from shoal.points.roles import EVIDENCE, names
from shoal.points.table import Column, Floats

_LEVELS = 7  # the most values that a small code has, each from -1 to 9
_SURVEY = 5  # the fewest questions of a survey that also has measurements
_FLAGS = 4  # flags that count for as much as one answer on a scale
_SURPRISE = 7  # exp(-7) is one in a thousand
_LONG = 9  # the fewest digits of a phone or account number that is known by its length alone
_DAY_NUMBERS = (25_569, 73_051)  # a spreadsheet's dates, from 1970 to 2100
_LETTERED = re.compile(r"(?=.*\d)(?=.*[^\W\d_])[\w ./#-]+")


def set_aside(columns: dict[str, Column], blanks: bool) -> dict[str, str]:
    """The columns of numbers that are not measurements, each with the reason.

    Keys and codes never are. The others are set aside only if a measurement remains. With
    `blanks`, so are those that are mostly blank.
    """
    never, rather_not, numbers = {}, {}, {}
    for name, column in columns.items():
        if column.kind() != "number":
            if names.is_id(name):
                never[name] = "its name marks a key"
            continue
        matrix, faults = column.numbers(None)
        cells = matrix[:, 0]
        given = cells[np.isfinite(cells)]
        if reason := _key_or_code(name, column, given, list(faults)):
            never[name] = reason
        elif column.categorical and _are_whole(given):
            rather_not[name] = "its type marks it as categories"
        elif reason := _calendar_or_counter(name, given):
            rather_not[name] = reason
        elif name == next(iter(columns)) and _is_serial(name, given):
            rather_not[name] = "it numbers the rows"
        elif _are_long_codes(name, given):
            rather_not[name] = "it holds long numbers of one length, as a code does"
        elif blanks and 2 * (len(given) + len(faults)) < len(cells):
            rather_not[name] = "it is mostly blank"
        else:
            numbers[name] = cells
    if len(never) + len(rather_not) == len(columns):
        return never
    return never | rather_not | _small_codes(numbers)


def own_key(columns: dict[str, Column], rows: int) -> str | None:
    """The first column that is named as a key, or else leads the table, and never repeats."""
    if rows < EVIDENCE:
        return None
    keys = sorted(filter(names.is_key, columns), key=names.is_row_number)
    for name in [*keys, *list(columns)[:1]]:
        cells = columns[name].values()
        if set(map(type, cells)) <= {int, float, str} and len(set(cells)) == rows:
            is_text = columns[name].kind() == "other"
            is_word = is_text and not any(re.search(r"[\s:]|\d[-/.]\d", str(c)) for c in cells)
            is_key = names.is_key(name) and not any(type(c) is float and c % 1 for c in cells)
            if is_key or is_word or (is_text and names.words(name)[-1] == "name"):
                return name
            if not is_text and _is_serial(name, columns[name].numbers(None)[0][:, 0]):
                return name
    return None


def starts_with_key(columns: dict[str, Column]) -> bool:
    """Whether the first of several nameless columns numbers the rows, and the next does not."""
    first, *others = (
        _is_serial("", column.numbers(None)[0][:, 0]) for column in islice(columns.values(), 2)
    )
    return first and others == [False]


def _is_serial(name: str, given: Floats) -> bool:
    """Whether whole numbers never repeat, though they lie so close that measurements would.

    n draws from a span of s values are all different with a chance of about exp(-n² / 2s).
    """
    if len(given) < EVIDENCE or not _are_whole(given) or given.min() < 0:
        return False
    if names.may_be_large(name) or names.calendar_span(name) or names.is_date(name):
        return False
    return bool(len(given) ** 2 > 2 * _SURPRISE * np.ptp(given)) and len(np.unique(given)) == len(
        given
    )


def _are_long_codes(name: str, given: Floats) -> bool:
    if len(given) < EVIDENCE or given.min() < 10 ** (_LONG - 1) or names.may_be_large(name):
        return False
    return _are_whole(given) and len(f"{given.min():.0f}") == len(f"{given.max():.0f}")


def _are_whole(given: Floats) -> bool:
    return bool((given == np.rint(given)).all())


def _key_or_code(name: str, column: Column, given: Floats, bad: list[int]) -> str | None:
    if names.is_id(name):
        return "its name marks a key"
    if names.words(name)[-1] == "version":
        return "its name marks a code"
    if not _are_whole(given) or (given < -1).any():
        return None
    if names.words(name) == ("no",) and len(given) >= max(EVIDENCE, len(np.unique(given)) + 1):
        return None  # nitric oxide, or votes against
    if names.is_key(name):
        return "its name marks a key"
    if names.is_code(name):
        return "its name marks a code"
    if len(bad) > 1 and len(given) and np.median(given) >= 1000 and not names.is_quantity(name):
        cells = column.values()
        if sum(bool(_LETTERED.fullmatch(str(cells[row])[:100])) for row in bad) > 1:
            return "it holds codes of digits and letters"
    return None


def _calendar_or_counter(name: str, given: Floats) -> str | None:
    if len(given) and names.is_date(name) and _within(given, *_DAY_NUMBERS):
        return "it holds a spreadsheet's day numbers. Format them as dates to make it the time"
    if not len(given) or not _are_whole(given):
        return None
    low, high = given.min(), given.max()
    if names.is_date(name) or ((span := names.calendar_span(name)) and _within(given, *span)):
        return "it is a part of a date"
    if names.words(name) == ("year",) and _within(given, 0, 99):
        return "it is a part of a date"
    are_months = _within(given, 190_001, 210_012) and _within(given % 100, 1, 12)  # 202603
    if are_months and len(given) >= EVIDENCE and not names.is_quantity(name):
        return "it is a part of a date"
    if names.is_flag(name) and low >= 0 and high <= 1 and len(given) < EVIDENCE:
        return "its name marks a flag"
    if len(given) >= EVIDENCE and low in (0, 1) and (np.diff(given) == 1).all():
        return "it numbers the rows"
    return None


def _within(given: Floats, low: int, high: int) -> bool:
    return bool(low <= given.min() and given.max() <= high)


def _small_codes(numbers: dict[str, Floats]) -> dict[str, str]:
    """Flags and small codes, which would cut each cluster of the measurements into slices."""
    codes, measured = {}, 0
    for name, cells in numbers.items():
        given = cells[np.isfinite(cells)]
        if len(given) < EVIDENCE or given.min() == given.max():
            continue  # it may yet turn out to be either
        levels = len(np.unique(given)) if _within(given, -1, 9) and _are_whole(given) else np.inf
        if levels <= _LEVELS and (names.is_flag(name) or not names.is_quantity(name)):
            what = "a flag" if levels == 2 else "small codes"
            codes[name] = f"it holds {what}, beside measurements"
        elif levels > 2:
            measured += 1
    if not measured or len(codes) > limits.ATTRIBUTES // 2:
        return {}
    flags = sum("a flag" in reason for reason in codes.values())
    is_most = len(codes) - flags + flags / _FLAGS > measured and len(codes) >= _SURVEY
    return {} if is_most and _agree([numbers[name] for name in codes]) else codes


def _agree(columns: list[Floats]) -> bool:
    """Whether most rise with some other, as a survey's answers do and one-hot columns do not."""
    table = np.column_stack(columns)
    given = np.isfinite(table)
    table = np.where(given, table, np.mean(table, axis=0, where=given))
    correlation = np.corrcoef(table, rowvar=False) - np.eye(len(columns))
    beyond_chance = correlation.max(axis=1) > 3 / np.sqrt(len(table))  # three standard errors
    return bool(beyond_chance.mean() > 0.5)
