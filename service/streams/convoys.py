"""Group commit across streams: single points that arrive together are read and stored together.

Each convoy is a task of its own, and keeps to one shard. So a stream waits only for its own shard,
and for the quick folds of the streams that came with it.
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


class Convoys:
    def __init__(self) -> None:
        self._ready: list[LiveStream] = []
        self._tasks: set[asyncio.Task[None]] = set()

    def add(self, stream: LiveStream) -> None:
        """Have a stream's waiting requests written, with any others of this turn of the loop."""
        self._ready.append(stream)
        if len(self._ready) == 1:
            self._start(self._depart())

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _depart(self) -> None:
        ready, self._ready = self._ready, []
        if len(ready) == 1:
            await ready[0].write()
            return
        shards = defaultdict(list)
        for stream in ready:
            if stream.can_join_others():
                shards[stream.replica.store.shard_of(stream.ref)].append(stream)
            else:
                self._start(stream.write())
        for streams in shards.values():
            # An unloaded copy may still have requests, and one append may not have a stream twice.
            once = {stream.ref.name: stream for stream in streams}
            for stream in set(streams).difference(once.values()):
                self._start(stream.write())
            streams = [once[name] for name in sorted(once)]
            for start in range(0, len(streams), MOST_STREAMS):
                self._start(self._carry(streams[start : start + MOST_STREAMS]))

    async def _carry(self, streams: list[LiveStream]) -> None:
        """Whatever is not plainly stored is left to each stream's own writer."""
        admitted = []
        try:
            async with holding(streams):
                admitted = _admit(streams)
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
            for stream in streams:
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
