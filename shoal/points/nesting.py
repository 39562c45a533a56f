"""Fields inside objects, which go by dotted names such as position.lat."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from offline.places import find_coordinates
from shoal import limits
from shoal.errors import InvalidPoint, quoted
from shoal.points.json_rows import JsonColumn
from shoal.points.table import Names, PointTable

_SPARSE = [{"indices", "values"}, {"indices", "data"}, {"indexes", "values"}]


def nested_position(table: PointTable) -> list[str]:
    """The dotted names of the first latitude and longitude that are inside an object."""
    for path, inner in _objects(table):
        keys = list(_coordinates(inner) or inner)
        if pair := find_coordinates(keys):
            return [f"{path}.{keys[i]}" for i in pair]
    return []


def refuse_sparse(table: PointTable, nested: bool) -> None:
    """Indices and values are neither two vectors nor, with `nested`, a mere attribute."""
    vectors = {name for name, column in table.columns.items() if column.kind() == "vector"}
    for path, keys in [(None, vectors), *(_objects(table) if nested else ())]:
        if any(parts <= set(keys) for parts in _SPARSE):
            subject = f"field {quoted(path)}" if path else "the point"
            raise InvalidPoint(
                f"Row 0: {subject} is a sparse vector, of indices and values. Send it as a dense "
                "array.",
                row=0,
                field=path,
            )


def lifted(table: PointTable, wanted: Iterable[str]) -> PointTable:
    """The table with a column for each dotted name, taken out of the objects that held it."""
    columns, names = dict(table.columns), Names(table.columns)
    for name in wanted:
        outer, *path = name.split(".")
        if path and not names.find(name) and (parent := names.find(outer)):
            pairs = [_split(cell, path) for cell in columns[parent].values()]
            columns[name] = JsonColumn([value for value, _ in pairs])
            columns[parent] = JsonColumn([rest for _, rest in pairs])
    return replace(table, columns=columns)


def _split(cell: Any, path: list[str]) -> tuple[Any, Any]:
    """The value at a path, and the cell without it."""
    if not path:
        return cell, None
    if type(cell) is not dict:
        return None, cell
    if path[0] not in cell:
        return _coordinates(cell).get(path[0]), cell
    rest = dict(cell)
    value, inner = _split(rest.pop(path[0]), path[1:])
    return value, (rest if inner is None else rest | {path[0]: inner}) or None


def _coordinates(cell: dict[str, Any]) -> dict[str, Any]:
    """A GeoJSON Point's coordinates by name; nothing for any other object."""
    is_point = cell.get("type") == "Point" and type(cell.get("coordinates")) is list
    return dict(zip(("lon", "lat"), cell["coordinates"], strict=False)) if is_point else {}


def _objects(table: PointTable) -> Iterator[tuple[str, dict[str, Any]]]:
    """The objects in each column's first value, the outermost first."""
    level: list[tuple[str, Any]] = [
        (name, next(filter(None, column.values()), None))
        for name, column in table.columns.items()
        if column.kind() == "other"
    ]
    for _ in range(limits.NESTING):
        level = [(path, cell) for path, cell in level if type(cell) is dict]
        yield from level
        level = [(f"{path}.{key}", inner) for path, cell in level for key, inner in cell.items()]
