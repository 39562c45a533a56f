"""What happened to a stream's clusters, by polling or as server-sent events."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import StreamingResponse

from service.api import schemas
from service.api.context import Services, ServicesArg, StreamArg, encode, reply
from service.stores.base import Ref, StreamGone
from service.streams.fold.state import Event, StreamState
from service.streams.live import LiveStream
from shoal import limits
from shoal.errors import Gone, Overloaded, StoreUnavailable, StreamNotFound

router = APIRouter(prefix="/v1/streams/{name}", tags=["clusters"])

_FEED = "text/event-stream"
_CURSOR = r"^([0-9]{1,18}|latest)$"
_POLL_SECONDS = 0.25
_KEEP_ALIVE_SECONDS = 15


@router.get(
    "/events",
    response_model=schemas.Events,
    responses={200: {"content": {_FEED: {"schema": {"type": "string"}}}}},
)
async def get_events(
    request: Request,
    services: ServicesArg,
    stream: StreamArg,
    after: Annotated[
        str | None,
        Query(
            pattern=_CURSOR, description="An event's n, or `latest`. Omitted: all that are kept."
        ),
    ] = None,
    last_event_id: Annotated[
        str | None, Header(pattern=_CURSOR, description="Resumes a feed, in place of `after`.")
    ] = None,
) -> Response:
    """Births, merges, splits and deaths. `Accept: text/event-stream` follows them live."""
    events, latest = await _events(stream, last_event_id or after, refresh=True)
    if _FEED not in request.headers.get("accept", ""):
        return reply({"events": events, "latest": latest})
    if services.event_feeds >= limits.EVENT_FEEDS:
        raise Overloaded(f"This server is sending its limit of {limits.EVENT_FEEDS} event feeds.")
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    feed = _feed(services, stream.ref, events, latest)
    return StreamingResponse(feed, headers=headers, media_type=_FEED)


async def _events(stream: LiveStream, after: str | None, refresh: bool) -> tuple[list[Event], int]:
    """The events after a cursor, and the newest event's n."""

    def since(state: StreamState) -> tuple[list[Event], int]:
        kept = state.facts.events
        latest = kept[-1].n if kept else 0
        dropped = latest - len(kept)
        cursor = dropped if after is None else latest if after == "latest" else int(after)
        if cursor < dropped:
            raise Gone(
                f"Only the events after {dropped} are still kept. Read /clusters again, and "
                "follow on with after=latest."
            )
        if cursor > latest:
            raise Gone(
                f"The newest event is {latest}, so {cursor} is of a stream that has since been "
                "deleted or rewound. Read /clusters again, and follow on with after=latest."
            )
        return kept[cursor - dropped :], latest

    return await stream.view(since, refresh)


async def _feed(
    services: Services, ref: Ref, events: list[Event], latest: int
) -> AsyncIterator[bytes]:
    """Ends when the stream is deleted, the server stops, or the client falls too far behind."""
    services.event_feeds += 1
    try:
        # An id with no data moves the client's cursor, so that a reconnection misses nothing.
        yield b"retry: 1000\nid: %d\n\n" % (latest - len(events))
        spoke = time.monotonic()
        while not services.stopping.is_set():
            if events or time.monotonic() - spoke > _KEEP_ALIVE_SECONDS:
                yield (
                    b"".join(b"id: %d\ndata: %b\n\n" % (e.n, encode(e)) for e in events) or b":\n\n"
                )
                events, spoke = [], time.monotonic()
            await asyncio.sleep(_POLL_SECONDS)
            with suppress(StoreUnavailable):
                if (stream := await services.streams.get(ref.name)).ref != ref:
                    return
                events, latest = await _events(stream, str(latest), stream.refresh_due())
    except (StreamNotFound, StreamGone, Gone):
        return
    finally:
        services.event_feeds -= 1
