"""A fleet's events or incidents: those of all its members, in one order and with one cursor."""

import asyncio
import time
from collections import defaultdict
from typing import Any

from fastapi import Request, Response

from service.api import feeds
from service.api.context import Services, encode, reach_of, reply
from service.stores.base import Ref, StreamGone
from service.streams.fleet.feed import Kind, collect
from service.streams.fleet.members import each
from service.streams.fold.feed import Feed, Run
from service.streams.fold.state import StreamState
from service.streams.live import LiveStream
from shoal.errors import DamagedStream, Gone, StreamNotFound

PAGE_PLACES = 1000
_REST = 10  # a follower waits this many times as long as it took to look at the members


async def answer(
    request: Request,
    services: Services,
    fleet: LiveStream,
    kind: Kind,
    after: str | None,
    read_member: feeds.Reader,
) -> Response:
    """`read_member` gives a member's records, as its own route does."""
    reach, rested_at = reach_of(request.scope), 0.0

    async def read(fleet: LiveStream, after: str | None) -> feeds.Page:
        nonlocal rested_at
        if (began := time.monotonic()) >= rested_at:
            await collect(services.streams, fleet, kind)
            rested_at = began + _REST * (time.monotonic() - began)
        cursor, runs, newest = await fleet.view(lambda state: _runs(state, kind, after))
        by_member = defaultdict(list)
        for run in runs:
            # A fleet that was restored under another name has runs of the first one's members.
            if run.name.startswith(f"{fleet.ref.name}:") and reach.sees(run.name):
                by_member[Ref(run.name, run.incarnation)].append(run)
        found = await each(lambda ref: of_member(ref, by_member[ref]), list(by_member))
        records = sorted((r for some, _ in found for r in some), key=lambda r: r["cursor"])
        latest = min(newest, cursor + PAGE_PLACES)
        return feeds.Page(cursor, records, latest, latest < newest, sum(n for _, n in found))

    async def of_member(ref: Ref, runs: list[Run]) -> tuple[list[dict[str, Any]], int]:
        """Its records in these runs, and how many of them it no longer has."""
        steps = 2 if kind == "incidents" else 1  # to a record
        try:
            if (member := await services.streams.get(ref.name)).ref != ref:
                return [], 0
            try:
                page = await read_member(member, str(runs[0].done // steps))
            except Gone:
                page = await read_member(member, None)
        except (StreamNotFound, StreamGone):
            return [], 0
        except DamagedStream:
            page = feeds.Page(0, [], 0)
        kept, records, missed = {record["n"]: record for record in page.records}, [], 0
        for run in runs:
            for i in range(run.count):
                earlier, step = divmod(run.done + i, steps)
                is_last = step + 1 == steps
                if (record := kept.get(earlier + 1)) is None:
                    missed += is_last
                elif is_last or record["to"] is None:  # one that has ended has a later place too
                    records.append({"stream": ref.name, "cursor": run.cursor + i + 1, **record})
        return records, missed

    page = await read(fleet, after)
    if feeds.wanted(request):
        return feeds.follow(services, fleet.ref, page, read)
    about = {"latest": page.latest, "more": page.more, "missed": page.missed}
    body = await asyncio.to_thread(encode, {kind: page.records, **about})
    return reply(body, headers=feeds.headers_of(fleet.ref))


def _runs(state: StreamState, kind: Kind, after: str | None) -> tuple[int, list[Run], int]:
    feed = state.facts.feeds.get(kind, Feed())
    cursor = feeds.cursor_of(after, feed.dropped, feed.latest, feed.latest, "place")
    return cursor, list(feed.after(cursor, PAGE_PLACES)), feed.latest
