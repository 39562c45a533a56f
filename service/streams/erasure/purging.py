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
from service.streams.erasure.finding import Ready
from service.streams.erasure.stored import Page, scan
from service.streams.fold.state import Erasure
from service.streams.live import TRIES, LiveStream
from service.streams.log import entries
from service.streams.log.entries import Purged
from service.streams.log.index import Segment
from service.streams.log.runs import meet, within
from service.streams.names import fleet_of
from service.streams.read import pins
from service.streams.read.windows import copy_of_index
from service.streams.replica import Replica
from shoal.errors import Unavailable

_AT_ONCE = 128  # entries in one call to the store


class Unfinished(Unavailable):
    def __init__(self) -> None:
        super().__init__(
            "The points are hidden, but the store kept changing while they were being removed "
            "from it. The server will go on trying; send the request again to be sure."
        )


async def purge(stream: LiveStream, erasures: Sequence[Erasure], ready: Ready | None) -> None:
    """`erasures` are all that the stream had pending at some time."""
    runs, through = [e.runs for e in erasures if e.runs], erasures[-1].position
    positions = [erasure.position for erasure in erasures if erasure.by_id]
    for _ in range(TRIES):
        await stream.exclusively(Replica.save_snapshot)
        await stream.record(lambda _: Purged(0))  # a place for the second of the two that are kept
        await stream.exclusively(Replica.save_snapshot)
        if await _rewrite_log(stream, runs, positions, through, ready):
            break
    else:
        raise Unfinished
    if positions:
        # Whatever is staged may hold the points. This way, it is no append of this server's.
        await stream.exclusively(lambda replica: replica.store.unstage(stream.ref, "", 2.0**53))
        await _erase_digests(stream, runs)
    for name in await pins.list_pins(stream):
        with suppress(pins.PinNotFound):
            await _rewrite_pin(stream, name, runs)
    await stream.record(lambda _: Purged(through))


async def _rewrite_log(
    stream: LiveStream,
    runs: Sequence[bytes],
    positions: Sequence[int],
    through: int,
    ready: Ready | None,
) -> bool:
    """`positions` are those of Erase entries that may hold values. False if it must be redone."""
    index, width = await stream.view(lambda s: (copy_of_index(s.facts.index), len(s.features)))
    quoting = np.array([1, *positions])  # a Start has the first values, and may quote a row

    def wanted(segment: Segment) -> bool:
        places = quoting - segment.position
        quotes = ((places >= 0) & (places < segment.entries)).any()
        return bool(quotes or meet(segment.seq, segment.end, *runs))

    def remnants(page: Page) -> list[Rewrite]:
        seq, _ = entries.stored_points(page.entries, page.seq)
        return page.rewrites(seq[within(seq, *runs)], width, through)

    async def replace(found: Sequence[Rewrite]) -> bool:
        for start in range(0, len(found), _AT_ONCE):
            some = found[start : start + _AT_ONCE]
            if not await stream.replica.store.rewrite(stream.ref, some, through):
                return False
        return True

    if ready and list(runs) == [ready.runs] and await replace(ready.rewrites):
        runs = ()
    pages, found = scan(stream, index, wanted, remnants), list[Rewrite]()
    while True:  # the next page is worked on while this one is written
        stored, coming = await asyncio.gather(replace(found), anext(pages, None))
        if not stored or coming is None:
            return stored
        found = coming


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
    fleet = await fleet_of(store, stream.ref.name)
    async for page in store.receipts(stream.ref):
        first, counts = np.array([(receipt.seq, receipt.points) for receipt in page]).T
        touched = np.flatnonzero(meet(first, first + counts, *runs)).tolist()
        if receipts := [page[i] for i in touched if page[i].digest != ERASED]:
            claims = [r._replace(key=r.key[:-1], seq=0) for r in receipts if r.key.endswith("\n")]
            if fleet and claims:  # as `fleet.routing` has made them
                with suppress(StreamGone):
                    await store.erase_digests(fleet.ref, claims)
            await store.erase_digests(stream.ref, receipts)
