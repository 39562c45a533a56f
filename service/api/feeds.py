"""Numbered records of a stream after a cursor, by polling or as server-sent events."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

from fastapi import Depends, Header, Query, Request, Response
from fastapi.responses import StreamingResponse

from service.api.context import Services, StreamOrFleetArg, encode
from service.stores.base import Ref, StreamGone
from service.streams.live import LiveStream
from shoal import limits
from shoal.errors import Gone, Overloaded, StoreUnavailable, StreamNotFound

_FEED = "text/event-stream"
_CURSOR = r"^([0-9]{1,18}|latest)$"
_REMEDY = "Read the stream's state again, and follow on with after=latest."
_POLL_SECONDS = 0.25
_KEEP_ALIVE_SECONDS = 15

RESPONSES: dict[int | str, Any] = {200: {"content": {_FEED: {"schema": {"type": "string"}}}}}
After = Annotated[
    str | None,
    Query(
        pattern=_CURSOR,
        description="An n, a fleet's cursor, or `latest`. Omitted: all that are kept.",
    ),
]
LastEventId = Annotated[
    str | None, Header(pattern=_CURSOR, description="Resumes a feed, in place of `after`.")
]


async def _same_stream(
    stream: StreamOrFleetArg,
    incarnation: Annotated[
        str | None,
        Query(
            max_length=64,
            description="The Shoal-Incarnation header of the answer that gave `after`.",
        ),
    ] = None,
) -> LiveStream:
    if incarnation not in (None, stream.ref.incarnation):
        raise Gone(
            f"The cursor is of an earlier stream of this name, which has been deleted. {_REMEDY}"
        )
    return stream


FeedStream = Annotated[LiveStream, Depends(_same_stream)]


def headers_of(ref: Ref) -> dict[str, str]:
    return {"Shoal-Incarnation": ref.incarnation}


class Page(NamedTuple):
    """The records after the cursor `after`, and the cursor to go on from."""

    after: int
    records: list[dict[str, Any]]
    latest: int
    more: bool = False  # a fleet's page may stop short of the newest
    missed: int = 0  # a fleet's records that their members no longer keep


Reader = Callable[[LiveStream, str | None], Awaitable[Page]]


def cursor_of(after: str | None, dropped: int, latest: int, newest: int, noun: str) -> int:
    """The n that `after` stands for, if the records after it are still kept."""
    cursor = dropped if after is None else latest if after == "latest" else int(after)
    if cursor < dropped:
        raise Gone(f"Only the {noun}s after {dropped} are still kept. {_REMEDY}")
    if cursor > newest:
        raise Gone(
            f"The newest {noun} is {newest}, so {cursor} is of a stream that has since been "
            f"deleted or rewound. {_REMEDY}"
        )
    return cursor


def wanted(request: Request) -> bool:
    return _FEED in request.headers.get("accept", "")


def follow(services: Services, ref: Ref, page: Page, read: Reader) -> Response:
    """Send a page, and then whatever `read` gives after it."""
    if services.event_feeds >= limits.EVENT_FEEDS:
        raise Overloaded(f"This server is sending its limit of {limits.EVENT_FEEDS} event feeds.")
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no", **headers_of(ref)}
    return StreamingResponse(_feed(services, ref, page, read), headers=headers, media_type=_FEED)


async def _feed(services: Services, ref: Ref, page: Page, read: Reader) -> AsyncIterator[bytes]:
    """Ends when the stream is deleted, the server stops, or the client falls too far behind."""
    services.event_feeds += 1
    try:
        # An id with no data moves the client's cursor, so that a reconnection misses nothing.
        yield b"retry: 1000\nid: %d\n\n" % page.after
        spoke = time.monotonic()
        while not services.stopping.is_set():
            if page.records or time.monotonic() - spoke > _KEEP_ALIVE_SECONDS:
                parts = [
                    (r.get("cursor") or min(r["n"], page.latest), encode(r)) for r in page.records
                ]
                yield b"".join(b"id: %d\ndata: %b\n\n" % part for part in parts) or b":\n\n"
                page, spoke = page._replace(records=[]), time.monotonic()
            else:
                yield b""  # sends nothing, but lets the gate end the feed of a revoked key
            await asyncio.sleep(0 if page.more else _POLL_SECONDS)
            page = page._replace(more=False)
            with suppress(StoreUnavailable, Overloaded):
                if (stream := await services.streams.get(ref.name)).ref != ref:
                    return
                if (page := await read(stream, str(page.latest))).missed:
                    return
    except (StreamNotFound, StreamGone, Gone):
        return
    finally:
        services.event_feeds -= 1
