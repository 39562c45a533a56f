"""A whole stream as one file, which any store can take back.

After MAGIC come frames: a kind (1 byte), a length (8 bytes) and the content. Every content is
checksummed. The order is: header, definition, snapshot, log entries, receipts, each pinned window's
chunks and then its header, and an end frame.
"""

import asyncio
import copy
import secrets
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from typing import Annotated

import msgspec
import numpy as np

from service.settings import NAME_PATTERN
from service.stores.base import PRODUCER, RECEIPTS_AT_ONCE, Append, Duplicates, Receipt, Snapshot
from service.stores.pin_draft import PinDraft
from service.streams.fold.state import StreamState
from service.streams.fold.stored import (
    decode_definition,
    decode_snapshot,
    encode_definition,
    encode_snapshot,
    reading_stream,
    with_index,
)
from service.streams.live import LiveStream
from service.streams.log import entries
from service.streams.log.index import LogIndex, later
from service.streams.names import NameTaken
from service.streams.reach import Reach
from service.streams.read import pins
from service.streams.read.windows import decode_segment, read_segment
from service.streams.registry import Streams
from service.streams.replica import Replica
from shoal import limits
from shoal.errors import InvalidRequest, LimitReached, SlowClient
from stream_algos.serialization import DamagedState, UnknownFormat, pack, require, unpack

MAGIC = b"SHOAL BACKUP 1\n"
HEADER, DEFINITION, SNAPSHOT, ENTRY, RECEIPTS, CHUNK, PIN, END = (bytes([k]) for k in b"HDSERCPZ")

_FRAME_BYTES = 4 * limits.BODY_BYTES
_SEGMENT_ENTRIES = 1 << 16


def frame(kind: bytes, content: bytes) -> bytes:
    return kind + len(content).to_bytes(8) + content


async def write_backup(stream: LiveStream, reach: Reach) -> AsyncIterator[bytes]:
    """The stream as it is when the first part is asked for."""
    store, ref = stream.replica.store, stream.ref

    def capture(state: StreamState) -> tuple[bytes, LogIndex, int]:
        state = replace(state, settings=reach.shown(state.settings))
        return encode_snapshot(state), copy.deepcopy(state.facts.index), len(state.features)

    await stream.reserve()
    snapshot, index, width = await stream.view(capture, refresh=True)
    if len(snapshot) > _FRAME_BYTES - limits.MIB:  # only a stream of format 1 can be so large
        raise LimitReached(
            "This stream's models are too large to be restored. PATCH it to fewer micro-clusters."
        )
    oldest = [record.data for record in await read_segment(stream, index.segments[0])]
    if index.first > index.segments[0].seq:
        with reading_stream(ref.name):
            oldest = await asyncio.to_thread(_without_dropped, oldest, index, width)
        snapshot = await asyncio.to_thread(with_index, snapshot, index)
    yield MAGIC + frame(HEADER, pack({"name": ref.name}, {}))
    yield frame(DEFINITION, encode_definition(reach.shown(stream.replica.definition)))
    yield SNAPSHOT + len(snapshot).to_bytes(8)
    for start in range(0, len(snapshot), limits.MIB):
        yield snapshot[start : start + limits.MIB]
    del snapshot
    yield b"".join(frame(ENTRY, data) for data in oldest)
    for segment in index.segments[1:]:
        records = await read_segment(stream, segment)
        yield b"".join(frame(ENTRY, record.data) for record in records)
    async for page in store.receipts(ref):
        if receipts := [receipt for receipt in page if receipt.seq < index.segments[-1].end]:
            yield frame(RECEIPTS, pack({"receipts": receipts}, {}))
    for name, pin in (await pins.list_pins(stream)).items():
        if pin.expires:
            continue
        for number in range(len(pin.chunks)):
            if (chunk := await store.pinned_chunk(ref, name, number)) is None:
                raise pins.PinNotFound(name)
            yield frame(CHUNK, chunk)
        if await pins.find_pin(stream, name) != pin:  # another has taken its name meanwhile
            raise pins.PinNotFound(name)
        yield frame(PIN, pack({"name": name, "pin": pin}, {}))
    yield frame(END, b"")


def _without_dropped(stored: list[bytes], index: LogIndex, width: int) -> list[bytes]:
    """The oldest segment's entries without the points that are not kept. Makes `index` match."""
    seq, kept = index.segments[0].seq, list(stored)
    for number, entry in enumerate(map(entries.decode, stored)):
        if seq >= index.first:
            break
        held, points = entries.stored_points([entry], seq)
        for time in np.sort(entries.batch_of(points, width, False).time[held < index.first])[-1:]:
            index.dropped_until = later(index.dropped_until, float(time))
        gone = seq + np.arange(entries.span(entry)) < index.first
        kept[number], seq = entries.encode(entries.without(entry, gone, width)), seq + len(gone)
    return kept


@dataclass
class Frames:
    source: AsyncIterator[bytes]
    buffer: bytearray

    async def take(self, size: int) -> bytes:
        while len(self.buffer) < size:
            try:
                async with asyncio.timeout(limits.BODY_IDLE_SECONDS):
                    more = await anext(self.source, None)
            except TimeoutError:
                raise SlowClient("The rest of the backup did not come in time.") from None
            if more is None:
                raise DamagedState("it ends too soon")
            self.buffer += more
        data = bytes(memoryview(self.buffer)[:size])
        del self.buffer[:size]
        return data

    async def head(self, *kinds: bytes, most: int) -> tuple[bytes, int]:
        kind, size = await self.take(1), int.from_bytes(await self.take(8))
        require(kind in kinds and size <= most, "parts")
        return kind, size

    async def next(self, *kinds: bytes, most: int = _FRAME_BYTES) -> tuple[bytes, bytes]:
        kind, size = await self.head(*kinds, most=most)
        return kind, await self.take(size)


async def restore(
    streams: Streams,
    source: AsyncIterator[bytes],
    name: str | None,
    reach: Reach,
    publish: bool = True,
) -> LiveStream:
    """Create the stream in a backup, under `name` or its own. It appears whole or not at all."""
    frames = Frames(source, bytearray())
    try:
        if (magic := await frames.take(len(MAGIC))) != MAGIC:
            newer = magic.startswith(MAGIC[:-2])
            raise DamagedState("a later Shoal wrote it" if newer else "it is not a Shoal backup")
        own = name_in((await frames.next(HEADER))[1])
        reach.require(name or own)
        if await streams.store.find(name or own):
            raise NameTaken(name or own)
        definition = decode_definition((await frames.next(DEFINITION))[1])
        if definition.by:
            reach.require(f"{name or own}:*")
        _, size = await frames.head(SNAPSHOT, most=_FRAME_BYTES)
        await streams.room.enter(4 * size, streams.restore_queue)
        snapshot = await frames.take(size)
        state = await asyncio.to_thread(decode_snapshot, snapshot)
        first = state.facts.index.segments[0]
        place = first.position - 1, first.seq
        async with streams.draft(name or own, definition, *place, publish=publish) as new:
            await _restore_log(new.replica, frames, state, snapshot)
            await _restore_rest(new.replica, frames)
            return new
    except (DamagedState, UnknownFormat, msgspec.ValidationError) as error:
        raise InvalidRequest(f"This backup cannot be restored: {error}.") from error


def name_in(header: bytes) -> str:
    name = Annotated[str, msgspec.Meta(pattern=NAME_PATTERN.replace("$", r"\Z"))]
    found: str = msgspec.convert(unpack(header)[0].get("name"), name)
    return found


async def _restore_log(replica: Replica, frames: Frames, state: StreamState, data: bytes) -> None:
    store, ref, index = replica.store, replica.ref, state.facts.index
    digest = state.facts.digest
    for segment in index.segments:
        require(segment.entries <= _SEGMENT_ENTRIES, "sizes")
        stored, left = [], _FRAME_BYTES
        for _ in range(segment.entries):
            stored.append((await frames.next(ENTRY, most=left))[1])
            left -= len(stored[-1])
        await asyncio.to_thread(decode_segment, stored, segment, len(state.features))
        append = Append(
            secrets.token_hex(6), stored, segment.points, digest, segment is index.segments[0]
        )
        if stored:
            after, seq = await store.append(ref, append)
            require((after.position + 1, seq) == (segment.position, segment.seq), "positions")
    await store.save_snapshot(ref, Snapshot(await store.head(ref), data), index.needed_from)
    replica.cursor = None  # load it: learning the log again would give this version's ids
    await replica.catch_up()
    await replica.commit([entries.Mark()])
    await replica.save_snapshot()  # a second one, so that one damaged snapshot loses nothing


async def _restore_rest(replica: Replica, frames: Frames) -> None:
    kind, content = await frames.next(RECEIPTS, CHUNK, PIN, END)
    while kind == RECEIPTS:
        await _restore_receipts(replica, content)
        kind, content = await frames.next(RECEIPTS, CHUNK, PIN, END)
    while kind != END:
        async with PinDraft(replica.store, replica.ref) as draft:
            while kind == CHUNK:
                require(draft.size + len(content) <= limits.PINNED_BYTES, "pinned windows")
                await asyncio.to_thread(pins.decode_chunk, content, len(replica.state.features))
                await draft.add(content)
                kind, content = await frames.next(CHUNK, PIN)
            require(len(pins.decode_header(content).chunks) == draft.chunks, "pinned windows")
            await draft.publish(name_in(content), content)
        kind, content = await frames.next(CHUNK, PIN, END)


async def _restore_receipts(replica: Replica, content: bytes) -> None:
    """Receipts enter the store beside an entry, and their seq counts from that entry's."""
    receipts = msgspec.convert(unpack(content)[0].get("receipts"), list[Receipt])
    seen = replica.state.facts.seen
    sound = {
        r.key
        for r in receipts
        if r.digest.isalnum() and 0 <= r.seq < r.seq + r.points <= seen
        if -1 <= r.sequence <= 2**53 and (r.sequence >= 0) == r.key.startswith(PRODUCER)
    }
    require(len(sound) == len(receipts), "idempotency keys")
    receipts = [r._replace(seq=r.seq - seen) for r in receipts]
    for start in range(0, len(receipts), RECEIPTS_AT_ONCE):
        try:
            await replica.commit([entries.Mark()], receipts[start : start + RECEIPTS_AT_ONCE])
        except Duplicates:
            raise DamagedState("it has an idempotency key twice") from None
