"""Takes the points of Erase entries out of the store.

Every step can be repeated, by any replica and after any crash, until a Purged entry ends the work.
The snapshots come first, so that no recovery needs an entry that has been rewritten.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

import msgspec
import numpy as np

from service.stores.base import ERASED, Rewrite, StreamGone
from service.streams.erasure.fleets import fleets_of
from service.streams.erasure.stored import Page, scan
from service.streams.fold.state import Erasure
from service.streams.live import TRIES, LiveStream
from service.streams.log import entries
from service.streams.log.entries import Erase, Purged, Start
from service.streams.log.index import Segment
from service.streams.log.runs import meet, within
from service.streams.read import pins
from service.streams.read.windows import copy_of_index
from service.streams.replica import Replica
from shoal.errors import Unavailable

_AT_ONCE = 128  # entries in one call to the store
_CHECKSUM_BYTES = 5  # that an entry starts with, and its format


class Unfinished(Unavailable):
    def __init__(self) -> None:
        super().__init__(
            "The points are hidden, but the store kept changing while they were being removed "
            "from it. The server will go on trying; send the request again to be sure."
        )


async def purge(stream: LiveStream, erasures: Sequence[Erasure]) -> None:
    """`erasures` are all that the stream had pending at some time."""
    runs, through = [e.runs for e in erasures if e.runs], erasures[-1].position
    for _ in range(TRIES):
        await stream.exclusively(Replica.save_snapshot)
        await stream.record(lambda _: Purged(0))  # a place for the second of the two that are kept
        await stream.exclusively(Replica.save_snapshot)
        if await _rewrite_log(stream, runs, [e.position for e in erasures if e.by_id], through):
            break
    else:
        raise Unfinished
    if any(erasure.by_id for erasure in erasures):
        # Whatever is staged may hold the points. This way, it is no append of this server's.
        await stream.exclusively(lambda replica: replica.store.unstage(stream.ref, "", 2.0**53))
        await _erase_digests(stream, runs)
    for name in await pins.list_pins(stream):
        with suppress(pins.PinNotFound):
            await _rewrite_pin(stream, name, runs)
    await stream.record(lambda _: Purged(through))


async def _rewrite_log(
    stream: LiveStream, runs: Sequence[bytes], positions: Sequence[int], through: int
) -> bool:
    """`positions` are those of Erase entries that may hold values. False if it must be redone."""
    index, width = await stream.view(lambda s: (copy_of_index(s.facts.index), len(s.features)))
    quoting = np.array([1, *positions] if positions else [])  # a Start has the first values

    def wanted(segment: Segment) -> bool:
        places = quoting - segment.position
        quotes = ((places >= 0) & (places < segment.entries)).any()
        return bool(quotes or meet(segment.seq, segment.end, *runs))

    def remnants(page: Page) -> list[Rewrite]:
        seq, _ = entries.stored_points(page.entries, page.seq)
        bounds = np.cumsum([0, *map(entries.span, page.entries)])
        gone = np.zeros(bounds[-1], bool)
        gone[seq[within(seq, *runs)] - page.seq] = True
        counts, found = np.diff(np.append(0, gone.cumsum())[bounds]).tolist(), []
        for i, (record, entry) in enumerate(zip(page.records, page.entries, strict=True)):
            quotes = type(entry) is Start or (type(entry) is Erase and bool(entry.features))
            if (counts[i] or quotes) and record.position <= through:
                data = entries.encode(
                    entries.without(entry, gone[bounds[i] : bounds[i + 1]], width)
                )
                found.append(Rewrite(record.position, record.data[:_CHECKSUM_BYTES], data))
        return found

    store = stream.replica.store
    async for found in scan(stream, index, wanted, remnants):
        for start in range(0, len(found), _AT_ONCE):
            if not await store.rewrite(stream.ref, found[start : start + _AT_ONCE], through):
                return False
    return True


async def _rewrite_pin(stream: LiveStream, name: str, runs: Sequence[bytes]) -> None:
    """Another replica's rewrite has it start again. Each of those removes points, so it ends."""
    store = stream.replica.store
    while header := (await store.pins(stream.ref)).get(name):
        pin = pins.decode_header(header)
        for number, span in enumerate(pin.chunks):
            if not meet(*span, *runs):
                continue
            rows, size = await pins.read_chunk(stream, name, number, span)
            if (gone := within(rows.seq, *runs)).any():
                chunk = await asyncio.to_thread(pins.encode_chunk, rows.where(~gone), span)
                left = {
                    "points": pin.points - int(gone.sum()),
                    "size": pin.size - size + len(chunk),
                }
                pin = msgspec.structs.replace(pin, **left)
                old, header = header, pins.encode_header(pin)
                if not await store.rewrite_pin(stream.ref, name, old, header, number, chunk):
                    break
        else:
            return


async def _erase_digests(stream: LiveStream, runs: Sequence[bytes]) -> None:
    """A digest would confirm a guess at the body. The key stays, so that a retry stores nothing."""
    store = stream.replica.store
    fleets = await fleets_of(store, stream.ref.name)
    async for page in store.receipts(stream.ref):
        first, counts = np.array([(receipt.seq, receipt.points) for receipt in page]).T
        touched = np.flatnonzero(meet(first, first + counts, *runs)).tolist()
        if receipts := [page[i] for i in touched if page[i].digest != ERASED]:
            claims = [r._replace(key=r.key[:-1], seq=0) for r in receipts if r.key.endswith("\n")]
            for fleet in fleets if claims else ():  # as `fleet.routing` has made them
                with suppress(StreamGone):
                    await store.erase_digests(fleet, claims)
            await store.erase_digests(stream.ref, receipts)
