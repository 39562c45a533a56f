"""Brings a fleet's feed up to date: notes in its log how far each member has got."""

from contextlib import suppress
from typing import Literal

from service.stores.base import Listing, StreamGone
from service.streams.fleet.members import each, members_of
from service.streams.fold.feed import Feed
from service.streams.live import LiveStream
from service.streams.log.entries import Noted
from service.streams.registry import Streams
from shoal.errors import DamagedStream, StoreUnavailable, StreamNotFound

Kind = Literal["events", "incidents"]


async def collect(streams: Streams, fleet: LiveStream, kind: Kind) -> None:
    """Give a place to all that has come of acknowledged points, unless the store refuses writes.

    A member is loaded only if its tally is behind its log, as for a second after a write through
    another replica, or after a crash.
    """

    async def count(member: Listing) -> None:
        with suppress(StreamNotFound, StreamGone, DamagedStream):
            if (stream := await streams.get(member.name)).ref == member.ref:
                steps[member.ref] = getattr(stream.replica.tally, kind)

    # Read before the listing, so that a member which the listing lacks is gone, and not new.
    reached = await fleet.view(lambda state: dict(state.facts.feeds.get(kind, Feed()).reached))
    steps, behind = {}, []
    for member in await members_of(streams.store, fleet.ref.name):
        tally = member.tally
        if tally.position < member.position:
            stream = streams.at_hand(member.name)
            tally = stream.replica.tally if stream and stream.ref == member.ref else tally
        if tally.position < member.position:
            behind.append(member)
        steps[member.ref] = getattr(tally, kind)
    await each(count, behind)
    moved = [(*ref, n) for ref, n in steps.items() if n > reached.get(ref.incarnation, 0)]
    gone = reached.keys() - {ref.incarnation for ref in steps}
    if moved or gone:
        with suppress(StoreUnavailable):
            await fleet.record(lambda _: Noted(kind, moved, sorted(gone)))
