"""Streams: listing, creating, describing, changing, deleting, and moving them whole."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from service.api import schemas
from service.api.context import ServicesArg, StreamArg, StreamName, download, reply
from service.settings import NAME_PATTERN, SettingsChange, StreamSettings
from service.streams import backup, creation
from service.streams.fold.state import StreamState
from service.streams.live import LiveStream
from service.streams.log.entries import Change
from service.streams.write.sizes import check_size
from shoal.points.explanation import explain
from shoal.points.layout import Layout

router = APIRouter(prefix="/v1", tags=["streams"])

_FILE = {
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
}


@router.get("/streams", response_model=schemas.Streams)
async def list_streams(services: ServicesArg) -> Response:
    """Every stream, by name."""
    return reply({"streams": [listing._asdict() for listing in await services.store.streams()]})


@router.put(
    "/streams/{name}",
    response_model=schemas.Stream,
    status_code=201,
    responses={200: {"model": schemas.Stream, "description": "It exists with these settings."}},
)
async def create_stream(
    name: StreamName, services: ServicesArg, settings: StreamSettings | None = None
) -> Response:
    """Create a stream with settings. One that exists with other settings is a conflict."""
    stream, new = await creation.create(services.streams, name, settings or StreamSettings())
    return await _describe(stream, 201 if new else 200)


@router.get("/streams/{name}", response_model=schemas.Stream)
async def get_stream(stream: StreamArg) -> Response:
    """A stream's fields, settings and stored range."""
    return await _describe(stream)


@router.patch("/streams/{name}", response_model=schemas.Stream)
async def change_stream(
    change: SettingsChange, stream: StreamArg, services: ServicesArg
) -> Response:
    """Change the retention, the half-life's length or a model's size. Ids and names are kept."""

    def decide(state: StreamState) -> Change:
        width = len(state.features or state.settings.features or ())
        check_size(change.applied_to(state.settings), width, state.settings)
        return Change(change.model_dump(mode="json", exclude_unset=True))

    await stream.record(decide)
    if change.retention and change.retention.age:
        await services.eraser.settle(stream)
    return await _describe(stream)


@router.delete("/streams/{name}", status_code=204)
async def delete_stream(name: StreamName, services: ServicesArg) -> None:
    """Delete a stream with its points, models and pinned windows."""
    await services.streams.delete(name)


@router.get("/streams/{name}/backup", response_class=Response, responses={200: _FILE})
async def back_up(name: StreamName, stream: StreamArg, services: ServicesArg) -> Response:
    """The whole stream as one file: models, stored points, events, keys and pinned windows."""
    await services.eraser.settle(stream)
    return await download(backup.write_backup(stream), "application/octet-stream", f"{name}.shoal")


@router.post(
    "/restore", response_model=schemas.Stream, status_code=201, openapi_extra={"requestBody": _FILE}
)
async def restore(
    request: Request,
    services: ServicesArg,
    name: Annotated[
        str | None, Query(pattern=NAME_PATTERN, description="Omitted: the name in the backup.")
    ] = None,
) -> Response:
    """Create a stream from a backup. It appears whole or not at all."""
    return await _describe(await backup.restore(services.streams, request.stream(), name), 201)


async def _describe(stream: LiveStream, status: int = 200) -> Response:
    return reply({"name": stream.ref.name, **await stream.view(_description)}, status)


def _description(state: StreamState) -> dict[str, Any]:
    facts = state.facts
    return {
        "seen": facts.seen,
        "clock": facts.clock,
        **explain(state.settings, facts.layout or Layout(()), list(facts.attributes)),
        "settings": state.settings.model_dump(mode="json"),
        "stored": {"from": facts.index.first, "to": facts.seen},
        "scaling": {
            "method": state.scale,
            "factors": state.models.preprocessor.scaling if state.models else None,
        },
    }
