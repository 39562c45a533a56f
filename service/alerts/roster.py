"""Which server watches which streams, so that another takes them over when it stops.

A server notes a stream in the store before it first appends to it, and removes the note when the
stream is quiet and its alerts are sent. So after a crash, only the noted streams need a look.
"""

import asyncio
import random
import secrets
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from service.stores.base import Ref
from service.stores.records.base import Records

T = TypeVar("T")

BEAT_SECONDS = 2.0
MISSED_BEATS = 5  # counted by the observer, so no two clocks need agree
_SENDERS = "senders"  # each one's count of beats, or nothing once it has stopped
_AT_ONCE = 32


class Roster:
    def __init__(self, records: Records) -> None:
        self.me = secrets.token_hex(8)
        self._records = records
        self._beats = 0
        self._seen: dict[str, tuple[bytes, int]] = {}  # a sender's beat, and ours when we saw it

    async def beat(self) -> bool:
        """Say that this server is alive. True if it was not listed, and so has no notes."""
        self._beats += 1
        return await self._records.put(_SENDERS, self.me, b"%d" % self._beats)

    async def leave(self) -> None:
        await self._records.put(_SENDERS, self.me, b"")

    async def alive(self, sender: str) -> bool:
        return bool(await self._records.get(_SENDERS, sender))

    async def note(self, token: str, ref: Ref) -> None:
        await self._records.put(_notes(self.me), token, " ".join(ref).encode())

    async def unnote(self, token: str) -> None:
        await self._records.remove(_notes(self.me), token)

    async def take_over(self, watch: Callable[[Ref], Awaitable[None]]) -> None:
        """Call `watch` with each stream of each server that has stopped. Once for every beat."""
        senders = await self._records.all(_SENDERS)
        senders.pop(self.me, None)
        self._seen = {s: seen for s, seen in self._seen.items() if senders.get(s) == seen[0]}
        for sender, beat in senders.items():
            missed = self._beats - self._seen.setdefault(sender, (beat, self._beats))[1]
            if not beat or missed >= MISSED_BEATS or not self._records.shared:
                await self._inherit(sender, watch)

    async def _inherit(self, sender: str, watch: Callable[[Ref], Awaitable[None]]) -> None:
        async def move(token: str) -> None:
            if note := await self._records.get(_notes(sender), token):
                await watch(Ref(*note.decode().split(" ")))
                await self._records.remove(_notes(sender), token)

        tokens = list(await self._records.all(_notes(sender)))
        random.shuffle(tokens)  # so that servers which do this together share the streams out
        await each(move, tokens)
        # Last, so that a server that had only stalled finds out after its notes have gone.
        await self._records.remove(_SENDERS, sender)


def _notes(sender: str) -> str:
    return f"watched:{sender}"


async def each(action: Callable[[T], Awaitable[None]], items: Iterable[T]) -> None:
    """A few at a time, which share the store's syncs."""
    listed = list(items)
    for start in range(0, len(listed), _AT_ONCE):
        await asyncio.gather(*map(action, listed[start : start + _AT_ONCE]))
