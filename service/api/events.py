"""What happened to a stream's clusters, by polling or as server-sent events."""

import asyncio
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from service.api import feeds, fleet_feeds, schemas
from service.api.context import ServicesArg, encode, reply
from service.streams.fold.state import Event, StreamState
from service.streams.live import LiveStream
from service.streams.read.members import Labeller
from service.streams.read.reasons import typical

router = APIRouter(prefix="/v1/streams/{name}", tags=["clusters"])


@router.get("/events", response_model=schemas.Events, responses=feeds.RESPONSES)
async def get_events(
    request: Request,
    services: ServicesArg,
    stream: feeds.FeedStream,
    after: feeds.After = None,
    describe: Annotated[bool, Query(description="Adds each cluster's typical member.")] = False,
    last_event_id: feeds.LastEventId = None,
) -> Response:
    """Births, merges, splits and deaths. `Accept: text/event-stream` follows them live."""
    if stream.by:
        of_member = partial(_events, describe=describe, refresh=False)
        return await fleet_feeds.answer(
            request, services, stream, "events", last_event_id or after, of_member
        )
    page = await _events(stream, last_event_id or after, describe, refresh=True)
    if not feeds.wanted(request):
        return reply(
            await asyncio.to_thread(encode, {"events": page.records, "latest": page.latest}),
            headers=feeds.headers_of(stream.ref),
        )

    async def read(stream: LiveStream, after: str | None) -> feeds.Page:
        return await _events(stream, after, describe, stream.refresh_due())

    return feeds.follow(services, stream.ref, page, read)


async def _events(
    stream: LiveStream, after: str | None, describe: bool, refresh: bool
) -> feeds.Page:
    def since(state: StreamState) -> feeds.Page:
        kept = state.facts.events
        latest = kept[-1].n if kept else 0
        dropped = latest - len(kept)
        cursor = feeds.cursor_of(after, dropped, latest, latest, "event")
        return feeds.Page(cursor, list(map(Event.record, kept[cursor - dropped :])), latest)

    page = await stream.view(since, refresh)
    if describe and page.records:
        members = await asyncio.create_task(_typical(stream))
        for record in page.records:
            record["typical"] = members.get(record["cluster"])
    return page


async def _typical(stream: LiveStream) -> dict[int, dict[str, Any]]:
    """Run as a task of its own, so that a feed does not keep the memory that it reserves."""
    return await typical(stream, await Labeller.of(stream))
