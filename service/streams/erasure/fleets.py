"""What erasure has to know of fleets: their members, and what they hold of the points."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import TypeVar

import numpy as np

from service.stores.base import Ref, StreamGone
from service.streams.fleet.members import each, members_of
from service.streams.fold.state import StreamState
from service.streams.live import LiveStream
from service.streams.log.entries import Erase
from service.streams.reach import Reach
from service.streams.read.ids import NoIds
from service.streams.registry import Streams
from service.streams.write.admission import start_of
from shoal.errors import StreamNotFound

T = TypeVar("T")

_AT_ONCE = 16  # members, each of which is read whole


async def search_members(
    streams: Streams, fleet: LiveStream, reach: Reach, search: Callable[[LiveStream], Awaitable[T]]
) -> dict[Ref, T]:
    """What `search` gives for each member that has ids, by name. Raises NoIds if none has."""
    turn, found, without = asyncio.Semaphore(_AT_ONCE), dict[Ref, T](), list[Ref]()

    async def search_one(ref: Ref) -> None:
        async with turn:
            try:
                with suppress(StreamNotFound, StreamGone):
                    found[ref] = await search(await streams.get(ref.name))
            except NoIds:
                without.append(ref)

    members = await members_of(streams.store, fleet.ref.name)
    await each(search_one, [m.ref for m in members if m.seen and reach.sees(m.name)])
    if without and not found:
        raise NoIds
    return dict(sorted(found.items()))


def first_values_in(
    fleet: StreamState, member: StreamState, entries: Sequence[Erase]
) -> list[Erase]:
    """What a fleet must erase, since it keeps each feature's first value to fill gaps with."""
    if not (start := start_of(fleet)) or not start.means or fleet.features != member.features:
        return []
    rows = np.frombuffer(b"".join(e.features for e in entries), "<f8").reshape(-1, len(start.means))
    held = (rows == start.means).any(axis=0)
    return [Erase(b"", np.where(held, start.means, np.nan).tobytes())] if held.any() else []
