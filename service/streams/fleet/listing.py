"""Pages of the streams by name, from the store's tallies: no stream is loaded for them."""

from collections.abc import AsyncGenerator, AsyncIterator
from functools import partial
from typing import Any

from service.stores.base import AFTER_NAMES, Listing, Store
from service.streams.fleet.members import each, members_of
from service.streams.names import fleet_named
from service.streams.reach import Reach


async def totals(store: Store, fleet: str, reach: Reach) -> dict[str, int]:
    members = [member for member in await members_of(store, fleet) if reach.sees(member.name)]
    return {
        "seen": sum(member.seen for member in members),
        "members": len(members),
        "open_incidents": sum(member.tally.incidents % 2 for member in members),
    }


async def summaries(
    store: Store, reach: Reach, prefix: str, after: str, members: bool, troubled: bool
) -> AsyncGenerator[dict[str, Any], None]:
    """Without `members`, those of the fleets that start with `prefix` are left out."""
    listings = _all(store, prefix, after) if members else _tops(store, reach, prefix, after)
    async for listing in listings:
        if not reach.sees(listing.name):
            continue
        summary: dict[str, Any] = {"name": listing.name, "seen": listing.seen}
        if listing.by:
            summary |= {"by": listing.by, **await totals(store, listing.name, reach)}
        elif listing.tally.incidents % 2:
            summary["open_incidents"] = 1
        if not troubled or summary.get("open_incidents"):
            yield summary


async def _all(store: Store, prefix: str, after: str) -> AsyncIterator[Listing]:
    async for page in store.pages(prefix, after):
        for listing in page:
            yield listing


async def _tops(store: Store, reach: Reach, prefix: str, after: str) -> AsyncIterator[Listing]:
    """The streams that are no fleet's members, found without reading through the members."""
    # A fleet that came up to `after`, and has members beyond it, is named by a start of `after`.
    ends = [n for n in range(max(len(prefix), 1), len(after) + 1) if after[n : n + 1] <= ":"]
    starts = [after[:n] for n in ends if after.startswith(prefix)]
    earlier = await each(partial(fleet_named, store), starts)
    fleets = tuple(f"{fleet.name}:" for fleet in earlier if fleet and reach.sees(fleet.name))
    while page := await store.streams(prefix, after):
        for listing in page:
            if not listing.name.startswith(fleets):
                yield listing
                if listing.by and reach.sees(listing.name):
                    fleets = (
                        *(f for f in fleets if f + AFTER_NAMES > listing.name),
                        listing.name + ":",
                    )
        after = page[-1].name
        after = max([after, *(f + AFTER_NAMES for f in fleets if after.startswith(f))])
