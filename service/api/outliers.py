"""A stream's worst outliers and its incidents, each with its reasons."""

import asyncio
import copy
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from service.api import feeds, fleet_feeds, schemas
from service.api.context import ServicesArg, StreamArg, encode, reply
from service.api.points import WindowQuery
from service.export import json_rows_of
from service.settings import Window
from service.streams.fold.incidents import Incident
from service.streams.fold.outliers import KEPT, RecentOutliers
from service.streams.fold.state import StreamState
from service.streams.live import LiveStream
from service.streams.read.incidents import add_nearest, record_of
from service.streams.read.members import Labeller
from service.streams.read.pins import open_window
from service.streams.read.reasons import embedding_reasons, feature_reasons, stored_rows
from service.streams.read.windows import Rows
from stream_algos import OUTLIER_THRESHOLD

router = APIRouter(prefix="/v1/streams/{name}", tags=["outliers"])


class OutliersQuery(WindowQuery):
    limit: int = Field(20, ge=1, le=KEPT)


@router.get("/outliers", response_model=schemas.Outliers)
async def get_outliers(query: Annotated[OutliersQuery, Query()], stream: StreamArg) -> Response:
    """A window's highest-scoring points, or those of about the last 100,000, and why."""
    labeller, bounds = await Labeller.of(stream), query.as_window()
    window = await open_window(stream, bounds)
    first = window.first
    if bounds == Window():
        first = max(first, RecentOutliers.recent_from(window.to))
    findings = await stream.view(lambda s: s.observers.outliers.worst(first, window.to))

    parts, count, start = [labeller.nothing().rows], 0, 0
    while count < query.limit and start < len(findings):  # late points may be outside the window
        more = findings[start : 2 * start + query.limit]
        parts.append(await stored_rows(window, labeller, more))
        count, start = count + len(parts[-1].seq), start + len(more)
    rows = Rows.join(parts)
    findings = findings[np.isin(findings["seq"], rows.seq)][: query.limit]
    by_seq = np.argsort(rows.seq)
    rows = rows.take(by_seq[rows.seq.searchsorted(findings["seq"], sorter=by_seq)])

    metric = labeller.models.preprocessor.metric if labeller.models else ""
    nearest = await embedding_reasons(stream, labeller, rows) if metric == "cosine" else {}

    def answer() -> bytes:
        features = labeller.layout.features
        why = [nearest.get(f["seq"]) or feature_reasons(f, features, metric) for f in findings]
        members = labeller.label(rows) if len(findings) else labeller.nothing()
        columns = labeller.columns(members, outlier_score=findings["score"], why=why)
        extent = window.extent | {"from": first}
        found = json_rows_of(columns)
        return encode({"threshold": OUTLIER_THRESHOLD, "window": extent, "outliers": found})

    return reply(await asyncio.to_thread(answer))


@router.get("/incidents", response_model=schemas.Incidents, responses=feeds.RESPONSES)
async def get_incidents(
    request: Request,
    services: ServicesArg,
    stream: feeds.FeedStream,
    after: feeds.After = None,
    last_event_id: feeds.LastEventId = None,
) -> Response:
    """Runs of outliers. `Accept: text/event-stream` sends each as it opens and as it ends."""
    if stream.by:
        return await fleet_feeds.answer(
            request, services, stream, "incidents", last_event_id or after, _incidents
        )
    told = 0  # the open incident that the client has been sent

    async def read(stream: LiveStream, after: str | None) -> feeds.Page:
        nonlocal told
        page = await _incidents(stream, after, told)
        told = max([told, *(record["n"] for record in page.records)])
        return page

    page = await read(stream, last_event_id or after)
    if not feeds.wanted(request):
        return reply(
            {"incidents": page.records, "latest": page.latest}, headers=feeds.headers_of(stream.ref)
        )
    return feeds.follow(services, stream.ref, page, read)


async def _incidents(stream: LiveStream, after: str | None, told: int = 0) -> feeds.Page:
    """The page's `latest` is the newest that has ended, so an open one comes again when it does."""

    def since(state: StreamState) -> tuple[feeds.Page, list[Incident]]:
        kept = state.observers.incidents.kept
        newest = kept[-1].n if kept else 0
        dropped, latest = newest - len(kept), newest - bool(kept and kept[-1].open)
        cursor = feeds.cursor_of(after, dropped, latest, newest, "incident")
        found = [copy.copy(i) for i in kept[cursor - dropped :] if not (i.open and i.n == told)]
        cosine = state.models and state.models.preprocessor.metric == "cosine"
        records = [record_of(incident, state) for incident in found]
        return feeds.Page(cursor, records, max(latest, cursor)), found if cosine else []

    page, unexplained = await stream.view(since)
    await add_nearest(stream, unexplained, page.records)
    return page
