"""Finds the column that says when each point happened."""

import re
from typing import Any

import numpy as np

from shoal.points.roles import EVIDENCE, names
from shoal.points.table import Column
from shoal.points.times import are_compact_dates, from_epoch, is_date, read_times

_TIME_OF_DAY = re.compile(r"\s*\d\d?:\d\d(:\d\d([.,]\d+)?)?\s*([ap]\.?m\.?|Z)?\s*", re.IGNORECASE)
_EPOCHS = (1e9, 4.2e9)  # Unix seconds, from 2001 to 2103


def dated(columns: dict[str, Column], rows: int, now: float) -> list[str]:
    """The columns that hold dates or Unix times, the likeliest to be the points' time first."""
    found = [name for name, column in columns.items() if _holds_dates(name, column, rows, now)]
    return sorted(found, key=lambda name: (names.is_other_date(name), not names.is_date(name)))


def flaw(name: str, column: Column, day_first: bool | None, now: float) -> str | None:
    """Why a column of dates is not the points' time, if anything speaks against it."""
    if names.is_other_date(name):
        return "its name marks a date other than the point's own"
    _, faults, _ = read_times(column, day_first, now, compact=True)
    if not faults:
        return None
    row = min(faults)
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


def _first(column: Column) -> Any:
    return next((cell for cell in column.values() if cell is not None), None)


def _holds_dates(name: str, column: Column, rows: int, now: float) -> bool:
    is_named = names.may_be_moment(name)
    if column.kind() == "other":
        first = _first(column)
        return is_date(first) and (is_named or bool(re.search(r"\d{4}", first)))
    if column.kind() != "number" or names.is_key(name) or names.is_code(name):
        return False
    if not is_named and (rows < EVIDENCE or names.is_quantity(name)):
        return False
    numbers = column.numbers(None)[0][:, 0]
    if not len(numbers := numbers[np.isfinite(numbers)]):
        return False
    seconds, latest = from_epoch(numbers), _EPOCHS[1] if is_named else now + 86_400
    are_epochs = bool(((seconds >= _EPOCHS[0]) & (seconds <= latest)).all())
    return are_epochs or (is_named and are_compact_dates(numbers))
