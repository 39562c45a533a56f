"""Pinned windows: named copies that are out of retention's reach."""

import asyncio
import math
import time
from functools import partial
from typing import Any

import msgspec
import numpy as np

from service.settings import Window
from service.stores.base import pins_full
from service.stores.pin_draft import PinDraft
from service.streams.fold.stored import reading_stream
from service.streams.live import TRIES, KeepsChanging, LiveStream
from service.streams.log import entries
from service.streams.log.runs import runs_of
from service.streams.read.windows import OpenWindow, Part, Rows, last_erasure, open_range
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
    times: tuple[float, float] | None = None  # the least and the greatest, when it was pinned
    expires: float | None = None  # the Unix time at which the server deletes it

    @property
    def earliest(self) -> float:
        """No point's time is before this."""
        return math.inf if not self.points else self.times[0] if self.times else -math.inf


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
    return await stream.view(OpenWindow(pin.first, pin.to, pin.dropped, parts).hiding)


async def list_pins(stream: LiveStream) -> dict[str, Pin]:
    headers = await stream.replica.store.pins(stream.ref)
    with reading_stream(stream.ref.name):
        return {name: decode_header(headers[name]) for name in sorted(headers)}


async def find_pin(stream: LiveStream, name: str) -> Pin:
    if (pin := (await list_pins(stream)).get(name)) is None:
        raise PinNotFound(name)
    return pin


async def pin_window(
    stream: LiveStream, name: str, window: Window, seconds: float | None = None
) -> tuple[Pin, bool]:
    """Pin a window, for good or for `seconds`, unless it has that name already. True if new."""
    asked = window.model_dump(exclude_none=True)
    expires = None if seconds is None else time.time() + seconds
    if name not in (others := await list_pins(stream)):
        async with stream.erasing:
            await stream.reserve()
            if pin := await _copy(stream, name, window, list(others.values()), expires):
                if expires:
                    await stream.replica.store.schedule(stream.ref, expires)
                return pin, True
    pin = await find_pin(stream, name)
    if pin.window != asked or bool(pin.expires) != bool(expires):
        raise Conflict(f"Another window is pinned as {name!r}. Delete it, or use another name.")
    return pin, False


async def _copy(
    stream: LiveStream, name: str, window: Window, others: list[Pin], expires: float | None
) -> Pin | None:
    """None if the name has been taken. It starts again if another replica erases meanwhile."""
    room = limits.PINNED_BYTES - sum(other.size for other in others)
    for _ in range(TRIES):
        erased_at, ranges, points, times = await last_erasure(stream), [], 0, list[float]()
        opened = await open_window(stream, window)
        async with PinDraft(stream.replica.store, stream.ref) as draft:
            async for rows in opened.rows():
                chunk = await asyncio.to_thread(encode_chunk, rows)
                if draft.size + len(chunk) > room or len(others) >= limits.PINNED_WINDOWS:
                    raise pins_full()
                await draft.add(chunk)
                ranges.append((int(rows.seq[0]), int(rows.seq[-1]) + 1))
                points += len(rows.seq)
                times += float(rows.batch.time.min()), float(rows.batch.time.max())
            # An erasure that starts after this removes the draft, or else finds the pin.
            if await last_erasure(stream) == erased_at:
                asked = window.model_dump(exclude_none=True)
                about = (opened.first, opened.to, opened.dropped, points, draft.size, ranges)
                pin = Pin(asked, *about, (min(times), max(times)) if times else None, expires)
                return pin if await draft.publish(name, encode_header(pin)) else None
    raise KeepsChanging(stream.ref.name)


async def unpin(stream: LiveStream, name: str) -> None:
    if not await stream.replica.store.unpin(stream.ref, name):
        raise PinNotFound(name)


async def drop_expired(stream: LiveStream) -> None:
    """Delete the pins whose time has come, and have the store list the stream for the others."""
    store = stream.replica.store
    for name, pin in (await list_pins(stream)).items():
        if pin.expires and pin.expires <= time.time():
            await store.unpin(stream.ref, name)
        elif pin.expires:
            await store.schedule(stream.ref, pin.expires)


def encode_header(pin: Pin) -> bytes:
    return pack({"pin": pin}, {})


def decode_header(data: bytes) -> Pin:
    try:
        return msgspec.convert(unpack(data)[0].get("pin"), Pin)
    except msgspec.ValidationError as error:
        raise DamagedState(f"a pinned window's header is malformed: {error}") from error


def decode_chunk(data: bytes, width: int) -> Rows:
    arrays = unpack(data)[1]
    # Consecutive points are the rule, so the seqs are stored as runs: first and length.
    runs = arrays.pop("runs", np.empty(0))
    decoded = [entries.decode(array.tobytes()) for array in arrays.values()]
    batch = entries.batch_of([e for e in decoded if isinstance(e, entries.Points)], width)
    require(runs.dtype == np.int64 and runs.ndim == 2 and len(runs) == 2, "runs of points")
    first, length = runs
    require((length > 0).all() and sum(length.tolist()) == len(batch), "runs of points")
    offset = first - (np.cumsum(length) - length)
    return Rows(np.repeat(offset, length) + np.arange(len(batch)), batch)


def encode_chunk(rows: Rows, span: tuple[int, int] | None = None) -> bytes:
    """A chunk that has lost points gives the `span` of seq that it had."""
    first, to = np.frombuffer(runs_of(rows.seq), "<i8").reshape(-1, 2).T
    arrays: dict[str, Any] = {"runs": np.stack([first, to - first])}
    for i, entry in enumerate(entries.points_of(rows.batch) if len(rows.seq) else ()):
        arrays[str(i)] = np.frombuffer(entries.encode(entry), np.uint8)
    return pack({"span": span} if span else {}, arrays)


async def read_chunk(
    stream: LiveStream, name: str, index: int, expected: tuple[int, int]
) -> tuple[Rows, int]:
    """A chunk's points, and its stored size."""

    def decode(data: bytes, width: int) -> Rows | None:
        rows = decode_chunk(data, width)
        span = unpack(data)[0].get("span") or [*rows.seq[:1], *(rows.seq[-1:] + 1)]
        return rows if span == list(expected) else None

    if data := await stream.replica.store.pinned_chunk(stream.ref, name, index):
        width = await stream.view(lambda state: len(state.features))
        with reading_stream(stream.ref.name):
            if rows := await asyncio.to_thread(decode, data, width):
                return rows, len(data)
    raise PinNotFound(name)  # it was deleted while it was being read


async def _load(stream: LiveStream, name: str, index: int, expected: tuple[int, int]) -> Rows:
    return (await read_chunk(stream, name, index, expected))[0]
