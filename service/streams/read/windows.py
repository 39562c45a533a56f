"""Windows: the stored points of a stream, chosen by count, seq or time, and read part by part."""

import asyncio
import copy
import math
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from service.settings import Window
from service.stores.base import Record
from service.streams.fold.state import StreamState
from service.streams.fold.stored import reading_stream
from service.streams.live import LiveStream
from service.streams.log import entries
from service.streams.log.index import LogIndex, Segment
from service.streams.log.runs import within
from shoal.errors import Gone, InvalidRequest
from shoal.points.batch import Batch, Integers
from shoal.points.json_rows import JsonColumn
from shoal.points.layout import Layout
from shoal.points.times import read_times
from stream_algos.serialization import DamagedState, require

_ZONE = re.compile(r"(:\d\d(?:\.\d+)?) (?=\d\d:?\d\d$)")  # a query turns its + into a space


class Rows(NamedTuple):
    """Stored points, and the seq of each."""

    seq: Integers
    batch: Batch

    def take(self, rows: Integers) -> "Rows":
        return Rows(self.seq[rows], self.batch.take(rows))

    def where(self, keep: NDArray[np.bool_]) -> "Rows":
        return self if keep.all() else self.take(np.flatnonzero(keep))

    @staticmethod
    def join(parts: Sequence["Rows"]) -> "Rows":
        return Rows(np.concatenate([p.seq for p in parts]), Batch.join([p.batch for p in parts]))


class Part(NamedTuple):
    first: int
    to: int
    load: Callable[[], Awaitable[Rows]]


@dataclass(frozen=True)
class OpenWindow:
    """The points from seq `first` up to `to` whose times are from `since` up to `until`."""

    first: int
    to: int
    dropped: int  # earlier points that retention has dropped
    parts: Sequence[Part]
    since: float = -math.inf
    until: float = math.inf
    hidden: Sequence[bytes] = ()  # runs of seq that are erased, but may still be stored
    only: Callable[[Batch], NDArray[np.bool_]] | None = None

    @property
    def extent(self) -> dict[str, int]:
        return {"from": self.first, "to": self.to, "dropped": self.dropped}

    async def rows(self, start: int = 0) -> AsyncIterator[Rows]:
        """The points from seq `start` on, in parts that are not empty."""
        start = max(start, self.first)
        for part in self.parts:
            if max(part.first, start) < min(part.to, self.to):
                seq, batch = rows = await part.load()
                in_time = (batch.time >= self.since) & (batch.time < self.until)
                wanted = in_time & (seq >= start) & (seq < self.to) & ~within(seq, *self.hidden)
                rows = rows.where(wanted & self.only(batch) if self.only else wanted)
                if len(rows.seq):
                    yield rows

    def hiding(self, state: StreamState) -> "OpenWindow":
        """Without the points that are erased or too old, and wait to be purged."""
        oldest = state.settings.retention.oldest_time(time.time())
        return replace(self, since=max(self.since, oldest), hidden=state.hidden)

    async def at(self, seqs: Sequence[int]) -> list[Rows]:
        """Those points, reading only the parts that hold them."""
        parts = [p for p in self.parts if any(p.first <= seq < p.to for seq in seqs)]
        return [r.where(np.isin(r.seq, seqs)) async for r in replace(self, parts=parts).rows()]


async def open_range(stream: LiveStream, window: Window) -> OpenWindow:
    """A window of the log. A start that retention has dropped is an error."""

    def capture(state: StreamState) -> tuple[LogIndex, Layout, OpenWindow]:
        index, layout = copy_of_index(state.facts.index), state.facts.layout or Layout(())
        width = len(layout.features)
        parts = [Part(s.seq, s.end, partial(_load, stream, s, width)) for s in index.segments]
        whole = OpenWindow(index.first, state.facts.seen, index.first, parts)
        return index, layout, whole.hiding(state)

    index, layout, whole = await stream.view(capture)
    kept, seen = whole.first, whole.to
    if window.since is not None or window.until is not None:
        return await _by_time(window, index, whole, layout.day_first)
    first = kept if window.first is None else window.first
    to = seen if window.to is None else window.to
    if window.last is not None:
        first = max(kept, seen - window.last)
    if min(first, to) < kept:
        raise dropped(kept)
    return replace(whole, first=min(first, seen), to=min(to, seen))


async def last_erasure(stream: LiveStream) -> int:
    """Changes when any replica erases points by id, so a copy made before that is out of date."""
    await stream.catch_up()
    return await stream.view(lambda state: state.facts.erased_at)


def dropped(kept: int) -> Gone:
    return Gone(
        f"Retention has dropped the start of that window: the oldest stored point has seq {kept}. "
        "Start there or later, and pin windows that you will need again.",
        oldest=kept,
    )


def copy_of_index(index: LogIndex) -> LogIndex:
    """One that later entries leave as it is."""
    index = copy.copy(index)
    index.segments = [*index.segments[:-1], copy.copy(index.segments[-1])]  # only the last changes
    return index


async def _by_time(
    window: Window, index: LogIndex, whole: OpenWindow, day_first: bool | None
) -> OpenWindow:
    since = -math.inf if window.since is None else read_time("since", window.since, day_first)
    until = math.inf if window.until is None else read_time("until", window.until, day_first)
    if since > until:
        raise InvalidRequest("since must not be after until.")
    kept, seen, parts = whole.first, whole.to, whole.parts
    if window.since is not None and kept:
        lost = OpenWindow(0, kept, 0, parts[:1], since)
        if await anext(lost.rows(), None) or (
            index.dropped_until is not None and index.dropped_until >= since
        ):
            raise dropped(kept)
    parts = [
        part
        for part, s in zip(parts, index.segments, strict=True)
        if s.earliest is not None and s.latest is not None
        if s.latest >= since and s.earliest < until
    ]
    found = replace(whole, parts=parts, since=max(since, whole.since), until=until)
    head = await anext(found.rows(), None)
    tail = await anext(replace(found, parts=parts[::-1]).rows(), None)
    if head is None or tail is None:
        return replace(found, first=seen)
    return replace(found, first=int(head.seq[0]), to=int(tail.seq[-1]) + 1)


def read_time(name: str, value: float | str, day_first: bool | None) -> float:
    """A time that a request gives, in Unix seconds."""
    if isinstance(value, str):
        if not value.strip():
            raise InvalidRequest(
                f"{name} is empty. Give a time, such as 2026-03-01T12:00:00Z, or leave it out."
            )
        value = _ZONE.sub(r"\1+", value)
    times, faults, _ = read_times(JsonColumn([value]), day_first, now=1e11)
    if faults:
        raise InvalidRequest(f"{name} {faults[0]}.")
    return float(times[0])


async def read_segment(stream: LiveStream, segment: Segment) -> list[Record]:
    """Every entry of a segment of the log."""
    store, records = stream.replica.store, list[Record]()
    last = segment.position + segment.entries - 1
    while more := await store.read(stream.ref, segment.position + len(records), last):
        records += more
        if records[-1].position == last:
            break
    if len(records) == segment.entries:
        return records
    await stream.catch_up()
    if segment.position < (index := stream.replica.state.facts.index).needed_from:
        raise dropped(index.first)
    with reading_stream(stream.ref.name):
        raise DamagedState(f"its log lacks entries between {segment.position} and {last}")


async def _load(stream: LiveStream, segment: Segment, width: int) -> Rows:
    records = await read_segment(stream, segment)
    with reading_stream(stream.ref.name):
        return await asyncio.to_thread(decode_segment, [r.data for r in records], segment, width)


def decode_segment(stored: Sequence[bytes], segment: Segment, width: int) -> Rows:
    decoded = entries.decode_all(stored)
    require(sum(map(entries.span, decoded)) == segment.points, "counts of points")
    seq, points = entries.stored_points(decoded, segment.seq)
    return Rows(seq, entries.batch_of(points, width))
