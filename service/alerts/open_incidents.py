"""Counts the streams that have an open incident, in the store: it outlasts their time in memory."""

import asyncio
import logging
from contextlib import suppress
from weakref import WeakKeyDictionary

from service import metrics
from service.stores.base import Ref, StreamGone
from service.streams.live import LiveStream
from service.streams.registry import Streams
from shoal.errors import ShoalError

log = logging.getLogger("shoal.alerts")

COUNT_SECONDS = 5.0
_TABLE = "open-incidents"  # the stream's name, by its incarnation
_CHECKED = 100  # of its entries at each count, for streams that have been deleted


class OpenIncidents:
    def __init__(self, streams: Streams) -> None:
        self._streams, self._records = streams, streams.store.records
        self._agreed: WeakKeyDictionary[LiveStream, int] = WeakKeyDictionary()  # incident steps
        self._unchecked: list[Ref] = []

    async def run(self) -> None:
        while True:
            await asyncio.sleep(COUNT_SECONDS)
            try:
                metrics.INCIDENTS_OPEN.set(await self.count())
            except ShoalError:
                pass  # the store has logged it
            except Exception:
                log.exception("Could not count the open incidents")

    async def count(self) -> int:
        listed = await self._records.all(_TABLE)
        for stream in self._streams.loaded():
            if stream.replica.cursor and stream.replica.tally.incidents != self._agreed.get(stream):
                with suppress(StreamGone):
                    await self._compare(stream, listed)
        refs = self._unchecked or [Ref(name.decode(), key) for key, name in listed.items()]
        self._unchecked = refs[_CHECKED:]
        for ref in refs[:_CHECKED]:
            try:
                await self._streams.store.head(ref)
            except StreamGone:
                await self._records.remove(_TABLE, ref.incarnation)
                listed.pop(ref.incarnation, None)
        return len(listed)

    async def _compare(self, stream: LiveStream, listed: dict[str, bytes]) -> None:
        """A change is compared again at the next count, in case another replica's crossed it."""
        name, key = stream.ref
        if (steps := stream.replica.tally.incidents) % 2 == (key in listed):
            self._agreed[stream] = steps
            return
        await stream.catch_up()
        if stream.replica.tally.incidents % 2:
            await self._records.put(_TABLE, key, listed.setdefault(key, name.encode()))
        else:
            await self._records.remove(_TABLE, key)
            listed.pop(key, None)
