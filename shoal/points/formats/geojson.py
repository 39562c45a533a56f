"""GeoJSON points (RFC 7946), as rows of `lat`, `lon` and the features' properties."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, Literal

import msgspec

from shoal.errors import MalformedBody
from shoal.points import json_rows
from shoal.points.table import Fault, PointTable, refusal

_AXES = ("lon", "lat", "ele")


class _Point(msgspec.Struct):
    type: Literal["Point"]
    coordinates: Annotated[list[float], msgspec.Meta(min_length=2)]


class _Feature(msgspec.Struct):
    geometry: _Point
    properties: dict[str, Any] | None = None
    id: int | float | str | None = None


def is_feature(value: Any) -> bool:
    return type(value) is dict and value.get("type") == "Feature" and "geometry" in value


def features_in(value: Any) -> list[Any] | None:
    """The features of a collection, of an array of them, or a lone one."""
    if type(value) is list:
        return value if value and is_feature(value[0]) else None
    if type(value) is dict and value.get("type") == "FeatureCollection":
        if type(features := value.get("features")) is not list:
            raise MalformedBody('A FeatureCollection needs an array of "features".')
        return features
    return [value] if is_feature(value) else None


def table_of(features: list[Any], line_of: Callable[[int], int] | None = None) -> PointTable:
    rows: list[dict[str, Any]] = []
    faults = {}
    for number, feature in enumerate(features):
        try:
            rows.append(_row(msgspec.convert(feature, _Feature)))
        except msgspec.ValidationError as error:
            rows.append({})
            faults[number] = Fault(None, f"is not a GeoJSON feature with a Point ({error!s:.100})")
    if rows and len(faults) == len(rows):
        raise refusal(0, faults[0], line_of)
    return replace(json_rows.table_of(rows, line_of), faults=faults)


def _row(feature: _Feature) -> dict[str, Any]:
    row: dict[str, Any] = dict(zip(_AXES, feature.geometry.coordinates, strict=False))
    row = {"lat": row["lat"]} | row | ({} if feature.id is None else {"id": feature.id})
    for name, value in (feature.properties or {}).items():
        row[f"properties.{name}" if name in row else name] = value
    return row
