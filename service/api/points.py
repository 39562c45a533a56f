"""Stored points: a window's rows, a cluster's typical members, and finding or erasing by id."""

import asyncio
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from functools import cache
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from pydantic import Field, StrictFloat, StrictInt

from service import export
from service.api import schemas
from service.api.context import (
    ReachArg,
    Services,
    ServicesArg,
    StreamOrFleetArg,
    download,
    reach_of,
    reply,
    reply_with_rows,
)
from service.models import MAIN
from service.settings import ModelName, Name, Window
from service.streams.erasure.fleets import search_members
from service.streams.live import LiveStream
from service.streams.read.ids import Ids, Wanted, spellings
from service.streams.read.members import Labeller, Members
from service.streams.read.pins import open_window
from service.streams.read.windows import OpenWindow, Rows, dropped
from shoal import limits
from shoal.errors import InvalidRequest, IsFleet, LimitReached, quoted
from shoal.points.settings import parse
from stream_algos.schema import Frozen

router = APIRouter(prefix="/v1/streams/{name}", tags=["points"])

PAGE_ROWS = 10_000
PAGE_VALUES = 2_000_000
CENTRAL_ROWS = 10

_FILES = {export.CSV: "csv", export.ARROW: "arrow", export.PARQUET: "parquet"}
_Seq = Annotated[int, Field(ge=0, le=2**53)]
_Shape = Callable[[Members], export.Columns]
_zones = cache(available_timezones)
_Text = Annotated[str, Field(min_length=1, max_length=limits.TEXT_LENGTH)]
_ON_A_FLEET = {"id", "fields", "limit", "model", "names", "zone"}
_ID = "Only the points with this id. It may be given many times."


class WindowQuery(Frozen):
    last: _Seq | None = Field(None, description="The newest points, this many at most.")
    first: _Seq | None = Field(None, alias="from", description="The first seq.")
    to: _Seq | None = Field(None, description="The seq after the last.")
    since: str | None = Field(None, description="The earliest time.")
    until: str | None = Field(None, description="The time after the latest.")
    window: Name | None = Field(None, description="A pinned window.")

    def as_window(self) -> Window:
        bounds = self.model_dump(include={"last", "first", "to", "since", "until"})
        return parse(Window, bounds | {"name": self.window})


class PointsQuery(WindowQuery):
    model: ModelName = Field(MAIN, description="Which online model's clusters.")
    cluster: int | None = Field(None, ge=-1, le=2**53, description="Only its members; -1 is noise.")
    order: Literal["seq", "central"] = Field("seq", description="Central needs `cluster`.")
    limit: _Seq | None = Field(None, ge=1, description=f"A JSON page has {PAGE_ROWS:,} at most.")
    fields: str | None = Field(None, description="Only these, separated by commas.")
    names: bool = Field(False, description="Adds `cluster_name`.")
    zone: str | None = Field(
        None, description="Writes times as text in this zone, such as UTC or Europe/Berlin."
    )
    start: _Seq = Field(0, description="Where in the window this page starts; `next` sets it.")


class PointsOrIdsQuery(PointsQuery):
    id: list[_Text] | None = Field(None, description=_ID)


class IdList(Frozen):
    """The number 7 and the text "7" are the same id."""

    ids: list[_Text | StrictInt | StrictFloat] = Field(max_length=limits.IDS)


_PAGES: dict[str, Any] = {
    "response_model": schemas.Points,
    "responses": {200: {"content": {media_type: {} for media_type in _FILES}}},
}


@router.get("/points", **_PAGES)
async def get_points(
    query: Annotated[PointsOrIdsQuery, Query()],
    request: Request,
    stream: StreamOrFleetArg,
    services: ServicesArg,
) -> Response:
    """A window's points with their current cluster: pages of JSON, or one file by `Accept`."""
    if query.id is None:
        if stream.by:
            raise IsFleet(stream.ref.name)
        return await _points(stream, query, None, request)
    return await _find(services, stream, query, spellings(query.id), request)


@router.post("/points/find", **_PAGES)
async def find_points(
    body: IdList,
    query: Annotated[PointsQuery, Query()],
    request: Request,
    stream: StreamOrFleetArg,
    services: ServicesArg,
) -> Response:
    """As `GET /points?id=`, for more ids than a URL takes. Post the same body to `next`."""
    return await _find(services, stream, query, spellings(body.ids), request)


@router.delete("/points", response_model=schemas.Erased)
async def erase_points(
    stream: StreamOrFleetArg,
    services: ServicesArg,
    reach: ReachArg,
    id: Annotated[list[_Text] | None, Query(description=_ID)] = None,
    body: IdList | None = None,
) -> Response:
    """Erase the points with these ids from the log, pinned windows, snapshots and job results."""
    if (id is None) == (body is None):
        raise InvalidRequest('Give the ids either as ?id= or as a body: {"ids": ["a", "b"]}.')
    wanted = spellings(body.ids if body else id or [])
    return reply({"erased": await services.eraser.erase(stream, wanted, reach)})


async def _find(
    services: Services, stream: LiveStream, query: PointsQuery, wanted: Wanted, request: Request
) -> Response:
    """A fleet gives one page of JSON, by member."""
    if not stream.by:
        return await _points(stream, query, wanted, request)
    if given := query.model_dump(exclude_defaults=True, by_alias=True).keys() - _ON_A_FLEET:
        raise InvalidRequest(f"{min(given)} is for one member, and not for a fleet.")
    values = count = 0

    async def search(member: LiveStream) -> list[dict[str, Any]]:
        nonlocal values, count
        await member.reserve()
        window, found = await _window(member, query, wanted), []
        async for rows in window.rows():
            values, count = values + rows.batch.features.size, count + len(rows.seq)
            if count > PAGE_ROWS or values > PAGE_VALUES:
                raise LimitReached(
                    "More than a page of points have those ids. Ask for fewer ids, or ask a member."
                )
            found.append(rows)
        if not found:
            return []
        labeller = await Labeller.of(member, query.model)
        columns = await columns_for(query, member, labeller)
        return await asyncio.to_thread(
            lambda: export.json_rows_of(columns(labeller.label(Rows.join(found))))
        )

    by_member = await search_members(services.streams, stream, reach_of(request.scope), search)
    points = [
        {"stream": ref.name, **_aside(row)} for ref, rows in by_member.items() for row in rows
    ]
    return reply({"window": None, "next": None, "points": points[: query.limit]})


def _aside(row: dict[str, Any]) -> dict[str, Any]:
    return {f"{name}_" if name == "stream" else name: value for name, value in row.items()}


async def _window(stream: LiveStream, query: PointsQuery, wanted: Wanted | None) -> OpenWindow:
    window = await open_window(stream, query.as_window())
    if wanted is None:
        return window
    return replace(window, only=await stream.view(lambda state: Ids(state, wanted)))


async def _points(
    stream: LiveStream, query: PointsQuery, wanted: Wanted | None, request: Request
) -> Response:
    window = await _window(stream, query, wanted)
    if 0 < query.start < window.dropped and not query.window:
        raise dropped(window.dropped)
    labeller = await Labeller.of(stream, query.model)
    columns = await columns_for(query, stream, labeller)
    accept = request.headers.get("accept", "")
    file_type = min((t for t in _FILES if t in accept), key=accept.find, default=None)
    page = min(PAGE_ROWS, 1 + PAGE_VALUES // (1 + len(labeller.layout.features)))

    if query.order == "central":
        if query.cluster is None:
            raise InvalidRequest("order=central needs a cluster.")
        limit = min(page, query.limit or CENTRAL_ROWS)
        parts = labeller.central(window, query.cluster, limit)
    else:
        limit = min(page, query.limit or page)
        # One more than a page tells whether there is a next one.
        most = query.limit if file_type else limit + 1
        parts = labeller.in_order(window, query.cluster, query.start, most)

    if file_type:
        file = as_file(labeller, parts, columns, file_type)
        response = await download(file, file_type, f"{stream.ref.name}.{_FILES[file_type]}")
        response.headers.update({f"Shoal-{k}": str(v) for k, v in window.extent.items()})
        return response

    members, following = Members.join([labeller.nothing(), *[part async for part in parts]]), None
    if len(members.cluster) > limit:
        url = request.url.include_query_params(start=members.rows.seq[limit])
        if not (query.window or query.since or query.until):  # so that new points do not move it
            url = url.remove_query_params(["last", "start"]).include_query_params(
                **{"from": members.rows.seq[limit], "to": window.to}
            )
        members, following = members.take(np.arange(limit)), f"{url.path}?{url.query}"

    about = {"window": window.extent, "next": following}
    return await reply_with_rows(about, "points", columns(members))


async def columns_for(
    query: PointsQuery, stream: LiveStream, labeller: Labeller, names: dict[int, str] | None = None
) -> _Shape:
    """What turns members into the columns that the query asks for. `names` replace the stream's."""
    fields = [field.strip() for field in query.fields.split(",")] if query.fields else None
    if query.zone is not None and query.zone not in await asyncio.to_thread(_zones):
        raise InvalidRequest(f"{quoted(query.zone)} is not a time zone such as Europe/Berlin.")
    if names is None:
        names = await stream.view(lambda s: dict(s.facts.names[query.model])) if query.names else {}
    _seq, _cluster, time, *_ = labeller.columns(labeller.nothing())

    def shape(members: Members) -> export.Columns:
        columns = labeller.columns(members, fields)
        if query.zone and time in columns:
            columns[time] = export.written_times(members.rows.batch.time, ZoneInfo(query.zone))
        return export.with_names(columns, members.cluster, names) if query.names else columns

    return shape


async def as_file(
    labeller: Labeller, parts: AsyncIterator[Members], columns: _Shape, media_type: str
) -> AsyncIterator[bytes]:
    exporter = export.Exporter(media_type, labeller.types())
    yield exporter.write(columns(labeller.nothing()))
    async for members in parts:
        yield await asyncio.to_thread(exporter.write, await asyncio.to_thread(columns, members))
    yield exporter.finish()
