"""Reads a table by a stream's layout, and finds every row that cannot be learnt."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec
import numpy as np

from shoal import limits
from shoal.errors import quoted
from shoal.points.batch import Batch
from shoal.points.json_rows import is_batch
from shoal.points.layout import Field, Layout, Roles, filled_features, metric_of
from shoal.points.nesting import lifted
from shoal.points.roles.clock import DAY, since_midnight
from shoal.points.settings import PointSettings
from shoal.points.table import BARE, Column, Fault, Floats, Names, PointTable, check_size
from shoal.points.times import MISSING_TIME, is_no_date, read_times
from stream_algos import MAX_WEIGHT, bad_points

_TEXT = {str, type(None)}


class Reading(NamedTuple):
    """Every row of a table, the bad ones too."""

    batch: Batch
    faults: dict[int, Fault]
    incomplete: dict[int, Fault]  # rows that the stream skips because a feature is missing
    voted: bool  # some cell was read by what other rows hold, as the order of a date may be


class Reader:
    def __init__(self, settings: PointSettings, layout: Layout) -> None:
        self.settings = settings
        self.layout = layout
        self.roles = Roles(settings, layout)
        self.metric = metric_of(settings, layout)
        self.filled = np.array(filled_features(settings, layout), bool)
        self._dotted = [field.name for field in layout.fields if "." in field.name]

    def read(
        self, table: PointTable, attributes: Iterable[str], now: float, is_first: bool = False
    ) -> Reading:
        """`attributes` are those that the stream has so far, and `now` is the arrival time."""
        check_size(table.rows, len(self.layout.features))
        if table.by_position and not self.layout.bare:
            table = table.spread(self.layout.features)
        if self._dotted:
            table = lifted(table, self._dotted)
        reading = _Pass(self, table).run(list(attributes), now)
        if is_first and self.filled.any():
            self._require_values(reading)
        return reading

    def _require_values(self, reading: Reading) -> None:
        """Note a fault in a stream's first rows if a feature has no value to fill its gaps from."""
        rows = np.delete(np.arange(len(reading.batch)), list(reading.faults))
        for column in np.flatnonzero(np.isnan(reading.batch.features[rows]).all(axis=0))[:1]:
            reason = "is missing, and the stream has no earlier value of it to fill the gap from"
            fault = Fault(self.layout.features[column], reason)
            reading.faults.update(dict.fromkeys(rows.tolist(), fault))


class _Pass:
    """One reading of one table: takes its columns one by one, and notes each row's first fault."""

    def __init__(self, reader: Reader, table: PointTable) -> None:
        self.settings, self.layout, self.roles = reader.settings, reader.layout, reader.roles
        self.metric, self.filled = reader.metric, reader.filled
        self.table = table
        self.names = Names(table.columns)
        self.left = dict(table.columns)
        self.voted = False
        self.faults: dict[int, Fault] = dict(table.faults or {})

    def run(self, known: list[str], now: float) -> Reading:
        features = self.features()
        if self.settings.metric == "auto" and self.metric == "haversine":
            features = _west_negative(features)
        time = self.times(now)
        weight = self.weights()
        attributes = self.attributes(known, features) if self.left else {}
        incomplete = self.check_values(features) if self.layout.fields else {}
        batch = Batch(features, time, weight, attributes)
        return Reading(batch, self.faults, incomplete, self.voted)

    def note(self, field: str | None, reasons: dict[int, str]) -> None:
        for row, reason in reasons.items():
            self.faults.setdefault(row, Fault(field, reason))

    def take(self, name: str | None, width: int | None = None) -> Floats:
        """The numbers of a column, all missing if there is none."""
        if name not in self.left or name is None:
            return np.full((self.table.rows, width or 1), np.nan)
        column = self.left.pop(name)
        numbers, reasons = column.numbers(width)
        self.voted |= column.voted
        if reasons:
            self.note(None if self.table.bare else name, reasons)
        return numbers

    def features(self) -> Floats:
        count = len(self.layout.features)
        if not count:
            if self.table.bare:
                reason = "is an array, but this stream's first point fixed it to have no features"
                self.note(None, dict.fromkeys(range(self.table.rows), reason))
            return np.empty((self.table.rows, 0))
        if self.table.bare:
            return self.take(BARE, count)[:, :: -1 if self.layout.flipped else 1]
        found = [self.names.find(field.name) for field in self.layout.fields]
        if not any(found) and (vector := self.only_vector()):
            return self.take(vector, count)
        if not any(found) and len(self.left) == 1:
            self.refuse_wrapped_batch(*self.left)
        parts = [
            part
            for field, name in zip(self.layout.fields, found, strict=True)
            for part in self.field_parts(field, name)
        ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)

    def refuse_wrapped_batch(self, name: str) -> None:
        """{"points": [[1, 2], [3, 4]]} is not one point whose features are all missing."""
        cells = self.left[name].values()
        rows = [row for row, cell in enumerate(cells) if cell and is_batch(cell)]
        self.note(name, dict.fromkeys(rows, "holds a batch. Send a batch as a plain array"))

    def field_parts(self, field: Field, name: str | None) -> list[Floats]:
        if name is None and field.width:  # a file spreads a vector over columns x0, x1...
            return [self.take(self.names.find(feature)) for feature in field.features]
        return [self.take(name, field.width)]

    def only_vector(self) -> str | None:
        """The one vector field that stands for all the features, though it is not named so."""
        vectors = [name for name, column in self.left.items() if column.kind() == "vector"]
        if len(vectors) != 1:
            return None
        features = self.layout.features
        fits = self.layout.bare or Field(vectors[0], len(features)).features == features
        return vectors[0] if fits else None

    def times(self, now: float) -> Floats:
        if self.layout.time is None:
            arrived = self.table.arrived
            return np.full(self.table.rows, now) if arrived is None else arrived
        name, guessed = self.names.find(self.layout.time), self.layout.time_guessed
        name = name or (None if guessed else self.roles.field("time", self.names))
        is_optional = guessed and not self.settings.by_time  # then a point has its arrival time
        if name not in self.left or name is None:
            if not is_optional:
                self.note(self.layout.time, dict.fromkeys(range(self.table.rows), MISSING_TIME))
            return np.full(self.table.rows, now)
        order = self.layout.day_first if self.table.day_first is None else self.table.day_first
        column = self.left.pop(name)
        times, reasons, proved = read_times(column, order, now, compact=guessed)
        self.voted |= proved != order
        if self.layout.time_of_day:
            times = self.with_hours(times, self.layout.time_of_day)
        if is_optional and reasons:
            times = np.where(np.isnan(times), now, times)
            cells = column.values()
            reasons = {row: why for row, why in reasons.items() if not is_no_date(cells[row])}
        self.note(name, reasons)
        return times

    def with_hours(self, days: Floats, field: str) -> Floats:
        """Adds the time of day to whole dates. Its column stays, as an attribute."""
        if (name := self.names.find(field)) not in self.left or name is None:
            return days
        seconds, cells = since_midnight(self.left[name]), self.left[name].values()
        is_whole = days % DAY == 0  # an export has them joined already
        for row in np.flatnonzero(is_whole & np.isnan(seconds)).tolist():
            if not is_no_date(cells[row]):
                self.note(name, {row: f"has {quoted(cells[row])}, which is not a time of day"})
        return days + np.where(is_whole, np.nan_to_num(seconds), 0)

    def weights(self) -> Floats:
        if not self.left or (name := self.roles.field("weight", self.names)) is None:
            return np.ones(self.table.rows)
        weights = self.take(name)[:, 0]
        bad = np.flatnonzero((weights <= 0) | (weights > MAX_WEIGHT)).tolist()
        self.note(name, dict.fromkeys(bad, f"must be above 0 and at most {MAX_WEIGHT:g}"))
        return np.where(np.isnan(weights), 1.0, weights)

    def attributes(self, known: list[str], features: Floats) -> dict[str, list[Any]]:
        spelling, room = Names(known), limits.ATTRIBUTES - len(known)
        attributes: dict[str, list[Any]] = {}
        id = self.roles.field("id", self.names)
        for name, column in self.left.items():
            cells = column.ids() if name == id else column.values()
            if cells.count(None) == len(cells):
                continue
            if (stored := spelling.find(name)) is None or (stored != name and stored in self.left):
                stored, room = name, room - 1
                if reason := self.misspelt(name, column, features) or _unwelcome(name, room):
                    rows = [row for row, cell in enumerate(cells) if cell is not None]
                    self.note(name, dict.fromkeys(rows, reason))
                    continue
            self.note(name, _oversized(cells))
            attributes[name if stored in attributes else stored] = cells
        return attributes

    def misspelt(self, name: str, column: Column, features: Floats) -> str | None:
        """A new field of numbers that comes only in place of a feature is likely a typo."""
        if column.kind() not in ("number", "vector") or self.roles.reserves(name):
            return None
        rows = [row for row, cell in enumerate(column.values()) if cell is not None]
        for i in np.flatnonzero(np.isnan(features[rows]).all(axis=0)).tolist():
            feature = self.layout.features[i]
            if self.filled[i] and all(self.lacks(row, feature) for row in rows):
                return (
                    f"is new, and the feature {quoted(feature)} is missing. Is it misspelt? If "
                    "not, send the feature as null"
                )
        return None

    def lacks(self, row: int, feature: str) -> bool:
        return not self.table.bare and self.table.lacks(row, self.names.find(feature))

    def listed(self) -> str:
        names = [f"{f.name} ({f.width} values)" if f.width else f.name for f in self.layout.fields]
        return ", ".join(names[:8]) + (" and more" if len(names) > 8 else "") or "none"

    def check_values(self, features: Floats) -> dict[int, Fault]:
        """Note values that the models refuse, and return the rows to skip for a missing one."""
        incomplete: dict[int, Fault] = {}
        if not (bad := bad_points(features, self.metric)):
            return incomplete
        blank = np.isnan(features)
        if (unfilled := blank & ~self.filled).any():
            reason = f"is missing, null or NaN. The features are {self.listed()}"
            skips = self.settings.missing == "skip"
            reason += "" if skips else '. To accept such rows, create the stream with "missing"'
            rows = np.flatnonzero(unfilled.any(axis=1))
            columns = unfilled[rows].argmax(axis=1)
            for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
                if row not in self.faults:
                    fault = Fault(self.layout.features[column], reason)
                    (incomplete if skips else self.faults)[row] = fault
        if self.settings.missing == "auto":
            for row in np.flatnonzero(blank.all(axis=1)).tolist():
                if all(self.lacks(row, feature) for feature in self.layout.features):
                    self.note(None, {row: f"has none of the features, {self.listed()}"})
        if blank.any():
            bad = bad_points(np.where(blank, 0.0, features), self.metric)
        for point in bad:
            if point.row not in incomplete:
                field = None if point.column is None else self.layout.features[point.column]
                self.note(field, {point.row: point.reason})
        return incomplete


def _west_negative(places: Floats) -> Floats:
    """Longitudes from 0 to 360, as climate data has them, from -180 to 180."""
    is_west = (places[:, 1] > 180) & (places[:, 1] <= 360)
    return places - np.outer(is_west, [0, 360]) if is_west.any() else places


def _unwelcome(name: str, room: int) -> str | None:
    """Why a stream cannot take a field that it has not seen before, if it cannot."""
    if len(name) > limits.NAME_LENGTH:
        return f"has a name of more than {limits.NAME_LENGTH} characters"
    if room < 0:
        return f"would pass the limit of {limits.ATTRIBUTES} attributes in a stream"
    return None


def _oversized(cells: list[Any]) -> dict[int, str]:
    types = set(map(type, cells))
    nested = list in types or dict in types
    if not nested:
        texts = filter(None, cells) if types <= _TEXT else (c for c in cells if type(c) is str)
        if str not in types or max(map(len, texts), default=0) <= limits.TEXT_LENGTH:
            return {}
    reasons = {}
    for row, cell in enumerate(cells):
        if nested and _is_deeper(cell, limits.NESTING):
            reasons[row] = f"is nested more than {limits.NESTING} deep"
        elif len(cell if type(cell) is str else msgspec.json.encode(cell)) > limits.TEXT_LENGTH:
            reasons[row] = f"is longer than the limit of {limits.TEXT_LENGTH:,} characters"
    return reasons


def _is_deeper(cell: Any, levels: int) -> bool:
    if type(cell) not in (list, dict):
        return False
    inner = cell.values() if type(cell) is dict else cell
    return levels == 0 or any(_is_deeper(value, levels - 1) for value in inner)
