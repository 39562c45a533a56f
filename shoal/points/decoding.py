"""A request's body as points, by its Content-Type."""

from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from shoal.errors import MalformedBody, UnsupportedFormat, quoted
from shoal.points import json_rows
from shoal.points.formats import arrow_ipc, csv_file, media, ndjson, npy, parquet
from shoal.points.formats.media import Hints
from shoal.points.table import PointTable

# `curl -d` sends the form type, and a browser's fetch sends text/plain.
JSON_TYPES = {"", media.JSON, "application/x-www-form-urlencoded", "text/plain"}
FILE_TYPES = (media.NDJSON, media.CSV, media.ARROW, media.FEATHER, media.PARQUET, media.NPY)


class OnePoint(NamedTuple):
    """A point that came alone. It is read in one table with those that came with it."""

    row: Any


@lru_cache(maxsize=64)
def media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def is_slow(content_type: str) -> bool:
    """Whether even a small body of this type should be decoded off the event loop."""
    return media_type(content_type) not in JSON_TYPES


def decode(body: bytes, content_type: str) -> OnePoint | PointTable:
    kind = media_type(content_type)
    points = _json(body) if kind in JSON_TYPES else _file(body, kind, Hints.of(content_type))
    if (
        ";" in content_type
        and type(points) is PointTable
        and (order := Hints.of(content_type).dates)
    ):
        return replace(points, day_first=order == "day_first")
    return points


def _json(body: bytes) -> OnePoint | PointTable:
    try:
        value = json_rows.parse(body)
    except MalformedBody:
        if kind := media.by_magic(body):
            raise MalformedBody(f"The body is not JSON. Send Content-Type: {kind}.") from None
        raise
    if json_rows.is_batch(value):
        return json_rows.table_of(value)
    return OnePoint(value) if type(value) in (list, dict) else json_rows.table_of([value])


def _file(body: bytes, kind: str, hints: Hints) -> OnePoint | PointTable:
    if kind == "application/octet-stream":
        kind = media.by_magic(body) or kind
    match media.ALIASES.get(kind, kind):
        case media.NDJSON:
            return _json(body) if media.is_json_batch(body) else ndjson.read(body)
        case media.CSV:
            return csv_file.read(body, hints)
        case media.ARROW | media.FEATHER:
            return arrow_ipc.read(body)
        case media.PARQUET:
            return parquet.read(body)
        case media.NPY:
            points = npy.read(body)
            return points if isinstance(points, PointTable) else OnePoint(points)
    raise UnsupportedFormat(
        f"Points cannot be sent as {quoted(kind)}. The types are {media.JSON}, "
        f"{', '.join(FILE_TYPES)}."
    )
