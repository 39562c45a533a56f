"""A fleet as one file: the backup of each member, and last the fleet's own.

After MAGIC come frames, as in a stream's backup: the fleet's name, then for each stream its name
and its backup in pieces, and an end frame.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import suppress

import msgspec

from service.stores.base import Ref, StreamGone
from service.streams import backup
from service.streams.backup import END, HEADER, Frames, frame, name_in
from service.streams.fleet.members import each, members_of
from service.streams.live import LiveStream
from service.streams.names import NameTaken, require_no_fleet, require_no_members
from service.streams.reach import Reach
from service.streams.registry import Streams
from shoal import limits
from shoal.errors import InvalidRequest, Overloaded, StoreUnavailable, StreamNotFound
from shoal.fleets import NAME_LENGTH
from stream_algos.serialization import DamagedState, UnknownFormat, pack, require

MAGIC = b"SHOAL BACKUP F\n"
STREAM, PIECE = b"N", b"B"


async def write_backup(
    streams: Streams, fleet: LiveStream, backup_of: Callable[[LiveStream], AsyncIterator[bytes]]
) -> AsyncIterator[bytes]:
    """Each member is as it was when its turn came."""
    names = [member.name for member in await members_of(streams.store, fleet.ref.name)]
    yield MAGIC + frame(HEADER, pack({"name": fleet.ref.name}, {}))
    for name in [*names, fleet.ref.name]:
        try:
            stream = fleet if name == fleet.ref.name else await streams.get(name)
        except StreamNotFound:
            continue
        yield frame(STREAM, pack({"name": name}, {}))
        async for part in _in_a_task(backup_of(stream)):
            for start in range(0, len(part), limits.MIB):
                yield frame(PIECE, part[start : start + limits.MIB])
    yield frame(END, b"")


async def _in_a_task(parts: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """The memory that a reader reserves is its task's, so each member needs a task that ends."""
    queue: asyncio.Queue[bytes | Exception | None] = asyncio.Queue(1)

    async def fill() -> None:
        try:
            async for part in parts:
                await queue.put(part)
            await queue.put(None)
        except Exception as error:
            await queue.put(error)

    task, reader = asyncio.create_task(fill()), asyncio.current_task()
    assert reader

    def stop(_: object) -> None:
        task.cancel()

    reader.add_done_callback(stop)  # a generator that is left half way is closed only much later
    try:
        while (part := await queue.get()) is not None:
            if isinstance(part, Exception):
                raise part
            yield part
    finally:
        reader.remove_done_callback(stop)
        task.cancel()


async def restore(
    streams: Streams, source: AsyncIterator[bytes], name: str | None, reach: Reach
) -> LiveStream:
    """Create the stream or the fleet in a backup. After a failure none of it is left."""
    if streams.restores >= limits.RESTORES:
        raise Overloaded("The server has too many restores in hand. Try again shortly.")
    streams.restores += 1
    try:
        return await _restore(streams, source, name, reach)
    finally:
        streams.restores -= 1


async def _restore(
    streams: Streams, source: AsyncIterator[bytes], name: str | None, reach: Reach
) -> LiveStream:
    frames, restored = Frames(source, bytearray()), list[Ref]()
    try:
        if (magic := await frames.take(len(MAGIC))) == MAGIC:
            return await _restore_fleet(streams, frames, name, reach, restored)
    except Exception as error:
        with suppress(StoreUnavailable, StreamGone):
            await each(streams.drop, restored)
        if isinstance(error, DamagedState | UnknownFormat | msgspec.ValidationError):
            raise InvalidRequest(f"This backup cannot be restored: {error}.") from error
        raise

    async def whole() -> AsyncIterator[bytes]:
        yield magic + frames.buffer
        async for part in source:
            yield part

    return await backup.restore(streams, whole(), name, reach)


async def _restore_fleet(
    streams: Streams, frames: Frames, name: str | None, reach: Reach, restored: list[Ref]
) -> LiveStream:
    """All are drafts until the file has ended. The fleet is then named before its members."""
    own = name_in((await frames.next(HEADER, most=limits.MIB))[1])
    fleet = name or own
    reach.require(fleet)
    reach.require(f"{fleet}:*")
    if await streams.store.find(fleet):
        raise NameTaken(fleet)
    await require_no_fleet(streams.store, fleet, "a stream with `by`")
    await require_no_members(streams.store, fleet)
    kind, content = await frames.next(STREAM, most=limits.MIB)

    async def pieces() -> AsyncIterator[bytes]:
        nonlocal kind, content
        while True:
            kind, content = await frames.next(PIECE, STREAM, END, most=limits.MIB)
            if kind != PIECE:
                return
            yield content

    while True:
        require(kind == STREAM, "parts")
        old = name_in(content)
        require(old == own or old.startswith(f"{own}:"), "names")
        if len(new := fleet + old.removeprefix(own)) > NAME_LENGTH:
            raise InvalidRequest(
                f"The member {old!r} would get too long a name. Use a shorter one."
            )
        source = pieces()
        stream = await asyncio.create_task(
            backup.restore(streams, source, new, reach, publish=False)
        )
        restored.append(stream.ref)
        require(await anext(source, None) is None, "parts")
        require(bool(stream.by) == (old == own) == (kind == END), "parts")
        if stream.by:
            await streams.publish(stream.ref)
            await each(streams.publish, restored[:-1])
            return await streams.get(fleet)
