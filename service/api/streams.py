"""Streams: listing, creating, describing, changing, deleting, and moving them whole."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from service.api import schemas
from service.api.context import (
    ReachArg,
    ServicesArg,
    StreamName,
    StreamOrFleetArg,
    download,
    reply,
)
from service.settings import NAME_PATTERN, SettingsChange, StreamSettings
from service.streams import backup, creation, fleet_backup
from service.streams.fleet import listing, members
from service.streams.fold.state import StreamState
from service.streams.live import LiveStream
from service.streams.reach import Reach
from shoal.points.explanation import explain
from shoal.points.layout import Layout
from stream_algos.schema import pattern

router = APIRouter(prefix="/v1", tags=["streams"])

_FILE: dict[str, Any] = {
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
}
_NAME_START = pattern(
    r"^[A-Za-z0-9_.:@-]{0,128}$", "a name has up to 128 letters, digits and _ . : @ -"
)


class StreamsQuery(BaseModel):
    prefix: str = Field("", pattern=_NAME_START, description="Only names that start with it.")
    after: str = Field("", pattern=_NAME_START, description="Only names after it; `next` sets it.")
    limit: int | None = Field(None, ge=1, description="The size of a page. Omitted: all.")
    members: bool = Field(True, description="False lists each fleet without its members.")
    troubled: bool = Field(False, description="Only those with an open incident.")


@router.get("/streams", response_model=schemas.Streams)
async def list_streams(
    query: Annotated[StreamsQuery, Query()],
    request: Request,
    services: ServicesArg,
    reach: ReachArg,
) -> Response:
    """The streams by name, with their counts of points and of open incidents."""
    found: list[dict[str, Any]] = []
    asked = query.prefix, query.after, query.members, query.troubled
    async with aclosing(listing.summaries(services.store, reach, *asked)) as summaries:
        async for summary in summaries:
            if len(found) == query.limit:
                url = request.url.include_query_params(after=found[-1]["name"])
                return reply({"streams": found, "next": f"{url.path}?{url.query}"})
            found.append(summary)
    return reply({"streams": found} | ({"next": None} if query.limit else {}))


@router.put(
    "/streams/{name}",
    response_model=schemas.Stream,
    status_code=201,
    responses={200: {"model": schemas.Stream, "description": "It exists with these settings."}},
)
async def create_stream(
    name: StreamName, services: ServicesArg, reach: ReachArg, settings: StreamSettings | None = None
) -> Response:
    """Create a stream with settings. One that exists with other settings is a conflict."""
    settings = settings or StreamSettings()
    if settings.source:
        reach.require(settings.source.stream)
    if settings.by:
        reach.require(f"{name}:*")
    stream, new = await creation.create(services.streams, name, settings, reach)
    return await _describe(stream, reach, 201 if new else 200)


@router.get("/streams/{name}", response_model=schemas.Stream)
async def get_stream(stream: StreamOrFleetArg, reach: ReachArg) -> Response:
    """A stream's fields, settings and stored range."""
    return await _describe(stream, reach)


@router.patch("/streams/{name}", response_model=schemas.Stream)
async def change_stream(
    change: SettingsChange, stream: StreamOrFleetArg, services: ServicesArg, reach: ReachArg
) -> Response:
    """Change the retention, the half-life's length or a model's size. Ids and names are kept.

    A fleet's members all change with it.
    """
    settle = services.eraser.settle if change.retention and change.retention.age else None
    await members.change(services.streams, stream, change, reach, settle)
    return await _describe(stream, reach)


@router.delete("/streams/{name}", status_code=204)
async def delete_stream(name: StreamName, services: ServicesArg, reach: ReachArg) -> None:
    """Delete a stream with its points, models and pinned windows, or a fleet with its members."""
    await members.delete(services.streams, name, reach)


@router.get("/streams/{name}/backup", response_class=Response, responses={200: _FILE})
async def back_up(
    name: StreamName, stream: StreamOrFleetArg, services: ServicesArg, reach: ReachArg
) -> Response:
    """The whole stream as one file: models, stored points, events, keys and pinned windows.

    A fleet's has all its members.
    """

    async def parts_of(one: LiveStream) -> AsyncIterator[bytes]:
        await services.eraser.settle(one)
        async for part in backup.write_backup(one, reach):
            yield part

    if stream.by:
        reach.require(f"{name}:*")
    parts = (
        fleet_backup.write_backup(services.streams, stream, parts_of)
        if stream.by
        else parts_of(stream)
    )
    return await download(parts, "application/octet-stream", f"{name}.shoal")


@router.post(
    "/restore",
    response_model=schemas.Stream,
    status_code=201,
    openapi_extra={"requestBody": _FILE | {"required": True}},
)
async def restore(
    request: Request,
    services: ServicesArg,
    reach: ReachArg,
    name: Annotated[
        str | None, Query(pattern=NAME_PATTERN, description="Omitted: the name in the backup.")
    ] = None,
) -> Response:
    """Create a stream from a backup. It appears whole or not at all."""
    stream = await fleet_backup.restore(services.streams, request.stream(), name, reach)
    return await _describe(stream, reach, 201)


async def _describe(stream: LiveStream, reach: Reach, status: int = 200) -> Response:
    about = {"name": stream.ref.name, **await stream.view(partial(_description, reach))}
    if stream.by:
        about |= {"by": stream.by} | await listing.totals(
            stream.replica.store, about["name"], reach
        )
    return reply(about, status)


def _description(reach: Reach, state: StreamState) -> dict[str, Any]:
    facts = state.facts
    return {
        "seen": facts.seen,
        "clock": facts.clock,
        **explain(state.settings, facts.layout or Layout(()), list(facts.attributes)),
        "settings": reach.shown(state.settings).model_dump(mode="json"),
        "stored": {"from": facts.index.first, "to": facts.seen},
        "scaling": {
            "method": state.scale,
            "factors": state.models.preprocessor.scaling if state.models else None,
        },
    }
