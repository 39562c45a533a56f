"""A request's body as points, by its Content-Type."""

from typing import Any, NamedTuple

from service.errors import UnsupportedFormat, quoted
from service.points import json_rows
from service.points.table import Table

# `curl -d` sends the form type, and a browser's fetch sends text/plain.
JSON_TYPES = {"", "application/json", "application/x-www-form-urlencoded", "text/plain"}
FILE_TYPES: tuple[str, ...] = ()


class OnePoint(NamedTuple):
    """A point that came alone, as JSON. It is read in one table with those that came with it."""

    row: Any


def media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def is_slow(content_type: str) -> bool:
    """Whether even a small body of this type should be decoded off the event loop."""
    return media_type(content_type) not in JSON_TYPES


def decode(body: bytes, content_type: str) -> OnePoint | Table:
    if media_type(content_type) not in JSON_TYPES:
        raise UnsupportedFormat(f"Points cannot be sent as {quoted(content_type)}.")
    value = json_rows.parse(body)
    if json_rows.is_batch(value):
        return json_rows.table_of(value)
    return OnePoint(value) if type(value) in (list, dict) else json_rows.table_of([value])
