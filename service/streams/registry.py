"""Finds, creates and deletes streams, and keeps the ones in use in a bounded amount of memory."""

import asyncio
import logging
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from service import metrics
from service.settings import StreamSettings
from service.stores import pin_draft
from service.stores.base import START, Ref, Store, StreamGone
from service.streams.commits import save_tallies
from service.streams.convoys import Convoys
from service.streams.fold.state import StreamState
from service.streams.fold.stored import decode_definition, encode_definition, reading_stream
from service.streams.live import TRIES, KeepsChanging, LiveStream
from service.streams.names import NameTaken, check_name, fleet_of
from service.streams.read_room import ReadRoom
from service.streams.replica import BeforeAppend, Replica
from service.streams.write.admission import Accepted, Submission, admit, start_of
from service.streams.write.pacing import RefreshBudget
from service.threads import in_thread
from shoal import limits
from shoal.errors import (
    IsFleet,
    LimitReached,
    StoreUnavailable,
    StreamNotFound,
)
from stream_algos.preprocess.filling import one_digit

log = logging.getLogger("shoal.streams")

LEAST_BYTES = 256 * 1024  # that a stream in memory counts as
IDLE_SECONDS = 300
ABANDONED_SECONDS = 86_400  # after which a draft that was never published is dropped
CLOSING_SECONDS = 15  # for the last snapshots; the log covers for any that are left
_AT_ONCE = 32  # snapshots


class Streams:
    """Dropping a stream from memory is always safe: a second copy is just one more replica."""

    def __init__(self, store: Store, cache_bytes: int) -> None:
        self.store = store
        self.cache_bytes = cache_bytes
        self.restores = 0  # under way
        self.restore_queue = asyncio.Lock()  # for room
        self.before_append: BeforeAppend | None = None  # not of a restore or a replay
        self.creating = asyncio.Lock()  # fleets' members
        self._live: dict[str, LiveStream] = {}
        self._budget, self.room = RefreshBudget(), ReadRoom()
        self._convoys = Convoys()

    async def get(self, name: str) -> LiveStream:
        """The stream, with every acknowledged point folded in."""
        for _ in range(TRIES):
            if (stream := await self._find(name)) is None:
                raise StreamNotFound(name)
            try:
                await stream.catch_up()
            except StreamGone:
                self.forget(stream)
            else:
                return stream
        raise KeepsChanging(name)

    def loaded(self) -> list[LiveStream]:
        return list(self._live.values())

    def in_memory(self, ref: Ref) -> LiveStream | None:
        """This server's copy as it is, which does not count as a use of it."""
        stream = self._live.get(ref.name)
        return stream if stream and stream.ref == ref else None

    def at_hand(self, name: str) -> LiveStream | None:
        """The copy in memory, if there is one, for use. It may be behind the store."""
        if stream := self._live.get(name):
            stream.used_at = time.monotonic()
        return stream

    async def ingest(self, name: str, submission: Submission) -> Accepted:
        """Add points to a stream, creating it if they are valid and it does not exist.

        Raises IsFleet.
        """
        for _ in range(TRIES):
            if (stream := self.at_hand(name) or await self._find(name)) is None:
                await self._create_for(name, submission)
                continue
            if stream.by:
                raise IsFleet(name)
            try:
                return await stream.submit(submission)
            except StreamGone:
                self.forget(stream)
        raise KeepsChanging(name)

    async def _create_for(self, name: str, submission: Submission) -> None:
        """A name within a fleet gets the fleet's settings and fields."""
        settings, start = StreamSettings(), None
        if found := await fleet_of(self.store, name):
            with suppress(StreamNotFound):
                fleet = await self.get(found.name)
                settings, start = await fleet.view(lambda s: (s.settings, start_of(s)))
        state = StreamState(settings.for_members())
        if start:
            start.means = list(map(one_digit, start.means))  # they are another member's point
            state.fold([start], [0])
        for _, error in (await in_thread(submission.size, admit, state, [submission])).refused:
            raise error
        with suppress(NameTaken):
            async with self.draft(name, state.settings) as stream:
                if start:
                    await stream.record(lambda _: start)

    @asynccontextmanager
    async def draft(
        self,
        name: str,
        settings: StreamSettings,
        position: int = 0,
        seq: int = 0,
        counted: bool = False,
        publish: bool = True,
    ) -> AsyncIterator[LiveStream]:
        """A new stream that gets its name only if the block ends well. Raises NameTaken.

        With `counted`, the caller has made sure that there is room for it. Without `publish`, it
        stays a draft for the caller to publish or drop.
        """
        await check_name(self.store, name, settings)
        if not counted and await self.store.count() >= limits.STREAMS:
            raise LimitReached(f"The store holds its limit of {limits.STREAMS:,} streams.")
        ref = Ref(name, secrets.token_hex(8))
        await self.store.create(ref, encode_definition(settings), position, seq, settings.by)
        replica = Replica(self.store, ref, settings)
        replica.cursor = None if position else START
        stream = self._stream_of(replica)
        try:
            yield stream
            if replica.incidents_changed:
                await save_tallies([replica])
            if replica.state.settings.retention.age or replica.state.facts.erasing:
                await self.store.schedule(ref, time.time())
        except Exception:
            with suppress(StoreUnavailable):
                await self.store.drop(ref)
            raise
        if publish:
            await self.publish(ref)
            replica.before_append = self.before_append
            self._live[name] = stream

    async def publish(self, ref: Ref) -> None:
        """Give a draft its name, or drop it and raise NameTaken."""
        if not await self.store.publish(ref):
            await self.store.drop(ref)
            raise NameTaken(ref.name)
        self._live.pop(ref.name, None)  # a namesake that another replica has deleted
        log.info("Created", extra={"stream": ref.name})

    async def delete(self, name: str) -> None:
        if (found := await self.store.find(name)) is None:
            raise StreamNotFound(name)
        await self.drop(found[0])

    async def drop(self, ref: Ref) -> None:
        await self.store.drop(ref)
        self._live.pop(ref.name, None)
        log.info("Deleted", extra={"stream": ref.name})

    async def run_housekeeping(self) -> None:
        """Take snapshots that are due, unload idle streams and drop abandoned drafts, for ever."""
        swept = 0.0
        while True:
            await asyncio.sleep(1)
            try:
                await self.tidy()
                if time.time() - swept > 3600:
                    swept = time.time()
                    for ref in await self.store.drafts(swept - ABANDONED_SECONDS):
                        await self.store.drop(ref)
            except StoreUnavailable as error:
                log.warning(error.detail)
            except Exception:
                log.exception("Housekeeping failed")

    async def tidy(self) -> None:
        newest_first = sorted(self._live.values(), key=lambda stream: -stream.used_at)
        idle_since, size, leaving, due = time.monotonic() - IDLE_SECONDS, 0, [], []
        for rank, stream in enumerate(newest_first):
            size += max(stream.replica.nbytes, LEAST_BYTES)
            over = rank > 0 and size > self.cache_bytes
            if leaves := (over or stream.used_at < idle_since) and not stream.busy:
                leaving.append(stream)
            if stream.replica.snapshot_due() or (leaves and stream.replica.slow_to_replay):
                due.append(stream)
        await save_tallies([stream.replica for stream in newest_first])
        await _save(due)
        for stream in leaving:
            self.forget(stream)
        metrics.STREAMS.set(len(self._live))
        for stream in leaving:
            if stream.used_at < idle_since:
                await self._sweep(stream.ref)

    async def _sweep(self, ref: Ref) -> None:
        """Remove what the next write would, since none may come."""
        with suppress(StreamGone, StoreUnavailable):
            await self.store.unstage(ref, "", time.time() - pin_draft.ABANDONED_SECONDS)
            while await self.store.forget_receipts(ref):
                pass

    async def close(self) -> None:
        most_first = sorted(self._live.values(), key=lambda stream: -stream.replica.unsaved)
        with suppress(TimeoutError):
            async with asyncio.timeout(CLOSING_SECONDS):
                await save_tallies([stream.replica for stream in most_first])
                await _save(most_first)

    async def _find(self, name: str) -> LiveStream | None:
        if (stream := self._live.get(name)) is None:
            if (found := await self.store.find(name)) is None:
                return None
            with reading_stream(name):
                replica = Replica(self.store, found[0], decode_definition(found[1]))
            replica.before_append = self.before_append
            stream = self._live.setdefault(name, self._stream_of(replica))
        stream.used_at = time.monotonic()
        return stream

    def _stream_of(self, replica: Replica) -> LiveStream:
        return LiveStream(replica, self._budget, self.room, self._convoys.add)

    def forget(self, stream: LiveStream) -> None:
        if self._live.get(stream.ref.name) is stream:
            del self._live[stream.ref.name]


async def _save(streams: list[LiveStream]) -> None:
    for start in range(0, len(streams), _AT_ONCE):
        await asyncio.gather(*(stream.save() for stream in streams[start : start + _AT_ONCE]))
