"""Times as people write them, as Unix seconds."""

import math
import re
from bisect import bisect_right
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from dateutil import parser

from shoal import limits
from shoal.errors import quoted
from shoal.points.table import Column, Floats

MISSING_TIME = "is missing. This stream's first point had a time, so every point needs one"
TIME_NAMES = ("time", "timestamp", "ts")
EARLIEST = datetime(1, 1, 2, tzinfo=UTC).timestamp()
COMPACT = r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])([0-5]\d){1,2})?"
"""A date, and perhaps a time of day, in digits alone: 20260301."""

_CLOCK = re.compile(
    r"(?:(?<=\d)T|(?<=\d{4}):|[\s,]+(?:at\s+)?|^)(?P<h>[01]?\d|2[0-4]):(?P<m>[0-5]\d)"
    r"(?::(?P<s>[0-5]\d|60)(?:[.,](?P<fraction>\d+))?)?(?:\s*(?P<half>[ap])\.?m\b\.?)?"
    r"(?:\s*(?:Z|UTC|GMT)\b)?"
    r"(?:\s*(?P<sign>[+-])(?P<zh>[01]?\d)(?::?(?P<zm>[0-5]\d))?(?:\s+UTC|\s+\([\w ]+\))?)?(?=\s|$)",
    re.IGNORECASE,
)
_SECONDS = re.compile(r"\s*[+-]?\d+(\.\d*)?(e[+-]?\d+)?\s*", re.IGNORECASE)
_DOTTED = re.compile(r"\s*\d\d?\. ?\d\d?\. ?\d{2,4}")
_COMPACT = re.compile(COMPACT)
_FORMS = "Use ISO 8601, such as 2026-03-01T08:00:00Z, or Unix seconds"
_BULK = 150  # cells, from which it pays to hand them to Arrow
_SAMPLE = 50
_UNITS_FROM = (1e11, 1e14, 1e17)  # milli-, micro- and nanoseconds, each since March 1973
_UNREADABLE = (math.nan, math.nan)


class Dates(NamedTuple):
    """Written times, read with the month first and with the day first; NaN where that fails."""

    cells: list[Any]
    by_month: Floats
    by_day: Floats

    @classmethod
    def of(cls, cells: list[Any]) -> "Dates":
        is_bulk = len(cells) > _BULK and set(map(type, cells)) == {str}
        if is_bulk and (seconds := iso_seconds(pa.array(cells, pa.string()))) is not None:
            return cls(cells, seconds, seconds)
        return cls(cells, *np.array([_readings(cell) for cell in cells]).reshape(-1, 2).T)

    def doubtful(self) -> list[int]:
        """The rows that mean one time in one order, and another in the other."""
        return list((np.abs(self.by_month - self.by_day) > 0).nonzero()[0].tolist())

    def day_first(self) -> bool | None:
        """The order that most dates prove or, failing proof, that dots between them imply."""
        if self.by_month is self.by_day:
            return None
        votes = np.isnan(self.by_month).astype(int) - np.isnan(self.by_day)
        if votes.any():
            return bool((votes.sum() or votes[votes != 0][0]) > 0)
        rows = self.doubtful()
        return True if rows and all(_DOTTED.match(self.cells[row]) for row in rows) else None


def read_times(
    column: Column, day_first: bool | None, now: float, compact: bool = False
) -> tuple[Floats, dict[int, str], bool | None]:
    """The times, what is wrong in each bad row, and whether dates start with the day, if known.

    A date such as 01/02/2026 is read in the order `day_first`, or else in the order that the
    column's other dates prove; failing both it is refused. With `compact`, the number 20260301
    is a date.
    """
    faults: dict[int, str] = {}
    times = column.seconds()
    if compact and (times is None or _may_be_compact(times).any()) and column.kind() == "number":
        times, cells = None, [_in_digits(cell) for cell in column.written_times()]
    elif times is None:
        cells = column.written_times()
    elif times.max() >= _UNITS_FROM[0] and column.kind() == "number":
        times = from_epoch(times)
    if times is None:
        dates = Dates.of(cells)
        if day_first is None and (day_first := dates.day_first()) is None:
            for row in dates.doubtful():
                faults[row] = (
                    f"has {quoted(dates.cells[row])}, which may start with the day or the month. "
                    'Create the stream with "dates": "day_first" or "month_first", or use ISO 8601'
                )
        times, other = dates[:0:-1] if day_first else dates[1:]
        for row in np.flatnonzero(np.isnan(times)).tolist():
            faults[row] = _unreadable(
                dates.cells[row], None if math.isnan(other[row]) else day_first
            )
    for row in np.flatnonzero((times > now + limits.FUTURE_SECONDS) | (times < EARLIEST)).tolist():
        how = "more than a day ahead" if times[row] > now else "before the year 1"
        faults.setdefault(row, f"is {how} ({times[row]:.15g} in Unix seconds)")
    return times, faults, day_first


def from_epoch(numbers: Floats) -> Floats:
    """Unix seconds, milliseconds, microseconds or nanoseconds, told apart by size, as seconds."""
    seconds: Floats = numbers / 1000.0 ** np.searchsorted(_UNITS_FROM, numbers, "right")
    return seconds


def are_compact_dates(numbers: Floats) -> bool:
    return all(type(_in_digits(number)) is str for number in numbers[:_SAMPLE].tolist())


def _may_be_compact(numbers: Floats) -> Any:
    size = numbers / 100.0 ** np.searchsorted([1e8, 1e10, 1e12], numbers)
    return (size >= 19e6) & (size < 21e6)


def _in_digits(cell: Any) -> Any:
    """A number that spells a date, as text."""
    is_whole = type(cell) in (int, float) and abs(cell) < 1e15 and cell == int(cell)
    return str(int(cell)) if is_whole and _COMPACT.fullmatch(str(int(cell))) else cell


def iso_seconds(cells: Any) -> Floats | None:
    """An Arrow array of text as Unix seconds, if all of it is in ISO 8601."""
    for zone in () if cells.null_count else ("UTC", None):
        with suppress(pa.ArrowInvalid):
            kind = pa.timestamp("us", zone)
            if len(cells) > 10 * _SAMPLE:
                cells[:_SAMPLE].cast(kind)  # a long cast is slow to fail
            seconds: Floats = cells.cast(kind).cast(pa.int64()).to_numpy() / 1e6
            return seconds
    return None


def is_date(cell: Any) -> bool:
    return (
        type(cell) is str and not _SECONDS.fullmatch(cell) and not np.isnan(_readings(cell)).all()
    )


def is_no_date(cell: Any) -> bool:
    """Whether the cell is blank, or stands for a blank as "unknown" and "0000-00-00" do."""
    return cell is None or (type(cell) is str and not re.search("[1-9]", cell))


def _unreadable(cell: Any, day_first: bool | None) -> str:
    if cell is None or cell == "":
        return MISSING_TIME
    if day_first is not None:
        first = "day" if day_first else "month"
        return f"has {quoted(cell)}, but this stream's dates start with the {first}"
    shown = "an array or object" if type(cell) in (list, dict) else quoted(cell)
    return f"has {shown}, which is not a time. {_FORMS}"


def _readings(cell: Any) -> tuple[float, float]:
    if type(cell) in (int, float):
        number = float(min(max(cell, -1e300), 1e300))
        return (number / 1000.0 ** bisect_right(_UNITS_FROM, number),) * 2
    if type(cell) is not str or len(cell := cell.strip()) > 100:
        return _UNREADABLE
    if _SECONDS.fullmatch(cell):
        if not _COMPACT.fullmatch(cell):
            return _readings(float(cell))
        cell = f"{cell[:8]}T{cell[8:] or '00'}"
    try:
        # Python takes any character after the date, and would read 2026-03-01+02:00 as 2 o'clock.
        moment = datetime.fromisoformat("" if cell[10:11] in ("+", "-") else cell)
    except ValueError:
        return _spelt_out(cell)
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp(),) * 2


def _spelt_out(cell: str) -> tuple[float, float]:
    """The time of day is read here, so that dateutil, which is slow, sees each date only once."""
    microseconds = 0
    if clock := _CLOCK.search(cell):
        cell, hour = f"{cell[: clock.start()]} {cell[clock.end() :]}".strip(), int(clock["h"])
        if clock["half"]:
            if hour > 12 and clock["half"] in "aA":
                return _UNREADABLE
            hour = hour % 12 + 12 * (clock["half"] in "pP")
        zone = 60 * int(clock["zh"] or 0) + int(clock["zm"] or 0)
        minutes = 60 * hour + int(clock["m"]) + (zone if clock["sign"] == "-" else -zone)
        microseconds = 10**6 * (60 * minutes + int(clock["s"] or 0))
        microseconds += int((clock["fraction"] or "")[:6].ljust(6, "0"))
    by_month, by_day = (
        math.nan if start is None else (10**6 * start + microseconds) / 10**6
        for start in _midnights(cell)
    )
    return by_month, by_day


@lru_cache(maxsize=1 << 16)
def _midnights(date: str) -> tuple[int | None, int | None]:
    """The start of a written date, with the month first and with the day first."""
    numbers = re.findall(r"\d+", date)
    if not numbers or ":" in date or (len(numbers) == 1 and not _COMPACT.fullmatch(date)):
        return None, None
    either = len(numbers) == 3 and len(numbers[0]) <= 2 and not re.search(r"[^\W\d]", date)
    starts = []
    for day_first in (False, True):
        try:
            # Two defaults, so that a missing day, month or year is noticed and not filled in.
            (day,) = {
                parser.parse(date, default=default, dayfirst=either and day_first, tzinfos=_no_zone)
                for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
            }
        except (ValueError, ArithmeticError):
            return None, None
        # Where the order asked for is impossible, dateutil quietly takes another.
        first = (day.day, day.month) if day_first else (day.month, day.day)
        fits = not either or tuple(map(int, numbers[:2])) == first
        starts.append(int(day.replace(tzinfo=UTC).timestamp()) if fits else None)
    return starts[0], starts[1]


def _no_zone(name: str | None, offset: int | None) -> Any:
    """A name such as IST or CST stands for several zones."""
    if offset or name not in (None, "UTC", "GMT"):
        raise ValueError(name)
