"""Which fields of a stream are features and which have roles. The first points decide."""

import hashlib
from functools import cached_property

import msgspec

from offline.places import find_coordinates
from shoal import limits
from shoal.errors import InvalidPoint, TooLarge, quoted
from shoal.points.nesting import lifted, nested_position, refuse_sparse
from shoal.points.roles import clock, geometry, measurements
from shoal.points.settings import PointSettings, Role, length_of, parse
from shoal.points.table import BARE, Column, Names, PointTable, name_key
from shoal.points.times import TIME_NAMES, read_times
from stream_algos.params import Metric, Missing, StreamParams

_USUAL_NAMES: dict[Role, tuple[str, ...]] = {
    "id": ("id",),
    "label": ("label",),
    "time": TIME_NAMES,
    "weight": (),
}
_WHOLE_POINT: dict[Metric, str] = {"haversine": "position", "cosine": "embedding"}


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
    headerless: bool = False  # the bare arrays were a table's rows, and not vectors
    metric: Metric = "euclidean"  # what `metric="auto"` stands for
    key: str | None = None  # the table's own key, if it is not called id
    time_guessed: bool = False  # no setting or usual name marks the time's field
    reasons: tuple[tuple[str, str], ...] = ()  # for the fields whose role is not the plain one
    time_of_day: str | None = None  # the field that gives the hour, if the time's has only dates

    @cached_property
    def features(self) -> list[str]:
        return [name for field in self.fields for name in field.features]

    @cached_property
    def names(self) -> frozenset[str | None]:
        """Of the features' fields and the time's."""
        return frozenset((self.time, *(field.name for field in self.fields)))

    @cached_property
    def named(self) -> bool:
        return all(field.width is None for field in self.fields)

    @cached_property
    def digest(self) -> str:
        return hashlib.blake2b(msgspec.json.encode(self), digest_size=8).hexdigest()


class Roles:
    """Finds the fields that have roles, by a stream's settings and what its layout found."""

    def __init__(
        self, settings: PointSettings, layout: Layout | None = None, besides: str | None = None
    ) -> None:
        """The field `besides` has no role, though its name is a usual one."""
        named = (*(settings.features or ()), *settings.columns.values(), besides)
        given = {name_key(name) for name in named if name}
        self._names = {
            role: [name for name in usual if name not in given]
            if role not in settings.columns
            else list(filter(None, [settings.columns[role]]))
            for role, usual in _USUAL_NAMES.items()
        }
        if layout and layout.key:
            self._names["id"].insert(0, layout.key)
        self._keys = {name_key(name) for names in self._names.values() for name in names}

    def field(self, role: Role, names: Names) -> str | None:
        return next(filter(None, map(names.find, self._names[role])), None)

    def reserves(self, name: str) -> bool:
        """Whether the field is never taken for a feature, though it holds numbers."""
        key = name_key(name)
        return key in self._keys or key.endswith("_id")


def infer_layout(table: PointTable, settings: PointSettings, now: float) -> Layout:
    """The layout that `table` gives a stream with no points yet."""
    if settings.features:
        table = lifted(table.spread(settings.features), settings.features)
    elif table.by_position and table.bare and measurements.starts_with_key(table.by_position):
        table = table.spread(list(table.by_position)[1:])
    elif settings.metric in ("auto", "haversine") and not find_coordinates(list(table.columns)):
        table = lifted(table, nested_position(table))
    roles, names = Roles(settings), Names(table.columns)
    taken = {names.find(feature) for feature in settings.features or ()}
    free = {name: column for name, column in table.columns.items() if name not in taken}
    reasons: dict[str, str] = {}
    if duration := _duration(free, settings, table.rows, reasons, now):
        roles = Roles(settings, besides=duration)
    time, day_first, time_of_day = _time(table, free, settings, roles, reasons, now)
    free = {name: c for name, c in free.items() if name not in reasons and name != time}
    if settings.features:
        fields = _declared(settings.features, table, names)
    else:
        fields = _measured(free, roles, settings, reasons)
        refuse_sparse(table, nested=not fields)
    metric, chosen = _space(fields, table, settings)
    for field in set(fields) - set(chosen):
        reasons[field.name] = f"it is beside the {_WHOLE_POINT[metric]}"
    key = None
    if "id" not in settings.columns and not roles.field("id", names) and not table.bare:
        used = {*(field.name for field in chosen), roles.field("label", names)}
        used |= {roles.field("weight", names)}
        key = measurements.own_key({n: c for n, c in free.items() if n not in used}, table.rows)
    in_order = bool(settings.features) or settings.metric == "auto"
    layout = Layout(
        tuple(chosen),
        time,
        day_first,
        bare=table.bare and not settings.features,
        flipped=in_order and chosen != fields and chosen == fields[::-1],
        headerless=table.headerless and not settings.features,
        metric=metric,
        key=key,
        time_guessed=time is not None and time != roles.field("time", names),
        reasons=tuple((name, reasons[name]) for name in table.columns if name in reasons),
        time_of_day=time_of_day,
    )
    _check(layout, table)
    return layout


def metric_of(settings: PointSettings, layout: Layout) -> Metric:
    return layout.metric if settings.metric == "auto" else settings.metric


def filled_features(settings: PointSettings, layout: Layout) -> list[bool]:
    """For each feature, whether a gap in it is filled: by default, only in a table's cell."""
    in_cells = settings.missing == "auto" and metric_of(settings, layout) == "euclidean"
    return [
        settings.missing == "mean" or (in_cells and (field.width is None or layout.headerless))
        for field in layout.fields
        for _ in range(field.width or 1)
    ]


def stream_params(settings: PointSettings, layout: Layout) -> StreamParams:
    """What the online models are told of points with this layout."""
    filling: Missing = "mean" if settings.missing == "mean" else "nearest"
    values = {
        "half_life": length_of(settings.half_life),
        "metric": metric_of(settings, layout),
        "scale": settings.scale,
        "features": layout.features if layout.named or layout.headerless else None,
        "missing": filling if any(filled_features(settings, layout)) else "error",
    }
    return parse(StreamParams, values)


def _duration(
    columns: dict[str, Column],
    settings: PointSettings,
    rows: int,
    reasons: dict[str, str],
    now: float,
) -> str | None:
    """The column called `time`, if it is no clock: it holds a race's times, or 0930 by a date."""
    name = None if "time" in settings.columns else Names(columns).find("time")
    if name is None or not (setbacks := clock.setbacks(columns[name])):
        return None
    dates = clock.dated(columns, rows, now)
    if any(not clock.flaw(date, columns[date], None, now) for date in dates):
        reasons[name] = "it holds no dates, and another column does"
        return name
    return name if setbacks > 1 / 3 and not settings.by_time else None


def _time(
    table: PointTable,
    columns: dict[str, Column],
    settings: PointSettings,
    roles: Roles,
    reasons: dict[str, str],
    now: float,
) -> tuple[str | None, bool | None, str | None]:
    """The time's field, the order of its dates, and its hour's field. Others get `reasons`."""
    day_first = table.day_first if settings.dates == "auto" else settings.dates == "day_first"
    time, is_set = roles.field("time", Names(columns)), "time" in settings.columns
    if time and columns[time].kind() == "blank":
        time = None
    blanks = settings.missing == "auto" and not settings.by_time
    if time and not is_set and (reason := clock.misnamed(columns[time], table.rows, blanks, now)):
        reasons[time], time = reason, None
    if time and day_first is None and columns[time].may_be_day_numbers():
        raise InvalidPoint(
            f"Row 0: field {quoted(time)} has {columns[time].values()[0]}, which may be a "
            "spreadsheet's day number. Format the column as dates and save it again. If it is Unix "
            "seconds, say --dates unix (dates=unix in Content-Type).",
            row=0,
            field=time,
        )
    others = {name: column for name, column in columns.items() if not roles.reserves(name)}
    for name in clock.dated(others, table.rows, now):
        if time or is_set:
            reasons[name] = "it holds dates, but is not the time"
        elif reason := clock.flaw(name, columns[name], day_first, now, table.faults or ()):
            reasons[name] = reason
        else:
            time = name
    if time:
        days, _, day_first = read_times(columns[time], day_first, now)
        if hour := clock.time_of_day(time, days, columns):
            reasons[hour] = f"it gives the time of day to {quoted(time)}"
        return time, day_first, hour
    if reasons and settings.by_time and not is_set:
        _refuse_dates(*next(iter(reasons.items())))
    return None, day_first, None


def _measured(
    columns: dict[str, Column], roles: Roles, settings: PointSettings, reasons: dict[str, str]
) -> list[Field]:
    """The fields that hold measurements. Other numbers get their `reasons`."""
    numeric = {
        name: column
        for name, column in columns.items()
        if not roles.reserves(name) and column.kind() in ("number", "vector")
    }
    aside = measurements.set_aside(numeric, blanks=settings.missing == "auto")
    if settings.metric in ("auto", "haversine"):  # whole degrees are not small codes
        for name in geometry.position(numeric) or ():
            if settings.metric == "haversine" or "blank" not in aside.get(name, ""):
                aside.pop(name, None)
    if "id" in settings.columns:  # the role is off or elsewhere, so `id` is a field like any other
        aside.pop(Names(numeric).find("id") or "", None)
    reasons |= aside
    return [
        Field(name, column.width() if column.kind() == "vector" else None)
        for name, column in numeric.items()
        if name not in aside
    ]


def _space(
    fields: list[Field], table: PointTable, settings: PointSettings
) -> tuple[Metric, list[Field]]:
    """The metric, and the fields that it measures. Declared features are all kept."""
    if settings.metric == "haversine":
        return "haversine", _coordinates(fields)
    if settings.metric == "euclidean" or settings.scale in ("standard", "minmax"):
        return "euclidean" if settings.metric == "auto" else settings.metric, fields
    by_name, names = {field.name: field for field in fields}, Names(table.columns)
    columns = {name: table.columns[found] for name in by_name if (found := names.find(name))}
    found_as: dict[Metric, list[str] | None] = {
        "cosine": geometry.embedding(columns, table.bare),
        "haversine": geometry.position(columns) if settings.metric == "auto" else None,
    }
    for metric, chosen in found_as.items():
        if chosen and (len(chosen) == len(fields) or not settings.features):
            return metric, [by_name[name] for name in chosen]
    return "euclidean" if settings.metric == "auto" else settings.metric, fields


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


def _refuse_dates(name: str, reason: str) -> None:
    raise InvalidPoint(
        f"Row 0: this stream fades by time, but field {quoted(name)} is not used: {reason}. Create "
        f'the stream with "columns": {{"time": "{name[:60]}"}} to use it, or with '
        '"columns": {"time": null} to use arrival times.',
        row=0,
        field=name,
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
                    "numbers at the top level of each point, or name them in features as "
                    "outer.inner, and send a batch as a plain array.",
                    row=0,
                    field=name,
                )
        if all(column.kind() == "blank" for column in table.columns.values()):
            raise InvalidPoint("Row 0: the point has no values.", row=0)
