"""Watches the streams that this server writes to, and has their alerts sent.

Each has a task from its first append until it has been quiet for a while with nothing to send. A
quiet stream has no task and no note in the store, so it costs nothing.
"""

import asyncio
import logging
import random
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, field

from service import metrics, tasks
from service.alerts import roster, spool
from service.alerts.courier import Courier, NotYet
from service.alerts.messages import Progress, progress_of, start_of
from service.alerts.roster import Roster, each
from service.alerts.webhook import Undelivered, Webhook
from service.stores.base import Cursor, Ref, StreamGone
from service.streams.registry import Streams
from service.streams.replica import Replica
from shoal.errors import ShoalError, StoreUnavailable, StreamNotFound

log = logging.getLogger("shoal.alerts")

LOOK_SECONDS = 0.25  # between two looks at a busy stream
REFRESH_SECONDS = 1.0
QUIET_SECONDS = 120.0
RETRY_SECONDS = (1.0, 60.0)  # doubling from the first to the second
RETRY_AFTER_SECONDS = 300.0  # the most that a receiver can ask for
CLOSING_SECONDS = 3.0
# Streams that have failed queue apart from the others, and each new failure holds its place for a
# moment. So a dead receiver gets, and costs, a few tries a second however many streams wait.
SENDING, RETRYING, FAILURE_SECONDS = 16, 4, 0.25
_WARN_SECONDS = 10.0
_NOTHING = Progress(0, 0)


@dataclass(eq=False)
class _Watch:
    ref: Ref
    token: str = field(default_factory=lambda: secrets.token_hex(8))  # of its note
    noted: bool = False
    sent: Progress | None = None  # as last read from the store
    spooled: Progress = _NOTHING  # where the stream was when this server last spooled it
    expected: int = 0  # a position that the last append reached, if it was stored
    seen: Cursor | None = None  # where the stream was when it last had nothing to send
    written: asyncio.Event = field(default_factory=asyncio.Event)
    waiting: int = 0
    since: float = 0.0

    def report(self, waiting: int, since: float) -> None:
        self.waiting, self.since = waiting, since

    async def all_sent(self, replica: Replica) -> bool:
        assert replica.cursor
        if replica.cursor.position >= self.expected and progress_of(replica.state) == self.sent:
            self.seen = replica.cursor
        return self.seen is not None

    async def written_within(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.written.wait()
        return self.written.is_set()


class Alerts:
    def __init__(self, streams: Streams, webhook: Webhook) -> None:
        self._streams, self._webhook = streams, webhook
        self._roster = Roster(streams.store.records)
        self._courier = Courier(streams.store.records, self._roster, webhook)
        self._watches: dict[Ref, _Watch] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._sending, self._retrying = asyncio.Semaphore(SENDING), asyncio.Semaphore(RETRYING)
        self._refreshing = asyncio.Lock()
        self._listed = False  # in the roster, as far as this server knows
        self._warned_at = -_WARN_SECONDS
        streams.before_append = self._before_append
        self._tasks.add(asyncio.create_task(self._keep_roster()))

    async def close(self) -> None:
        """Hand what is unsent to the next server, and spare it a look at the rest."""
        done = [w.token for w in self._watches.values() if w.seen and not w.written.is_set()]
        await tasks.stop(self._tasks)
        await self._webhook.close()
        with suppress(StoreUnavailable, TimeoutError):
            await asyncio.wait_for(each(self._roster.unnote, done), CLOSING_SECONDS)
        with suppress(StoreUnavailable, TimeoutError):
            await asyncio.wait_for(self._roster.leave(), CLOSING_SECONDS)

    async def _before_append(self, replica: Replica) -> None:
        """Store what it takes to find this append's alerts after a crash. It is seldom anything."""
        watch = self._watch(replica.ref)
        watch.expected = replica.cursor.position + 1 if replica.cursor else 0
        if watch.sent is None:
            begun = self._courier.begin(replica.ref, start_of(replica.state))
            watch.sent = (await asyncio.gather(begun, self._note(watch)))[0].sent
        elif not watch.noted:
            await self._note(watch)
        newest = Progress(replica.tally.events, replica.tally.incidents)
        done = Progress(*map(max, watch.sent, watch.spooled))
        if sum(newest) - sum(done) >= spool.PAGE:
            # Another replica may be the one that sends, and further on.
            sent = (await self._courier.begin(watch.ref, watch.sent)).sent
            done = Progress(*map(max, sent, watch.spooled))
            await self._courier.spool.save(watch.ref, replica.state, done.counts, newest.counts)
            watch.spooled = newest

    async def _inherit(self, ref: Ref) -> None:
        watch = self._watch(ref)
        watch.expected = 0
        await self._note(watch)

    def _watch(self, ref: Ref) -> _Watch:
        if (watch := self._watches.get(ref)) is None:
            watch = self._watches[ref] = _Watch(ref)
            self._tasks.add(task := asyncio.create_task(self._follow(watch)))
            task.add_done_callback(self._tasks.discard)
        watch.written.set()
        return watch

    async def _note(self, watch: _Watch) -> None:
        if not self._listed:
            await self._beat()
        await self._roster.note(watch.token, watch.ref)
        watch.noted = True

    async def _beat(self) -> None:
        if await self._roster.beat() and self._listed:
            log.warning("Another server took this one for stopped, and may repeat some alerts")
            for watch in self._watches.values():
                watch.noted = False
        self._listed = True

    async def _keep_roster(self) -> None:
        alone = False  # on a store of its own, once it has taken over from the last run
        while True:
            try:
                if not alone:
                    await self._beat()
                    await each(self._note, [w for w in self._watches.values() if not w.noted])
                    await self._roster.take_over(self._inherit)
                    alone = not self._streams.store.records.shared
            except StoreUnavailable:
                pass  # which the store has logged
            except Exception:
                log.exception("Could not take over the alerts of a server that has stopped")
            behind = [watch for watch in self._watches.values() if watch.waiting]
            metrics.WEBHOOK_BACKLOG.set(sum(watch.waiting for watch in behind))
            metrics.WEBHOOK_LAG.set(max([0, *(time.time() - watch.since for watch in behind)]))
            await asyncio.sleep(roster.BEAT_SECONDS)

    async def _follow(self, watch: _Watch) -> None:
        pause = 0.0  # after the last try, if it failed
        await asyncio.sleep(LOOK_SECONDS)
        while True:
            try:
                await self._send_all(watch, retrying=pause > 0)
                pause = 0.0
                if not await self._await_write(watch):
                    break
            except StreamGone:
                break
            except Exception as error:
                first, most = RETRY_SECONDS
                pause = min(max(first, 2 * pause), most)
                asked = error.retry_after if isinstance(error, Undelivered) else 0
                self._warn(watch.ref, error)
                watch.expected = 0
                wait = max(pause * random.uniform(0.5, 1), min(asked, RETRY_AFTER_SECONDS))
            else:
                wait = LOOK_SECONDS
            await asyncio.sleep(wait)
        del self._watches[watch.ref]
        with suppress(StoreUnavailable):  # then it costs the next server one look
            await self._courier.spool.clear(watch.ref)
            await self._roster.unnote(watch.token)

    async def _await_write(self, watch: _Watch) -> bool:
        """False if the stream has gone quiet with nothing to send."""
        if await watch.written_within(REFRESH_SECONDS):
            return True
        await self._refresh(watch.ref)
        if await watch.written_within(QUIET_SECONDS):
            return True
        # An append that seemed to fail may have been stored since, or a failover undone something.
        assert watch.sent
        head = await self._streams.store.head(watch.ref)
        if (head, (await self._courier.begin(watch.ref, watch.sent)).sent) != (
            watch.seen,
            watch.sent,
        ):
            watch.expected = 0
            return True
        return watch.written.is_set()

    async def _refresh(self, ref: Ref) -> None:
        """The last points of a burst have their events only once the clusters are refreshed."""
        async with self._refreshing:  # or a whole fleet would pass the budget at once
            stream = self._streams.in_memory(ref)
            if stream and stream.replica.state.stale() and stream.refresh_due():
                await stream.view(lambda _: None, refresh=True)

    async def _send_all(self, watch: _Watch, retrying: bool) -> None:
        watch.written.clear()
        watch.seen = None
        # The usual case: this server's own append is in memory, and has brought nothing to send.
        stream = self._streams.in_memory(watch.ref)
        if stream and watch.expected and await stream.exclusively(watch.all_sent):
            return
        del stream  # a stream that waits its turn must be free to leave memory
        while not watch.seen:
            async with self._retrying if retrying else self._sending:
                try:
                    await self._take_turn(watch)
                except Undelivered:
                    metrics.WEBHOOKS.labels("failed").inc()
                    await asyncio.sleep(FAILURE_SECONDS * retrying)
                    raise
            retrying = False

    async def _take_turn(self, watch: _Watch) -> None:
        stream = None
        with suppress(StreamNotFound):
            stream = await self._streams.get(watch.ref.name)
        if not stream or stream.ref != watch.ref:
            await self._streams.store.head(watch.ref)  # raises StreamGone, unless it is a draft
            raise NotYet
        watch.sent = await self._courier.turn(stream, watch.report)
        watch.expected = 0
        await stream.exclusively(watch.all_sent)

    def _warn(self, ref: Ref, error: Exception) -> None:
        if isinstance(error, NotYet) or time.monotonic() - self._warned_at < _WARN_SECONDS:
            return
        self._warned_at, extra = time.monotonic(), {"stream": ref.name}
        if isinstance(error, Undelivered):
            log.warning("The webhook did not take an alert: %s", error, extra=extra)
        else:
            trace = None if isinstance(error, ShoalError) else error
            log.error("Could not read the alerts to send: %s", error, extra=extra, exc_info=trace)
