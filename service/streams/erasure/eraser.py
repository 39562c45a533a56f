"""Erases points on request, and sees to those that grow too old, in streams in use or not.

The store keeps a time at which each stream next needs that. One is also set before an erasure
starts, so that another replica, or this one after a crash, finishes it.
"""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from itertools import compress
from weakref import WeakKeyDictionary

from service.stores.base import Ref, StreamGone
from service.streams.erasure import finding, fleets
from service.streams.erasure.purging import purge
from service.streams.fleet.members import each
from service.streams.live import LiveStream
from service.streams.log.entries import Erase
from service.streams.names import fleet_of
from service.streams.reach import EVERYTHING, Reach
from service.streams.read.ids import Wanted
from service.streams.read.pins import drop_expired
from service.streams.registry import Streams
from shoal.errors import ShoalError, StoreUnavailable, StreamNotFound
from shoal.points.settings import length_of

log = logging.getLogger("shoal.streams")

LATENESS, LEAST_SECONDS, MOST_SECONDS = 1 / 20, 1.0, 3600.0
"""Old points are purged in rounds, this share of the age apart. Readers never see them."""
RETRY_SECONDS = 10.0
_AT_ONCE = 16  # streams


class Eraser:
    """`withdraw` removes what has been worked out from a stream's points and is kept elsewhere."""

    def __init__(self, streams: Streams, withdraw: Callable[[Ref], Awaitable[None]]) -> None:
        self._streams, self._store, self._withdraw = streams, streams.store, withdraw
        self._scheduled = WeakKeyDictionary[LiveStream, float]()

    async def erase(self, stream: LiveStream, wanted: Wanted, reach: Reach = EVERYTHING) -> int:
        """Erase the points with these ids from a stream, or a fleet's members. Says how many."""
        if stream.by:
            reach.require(f"{stream.ref.name}:*")
            erase = partial(self._erase, wanted=wanted)
            counts = await fleets.search_members(self._streams, stream, reach, erase)
        else:
            counts = {stream.ref: await self._erase(stream, wanted)}
        await self._store.scrub(list(counts))
        return sum(counts.values())

    async def settle(self, stream: LiveStream) -> None:
        """Purge now whatever is erased or too old, if anything may be."""
        state = stream.replica.state
        if state.facts.erasing or state.settings.retention.age:
            await self._expire(stream)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(LEAST_SECONDS)
            try:
                while await self.do_chores():
                    pass
            except StoreUnavailable as error:
                log.warning(error.detail)
            except Exception:
                log.exception("Erasure failed")

    async def do_chores(self) -> bool:
        """Purge the streams whose time has come. Says whether there may be more."""
        for stream in self._streams.loaded():
            if (due := _next_due(stream)) < self._scheduled.get(stream, math.inf):
                await self._store.schedule(stream.ref, due)
                self._scheduled[stream] = due
        refs = await self._store.due(time.time(), _AT_ONCE)
        if done := list(compress(refs, await each(self._do_chore, refs))):
            await self._store.scrub(done)
        return len(refs) == _AT_ONCE

    async def _do_chore(self, ref: Ref) -> bool:
        # This has other replicas pass the stream over, and this one too if it fails.
        await self._store.schedule(ref, time.time() + RETRY_SECONDS, postpone=True)
        try:
            if (stream := await self._streams.get(ref.name)).ref != ref:
                raise StreamGone
            await self._expire(stream)
        except (StreamNotFound, StreamGone):
            await self._unschedule_if_gone(ref)
        except ShoalError as error:
            log.warning("Cannot purge: %s", error.detail, extra={"stream": ref.name})
        else:
            return True
        return False

    async def _erase(self, stream: LiveStream, wanted: Wanted) -> int:
        async with stream.erasing:
            await stream.reserve()
            await stream.catch_up()
            entries, count, ready = await finding.by_id(stream, wanted)
            # The fleet comes first, since a retry would no longer find the values.
            if entries and (fleet := await fleet_of(self._store, stream.ref.name)):
                with suppress(StreamNotFound, StreamGone):
                    await self._erase_first_values(
                        await self._streams.get(fleet.name), stream, entries
                    )
            await self._carry_out(stream, entries, ready)
        return count

    async def _erase_first_values(
        self, fleet: LiveStream, member: LiveStream, entries: list[Erase]
    ) -> None:
        async with fleet.erasing:
            own = await fleet.view(
                lambda s: fleets.first_values_in(s, member.replica.state, entries)
            )
            if own or fleet.replica.state.facts.erasing:
                await self._carry_out(fleet, own)
                await self._store.scrub([fleet.ref])

    async def _unschedule_if_gone(self, ref: Ref) -> None:
        """A draft has no name yet, but will have."""
        with suppress(StreamGone):
            await self._store.head(ref)
            return
        await self._store.schedule(ref, None, postpone=True)

    async def _expire(self, stream: LiveStream) -> None:
        async with stream.erasing:
            retention, now = await stream.view(lambda state: state.settings.retention), time.time()
            entries, due = list[Erase](), None
            if age := length_of(retention.age):
                entries, earliest = await finding.by_age(stream, now - age)
                due = _round_after(min(earliest, now), age)
            await self._carry_out(stream, entries)
            await self._store.schedule(stream.ref, due, postpone=True)
            self._scheduled[stream] = due or math.inf
            await drop_expired(stream)  # last, since it may bring that time forward

    async def _carry_out(
        self, stream: LiveStream, entries: list[Erase], ready: finding.Ready | None = None
    ) -> None:
        if entries:
            await self._store.schedule(stream.ref, time.time() + RETRY_SECONDS)
            await stream.exclusively(lambda replica: replica.commit(entries))
        if erasures := await stream.view(lambda state: state.facts.erasing):
            if any(erasure.by_id for erasure in erasures):
                await self._withdraw(stream.ref)
            await purge(stream, erasures, ready)


def _next_due(stream: LiveStream) -> float:
    """By what is in memory, which a late point may have brought forward."""
    state, now = stream.replica.state, time.time()
    if state.facts.erasing:
        return now + RETRY_SECONDS
    if not (age := length_of(state.settings.retention.age)):
        return math.inf
    earliest = state.facts.index.earliest
    return _round_after(now if earliest is None else min(earliest, now), age)


def _round_after(earliest: float, age: float) -> float:
    """The next round at which a point of that time is too old."""
    step = min(max(age * LATENESS, LEAST_SECONDS), MOST_SECONDS)
    return math.ceil(max(earliest + age, time.time()) / step) * step
