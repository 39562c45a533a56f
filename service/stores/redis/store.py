"""The store that replicas share: Redis or Redis Cluster, with a Lua script for each atomic step."""

import asyncio
import math
import time
import zlib
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from typing import Any

from redis.asyncio import Redis, RedisCluster

from service.stores import base
from service.stores.base import Append, Appended, Cursor, Listing, Receipt, Record, Ref, Snapshot
from service.stores.records.redis import RedisRecords
from service.stores.redis import appending, listing
from service.stores.redis.calls import RedisCalls
from service.stores.redis.scripts import current_key, forgetting, key_of, receipts_in
from shoal import limits
from shoal.errors import StoreUnavailable

PART_BYTES = 4 * limits.MIB  # a larger snapshot goes in parts, since a script blocks all of Redis
_CHORES = "shoal:chores"  # scores "name incarnation" by when it is due
# ZREM is never refused, so a Redis that is full takes the ZADD too.
_SCHEDULE = "redis.call('ZREM', KEYS[1], '') redis.call('ZADD', KEYS[1], unpack(ARGV))"
_IN_PARTS = b"parts:"


def _parts_of(name: bytes) -> list[bytes]:
    """The fields that hold a large snapshot, whose name ends in their count."""
    return [b"%b %d" % (name, i) for i in range(int(name.rpartition(b"-")[2]))]


class RedisStore(base.Store):
    def __init__(self, client: Redis | RedisCluster) -> None:
        self._client: Any = client
        self._calls = RedisCalls(client, self._failed)
        self._run, self._command = self._calls.run, self._calls.command
        self.records = RedisRecords(self._calls)

    async def close(self) -> None:
        await self._client.aclose()

    async def check(self) -> None:
        await (self._calls.check_shards() if self._calls.sharded else super().check())

    def shard_of(self, ref: Ref) -> str:
        return self._calls.shard_of(ref)

    async def create(
        self, ref: Ref, definition: bytes, position: int = 0, seq: int = 0, by: str | None = None
    ) -> None:
        await listing.add(self._calls, ref)
        await self._run("create", ref, definition, position, seq, by or "")

    async def publish(self, ref: Ref) -> bool:
        return bool((await self._run("publish", ref, ref.incarnation))[0])

    async def find(self, name: str) -> tuple[Ref, bytes] | None:
        if (incarnation := await self._command("GET", current_key(name))) is None:
            return None
        ref = Ref(name, incarnation.decode())
        if (definition := await self._command("HGET", key_of(ref, "meta"), "definition")) is None:
            await self.drop(ref)  # if it was evicted, what is left would hold the name for ever
            return None
        return ref, definition

    async def streams(
        self, prefix: str = "", after: str = "", limit: int = base.PAGE_STREAMS
    ) -> list[Listing]:
        return await listing.page(self._calls, prefix, after, limit)

    async def count(self) -> int:
        return await listing.count(self._calls)

    async def drafts(self, before: float) -> list[Ref]:
        return await listing.drafts(self._calls, before)

    async def drop(self, ref: Ref) -> None:
        await self._run("drop", ref, ref.incarnation)
        await listing.remove(self._calls, ref)

    async def append(self, ref: Ref, append: Append) -> Appended:
        return await appending.one(self._calls, ref, append)

    async def append_all(
        self, appends: Sequence[tuple[Ref, Append]]
    ) -> Sequence[Appended | Exception]:
        return await appending.many(self._calls, appends)

    async def save_tallies(self, tallies: Sequence[tuple[Ref, base.Tally]]) -> None:
        for outcome in await self._calls.run_all("tally", tallies):
            if isinstance(outcome, StoreUnavailable):
                raise outcome

    async def head(self, ref: Ref) -> Cursor:
        position, token = await self._run("head", ref)
        return Cursor(int(position), token.decode())

    async def read(self, ref: Ref, first: int, last: int) -> list[Record]:
        rows = await self._run("read", ref, first, last, base.READ_BYTES, base.READ_RECORDS)
        records = []
        for position, link, data in rows:
            token, previous = link.decode().split(" ")
            records.append(Record(position, token, previous, data))
        return records

    async def receipts(self, ref: Ref) -> AsyncIterator[list[Receipt]]:
        listed: set[str] = set()  # a scan may give a producer twice
        for script in ("receipts", "producers"):
            place = None
            while place != b"0":
                place, *pairs = await self._run(script, ref, place or 0, base.RECEIPTS_AT_ONCE)
                if page := [receipt for receipt in receipts_in(pairs) if receipt.key not in listed]:
                    listed.update(receipt.key for receipt in page if receipt.sequence >= 0)
                    yield page

    async def forget_receipts(self, ref: Ref) -> bool:
        return bool((await self._run("forget", ref, *forgetting(), base.RECEIPTS_AT_ONCE))[0])

    async def save_snapshot(self, ref: Ref, snapshot: Snapshot, needed_from: int) -> bool:
        (position, token), data, fields = *snapshot, list[bytes]()
        if len(data) > PART_BYTES:
            starts = range(0, len(data), PART_BYTES)
            # Replicas that save the same bytes share the parts.
            name = b"%d-%x-%d" % (position, await asyncio.to_thread(zlib.crc32, data), len(starts))
            fields = _parts_of(name)
            for field, start in zip(fields, starts, strict=True):
                part = data[start : start + PART_BYTES]
                await self._run("stage_part", ref, position, field, part, needed_from)
            data = _IN_PARTS + name
        reply = await self._run("save_snapshot", ref, position, token, data, needed_from, *fields)
        return bool(reply[0])

    async def snapshot(self, ref: Ref, before: int | None = None) -> Snapshot | None:
        if not (reply := await self._run("snapshot", ref, "" if before is None else before)):
            return None
        (position, token), data = reply[0].decode().split(" "), reply[1]
        if data.startswith(_IN_PARTS):
            key, fields = key_of(ref, "parts"), _parts_of(data.removeprefix(_IN_PARTS))
            # Without a part it fails its checksum, like any other damaged snapshot.
            data = b"".join([await self._command("HGET", key, field) or b"" for field in fields])
        return Snapshot(Cursor(int(position), token), data)

    async def discard_snapshot(self, ref: Ref, position: int) -> None:
        await self._run("discard_snapshot", ref, position)

    async def stage_chunk(self, ref: Ref, draft: str, index: int, data: bytes) -> None:
        await self._run("stage_chunk", ref, draft, index, data)

    async def pin(self, ref: Ref, name: str, header: bytes, draft: str, chunks: int) -> bool:
        most = (limits.PINNED_WINDOWS, limits.PINNED_BYTES)
        return bool((await self._run("pin", ref, name, header, draft, chunks, *most))[0])

    async def unstage(self, ref: Ref, draft: str, before: float) -> None:
        await self._run("unstage", ref, draft, before)
        await self._run("unstage_entries", ref, int(before))

    async def pins(self, ref: Ref) -> dict[str, bytes]:
        return {name.decode(): header for name, header in await self._run("pins", ref)}

    async def pinned_chunk(self, ref: Ref, name: str, index: int) -> bytes | None:
        chunk: bytes | None = (await self._run("pinned_chunk", ref, name, index))[0]
        return chunk

    async def unpin(self, ref: Ref, name: str) -> bool:
        return bool((await self._run("unpin", ref, name))[0])

    async def rewrite(self, ref: Ref, entries: Sequence[base.Rewrite], behind: int) -> bool:
        values = (value for entry in entries for value in entry)
        return bool((await self._run("rewrite", ref, behind, *values))[0])

    async def rewrite_pin(
        self, ref: Ref, name: str, old: bytes, header: bytes, index: int, chunk: bytes
    ) -> bool:
        return bool((await self._run("rewrite_pin", ref, name, old, header, index, chunk))[0])

    async def erase_digests(self, ref: Ref, receipts: Sequence[Receipt]) -> None:
        values = (value for receipt in receipts for value in (receipt.key, receipt.seq))
        await self._run("erase_digests", ref, base.ERASED, *values)

    async def scrub(self, refs: Sequence[Ref]) -> None:
        for ref in refs:
            with suppress(base.StreamGone):
                await self._run("scrub", ref)

    async def schedule(self, ref: Ref, due: float | None, postpone: bool = False) -> None:
        if due is not None:
            only_sooner = () if postpone else ("LT",)
            await self._calls.evaluate(_SCHEDULE, [_CHORES], *only_sooner, due, " ".join(ref))
        elif postpone:
            await self._command("ZREM", _CHORES, " ".join(ref))

    async def due(self, now: float, most: int) -> list[Ref]:
        found = await self._command("ZRANGEBYSCORE", _CHORES, "-inf", now, "LIMIT", 0, most)
        return [Ref(*member.decode().split(" ")) for member in found]

    async def put(
        self, key: str, value: bytes, seconds: float | None = None, *, if_absent: bool = False
    ) -> bool:
        expiry = ("PX", math.ceil(seconds * 1000)) if seconds else ()
        condition = ("NX",) if if_absent else ()
        return bool(await self._command("SET", f"shoal:item:{key}", value, *expiry, *condition))

    async def get(self, key: str) -> bytes | None:
        value: bytes | None = await self._command("GET", f"shoal:item:{key}")
        return value

    async def remove(self, key: str) -> None:
        await self._command("UNLINK", f"shoal:item:{key}")

    async def enrol(self, roster: str, member: str, seconds: float) -> None:
        key, now = f"shoal:roster:{roster}", time.time()  # a member's score is its expiry
        await self._command("ZADD", key, now + seconds if seconds else 0, member)
        await self._command("ZREMRANGEBYSCORE", key, "-inf", now)

    async def enrolled(self, roster: str) -> list[str]:
        found = await self._command("ZRANGEBYSCORE", f"shoal:roster:{roster}", time.time(), "+inf")
        return sorted(member.decode() for member in found)
