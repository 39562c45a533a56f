"""Pinned windows: named copies that are out of retention's reach."""

import asyncio
from functools import partial
from typing import Any

import msgspec
import numpy as np

from service.settings import Window
from service.stores.base import pins_full
from service.stores.pin_draft import PinDraft
from service.streams.fold.stored import reading_stream
from service.streams.live import LiveStream
from service.streams.log import entries
from service.streams.read.windows import OpenWindow, Part, Rows, decode_points, open_range
from shoal import limits
from shoal.errors import Conflict, NotFound
from stream_algos.serialization import DamagedState, pack, require, unpack


class Pin(msgspec.Struct, frozen=True):
    """A pinned window's header. `chunks` holds the range of seq of each stored chunk."""

    window: dict[str, Any]
    first: int
    to: int
    dropped: int
    points: int
    size: int
    chunks: list[tuple[int, int]]
    times: tuple[float, float] | None = None  # the least and the greatest


class PinNotFound(NotFound):
    code = "window_not_found"

    def __init__(self, name: str) -> None:
        super().__init__(f"This stream has no pinned window {name!r}.")


async def open_window(stream: LiveStream, window: Window) -> OpenWindow:
    """A pinned window or a range of the log, whichever `window` names."""
    if window.name is None:
        return await open_range(stream, window)
    pin = await find_pin(stream, window.name)
    parts = [
        Part(*chunk, partial(_load, stream, window.name, i, chunk))
        for i, chunk in enumerate(pin.chunks)
    ]
    return OpenWindow(pin.first, pin.to, pin.dropped, parts)


async def list_pins(stream: LiveStream) -> dict[str, Pin]:
    headers = await stream.replica.store.pins(stream.ref)
    with reading_stream(stream.ref.name):
        return {name: decode_header(headers[name]) for name in sorted(headers)}


async def find_pin(stream: LiveStream, name: str) -> Pin:
    if (pin := (await list_pins(stream)).get(name)) is None:
        raise PinNotFound(name)
    return pin


async def pin_window(stream: LiveStream, name: str, window: Window) -> tuple[Pin, bool]:
    """Pin a window, unless the same one has that name already. Says whether it is new."""
    asked = window.model_dump(exclude_none=True)
    if name not in (others := await list_pins(stream)):
        await stream.reserve()
        opened, ranges, points = await open_window(stream, window), [], 0
        times: list[float] = []
        room = limits.PINNED_BYTES - sum(other.size for other in others.values())
        async with PinDraft(stream.replica.store, stream.ref) as draft:
            async for rows in opened.rows():
                chunk = await asyncio.to_thread(_encode, rows)
                if draft.size + len(chunk) > room or len(others) >= limits.PINNED_WINDOWS:
                    raise pins_full()
                await draft.add(chunk)
                ranges.append((int(rows.seq[0]), int(rows.seq[-1]) + 1))
                points += len(rows.seq)
                times += float(rows.batch.time.min()), float(rows.batch.time.max())
            span = (min(times), max(times)) if times else None
            extent = opened.first, opened.to, opened.dropped
            pin = Pin(asked, *extent, points, draft.size, ranges, span)
            if await draft.publish(name, pack({"pin": pin}, {})):
                return pin, True
    if (pin := await find_pin(stream, name)).window != asked:
        raise Conflict(f"Another window is pinned as {name!r}. Delete it, or use another name.")
    return pin, False


async def unpin(stream: LiveStream, name: str) -> None:
    if not await stream.replica.store.unpin(stream.ref, name):
        raise PinNotFound(name)


def decode_header(data: bytes) -> Pin:
    try:
        return msgspec.convert(unpack(data)[0].get("pin"), Pin)
    except msgspec.ValidationError as error:
        raise DamagedState(f"a pinned window's header is malformed: {error}") from error


def decode_chunk(data: bytes, width: int) -> Rows:
    arrays = unpack(data)[1]
    # Consecutive points are the rule, so the seqs are stored as runs: first and length.
    runs = arrays.pop("runs", np.empty(0))
    batch = decode_points([array.tobytes() for array in arrays.values()], width)
    require(runs.dtype == np.int64 and runs.ndim == 2 and len(runs) == 2, "runs of points")
    first, length = runs
    require((length > 0).all() and 0 < sum(length.tolist()) == len(batch), "runs of points")
    offset = first - (np.cumsum(length) - length)
    return Rows(np.repeat(offset, length) + np.arange(len(batch)), batch)


def _encode(rows: Rows) -> bytes:
    starts = np.flatnonzero(np.diff(rows.seq, prepend=-2) != 1)
    arrays: dict[str, Any] = {
        "runs": np.stack([rows.seq[starts], np.diff(starts, append=len(rows.seq))])
    }
    for i, entry in enumerate(entries.points_of(rows.batch)):
        arrays[str(i)] = np.frombuffer(entries.encode(entry), np.uint8)
    return pack({}, arrays)


async def _load(stream: LiveStream, name: str, index: int, expected: tuple[int, int]) -> Rows:
    if data := await stream.replica.store.pinned_chunk(stream.ref, name, index):
        width = await stream.view(lambda state: len(state.features))
        with reading_stream(stream.ref.name):
            rows = await asyncio.to_thread(decode_chunk, data, width)
        if (rows.seq[0], rows.seq[-1] + 1) == expected:
            return rows
    raise PinNotFound(name)  # it was deleted while it was being read
