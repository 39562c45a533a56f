"""A stream's first request fixes its features, so a stray message must not lead it."""

import json
from functools import partial
from typing import Any, NamedTuple

from service.cli.piping.ends import ROWS
from service.cli.piping.parts import Part, Point, fields_of
from service.cli.piping.storing import REFUSALS, reason_in
from shoal.client import Stream
from shoal.points.formats import media

ENOUGH = 100  # messages to judge by
PATIENCE_SECONDS = 3.0  # for that many, after the first
_TRIED_SHAPES = 10

_UNLIKE = "It came before the stream had features, and is unlike the messages that gave them."
_NO_FEATURES = "It has no measurements to be the stream's first features."


class _Verdict(NamedTuple):
    features: set[str]  # the fields that a stream would take from some points
    flaw: str | None = None  # why they could not begin a stream that has models


def arrange(stream: Stream, settings: dict[str, Any], batches: list[list[Part]]) -> None:
    """Have a point of the commonest usable shape sent first, and set aside what cannot wait."""
    judge, shapes = partial(_judge, stream, settings), dict[object, list[Point]]()
    for point in (point for parts in batches for part in parts for point in part.points):
        shapes.setdefault(_shape(point.row), []).append(point)
    usual, wanted, flaws = None, set[str](), {}
    for shape in sorted(shapes, key=lambda shape: -len(shapes[shape]))[:_TRIED_SHAPES]:
        wanted, flaws[shape] = judge(shapes[shape])
        if wanted:
            usual = shape
            break

    def others(part: Part) -> dict[int, str]:
        own = enumerate(_shape(point.row) for point in part.points)
        return {i: flaws.get(shape) or _UNLIKE for i, shape in own if shape != usual}

    batches.sort(key=lambda parts: sum(len(others(part)) - len(part.points) for part in parts))
    for part in (part for parts in batches for part in parts):
        # The parts of a batch go in order, so these cannot wait until the stream has features.
        if len(unusual := others(part)) == len(part.points):
            part.reject(unusual)
            continue
        first = next(i for i in range(len(part.points)) if i not in unusual)
        part.points.insert(0, part.points.pop(first))
        # Other shapes may add features, as optional fields do, but may not displace the usual.
        if unusual and not wanted <= (found := judge(part.points).features):
            rows = {i: fields_of(part.points[i].row) for i in others(part)}
            part.reject({i: _UNLIKE for i in rows if not found or (found - wanted) & {*rows[i]}})
        return


def _shape(row: Any) -> object:
    """Its fields, with which of them are numbers and how long its vectors are."""
    return type(row), frozenset(
        (name, len(value) if type(value) is list else str(type(value) in (int, float)))
        for name, value in fields_of(row).items()
    )


def _judge(stream: Stream, settings: dict[str, Any], points: list[Point]) -> _Verdict:
    try:
        preview = stream.connection.request(
            "POST",
            "/v1/preview",
            params={"settings": json.dumps(settings)},
            headers={"Content-Type": media.JSON},
            content=Part("", points=points[:ROWS]).body(),
        )
    except REFUSALS as error:
        return _Verdict(set(), reason_in(error.detail))
    if preview["bad"] == preview["rows"]:
        return _Verdict(set(), reason_in(preview["bad_rows"][0]["reason"]))
    features = {column["name"] for column in preview["columns"] if column["role"] == "feature"}
    return _Verdict(features, None if features else _NO_FEATURES)
