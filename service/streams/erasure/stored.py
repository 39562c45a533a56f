"""Reads all that the log still holds, including what retention has dropped but not yet trimmed."""

import asyncio
from collections.abc import AsyncIterator, Callable
from typing import NamedTuple, TypeVar

import numpy as np

from service.stores.base import READ_RECORDS, Record, Rewrite
from service.streams.fold.stored import reading_stream
from service.streams.live import LiveStream
from service.streams.log import entries
from service.streams.log.index import LogIndex, Segment
from shoal import limits
from shoal.points.batch import Integers
from stream_algos.serialization import require

T = TypeVar("T")

_PAGE_BYTES = 4 * limits.MIB
_HEAD_BYTES = 5  # of an entry: its format and checksum


class Page(NamedTuple):
    """Consecutive entries, and the seq at which they start."""

    records: list[Record]
    entries: list[entries.Entry]
    seq: int

    def rewrites(self, gone: Integers, width: int, quoting: int = 0) -> list[Rewrite]:
        """What is left of the entries that hold the seqs `gone`.

        Up to the position `quoting`, so too of those that repeat points' values.
        """
        ends = self.seq + np.cumsum(list(map(entries.span, self.entries)))
        hit = set(ends.searchsorted(gone, "right").tolist())
        for i, entry in enumerate(self.entries[: max(0, quoting + 1 - self.records[0].position)]):
            if type(entry) is entries.Start or (type(entry) is entries.Erase and entry.features):
                hit.add(i)
        is_gone, found = np.zeros(ends[-1] - self.seq, bool), []
        is_gone[gone - self.seq] = True
        for i in sorted(hit):
            record, entry, end = self.records[i], self.entries[i], ends[i] - self.seq
            left = entries.without(entry, is_gone[end - entries.span(entry) : end], width)
            found.append(Rewrite(record.position, record.data[:_HEAD_BYTES], entries.encode(left)))
        return found


async def scan(
    stream: LiveStream,
    index: LogIndex,
    wanted: Callable[[Segment], bool],
    work: Callable[[Page], T],
) -> AsyncIterator[T]:
    """What `work` makes, in a thread, of each page of the segments that are `wanted`.

    The entries before the index are asked about as one segment, of any time.
    """
    first = index.segments[0]
    before = Segment(1, 0, first.position - 1, first.seq, earliest=float("-inf"))
    runs = await _untrimmed(stream, before) if wanted(before) else []
    for segment in filter(wanted, index.segments):
        last = runs[-1] if runs and runs[-1].position >= first.position else None
        if last and _has_room(last, segment):
            last.entries += segment.entries
            last.points += segment.points
            last.size += segment.size
        else:
            runs.append(
                Segment(
                    segment.position, segment.seq, segment.entries, segment.points, segment.size
                )
            )

    def open_page(records: list[Record], end: int) -> T:
        decoded = entries.decode_all([record.data for record in records])
        return work(Page(records, decoded, end - sum(map(entries.span, decoded))))

    with reading_stream(stream.ref.name):
        records, end = list[Record](), 0
        for run in runs:
            if records:  # the store reads the next page meanwhile
                made, records = await asyncio.gather(
                    asyncio.to_thread(open_page, records, end), _read(stream, run)
                )
                yield made
            else:
                records = await _read(stream, run)
            end = run.end
        if records:
            yield await asyncio.to_thread(open_page, records, end)


def _has_room(run: Segment, segment: Segment) -> bool:
    follows = run.position + run.entries == segment.position
    return follows and run.size < _PAGE_BYTES and run.entries + segment.entries <= READ_RECORDS


async def _untrimmed(stream: LiveStream, before: Segment) -> list[Segment]:
    """What is left of `before`, in runs whose seqs are counted back from its end."""

    def measure(records: list[Record]) -> Segment:
        points = sum(map(entries.span, entries.decode_all([record.data for record in records])))
        return Segment(records[0].position, 0, len(records), points)

    runs, position, seq = [], 1, before.end
    while position <= before.entries:
        if not (records := await stream.replica.store.read(stream.ref, position, before.entries)):
            return []  # it has all been trimmed
        with reading_stream(stream.ref.name):
            runs.append(await asyncio.to_thread(measure, records))
        position = records[-1].position + 1
    for run in reversed(runs):
        run.seq = seq = seq - run.points
    return runs


async def _read(stream: LiveStream, run: Segment) -> list[Record]:
    """A run's entries, but for those at its start that are trimmed meanwhile."""
    records, position, end = list[Record](), run.position, run.position + run.entries
    while position < end:
        more = await stream.replica.store.read(stream.ref, position, end - 1)
        if not more or more[-1].position != position + len(more) - 1:
            await stream.catch_up()
            needed_from = await stream.view(lambda state: state.facts.index.needed_from)
            require(position < needed_from, "entries in its log")
            records = []
        records += more
        position = more[-1].position + 1 if more else end
    return records
