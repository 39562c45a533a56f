"""Export: the CSV of `GET /points`, with whichever clusters the live view shows."""

from dataclasses import replace

from fastapi import APIRouter, Response
from pydantic import Field

from service.api.context import StreamArg, download
from service.api.points import PointsQuery, as_file, columns_for
from service.dashboard.clustering import Shown, clustering_of
from service.export import CSV
from service.settings import Count, Window
from service.streams.read.windows import open_range

router = APIRouter(prefix="/dashboard/streams/{name}")


class ExportRequest(Shown):
    first: int = Field(0, ge=0, le=2**53)  # or the oldest point that is still stored
    to: Count | None = None
    cluster: int | None = Field(None, ge=0, le=2**53)
    zone: str | None = None


@router.post("/export")
async def export_points(asked: ExportRequest, stream: StreamArg) -> Response:
    clustering = await clustering_of(stream, asked)
    window = clustering.labelled(await open_range(stream, Window()))
    window = replace(window, to=min(asked.to or window.to, window.to))
    labeller = clustering.labeller
    query = PointsQuery(names=bool(labeller.models), zone=asked.zone)
    columns = await columns_for(query, stream, labeller, clustering.names)
    parts = labeller.in_order(window, asked.cluster, asked.first, None)
    return await download(as_file(labeller, parts, columns, CSV), CSV, f"{stream.ref.name}.csv")
