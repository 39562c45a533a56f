"""One append for each of many streams, at about the store's cost of one."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from service import metrics
from service.stores.base import Append, Appended, Receipt
from service.streams.log.entries import Entry
from service.streams.replica import Committed, Replica
from shoal.errors import StoreUnavailable

_TURN_SECONDS = 0.002  # of folding on the event loop, before other requests get a turn
_INLINE_POINTS = 512  # among more, some stream is likely to reach a refresh


class Write(NamedTuple):
    replica: Replica
    entries: Sequence[Entry]
    receipts: Sequence[Receipt]
    labels: bool


async def commit_all(writes: Sequence[Write]) -> list[Committed | Exception]:
    """What `Replica.commit` gives or raises for each. The caller holds all their streams."""
    outcomes: list[Any] = [None] * len(writes)

    async def settle(waits: dict[int, Awaitable[None]]) -> None:
        if waits:
            ends = await asyncio.gather(*waits.values(), return_exceptions=True)
            for i, end in zip(waits, ends, strict=True):
                outcomes[i] = outcomes[i] if end is None else end

    replicas = [write.replica for write in writes]
    await settle({i: r.before_append(r) for i, r in enumerate(replicas) if r.before_append})
    token = secrets.token_hex(6)  # it need be new only within each log
    appends: dict[int, Append] = {
        i: replica.append_of(entries, receipts, token)
        for i, (replica, entries, receipts, _) in enumerate(writes)
        if outcomes[i] is None
    }
    began = time.perf_counter()
    answers = await replicas[0].store.append_all([(replicas[i].ref, a) for i, a in appends.items()])
    metrics.APPENDS.observe(time.perf_counter() - began)
    stored: dict[int, Appended] = {}
    for i, answer in zip(appends, answers, strict=True):
        if isinstance(answer, Exception):
            outcomes[i] = answer
        else:
            stored[i] = answer
    metrics.POINTS.inc(points := sum(appends[i].points for i in stored))
    behind = [(i, after) for i, (after, _) in stored.items() if after != replicas[i].cursor]
    await settle({i: replicas[i].follow_to(after) for i, after in behind})

    def fold(some: list[int]) -> None:
        for i in some:
            replica, entries, _, labels = writes[i]
            try:
                outcomes[i] = replica.fold_own(entries, appends[i], stored[i], labels)
            except Exception as error:
                outcomes[i] = error

    slow, turn = [], time.perf_counter() + _TURN_SECONDS
    for i in stored:
        if outcomes[i] is not None:
            continue
        size = sum(map(len, appends[i].entries))
        if points > _INLINE_POINTS or not replicas[i].is_quick(writes[i].entries, size):
            slow.append(i)
            continue
        fold([i])
        if time.perf_counter() > turn:
            await asyncio.sleep(0)
            turn = time.perf_counter() + _TURN_SECONDS
    if slow:
        await asyncio.to_thread(fold, slow)
    await save_tallies([replica for replica in replicas if replica.incidents_changed])
    return outcomes


async def save_tallies(replicas: Sequence[Replica]) -> None:
    """Let listings and other replicas know what these have counted. A failure only delays that."""
    if tallies := {r: r.tally for r in replicas if r.cursor and r.tally != r.saved_tally}:
        with suppress(StoreUnavailable):
            await replicas[0].store.save_tallies([(r.ref, tally) for r, tally in tallies.items()])
            for replica, tally in tallies.items():
                replica.saved_tally = tally
