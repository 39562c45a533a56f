"""A fleet's members for its page, the troubled ones first."""

import re
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from service.api.context import ReachArg, ServicesArg, StreamOrFleetArg, reply
from service.stores.base import Listing, StreamGone
from service.streams.fleet.members import each, members_of
from service.streams.fold.state import StreamState
from service.streams.read.incidents import record_of
from shoal.errors import DamagedStream, StreamNotFound

router = APIRouter(prefix="/dashboard/streams/{name}")

EXPLAINED = 20
"""Only this many members are loaded, for their open incidents. The rest come from the listing."""


@router.get("/members")
async def get_members(
    fleet: StreamOrFleetArg,
    services: ServicesArg,
    reach: ReachArg,
    find: Annotated[str, Query(max_length=128)] = "",
    limit: Annotated[int, Query(ge=1)] = 100,
) -> Response:
    """Those with an open incident, then those that have had most, then by name."""
    start = len(fleet.ref.name) + 1
    found = [
        member
        for member in await members_of(services.store, fleet.ref.name)
        if reach.sees(member.name) and find.lower() in member.name[start:].lower()
    ]
    found.sort(key=lambda m: (not _is_open(m), -_incidents(m), _in_natural_order(m.name)))
    rows: list[dict[str, Any]] = [
        {"name": m.name, "seen": m.seen, "incidents": _incidents(m), "open": _is_open(m)}
        for m in found[:limit]
    ]

    async def explain(row: dict[str, Any]) -> None:
        with suppress(StreamNotFound, StreamGone, DamagedStream):
            member = await services.streams.get(row["name"])
            row["incident"] = await member.view(_open_incident)

    await each(explain, [row for row in rows[:EXPLAINED] if row["open"]])
    return reply({"members": rows, "found": len(found)})


def _is_open(member: Listing) -> bool:
    return member.tally.incidents % 2 == 1


def _incidents(member: Listing) -> int:
    return (member.tally.incidents + 1) // 2


def _in_natural_order(name: str) -> str:
    """So that pump 9 comes before pump 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def _open_incident(state: StreamState) -> dict[str, Any] | None:
    """With what the page needs to word its reasons, since a member may have its own settings."""
    kept = state.observers.incidents.kept
    if not (state.models and kept and kept[-1].open):
        return None
    metric = state.models.preprocessor.metric
    features = state.features if metric == "haversine" else []
    return record_of(kept[-1], state) | {"metric": metric, "features": features}
