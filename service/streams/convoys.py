"""Group commit across streams: single points that arrive together are read and stored together.

Each convoy is a task of its own, and keeps to one shard. The next gathers while it is under way,
but does not wait for one that is slow. So a stream is held up only by those that came with it.
"""

import asyncio
from collections import defaultdict
from collections.abc import Coroutine
from typing import Any

from service.stores.base import Duplicates, FieldsDiffer
from service.streams.commits import commit_all
from service.streams.live import LiveStream, holding
from service.streams.replica import Committed
from service.streams.write.admission import Admission, admit_together

MOST_STREAMS = 256
PATIENCE_SECONDS = 0.02  # with the convoy before


class Convoys:
    def __init__(self) -> None:
        self._ready: list[LiveStream] = []
        self._gathering: dict[str, list[LiveStream]] = {}  # by shard, while it has convoys
        self._tasks: set[asyncio.Task[None]] = set()

    def add(self, stream: LiveStream) -> None:
        """Have a stream's waiting requests written, with any others of this turn of the loop."""
        self._ready.append(stream)
        if len(self._ready) == 1:
            self._start(self._depart())

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    async def _depart(self) -> None:
        ready, self._ready = self._ready, []
        if len(ready) == 1 and not self._gathering:
            await ready[0].write()
            return
        for stream in ready:
            if not stream.can_join_others():
                self._start(stream.write())
            elif (shard := stream.replica.store.shard_of(stream.ref)) in self._gathering:
                self._gathering[shard].append(stream)
            else:
                self._gathering[shard] = [stream]
                self._start(self._shuttle(shard))

    async def _shuttle(self, shard: str) -> None:
        waiting = self._gathering[shard]
        while streams := waiting[:MOST_STREAMS]:
            del waiting[:MOST_STREAMS]
            await asyncio.wait([self._start(self._carry(streams))], timeout=PATIENCE_SECONDS)
        del self._gathering[shard]

    async def _carry(self, streams: list[LiveStream]) -> None:
        """Whatever is not plainly stored is left to each stream's own writer."""
        # An unloaded copy may still have requests, and one append may not have a stream twice.
        named = {stream.ref.name: stream for stream in streams if stream.can_join_others()}
        free, admitted = [named[name] for name in sorted(named)], []
        for stream in set(streams).difference(free):
            self._start(stream.write())
        try:
            async with holding(free):
                admitted = _admit(free)
                writes = [stream.write_of(admission) for stream, admission in admitted]
                ends = await commit_all(writes) if writes else []
                for (stream, admission), end in zip(admitted, ends, strict=True):
                    if isinstance(end, Committed):
                        stream.answer(admission, end)
                    elif not isinstance(end, Duplicates | FieldsDiffer):
                        stream.fail(admission, end)
        except Exception as error:  # they may be stored, so they must not be tried again
            for stream, admission in admitted:
                stream.fail(admission, error)
        finally:
            for stream in free:
                if stream.keep_unanswered():
                    self._start(stream.write())


def _admit(streams: list[LiveStream]) -> list[tuple[LiveStream, Admission]]:
    alike = defaultdict(list)
    for stream in streams:
        if stream.replica.cursor and (facts := stream.replica.state.facts).layout:
            alike[stream.reading_rules, facts.digest, *facts.attributes].append(stream)
    admitted = []
    for some in alike.values():
        admissions = admit_together(some[0].replica.state, [s.first_group() for s in some])
        admitted += [(s, a) for s, a in zip(some, admissions, strict=True) if a]
    return admitted
