"""Sending points: to be learnt, or only to be labelled."""

import asyncio
import hashlib
from collections.abc import Sequence
from itertools import islice
from operator import itemgetter
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, Query, Request, Response
from starlette.requests import ClientDisconnect

from service.api import schemas
from service.api.access import Headers
from service.api.context import ServicesArg, StreamName, StreamOrFleetArg, encode, reach_of, reply
from service.models import outputs
from service.settings import StreamSettings
from service.stores.base import PRODUCER
from service.streams import creation
from service.streams.fleet import routing
from service.streams.live import INLINE_BYTES
from service.streams.reach import Reach
from service.streams.read.prediction import predict
from service.streams.registry import Streams
from service.streams.write.admission import Skipped, Submission
from service.threads import in_thread
from shoal import limits
from shoal.errors import InvalidRequest, IsFleet
from shoal.points import json_rows
from shoal.points.decoding import FILE_TYPES, OnePoint, as_table, decode, is_slow
from shoal.points.explanation import Preview
from shoal.points.settings import parse
from shoal.points.table import PointTable, refusal

router = APIRouter(prefix="/v1", tags=["points"])

BadRows = Annotated[
    Literal["error", "skip"],
    Query(description="Refuse the whole request, or learn the other rows and list these."),
]
NewSettings = Annotated[str, Query(description="A new stream's settings, as JSON.")]

_LABELS = [output.name for output in outputs()]
_FIRST = itemgetter(0)
_MARKS = {b"idempotency-key", b"shoal-producer", b"shoal-sequence"}
_POINT = {"anyOf": [{"type": "array", "items": {"type": ["number", "null"]}}, {"type": "object"}]}
_BODY = {
    "requestBody": {
        "required": True,
        "description": "One point or a batch, perhaps gzipped.",
        "content": {
            "application/json": {
                "schema": {"anyOf": [_POINT, {"type": "array", "items": _POINT}]},
            },
            **{name: {"schema": {"type": "string", "format": "binary"}} for name in FILE_TYPES},
        },
    }
}


async def learn(
    streams: Streams,
    name: str,
    body: bytes,
    headers: Headers,
    reach: Reach,
    labels: bool = True,
    skip_bad_rows: bool = False,
) -> bytes:
    """Store and learn a body's points, and give the answer as JSON."""
    points = await _decode(body, headers)
    submission = Submission(points, len(body), labels=labels, skip_bad_rows=skip_bad_rows)
    if not _MARKS.isdisjoint(headers):
        submission.key, submission.sequence = _mark(headers)
        large = len(body) > INLINE_BYTES
        submission.digest = await asyncio.to_thread(_digest, body) if large else _digest(body)
    try:
        accepted = await streams.ingest(name, submission)
    except IsFleet:
        accepted = None
    accepted = accepted or await routing.ingest(streams, name, submission, reach)
    answer = _places(points, *accepted.members) if accepted.members else {"seq": accepted.seq}
    if accepted.filled:
        answer["filled"] = accepted.filled
    if accepted.duplicate or not labels:
        answer |= {"count": accepted.points} | ({"duplicate": True} if accepted.duplicate else {})
        return encode(answer | _skipped(points, accepted.skipped))
    answer.update(_labelled(points, accepted.points, accepted.labels, accepted.skipped))
    return encode(answer)


@router.post("/streams/{name}/points", response_model=schemas.Learnt, openapi_extra=_BODY)
async def add_points(
    name: StreamName,
    request: Request,
    services: ServicesArg,
    labels: Annotated[bool, Query(description="False leaves the labels out.")] = True,
    bad_rows: BadRows = "error",
    idempotency_key: Annotated[
        str | None, Header(description="Makes a retry safe: a repeated key stores nothing.")
    ] = None,
    shoal_producer: Annotated[
        str | None, Header(description="In place of a key: a sender's name, which never expires.")
    ] = None,
    shoal_sequence: Annotated[
        str | None, Header(description="A whole number, greater for each of a producer's requests.")
    ] = None,
) -> Response:
    """Store points, learn them and label them. The first creates the stream.

    The answer comes once the points are durable. A request is all or nothing. A stream with `by`
    sends each point to one of its members.
    """
    body, headers = await request.body(), dict(request.headers.raw)
    reach, skip = reach_of(request.scope), bad_rows == "skip"
    return reply(await learn(services.streams, name, body, headers, reach, labels, skip))


@router.post(
    "/streams/{name}/upload", response_model=schemas.Learnt, status_code=201, openapi_extra=_BODY
)
async def upload_points(
    name: StreamName,
    request: Request,
    services: ServicesArg,
    settings: NewSettings = "{}",
    bad_rows: BadRows = "error",
) -> Response:
    """Create a stream with its first points. It appears with them or not at all."""
    body, chosen = await request.body(), _settings(settings)
    points = await _decode(body, dict(request.headers.raw))
    submission = Submission(points, len(body), labels=False, skip_bad_rows=bad_rows == "skip")
    reach = reach_of(request.scope)
    async with creation.uploaded(services.streams, name, chosen, submission, reach) as accepted:
        if await request.is_disconnected():  # the sender has given up, and may try again
            raise ClientDisconnect
    answer = {"seq": accepted.seq, "count": accepted.points, "filled": accepted.filled}
    return reply(answer | _skipped(points, accepted.skipped), 201)


@router.post("/streams/{name}/predict", response_model=schemas.Labels, openapi_extra=_BODY)
async def predict_points(
    request: Request, services: ServicesArg, stream: StreamOrFleetArg
) -> Response:
    """Label points without storing or learning them."""
    points = await _decode(body := await request.body(), dict(request.headers.raw))
    if not stream.by:
        return reply(_labelled(points, *await predict(stream, points)))
    submission, reach = Submission(points, len(body)), reach_of(request.scope)
    found = await routing.predict(services.streams, stream, submission, reach)
    assert found.members
    places = _places(points, *found.members)
    places.pop("seq", None)
    return reply(places | _labelled(points, found.points, found.labels, found.skipped))


@router.post("/preview", response_model=schemas.Preview, openapi_extra=_BODY)
async def preview_points(request: Request, settings: NewSettings = "{}") -> Response:
    """Say what a new stream would make of points, and why. Nothing is stored."""
    preview = Preview(chosen := _settings(settings), chosen.by)
    points = await _decode(await request.body(), dict(request.headers.raw))
    await asyncio.to_thread(preview.add, as_table(points))
    return reply(preview.result())


def _settings(text: str) -> StreamSettings:
    return parse(StreamSettings, json_rows.parse(text.encode()))


async def _decode(body: bytes, headers: Headers) -> OnePoint | PointTable:
    content_type = headers.get(b"content-type", b"").decode("latin-1")
    if len(body) > INLINE_BYTES or is_slow(content_type):
        return await in_thread(len(body), decode, body, content_type)
    return decode(body, content_type)


def _mark(headers: Headers) -> tuple[str, int]:
    """The key of a request's receipt, and its sequence if it is a producer's."""
    key, producer = headers.get(b"idempotency-key"), headers.get(b"shoal-producer")
    sequence = headers.get(b"shoal-sequence")
    if (producer is None) != (sequence is None) or (key is None) == (producer is None):
        raise InvalidRequest("Send an Idempotency-Key, or else Shoal-Producer and Shoal-Sequence.")
    if not 0 < len(name := (key or producer or b"").decode("latin-1")) <= limits.NAME_LENGTH:
        raise InvalidRequest(
            f"An Idempotency-Key or a Shoal-Producer has 1 to {limits.NAME_LENGTH} characters."
        )
    if sequence is None:
        return name, -1
    if not (sequence.isdigit() and len(sequence) <= 16 and int(sequence) <= 2**53):
        raise InvalidRequest("Shoal-Sequence is a whole number from 0 to 2^53.")
    return PRODUCER + name, int(sequence)


def _digest(body: bytes) -> str:
    return hashlib.sha256(body).hexdigest()[:24]


def _places(points: OnePoint | PointTable, names: list[str], seqs: list[int]) -> dict[str, Any]:
    """Where a fleet has put each point."""
    if type(points) is OnePoint and names:
        return {"stream": names[0], "seq": seqs[0]}
    return {"stream": names, "seq": seqs} if names else {}


def _labelled(
    points: OnePoint | PointTable,
    count: int,
    columns: Sequence[list[Any]] | None,
    skipped: Skipped | None,
) -> dict[str, Any]:
    if type(points) is OnePoint and count:
        if columns is None:
            return dict.fromkeys(_LABELS)
        return dict(zip(_LABELS, map(_FIRST, columns)))  # noqa: B905 (`strict` doubles its cost)
    absent: list[Any] = [None if count else []] * len(_LABELS)
    labels = dict(zip(_LABELS, columns or absent, strict=True))
    return {"count": count, **labels, **_skipped(points, skipped)}


def _skipped(points: OnePoint | PointTable, skipped: Skipped | None) -> dict[str, Any]:
    if not skipped:
        return {}
    line_of = points.line_of if isinstance(points, PointTable) else None
    reasons = [refusal(*item, line_of).detail for item in islice(skipped.items(), 10)]
    return {"skipped": list(skipped), "reasons": reasons}
