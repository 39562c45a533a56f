"""Pinned windows."""

from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Response

from service.api import schemas
from service.api.context import StreamArg, reply
from service.settings import NAME_PATTERN, Window
from service.streams.read import pins

router = APIRouter(prefix="/v1/streams/{name}/windows", tags=["windows"])

WindowName = Annotated[str, Path(pattern=NAME_PATTERN)]
Lifetime = Annotated[
    float | None,
    Query(gt=0, le=10**9, description="Seconds until the server deletes it. By default, never."),
]


@router.get("", response_model=schemas.PinnedWindows)
async def list_windows(stream: StreamArg) -> Response:
    """The stream's pinned windows."""
    return reply(
        {"windows": [_described(*item) for item in (await pins.list_pins(stream)).items()]}
    )


@router.put(
    "/{window}",
    response_model=schemas.PinnedWindow,
    status_code=201,
    responses={200: {"model": schemas.PinnedWindow, "description": "It is pinned already."}},
)
async def pin_window(
    window: WindowName, stream: StreamArg, bounds: Window | None = None, ttl: Lifetime = None
) -> Response:
    """Copy a window's points under a name, out of retention's reach."""
    pin, new = await pins.pin_window(stream, window, bounds or Window(), ttl)
    return reply(_described(window, pin), 201 if new else 200)


@router.get("/{window}", response_model=schemas.PinnedWindow)
async def get_window(window: WindowName, stream: StreamArg) -> Response:
    """What a pinned window covers. `GET /points?window=` gives its rows."""
    return reply(_described(window, await pins.find_pin(stream, window)))


@router.delete("/{window}", status_code=204)
async def unpin_window(window: WindowName, stream: StreamArg) -> None:
    """Delete a pinned window."""
    await pins.unpin(stream, window)


def _described(name: str, pin: pins.Pin) -> dict[str, Any]:
    extent = {"from": pin.first, "to": pin.to, "dropped": pin.dropped}
    times = {"earliest": pin.times[0], "latest": pin.times[1]} if pin.times else {}
    expiry = {"expires": pin.expires} if pin.expires else {}
    return {"name": name, **extent, "count": pin.points, "bytes": pin.size, **times, **expiry}
