"""What routes are given, and how they answer."""

import asyncio
import math
from collections.abc import AsyncIterator, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

import msgspec
from fastapi import Depends, Path, Request, Response
from fastapi.responses import StreamingResponse
from starlette.types import Scope

from service.api.bodies import Load
from service.export import Columns, json_rows_of
from service.jobs.runner import Jobs
from service.keys import ROOT, Key, Keys
from service.settings import NAME_PATTERN
from service.stores.base import Store
from service.streams.erasure.eraser import Eraser
from service.streams.live import LiveStream
from service.streams.reach import Reach
from service.streams.registry import Streams
from shoal.errors import IsFleet

_PIECE_VALUES = 100_000

encode = msgspec.json.Encoder(enc_hook=lambda array: array.tolist()).encode


@dataclass
class Services:
    store: Store
    streams: Streams
    jobs: Jobs
    key: str | None  # the server's own
    keys: Keys
    eraser: Eraser
    stopping: asyncio.Event = field(default_factory=asyncio.Event)
    load: Load = field(default_factory=Load)
    event_feeds: int = 0


async def _services(request: Request) -> Services:
    services: Services = request.scope["state"]["services"]
    return services


async def _key(request: Request) -> Key:
    key: Key = request.scope.get("key", ROOT)
    return key


KeyArg = Annotated[Key, Depends(_key)]
ServicesArg = Annotated[Services, Depends(_services)]
StreamName = Annotated[
    str,
    Path(pattern=NAME_PATTERN, description="Up to 128 letters, digits and _ . : @ -"),
]


def reach_of(scope: Scope) -> Reach:
    """The streams that a request may touch. Whatever goes beyond the path's stream asks here."""
    key: Key = scope.get("key", ROOT)
    return key.reach


async def _reach(request: Request) -> Reach:
    return reach_of(request.scope)


async def _stream_or_fleet(name: StreamName, services: ServicesArg) -> LiveStream:
    return await services.streams.get(name)


async def _stream(name: StreamName, services: ServicesArg) -> LiveStream:
    if (stream := await services.streams.get(name)).by:
        raise IsFleet(name)
    return stream


ReachArg = Annotated[Reach, Depends(_reach)]
StreamArg = Annotated[LiveStream, Depends(_stream)]
StreamOrFleetArg = Annotated[LiveStream, Depends(_stream_or_fleet)]


def reply(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """JSON, from a value or from bytes that are JSON already."""
    body = content if isinstance(content, bytes) else encode(content)
    return Response(body, status, headers, "application/json")


async def reply_with_rows(about: dict[str, Any], name: str, columns: Columns) -> Response:
    """JSON with a list of rows under `name`. A long one is encoded piece by piece as it is sent."""
    count = len(next(iter(columns.values()), ()))
    width = sum(math.prod(getattr(column, "shape", ())[1:]) for column in columns.values())
    step = 1 + _PIECE_VALUES // (1 + width)

    def rows(start: int) -> list[dict[str, Any]]:
        return json_rows_of({key: column[start : start + step] for key, column in columns.items()})

    if count <= step:
        return reply(await asyncio.to_thread(lambda: encode(about | {name: rows(0)})))

    def pieces() -> Iterator[bytes]:
        yield encode(about | {name: []}).removesuffix(b"]}")
        for start in range(0, count, step):
            yield b"," * bool(start) + encode(rows(start))[1:-1]
        yield b"]}"

    return StreamingResponse(pieces(), media_type="application/json")


async def download(parts: AsyncIterator[bytes], media_type: str, filename: str) -> Response:
    """A file, whose first part is made at once so that most errors are still proper answers."""
    first = await anext(parts)

    async def whole() -> AsyncIterator[bytes]:
        yield first
        async for part in parts:
            yield part

    disposition = {"Content-Disposition": f'attachment; filename="{filename}"'}
    return StreamingResponse(whole(), headers=disposition, media_type=media_type)
