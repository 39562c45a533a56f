"""Finds the column that says when each point happened."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np

from shoal.points.roles import EVIDENCE, names
from shoal.points.table import Column, Floats
from shoal.points.times import are_compact_dates, from_epoch, is_date, read_times

_TIME_OF_DAY = re.compile(
    r"\s*(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*(?:([ap])\.?m\.?|Z)?\s*", re.IGNORECASE
)
DAY = 86_400
_EPOCHS = (1e9, 4.2e9)  # Unix seconds, from 2001 to 2103
_SMALL = 1e7  # below any date in digits, such as 20260301


def dated(columns: dict[str, Column], rows: int, now: float) -> list[str]:
    """The columns that hold dates or Unix times, the likeliest to be the points' time first."""
    found = [name for name, column in columns.items() if _holds_dates(name, column, rows, now)]
    return sorted(
        found, key=lambda n: (names.is_other_date(n), names.is_side_date(n), not names.is_date(n))
    )


def setbacks(column: Column) -> float:
    """In a column of numbers too small for Unix times, the share of steps that go backwards.

    It is near 0 for a clock that starts at zero, and near 1/2 for how long things took.
    """
    if column.kind() != "number" and not str(_first(column)).isdigit():  # 0930 is text in CSV
        return 0.0
    numbers = column.numbers(None)[0][:, 0]
    numbers = numbers[np.isfinite(numbers)]
    if len(numbers) < EVIDENCE or np.abs(numbers).max() >= _SMALL:
        return 0.0
    steps = np.diff(numbers)
    return float(min((steps < 0).mean(), (steps > 0).mean()))  # the newest may come first


def flaw(
    name: str, column: Column, day_first: bool | None, now: float, bad: Collection[int] = ()
) -> str | None:
    """Why a column of dates is not the points' time. Rows that are `bad` anyway do not count."""
    if names.is_other_date(name):
        return "its name marks a date other than the point's own"
    _, faults, _ = read_times(column, day_first, now, compact=True)
    if (row := min(faults.keys() - bad, default=None)) is None:
        return None
    if column.values()[row] is None:
        return f"it cannot be the time, since row {row} is blank"
    return f"it cannot be the time, since row {row} {faults[row]}"


def misnamed(column: Column, rows: int, blanks: bool, now: float) -> str | None:
    """Why a column that is called `time` holds none. A few bad cells are errors instead.

    With `blanks`, a blank cell is reason enough.
    """
    if type(first := _first(column)) is str and _TIME_OF_DAY.fullmatch(first):
        return "it holds times of day, with no date"
    if rows >= EVIDENCE and blanks and None in (cells := column.values()):
        return f"it cannot be the time, since row {cells.index(None)} is blank"
    if rows >= EVIDENCE:
        unread = min((read_times(column, order, now)[1] for order in (False, True)), key=len)
        if 2 * len(unread) > rows:
            return f"it cannot be the time, since row {min(unread)} {unread[min(unread)]}"
    return None


def time_of_day(date: str, days: Floats, columns: dict[str, Column]) -> str | None:
    """The column that gives the hour to a column of whole dates, whose times are `days`."""
    if columns[date].kind() != "other" or (days % DAY > 0).any():
        return None
    for name, column in columns.items():
        if names.is_clock_of(name, date) and column.kind() == "other":
            seconds = since_midnight(column)
            given = [cell is not None for cell in column.values()]
            if not np.isnan(seconds[given]).any():
                return name
    return None


def since_midnight(column: Column) -> Floats:
    """The seconds that each cell's 08:30 or 8:30:15 pm stands for; NaN in any other cell."""
    cells = [cell if type(cell) is str else "" for cell in column.values()]
    seconds = {cell: _seconds(cell) for cell in set(cells)}
    return np.array([seconds[cell] for cell in cells])


def _seconds(cell: str) -> float:
    if not (found := _TIME_OF_DAY.fullmatch(cell)):
        return np.nan
    hour, minute, second = (float(part.replace(",", ".")) for part in found.groups("0")[:3])
    if minute > 59 or second >= 61 or hour > (12 if found[4] else 24):
        return np.nan
    if found[4]:
        hour = hour % 12 + 12 * (found[4].lower() == "p")
    total = 3600 * hour + 60 * minute + second
    return total if total <= DAY else np.nan


def _first(column: Column) -> Any:
    return next((cell for cell in column.values() if cell is not None), None)


def _holds_dates(name: str, column: Column, rows: int, now: float) -> bool:
    is_named = names.may_be_moment(name)
    if column.kind() == "other":
        first = _first(column)
        return is_date(first) and (is_named or bool(re.search(r"\d{4}", first)))
    if column.kind() != "number" or names.is_key(name) or names.is_code(name):
        return False
    if not is_named and (rows < EVIDENCE or names.may_be_large(name)):
        return False
    numbers = column.numbers(None)[0][:, 0]
    if not len(numbers := numbers[np.isfinite(numbers)]):
        return False
    seconds, latest = from_epoch(numbers), _EPOCHS[1] if is_named else now + 86_400
    are_epochs = bool(((seconds >= _EPOCHS[0]) & (seconds <= latest)).all())
    return are_epochs or are_compact_dates(numbers)
