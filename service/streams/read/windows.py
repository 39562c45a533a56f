"""Windows: the stored points of a stream, chosen by count, seq or time, and read part by part."""

import asyncio
import copy
import math
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from service.settings import Window
from service.stores.base import Record
from service.streams.fold.stored import reading_stream
from service.streams.live import LiveStream
from service.streams.log import entries
from service.streams.log.index import LogIndex, Segment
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
                rows = rows.where(in_time & (seq >= start) & (seq < self.to))
                if len(rows.seq):
                    yield rows

    async def at(self, seqs: Sequence[int]) -> list[Rows]:
        """Those points, reading only the parts that hold them."""
        parts = [p for p in self.parts if any(p.first <= seq < p.to for seq in seqs)]
        return [r.where(np.isin(r.seq, seqs)) async for r in replace(self, parts=parts).rows()]


async def open_range(stream: LiveStream, window: Window) -> OpenWindow:
    """A window of the log. A start that retention has dropped is an error."""
    index, layout = await stream.view(
        lambda s: (_copy(s.facts.index), s.facts.layout or Layout(()))
    )
    width = len(layout.features)
    kept, seen = index.first, index.segments[-1].end
    parts = [Part(s.seq, s.end, partial(_load, stream, s, width)) for s in index.segments]
    if window.since is not None or window.until is not None:
        return await _by_time(window, index, parts, layout.day_first)
    first = kept if window.first is None else window.first
    to = seen if window.to is None else window.to
    if window.last is not None:
        first = max(kept, seen - window.last)
    if min(first, to) < kept:
        raise dropped(kept)
    return OpenWindow(min(first, seen), min(to, seen), kept, parts)


def dropped(kept: int) -> Gone:
    return Gone(
        f"Retention has dropped the start of that window: the oldest stored point has seq {kept}. "
        "Start there or later, and pin windows that you will need again.",
        oldest=kept,
    )


def _copy(index: LogIndex) -> LogIndex:
    index = copy.copy(index)
    index.segments = [*index.segments[:-1], copy.copy(index.segments[-1])]  # only the last changes
    return index


async def _by_time(
    window: Window, index: LogIndex, parts: list[Part], day_first: bool | None
) -> OpenWindow:
    since = -math.inf if window.since is None else read_time("since", window.since, day_first)
    until = math.inf if window.until is None else read_time("until", window.until, day_first)
    if since > until:
        raise InvalidRequest("since must not be after until.")
    kept, seen = index.first, index.segments[-1].end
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
    found = OpenWindow(kept, seen, kept, parts, since, until)
    head = await anext(found.rows(), None)
    tail = await anext(replace(found, parts=parts[::-1]).rows(), None)
    if head is None or tail is None:
        return replace(found, first=seen)
    return replace(found, first=int(head.seq[0]), to=int(tail.seq[-1]) + 1)


def read_time(name: str, value: float | str, day_first: bool | None) -> float:
    """A time that a request gives, in Unix seconds."""
    if isinstance(value, str):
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
        batch = await asyncio.to_thread(decode_points, [r.data for r in records], width)
        require(len(batch) == segment.points, "counts of points")
    return Rows(np.arange(segment.seq, segment.end), batch)


def decode_points(stored: Sequence[bytes], width: int) -> Batch:
    decoded = map(entries.decode, stored)
    return entries.batch_of([e for e in decoded if isinstance(e, entries.Points)], width)
