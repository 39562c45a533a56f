"""A fleet's members, which are all the streams named FLEET:..., and what is done to all of them."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

from service.models import MODELS
from service.settings import SettingsChange, StreamSettings
from service.stores.base import Listing, Store, StreamGone
from service.streams.fold.state import StreamState
from service.streams.live import LiveStream
from service.streams.log.entries import Change
from service.streams.names import NameTaken, fleet_named
from service.streams.reach import Reach
from service.streams.registry import Streams
from service.streams.write.sizes import check_size
from shoal import limits
from shoal.errors import Conflict, InvalidRequest, LimitReached, StreamNotFound, quoted

T = TypeVar("T")
R = TypeVar("R")

AT_ONCE = 1024  # members in hand, so that a large fleet needs no more memory than a small one


def in_turns(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + AT_ONCE] for start in range(0, len(items), AT_ONCE))


async def each(function: Callable[[T], Awaitable[R]], items: Sequence[T]) -> list[R]:
    """Many at a time. After a failure those that have begun end, and no more begin."""
    results: list[R] = []
    for some in in_turns(items):
        for result in await asyncio.gather(*map(function, some), return_exceptions=True):
            if isinstance(result, BaseException):
                raise result
            results.append(result)
    return results


async def members_of(store: Store, fleet: str) -> list[Listing]:
    return [member async for page in store.pages(f"{fleet}:") for member in page]


async def require_room(store: Store, fleet: LiveStream, new: int) -> None:
    if new and (count := await store.count()) + new > limits.STREAMS:
        raise LimitReached(
            f"These points need {new:,} more streams, one for each new value of "
            f"{quoted(fleet.by)}, but the store has {count:,} and its limit is {limits.STREAMS:,}. "
            "`by` should name a field whose values recur, such as a device's. Delete streams to "
            "make room."
        )


async def create_members(streams: Streams, fleet: LiveStream, names: Sequence[str]) -> None:
    """Create those that do not exist. Raises StreamGone if the fleet has been deleted."""

    async def create(name: str) -> LiveStream | None:
        with suppress(NameTaken):
            async with streams.draft(name, settings, counted=True) as member:
                return member
        return None

    async with streams.creating:
        names = [name for name in names if not streams.at_hand(name)]
        await require_room(streams.store, fleet, len(names))
        settings = fleet.replica.state.settings.for_members()
        created = list(filter(None, await each(create, names)))
    # A PATCH or DELETE goes to the fleet before it lists the members, so either it has found these
    # or this finds it.
    try:
        await fleet.catch_up()
    except StreamGone:
        await each(streams.drop, [member.ref for member in created])
        raise
    if (current := fleet.replica.state.settings.for_members()) != settings:
        await each(lambda member: _change(member, _live_part(current)), created)
        if current.retention.age:
            await each(lambda member: streams.store.schedule(member.ref, time.time()), created)


async def change(
    streams: Streams,
    stream: LiveStream,
    asked: SettingsChange,
    reach: Reach,
    then: Callable[[LiveStream], Awaitable[object]] | None,
) -> None:
    """Change a stream and, if it is a fleet, each of its members. `then` follows each change."""

    async def change_one(one: LiveStream) -> None:
        await _change(one, asked)
        if then:
            await then(one)

    if not stream.by:
        await change_one(stream)
        return
    reach.require(f"{stream.ref.name}:*")
    await _change(stream, asked)
    refusals: dict[str, str] = {}

    async def change_member(member: Listing) -> None:
        try:
            await change_one(await streams.get(member.name))
        except (StreamNotFound, StreamGone):
            pass
        except InvalidRequest as error:
            refusals[member.name] = error.detail

    members = await members_of(streams.store, stream.ref.name)
    await each(change_member, [member for member in members if reach.sees(member.name)])
    if refusals:
        raise Conflict(
            f"The fleet and its other members have changed, but not {len(refusals):,} with "
            f"settings of their own, such as {min(refusals)!r}: {refusals[min(refusals)]}"
        )


async def delete(streams: Streams, name: str, reach: Reach) -> None:
    """Delete a stream. A fleet goes after its members, so that a retry finishes what is left."""

    async def drop_members() -> None:
        members = await members_of(streams.store, name)
        await each(streams.drop, [member.ref for member in members if reach.sees(member.name)])

    if has_members := await fleet_named(streams.store, name):
        reach.require(f"{name}:*")
        await drop_members()
    await streams.delete(name)
    if has_members:  # those that points have made meanwhile
        await drop_members()


async def _change(stream: LiveStream, change: SettingsChange) -> None:
    def decide(state: StreamState) -> Change:
        width = len(state.features or state.settings.features or ())
        check_size(change.applied_to(state.settings), width, state.settings)
        return Change(change.model_dump(mode="json", exclude_unset=True))

    await stream.record(decide)


def _live_part(settings: StreamSettings) -> SettingsChange:
    """The change that gives all these settings that can change."""
    live = {name: set(model.params.live) for name, model in MODELS.items() if model.params.live}
    wanted = dict.fromkeys(SettingsChange.model_fields, True) | live
    return SettingsChange.model_validate(settings.model_dump(include=wanted))
