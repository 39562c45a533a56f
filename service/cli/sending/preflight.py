"""What the sender needs to know of a file's columns, beyond what the server checks."""

import re
import time
from typing import Any

from service.cli.output import Failure, listed, tell
from service.cli.sending.cutting import parts_of
from service.cli.sending.parts import Part
from service.cli.sending.source import Source
from shoal.errors import ShoalError, quoted
from shoal.points.decoding import decode
from shoal.points.roles import clock
from shoal.points.table import Names, PointTable
from shoal.points.times import TIME_NAMES, Dates

_DAY_AND_MONTH = re.compile(r"\s*\d\d?[/. -]+\d\d?[/. -]+\d\d")


def require_named(part: Part, settings: dict[str, Any]) -> None:
    """Catch a mistyped column before a stream is created with it."""
    roles, features = settings.get("columns"), settings.get("features")
    wanted = [
        *filter(None, [settings.get("by")]),
        *(roles.values() if type(roles) is dict else ()),
        *(features if type(features) is list else ()),
    ]
    if not wanted or (table := _table(part)) is None or table.bare:
        return
    names = Names(table.columns)
    for name in wanted:
        if type(name) is str and not names.find(name):
            raise Failure(
                f"There is no column {quoted(name)}. There are: {listed([*table.columns], 30)}."
            )


def _table(part: Part) -> PointTable | None:
    try:
        points = decode(part.body, part.media_type)
    except ShoalError:
        return None  # the server will say what is wrong
    return points if isinstance(points, PointTable) else None


class DateOrder:
    """One order of day and month for a whole file, though each request holds only a part of it."""

    def __init__(self, source: Source, settings: dict[str, Any], taken: str | None = None) -> None:
        """`taken` is the stream's time field, if it has any points."""
        self._source = source
        self._is_set = "time" in settings["columns"]
        self._names = [settings["columns"]["time"]] if self._is_set else [taken, *TIME_NAMES]
        self._is_optional = False  # the dates' column may as well be an attribute
        self._order: str | None = source.hints.dates
        self._open = self._order is None and settings["dates"] == "auto"

    def content_type(self, part: Part) -> str:
        """The part's media type, with the order if the file has dates that need one."""
        if self._open:
            self._learn(part)
        return f"{part.media_type}; dates={self._order}" if self._order else part.media_type

    def _learn(self, part: Part) -> None:
        if (dates := self._dates(part)) is None:
            self._open = False
            return
        day_first = dates.day_first()
        if day_first is None and (rows := dates.doubtful()):
            day_first = self._look_ahead() if self._source.is_file else None
            if day_first is None and self._is_optional:
                self._open = False
            elif day_first is None:
                place = f"Line {part.line_of(rows[0])}" if part.line_of else "A row"
                raise Failure(
                    f"{place} has {quoted(dates.cells[rows[0]])}, which may start with the day or "
                    "the month. Say which: --dates day_first or month_first."
                )
        if day_first is not None:
            self._order, self._open = "day_first" if day_first else "month_first", False

    def _look_ahead(self) -> bool | None:
        tell("Looking ahead for a date that shows whether the day or the month comes first.")
        with self._source.again() as twin:
            for dates in map(self._dates, parts_of(twin)):
                if dates and (day_first := dates.day_first()) is not None:
                    return day_first
        return None

    def _dates(self, part: Part) -> Dates | None:
        """The part's times, if any is written with a day and a month in front."""
        if (table := _table(part)) is None:
            return None
        name = next(filter(None, map(Names(table.columns).find, filter(None, self._names))), None)
        if name is None and not self._is_set:
            name = next(iter(clock.dated(table.columns, table.rows, time.time())), None)
            self._is_optional = True
        if name is None or table.columns[name].seconds() is not None:
            return None
        cells = table.columns[name].written_times()
        if not any(type(cell) is str and _DAY_AND_MONTH.match(cell) for cell in cells):
            return None
        return Dates.of(cells)
