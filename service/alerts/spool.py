"""Copies of the events and incidents that wait for the webhook, since a stream keeps only its last.

The copies have no centres and no reasons. Those hold points' values, which erasure would not reach.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from service.alerts.roster import each
from service.stores.base import Ref
from service.stores.records.base import Records
from service.streams.fold.incidents import Incident
from service.streams.fold.state import Event, StreamState
from shoal import limits
from stream_algos.denstream.scoring import FINDING

PAGE = 200  # page p has the records whose n is from p * PAGE + 1 to (p + 1) * PAGE

Counts = tuple[int, int]  # of events, and of incidents that have ended


class Spooled(NamedTuple):
    events: Sequence[Event] = ()
    incidents: Sequence[Incident] = ()


class Spool:
    """A ring of pages for each stream and kind, so the oldest go when it is full."""

    def __init__(self, records: Records) -> None:
        self._records = records

    async def save(self, ref: Ref, state: StreamState, done: Counts, newest: Counts) -> None:
        """Copy the whole pages that end after `done`."""
        kinds: Any = state.facts.events, state.observers.incidents.kept
        pages = {}
        for kind, (kept, start, end) in enumerate(zip(kinds, done, newest, strict=True)):
            gone = kept[0].n - 1 if kept else 0
            for page in range(max(start // PAGE, -(-gone // PAGE)), end // PAGE):
                records = kept[page * PAGE - gone :][:PAGE]
                pages[_name(kind, page)] = msgspec.json.encode([*map(_without_values, records)])

        async def put(name: str) -> None:
            await self._records.put(_table(ref), name, pages[name])

        await each(put, pages)

    async def read(self, ref: Ref, done: Counts, newest: Counts) -> Spooled:
        """Of each kind, the first unbroken run after `done`, or at least a page of it."""
        found: tuple[list[Any], list[Any]] = [], []
        for kind, shape in enumerate((list[Event], list[Incident])):
            run, first, end = found[kind], done[kind] // PAGE, newest[kind] // PAGE
            for page in range(max(first, end - limits.SPOOLED // PAGE), end):
                data = await self._records.get(_table(ref), _name(kind, page))
                records: Any = msgspec.json.decode(data or b"[]", type=shape)
                is_there = records and records[0].n == page * PAGE + 1
                run += [record for record in records if is_there and record.n > done[kind]]
                if len(run) >= PAGE or (run and not is_there):
                    break
        return Spooled(*found)

    async def release(self, ref: Ref, before: Counts, after: Counts) -> None:
        """Remove a page whose last record has just been sent."""
        for kind in range(len(after)):
            if after[kind] == before[kind] + 1 and not after[kind] % PAGE:
                await self._records.remove(_table(ref), _name(kind, before[kind] // PAGE))

    async def clear(self, ref: Ref) -> None:
        table = _table(ref)
        await each(lambda name: self._records.remove(table, name), await self._records.all(table))


def _table(ref: Ref) -> str:
    return f"spool:{ref.incarnation}"


def _name(kind: int, page: int) -> str:
    return f"{Spooled._fields[kind]} {page % (limits.SPOOLED // PAGE)}"


def _without_values(record: Event | Incident) -> Event | Incident:
    if isinstance(record, Event):
        return msgspec.structs.replace(record, center=b"")
    worst = np.zeros(1, FINDING)
    worst["seq"] = np.frombuffer(record.worst, FINDING)["seq"]
    return msgspec.structs.replace(record, worst=worst.tobytes())
