"""Messages as points, cut into requests by their content alone, and so the same way each time."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from service.cli.piping.ends import BATCH_BYTES, ROWS, Batch, Message
from shoal import limits
from shoal.errors import MalformedBody, ShoalError
from shoal.points import json_rows
from shoal.points.formats import geojson
from shoal.points.table import BARE

PART_BYTES = 2 * BATCH_BYTES  # so that most batches are one part
_NAMES = limits.DIMENSIONS + limits.ATTRIBUTES
_DEPTH = 100  # far past what a stream takes, and short of what the server cannot parse
_decode = msgspec.json.Decoder().decode


class Point(NamedTuple):
    message: Message
    row: Any
    item: int | None  # its place in a message that holds several


class Reject(NamedTuple):
    message: Message
    reason: str
    item: int | None = None


@dataclass
class Part:
    """One request. Its sequence is its last message's number, whatever is set aside later."""

    producer: str
    sequence: int = 0
    points: list[Point] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)

    def reject(self, reasons: dict[int, str]) -> None:
        """Set aside points, by their index."""
        if reasons:
            bad = {i: self.points[i] for i in reasons}
            self.rejects += [Reject(p.message, reasons[i], p.item) for i, p in bad.items()]
            self.points = [point for i, point in enumerate(self.points) if i not in reasons]

    def body(self) -> bytes:
        return msgspec.json.encode([point.row for point in self.points])


def parts_of(batch: Batch, key_field: str | None) -> Iterator[Part]:
    """A message is never divided, and one that passes a limit alone is a part by itself."""
    part, size, kind, names = Part(batch.producer), 0, None, set[str]()
    for message in batch.messages:
        try:
            points = _points(message, key_field)
        except MalformedBody as error:
            part.rejects.append(Reject(message, error.detail))
            points = []
        if not points:
            part.sequence = message.number
            continue
        own_kind, own_names = _kind(points[0].row), _new_names(points, names)
        if part.points and (
            own_kind != kind
            or len(part.points) + len(points) > ROWS
            or size + len(message.payload) > PART_BYTES
            or len(names) + len(own_names) > _NAMES
        ):
            yield part
            part, size, names = Part(batch.producer), 0, set()
            own_names = _new_names(points, names)
        part.points += points
        part.sequence, kind = message.number, own_kind
        size += len(message.payload)
        names |= own_names
    yield part


def fields_of(row: Any) -> dict[str, Any]:
    """A point's named values."""
    if type(row) is list:
        return {BARE: row}
    if geojson.is_feature(row):
        return row["properties"] if type(row.get("properties")) is dict else {}
    return row  # type: ignore[no-any-return]


def _new_names(points: list[Point], known: set[str]) -> set[str]:
    return {name for point in points for name in fields_of(point.row) if name not in known}


def _kind(row: Any) -> object:
    """A request's rows must all be of one kind."""
    return "feature" if geojson.is_feature(row) else type(row)


def _points(message: Message, key_field: str | None) -> list[Point]:
    rows = [row for value in _values(message.payload) for row in _rows_in(value)]
    if rows and (type(rows[0]) not in (list, dict) or len(set(map(_kind, rows))) > 1):
        raise MalformedBody("The message is not a point, or an array of points of one kind.")
    if key_field and message.key is not None:
        key = {key_field: message.key.decode(errors="backslashreplace")}
        rows = [
            row | {"properties": fields_of(row) | key}
            if geojson.is_feature(row)
            else fields_of(row) | key
            for row in rows
        ]
    if len(rows) == 1:
        return [Point(message, rows[0], None)]
    return [Point(message, row, item) for item, row in enumerate(rows)]


def _rows_in(value: Any) -> list[Any]:
    if type(value) in (int, float):
        return [{"value": value}]
    if (features := geojson.features_in(value)) is not None:
        return features
    return value if json_rows.is_batch(value) else [value]


def _values(payload: bytes) -> list[Any]:
    """The message's JSON, or that of each of its lines."""
    if len(payload) > limits.BODY_BYTES:
        raise MalformedBody(f"The message is over {limits.BODY_BYTES // limits.MIB} MiB.")
    payload = payload.removesuffix(b"\0")  # which firmware in C often sends with its string
    try:
        return [_parsed(payload)]
    except MalformedBody:
        if len(lines := [line for line in payload.splitlines() if line.strip()]) < 2:
            raise
        return [*map(_parsed, lines)]


def _parsed(payload: bytes) -> Any:
    try:
        value = _decode(payload)
    except (ValueError, RecursionError):
        value = _forgivingly(payload)
    if payload.count(b"[") + payload.count(b"{") > _DEPTH and _is_deep(value):
        raise MalformedBody(f"The JSON is nested too deeply; the limit is {limits.NESTING}.")
    return value


def _forgivingly(payload: bytes) -> Any:
    """Takes NaN as the server does. Infinity would be sent on as null, and filled in."""
    try:
        value = json_rows.parse(payload)
        json.dumps(value, allow_nan=False)
    except (ShoalError, RecursionError):
        raise MalformedBody("The message is not valid JSON.") from None
    except ValueError:
        raise MalformedBody("The message has an infinite number.") from None
    return value


def _is_deep(value: Any) -> bool:
    level = [value]
    for _ in range(_DEPTH):
        nested = (v.values() if type(v) is dict else v for v in level if type(v) in (list, dict))
        if not (level := [inner for values in nested for inner in values]):
            return False
    return True
