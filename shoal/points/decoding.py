"""A request's body as points, by its Content-Type."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import msgspec

from shoal.errors import MalformedBody, UnsupportedFormat, quoted
from shoal.points import json_rows
from shoal.points.formats import (
    arff_file,
    arrow_ipc,
    csv_file,
    expansion,
    geojson,
    gpx,
    media,
    ndjson,
    npy,
    parquet,
)
from shoal.points.formats.media import Hints
from shoal.points.table import PointTable

# `curl -d` sends the form type, and a browser's fetch sends text/plain.
JSON_TYPES = {"", media.JSON, "application/x-www-form-urlencoded", "text/plain"}
_BINARY_TYPES = (media.ARROW, media.FEATHER, media.PARQUET, media.NPY, media.XLSX)
FILE_TYPES = (media.NDJSON, media.CSV, *_BINARY_TYPES, media.GEOJSON, media.GPX, media.ARFF)
_UNNAMED = ("application/octet-stream", "application/xml", "text/xml")


class OnePoint(msgspec.Struct, frozen=True):
    """A point that came alone. It is read in one table with those that came with it."""

    row: Any


@lru_cache(maxsize=64)
def media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def is_slow(content_type: str) -> bool:
    """Whether even a small body of this type should be decoded off the event loop."""
    return media_type(content_type) not in JSON_TYPES


def decode(body: bytes, content_type: str) -> OnePoint | PointTable:
    kind, hints = media_type(content_type), Hints.of(content_type)
    points = _json(_text(body, hints)) if kind in JSON_TYPES else _file(body, kind, hints)
    if hints.dates and type(points) is PointTable:
        return replace(points, day_first=hints.dates == "day_first")
    return points


def as_table(points: OnePoint | PointTable) -> PointTable:
    return json_rows.table_of([points.row]) if isinstance(points, OnePoint) else points


def _text(body: bytes, hints: Hints) -> bytes:
    if (text := media.as_utf8(body, hints.charset)) is not body:
        expansion.check_bytes(len(text))
    return text


def _json(body: bytes) -> OnePoint | PointTable:
    try:
        value = json_rows.parse(body)
    except MalformedBody:
        if kind := media.by_magic(body) or media.by_markup(body):
            raise MalformedBody(f"The body is not JSON. Send Content-Type: {kind}.") from None
        raise
    if (features := geojson.features_in(value)) is not None:
        return geojson.table_of(features)
    if json_rows.is_batch(value):
        return json_rows.table_of(value)
    return OnePoint(value) if type(value) in (list, dict) else json_rows.table_of([value])


def _file(body: bytes, kind: str, hints: Hints) -> OnePoint | PointTable:
    if kind in _UNNAMED:
        kind = media.by_magic(body) or media.by_markup(body) or kind
    if (kind := media.ALIASES.get(kind, kind)) not in _BINARY_TYPES:
        body = _text(body, hints)
    match kind:
        case media.NDJSON:
            return _json(body) if media.is_json_batch(body) else ndjson.read(body)
        case media.CSV:
            return csv_file.read(body, hints)
        case media.ARROW | media.FEATHER:
            return arrow_ipc.read(body)
        case media.PARQUET:
            return parquet.read(body)
        case media.XLSX:
            from shoal.points.formats import workbook  # openpyxl is slow to import

            return workbook.read(body, hints)
        case media.GEOJSON:
            if (features := geojson.features_in(json_rows.parse(body))) is None:
                raise MalformedBody("GeoJSON points are a FeatureCollection or a Feature.")
            return geojson.table_of(features)
        case media.GPX:
            return gpx.read(body)
        case media.ARFF:
            return arff_file.read(body)
        case media.NPY:
            points = npy.read(body)
            return points if isinstance(points, PointTable) else OnePoint(points)
    raise UnsupportedFormat(
        f"Points cannot be sent as {quoted(kind)}. The types are {media.JSON}, "
        f"{', '.join(FILE_TYPES)}."
    )
