"""Times as people write them, as Unix seconds."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import numpy as np
from dateutil import parser

from service import limits
from service.errors import quoted
from service.points.table import Column, Floats

EARLIEST = datetime(1, 1, 2, tzinfo=UTC).timestamp()

_CLOCK = re.compile(
    r"(?:(?<=\d)T|[\s,]+(?:at\s+)?)(?P<h>[01]?\d|2[0-3]):(?P<m>[0-5]\d)"
    r"(?::(?P<s>[0-5]\d(?:[.,]\d+)?))?\s*(?:(?P<half>[ap])\.?m\.?)?\s*(?:Z|UTC|GMT)?"
    r"(?:(?P<sign>[+-])(?P<zh>[01]?\d)(?::?(?P<zm>[0-5]\d))?)?$",
    re.IGNORECASE,
)
_SECONDS = re.compile(r"\s*[+-]?\d+(\.\d*)?(e[+-]?\d+)?\s*", re.IGNORECASE)
_DOTTED = re.compile(r"\d\d?\. ?\d\d?\. ?\d{2,4}")
_BASIC_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
_FORMS = "Use ISO 8601, such as 2026-03-01T08:00:00Z, or Unix seconds"


def read_times(
    column: Column, day_first: bool | None, now: float
) -> tuple[Floats, dict[int, str], bool | None]:
    """The times, what is wrong in each bad row, and whether dates start with the day, if known.

    A date such as 01/02/2026 is read in the order `day_first`, or else in the order that the
    column's other dates prove; failing both it is refused.
    """
    faults: dict[int, str] = {}
    if (times := _plain_seconds(column)) is None:
        cells = column.values()
        readings = np.array([_readings(cell) for cell in cells])
        by_month, by_day = readings.T
        month_only, day_only = np.isnan(readings[:, ::-1]).T & ~np.isnan(readings).T
        if day_first is None and month_only.any() != day_only.any():
            day_first = bool(day_only.any())
        times = by_day if day_first else by_month
        if day_first is None:
            times = np.fmax(by_month, by_day)
            for row in np.flatnonzero(np.abs(by_month - by_day) > 0).tolist():
                faults[row] = (
                    f"has {quoted(cells[row])}, which may start with the day or the month. Create "
                    'the stream with "dates": "day_first" or "month_first", or use ISO 8601'
                )
        for row in np.flatnonzero(np.isnan(times)).tolist():
            faults[row] = _unreadable(
                cells[row], day_first if (month_only | day_only)[row] else None
            )
    for row in np.flatnonzero((times > now + limits.FUTURE_SECONDS) | (times < EARLIEST)).tolist():
        how = "more than a day ahead" if times[row] > now else "before the year 1"
        faults[row] = f"is {how} ({times[row]:.15g}). A number is Unix seconds, not milliseconds"
    return times, faults, day_first


def is_date(cell: Any) -> bool:
    return (
        type(cell) is str and not _SECONDS.fullmatch(cell) and not np.isnan(_readings(cell)).all()
    )


def _plain_seconds(column: Column) -> Floats | None:
    """The column's numbers, if it holds nothing else."""
    if column.kind() != "number":
        return None
    seconds = column.numbers(None)[0][:, 0]
    return None if np.isnan(seconds).any() else seconds


def _unreadable(cell: Any, day_first: bool | None) -> str:
    if cell is None or cell == "":
        return "is missing. This stream's first point had a time, so every point needs one"
    if day_first is not None:
        first = "day" if day_first else "month"
        return f"has {quoted(cell)}, but this stream's dates start with the {first}"
    return f"has {quoted(cell)}, which is not a time. {_FORMS}"


def _readings(cell: Any) -> tuple[float, float]:
    """The time with the month first and with the day first; NaN where it cannot be read so."""
    if type(cell) in (int, float):
        return (float(min(max(cell, -1e300), 1e300)),) * 2
    if type(cell) is not str or len(cell) > 100:
        return math.nan, math.nan
    if _SECONDS.fullmatch(cell) and not _BASIC_DATE.fullmatch(cell):
        return (float(cell),) * 2
    with suppress(ValueError):
        moment = datetime.fromisoformat(cell)
        return (moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(),) * 2
    cell, seconds = cell.strip(), 0.0
    if clock := _CLOCK.search(cell):
        cell, hour = cell[: clock.start()], int(clock["h"])
        if clock["half"]:
            hour = hour % 12 + 12 * (clock["half"] in "pP")
        zone = 60 * int(clock["zh"] or 0) + int(clock["zm"] or 0)
        minutes = 60 * hour + int(clock["m"]) + (zone if clock["sign"] == "-" else -zone)
        seconds = 60 * minutes + float((clock["s"] or "0").replace(",", "."))
    by_month, by_day = _midnights(cell)
    return by_month + seconds, by_day + seconds


@lru_cache(maxsize=1 << 16)
def _midnights(date: str) -> tuple[float, float]:
    """The start of a written date, with the month first and with the day first."""
    if ":" in date:
        return math.nan, math.nan
    numbers = [int(digits) for digits in re.findall(r"\d+", date)]
    either = len(numbers) == 3 and numbers[0] < 100 and not re.search(r"[^\W\d]", date)
    readings = []
    for day_first in (False, True):
        try:
            # Two defaults, so that a missing day, month or year is noticed and not filled in.
            (day,) = {
                parser.parse(date, default=default, dayfirst=either and day_first, ignoretz=True)
                for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
            }
        except (ValueError, OverflowError):
            return math.nan, math.nan
        fits = not either or numbers[0] == (day.day if day_first else day.month)
        readings.append(day.replace(tzinfo=UTC).timestamp() if fits else math.nan)
    # No country writes the month first with dots.
    return (readings[1], readings[1]) if _DOTTED.fullmatch(date) else (readings[0], readings[1])
