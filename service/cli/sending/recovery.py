"""Whether the part that was in flight got stored, once the server may have forgotten its key."""

import time
from typing import Any

import numpy as np
import pyarrow as pa

from service.cli.output import Failure
from service.cli.sending.journal import InFlight, Progress
from service.cli.sending.parts import Part
from shoal import limits
from shoal.client import Stream
from shoal.errors import Gone
from shoal.points.decoding import decode
from shoal.points.formats import arrow_table, media
from shoal.points.table import Column, Names, PointTable

_CLOCK_MARGIN_SECONDS = 3600


def stored_points(
    stream: Stream, part: Part, progress: Progress, flight: InFlight, seen: int
) -> int | None:
    """How many of the part's points are in the stream. None: it is safe to send it again."""
    grown = seen - progress.seen
    is_young = time.time() - flight.since < limits.IDEMPOTENCY_SECONDS - _CLOCK_MARGIN_SECONDS
    # Every later key came with a point of its own.
    if not grown or (is_young and grown < limits.IDEMPOTENCY_KEYS):
        return None
    count = min(grown, part.rows)
    matches = _matches(stream, part, progress.seen, count)
    if matches == count:
        return count
    if matches == 0 and grown <= part.rows:
        return None
    raise Failure(
        f"The server may have forgotten whether it stored rows {progress.rows:,} to "
        f"{progress.rows + part.rows - 1:,}, and other points have come since. If it did, they are "
        f"from seq {progress.seen} on: look with `shoal export`, then add --last-part stored or "
        "--last-part lost."
    )


def _matches(stream: Stream, part: Part, first: int, count: int) -> int | None:
    """How many of the stream's points from `first` have the features of some row of the part."""
    request: dict[str, Any] = {
        "params": {"from": first, "to": first + count},
        "headers": {"Accept": media.ARROW},
    }
    features = stream.describe()["features"]
    try:
        with stream.connection.open("GET", f"{stream.path}/points", **request) as response:
            stored = arrow_table.table_of(pa.ipc.open_stream(response.read()).read_all())
    except Gone:
        return None
    own = decode(part.body, part.media_type)
    if not features or not isinstance(own, PointTable):
        return None
    theirs, ours = _rows(stored, features), _rows(own, features)
    if theirs is None or ours is None:
        return None
    return sum(map(set(ours).__contains__, theirs))


def _rows(table: PointTable, features: list[str]) -> list[bytes] | None:
    """The bytes of each row's features, if the table has them all."""
    spread: dict[str, Any] = {}
    for name, column in table.columns.items():
        spread |= _spread(name, column, features if table.bare else None)
    found = list(map(Names(spread).find, features))
    if None in found:
        return None
    matrix = np.column_stack([spread[name] for name in found if name])
    return [row.tobytes() for row in np.nan_to_num(matrix)]


def _spread(name: str, column: Column, by_position: list[str] | None) -> dict[str, Any]:
    if column.kind() != "vector":
        return {name: column.numbers(None)[0][:, 0]} if column.kind() == "number" else {}
    values = column.numbers(column.width())[0].T
    names = by_position or [f"{name}{i}" for i in range(len(values))]
    return dict(zip(names, values, strict=False))
