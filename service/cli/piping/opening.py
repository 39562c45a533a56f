"""A stream's first request fixes its features, so a stray message must not lead it."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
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


class Opening:
    """Judges points by the server's preview of a stream with these settings."""

    def __init__(self, stream: Stream, settings: dict[str, Any]) -> None:
        self._connection, self._settings = stream.connection, json.dumps(settings)

    def arrange(self, batches: list[list[Part]]) -> None:
        """Have a point of the commonest usable shape sent first, and set aside what cannot wait."""
        points = (point for parts in batches for part in parts for point in part.points)
        usual, flaws = None, {}
        for shape, alike in _commonest(points):
            features, flaws[shape] = self._judge(alike)
            if features:
                usual = shape
                break

        def count(part: Part) -> int:
            return sum(_shape(point.row) == usual for point in part.points)

        batches.sort(key=lambda parts: -sum(map(count, parts)))
        for part in (part for parts in batches for part in parts):
            if count(part):
                self._lead(part, usual)
                return
            # The parts of a batch go in order, so this cannot wait until the stream has features.
            own = (flaws.get(_shape(point.row)) or _UNLIKE for point in part.points)
            part.reject(dict(enumerate(own)))

    def forms(self, part: Part) -> Iterator[Part]:
        """Each form in which a part may have been sent, if it was a stream's first."""
        for shape, _ in _commonest(part.points):
            self._lead(form := replace(part, points=part.points[:], rejects=part.rejects[:]), shape)
            yield form

    def _lead(self, part: Part, usual: object) -> None:
        """Other shapes may add features, as optional fields do, but may not displace the usual."""
        first = next(i for i, point in enumerate(part.points) if _shape(point.row) == usual)
        part.points.insert(0, part.points.pop(first))
        others = {i: p.row for i, p in enumerate(part.points) if _shape(p.row) != usual}
        if others:
            wanted = self._judge([p for i, p in enumerate(part.points) if i not in others]).features
            if not wanted <= (found := self._judge(part.points).features):
                intruding = [i for i in others if (found - wanted) & fields_of(others[i]).keys()]
                part.reject(dict.fromkeys(intruding or others, _UNLIKE))

    def _judge(self, points: list[Point]) -> _Verdict:
        try:
            preview = self._connection.request(
                "POST",
                "/v1/preview",
                params={"settings": self._settings},
                headers={"Content-Type": media.JSON},
                content=Part("", points=points[:ROWS]).body(),
            )
        except REFUSALS as error:
            return _Verdict(set(), reason_in(error.detail))
        if preview["bad"] == preview["rows"]:
            return _Verdict(set(), reason_in(preview["bad_rows"][0]["reason"]))
        features = {column["name"] for column in preview["columns"] if column["role"] == "feature"}
        return _Verdict(features, None if features else _NO_FEATURES)


def _commonest(points: Iterable[Point]) -> list[tuple[object, list[Point]]]:
    shapes: dict[object, list[Point]] = {}
    for point in points:
        shapes.setdefault(_shape(point.row), []).append(point)
    return sorted(shapes.items(), key=lambda item: -len(item[1]))[:_TRIED_SHAPES]


def _shape(row: Any) -> object:
    """Its fields, with which of them are numbers and how long its vectors are."""
    return type(row), frozenset(
        (name, len(value) if type(value) is list else str(type(value) in (int, float)))
        for name, value in fields_of(row).items()
    )
