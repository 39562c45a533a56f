"""A stream's first request fixes its features, so a stray message must not lead it."""

import json
from typing import Any

from service.cli.piping.parts import Part, Point, fields_of
from service.cli.piping.storing import REFUSALS, reason_in
from shoal.client import Stream
from shoal.points.formats import media

ENOUGH = 100  # messages to judge by
PATIENCE_SECONDS = 3.0  # for that many, after the first
_TRIED_SHAPES = 10

_UNLIKE = "It came before the stream had features, and is unlike the messages that gave them."
_NO_FEATURES = "It has no measurements to be the stream's first features."


def arrange(stream: Stream, settings: dict[str, Any], batches: list[list[Part]]) -> None:
    """Have a point of the commonest usable shape sent first, and set aside what cannot wait."""
    shapes: dict[object, list[Point]] = {}
    for point in (point for parts in batches for part in parts for point in part.points):
        shapes.setdefault(_shape(point.row), []).append(point)
    flaws: dict[object, str] = {}
    for shape in sorted(shapes, key=lambda shape: -len(shapes[shape]))[:_TRIED_SHAPES]:
        if not (flaw := _flaw(stream, settings, shapes[shape][:ENOUGH])):
            break
        flaws[shape] = flaw
    else:
        shape = None

    def typical(part: Part) -> list[int]:
        return [i for i, point in enumerate(part.points) if _shape(point.row) == shape]

    batches.sort(key=lambda parts: -sum(len(typical(part)) for part in parts))
    for part in (part for parts in batches for part in parts):
        if found := typical(part):
            part.points.insert(0, part.points.pop(found[0]))
            if not _flaw(stream, settings, part.points):
                return
        # The parts of a batch go in order, so these cannot be sent after a typical one.
        own = enumerate(_shape(point.row) for point in part.points)
        part.reject({i: flaws.get(other, _UNLIKE) for i, other in own if other != shape})
        if found:
            return


def _shape(row: Any) -> object:
    """Its fields, with which of them are numbers and how long its vectors are."""
    return type(row), frozenset(
        (name, len(value) if type(value) is list else str(type(value) in (int, float)))
        for name, value in fields_of(row).items()
    )


def _flaw(stream: Stream, settings: dict[str, Any], points: list[Point]) -> str | None:
    """Why these points could not begin a stream that has models, if they could not."""
    try:
        preview = stream.connection.request(
            "POST",
            "/v1/preview",
            params={"settings": json.dumps(settings)},
            headers={"Content-Type": media.JSON},
            content=Part("", points=points).body(),
        )
    except REFUSALS as error:
        return reason_in(error.detail)
    if not preview["features"]:
        return _NO_FEATURES
    if preview["bad"] == preview["rows"]:
        return reason_in(preview["bad_rows"][0]["reason"])
    return None
