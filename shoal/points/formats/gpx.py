"""GPX: a row for each waypoint, route point and track point."""

from collections.abc import Iterator
from typing import Any

import gpxpy
from gpxpy.gpx import GPX, GPXException

from shoal.errors import MalformedBody
from shoal.points import json_rows
from shoal.points.formats.arrow_table import reading
from shoal.points.formats.media import BOM, text_of
from shoal.points.table import PointTable, check_size


def read(body: bytes) -> PointTable:
    check_size(body.count(b"<") // 10, 1)  # a point with its height and time takes six tags
    text = text_of(body.removeprefix(BOM)).lstrip()
    if "<!DOCTYPE" in text:
        raise MalformedBody("A GPX file has no DOCTYPE. Remove it.")
    with reading("GPX", GPXException):
        rows = [_row(point) | {"track": name} for name, point in _points(gpxpy.parse(text))]
    return json_rows.table_of(rows)


def _points(file: GPX) -> Iterator[tuple[str | None, Any]]:
    yield from ((None, point) for point in file.waypoints)
    yield from ((route.name, point) for route in file.routes for point in route.points)
    for track in file.tracks:
        yield from ((track.name, point) for segment in track.segments for point in segment.points)


def _row(point: Any) -> dict[str, Any]:
    return {
        "lat": point.latitude,
        "lon": point.longitude,
        "time": point.time and point.time.isoformat(),
        "ele": point.elevation,
        "name": point.name,
    }
