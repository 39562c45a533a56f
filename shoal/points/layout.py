"""Which fields of a stream are features and which have roles. The first point decides."""

import hashlib
import re
from functools import cached_property

import msgspec

from offline.places import find_coordinates
from shoal import limits
from shoal.errors import InvalidPoint, TooLarge, quoted
from shoal.points.settings import PointSettings, Role, length_of, parse
from shoal.points.table import BARE, Column, Names, PointTable, name_key
from shoal.points.times import TIME_NAMES, is_date, read_times
from stream_algos.params import StreamParams

_USUAL_NAMES: dict[Role, tuple[str, ...]] = {
    "id": ("id",),
    "label": ("label",),
    "time": TIME_NAMES,
    "weight": (),
}


class Field(msgspec.Struct, frozen=True):
    """A field that holds one feature, or a vector of `width` features."""

    name: str
    width: int | None = None

    @property
    def features(self) -> list[str]:
        return [self.name] if self.width is None else [f"{self.name}{i}" for i in range(self.width)]


class Layout(msgspec.Struct, frozen=True, dict=True):
    fields: tuple[Field, ...]
    time: str | None = None  # the field that gives times; without one, points take their arrival
    day_first: bool | None = None
    bare: bool = False  # the first point was a bare array, so its vector has no name of its own
    flipped: bool = False  # bare arrays are longitude, latitude
    closed: bool = True  # a new numeric field is an error

    @cached_property
    def features(self) -> list[str]:
        return [name for field in self.fields for name in field.features]

    @cached_property
    def named(self) -> bool:
        return all(field.width is None for field in self.fields)

    @cached_property
    def digest(self) -> str:
        return hashlib.blake2b(msgspec.json.encode(self), digest_size=8).hexdigest()


class Roles:
    """Finds the fields that have roles, by a stream's settings."""

    def __init__(self, settings: PointSettings) -> None:
        given = {name_key(n) for n in (*(settings.features or ()), *settings.columns.values()) if n}
        self._names = {
            role: [name for name in usual if name not in given]
            if role not in settings.columns
            else list(filter(None, [settings.columns[role]]))
            for role, usual in _USUAL_NAMES.items()
        }
        self._keys = {name_key(name) for names in self._names.values() for name in names}

    def field(self, role: Role, names: Names) -> str | None:
        return next(filter(None, map(names.find, self._names[role])), None)

    def reserves(self, name: str) -> bool:
        """Whether the field is never taken for a feature, though it holds numbers."""
        key = name_key(name)
        return key in self._keys or key.endswith("_id")


def infer_layout(table: PointTable, settings: PointSettings, now: float) -> Layout:
    """The layout that `table` gives a stream with no points yet."""
    roles, names = Roles(settings), Names(table.columns)
    free = {name: column for name, column in table.columns.items() if not roles.reserves(name)}
    if settings.features:
        fields = _declared(settings.features, table, names)
    else:
        fields = [
            Field(name, column.width() if kind == "vector" else None)
            for name, column in free.items()
            if (kind := column.kind()) in ("number", "vector")
        ]
    if not fields:
        _refuse_quoted_numbers(free)
    chosen = _coordinates(fields) if settings.metric == "haversine" else fields
    time = roles.field("time", names)
    day_first = table.day_first if settings.dates == "auto" else settings.dates == "day_first"
    if time is None or table.columns[time].kind() == "blank":
        time = None
        if settings.by_time and settings.columns.get("time", "") is not None:
            _refuse_dates(free)
    elif day_first is None and table.columns[time].may_be_day_numbers():
        raise InvalidPoint(
            f"Row 0: field {quoted(time)} has {table.columns[time].values()[0]}, which may be a "
            "spreadsheet's day number. Format the column as dates and save it again. If it is Unix "
            "seconds, say --dates unix (dates=unix in Content-Type).",
            row=0,
            field=time,
        )
    else:
        day_first = read_times(table.columns[time], day_first, now)[2]
    layout = Layout(
        tuple(chosen),
        time,
        day_first,
        bare=table.bare and not settings.features,
        flipped=bool(settings.features) and chosen != fields,
        closed=not settings.features and settings.metric != "haversine",
    )
    _check(layout, table)
    return layout


def stream_params(settings: PointSettings, layout: Layout) -> StreamParams:
    """What the online models are told of points with this layout."""
    values = {
        "half_life": length_of(settings.half_life),
        "metric": settings.metric,
        "scale": settings.scale,
        "features": layout.features if layout.named else None,
        "missing": "mean" if settings.missing == "mean" else "error",
    }
    return parse(StreamParams, values)


def _declared(features: tuple[str, ...], table: PointTable, names: Names) -> list[Field]:
    if table.bare and len(features) == 1 and (width := table.columns[BARE].width()) > 1:
        return [Field(features[0], width)]
    fields = []
    for feature in features:
        column = None if table.bare else table.columns.get(names.find(feature) or "")
        is_vector = column is not None and column.kind() == "vector"
        fields.append(Field(feature, column.width() if column and is_vector else None))
    return fields


def _coordinates(fields: list[Field]) -> list[Field]:
    """Latitude and longitude: by their usual names, or else by position."""
    single = [field for field in fields if field.width is None]
    if pair := find_coordinates([field.name for field in single]):
        return [single[i] for i in pair]
    if (count := sum(field.width or 1 for field in fields)) != 2:
        raise InvalidPoint(
            f"Row 0: haversine needs a latitude and a longitude, but the point has {count} numbers "
            'and their names do not say which. Create the stream with "features": ["lat", "lon"], '
            "using your own names.",
            row=0,
        )
    return fields


def _refuse_dates(columns: dict[str, Column]) -> None:
    for name, column in columns.items():
        if column.kind() == "other" and is_date(column.values()[0]):
            raise InvalidPoint(
                f"Row 0: field {quoted(name)} holds a date, and this stream fades by time. Create "
                f'the stream with "columns": {{"time": "{name[:60]}"}} to use it, or with '
                '"columns": {"time": null} to use arrival times.',
                row=0,
                field=name,
            )


def _refuse_quoted_numbers(columns: dict[str, Column]) -> None:
    """Text is nominal, but a point that is mostly "40.7" and the like was not meant to be."""
    first = {name: column.values()[0] for name, column in columns.items()}
    names = [n for n, c in first.items() if type(c) is str and re.fullmatch(r"-?\d+(\.\d+)?", c)]
    fractions = [name for name in names if "." in first[name]]
    if fractions and 2 * len(names) > len(columns):
        raise InvalidPoint(
            f"Row 0: the point has no features, since {quoted(first[fractions[0]])} in field "
            f"{quoted(fractions[0])} is text. Send numbers without quotes.",
            row=0,
            field=fractions[0],
        )


def _check(layout: Layout, table: PointTable) -> None:
    if (count := sum(field.width or 1 for field in layout.fields)) > limits.DIMENSIONS:
        raise TooLarge(f"The point has {count:,} features; the limit is {limits.DIMENSIONS:,}.")
    if any(field.width == 0 for field in layout.fields):
        raise InvalidPoint("Row 0: the point is an empty array.", row=0)
    if any(not 0 < len(field.name) <= limits.NAME_LENGTH for field in layout.fields):
        raise InvalidPoint(
            f"Row 0: a feature's name must have 1 to {limits.NAME_LENGTH} characters.", row=0
        )
    if len(set(layout.features)) < count:
        raise InvalidPoint(
            "Row 0: two features would share a name, since the vector x gives x0, x1 and so on. "
            "Rename one of the fields.",
            row=0,
        )
    if not layout.fields:
        for name, column in table.columns.items():
            if type(column.values()[0]) in (list, dict):
                raise InvalidPoint(
                    f"Row 0: the point has no features, and field {quoted(name)} is nested. Put "
                    "numbers at the top level of each point, and send a batch as a plain array.",
                    row=0,
                    field=name,
                )
        if all(column.kind() == "blank" for column in table.columns.values()):
            raise InvalidPoint("Row 0: the point has no values.", row=0)
