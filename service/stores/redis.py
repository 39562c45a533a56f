"""The store that replicas share: Redis or Redis Cluster, with a Lua script for each atomic step.

The client never retries, since an append that is sent twice is applied twice.
"""

import asyncio
import hashlib
import math
import time
import zlib
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from functools import cache, lru_cache, partial
from importlib.resources import files
from typing import Any

from redis.asyncio import Redis, RedisCluster
from redis.exceptions import (
    NoScriptError,
    OutOfMemoryError,
    ReadOnlyError,
    RedisClusterException,
    RedisError,
)

from service.stores import base, redis_index
from service.stores.base import Append, Appended, Cursor, Listing, Receipt, Record, Ref, Snapshot
from service.stores.records.redis import RedisRecords
from shoal import limits
from shoal.errors import StoreUnavailable

CONNECTIONS = 64
TIMEOUT_SECONDS = 10  # to get a connection, and again to get an answer
PART_BYTES = 4 * limits.MIB  # a larger snapshot goes in parts, since a script blocks all of Redis
APPEND_BYTES = 2 * PART_BYTES  # and so do the entries of a larger append
FAILURES = (RedisError, RedisClusterException, OSError)

_KEYS = (
    "meta",
    "log",
    "receipts",
    "receipt-order",
    "snapshots",
    "pins",
    "producers",
    "parts",
    "apart",
    "bodies",
)
# Files of functions, and the scripts that start with them after the prelude.
_SHARED = {
    "forgetting": ("append", "forget"),
    "pinning": ("pin", "unstage"),
    "snapshot_parts": ("stage_part", "save_snapshot"),
    "entries_apart": ("rewrite", "scrub", "save_snapshot", "unstage_entries"),
}
_CHORES = "shoal:chores"  # scores "name incarnation" by when it is due
# ZREM is never refused, so a Redis that is full takes the ZADD too.
_SCHEDULE = "redis.call('ZREM', KEYS[1], '') redis.call('ZADD', KEYS[1], unpack(ARGV))"
_PROBES = [f"probe-{i}" for i in range(64)]  # enough keys to fall on many shards
_IN_PARTS = b"parts:"
_PIPELINED = 250  # streams at a time, so that a long listing does not hold up the event loop


@cache
def _script(name: str) -> tuple[str, str]:
    folder = files(__package__) / "scripts"
    parts = ("prelude", *(part for part, users in _SHARED.items() if name in users), name)
    source = "".join((folder / f"{part}.lua").read_text() for part in parts)
    return source, hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest()


def _current(name: str) -> str:
    return f"shoal:{{{name}}}:current"


def _key(ref: Ref, part: str) -> str:
    return f"shoal:{{{ref.name}}}:{ref.incarnation}:{part}"


@lru_cache(maxsize=4096)
def _keys(ref: Ref) -> tuple[str, ...]:
    return _current(ref.name), *(_key(ref, part) for part in _KEYS)


def _receipts(pairs: list[Any]) -> list[Receipt]:
    split = ((key.decode(), *value.decode().split()) for key, value in pairs)
    return [Receipt(key, digest, *map(int, numbers)) for key, digest, *numbers in split]


def _parts_of(name: bytes) -> list[bytes]:
    """The fields that hold a large snapshot, whose name ends in their count."""
    return [b"%b %d" % (name, i) for i in range(int(name.rpartition(b"-")[2]))]


def _forgetting() -> tuple[int, ...]:
    """The first values of a script that starts with forgetting.lua."""
    seconds = (int(time.time()), limits.IDEMPOTENCY_SECONDS, limits.RETRY_SECONDS)
    return *seconds, limits.IDEMPOTENCY_KEYS, limits.PRODUCERS


def _is_large(append: Append) -> bool:
    return sum(map(len, append.entries)) > APPEND_BYTES


def _appending(append: Append) -> tuple[object, ...]:
    """The values of append.lua."""
    return (
        *_forgetting(),
        *(append.token, append.points, append.fields, int(append.defines), int(append.frees)),
        len(append.entries),
        *append.entries,
        *(value for receipt in append.receipts for value in receipt),
    )


def _appended(position: bytes, previous: bytes, seq: bytes) -> Appended:
    return Appended(Cursor(int(position), previous.decode()), int(seq))


def _outcome(status: bytes, *reply: Any) -> list[Any] | Exception:
    """What a script's answer stands for."""
    match status:
        case b"gone":
            return base.StreamGone()
        case b"fields":
            return base.FieldsDiffer()
        case b"duplicates":
            return base.Duplicates(_receipts(list(reply)))
        case b"full":
            return base.pins_full()
        case b"lost":
            return base.draft_lost()
        case b"unstaged":
            return StoreUnavailable("it lost part of a large batch before that was appended")
    return list(reply)


class RedisStore(base.Store):
    def __init__(self, client: Redis | RedisCluster) -> None:
        self._client: Any = client
        # The client's pool raises when it runs out; these make callers wait their turn. Each shard
        # has its own, so one that hangs holds up no other.
        self._turns: dict[str, asyncio.Semaphore] = defaultdict(
            partial(asyncio.Semaphore, CONNECTIONS)
        )
        self._sharded = isinstance(client, RedisCluster)
        self.records = RedisRecords(client, self._send, self._run)

    async def close(self) -> None:
        await self._client.aclose()

    async def _send(
        self, call: Callable[..., Awaitable[Any]], *words: object, key: str = ""
    ) -> Any:
        try:
            shard = self._client.get_node_from_key(key).name if key and self._sharded else ""
            if (turn := self._turns[shard]).locked():
                async with asyncio.timeout(TIMEOUT_SECONDS):
                    await turn.acquire()
            else:
                await turn.acquire()
            try:
                return await call(*words)
            finally:
                turn.release()
        except NoScriptError:
            raise
        except FAILURES as error:
            raise await self._failure_of(error) from error

    async def _failure_of(self, error: Exception) -> Exception:
        if isinstance(error, ReadOnlyError) and isinstance(self._client, Redis):
            # A demoted primary. New connections reach whichever server has its address now.
            await self._client.connection_pool.disconnect(inuse_connections=False)
        if isinstance(error, OutOfMemoryError):
            return self._failed(f"Redis has reached its maxmemory. {base.MAKE_ROOM}")
        return self._failed(f"Redis says: {str(error).rstrip('.') or type(error).__name__}")

    def _command(self, name: str, key: str, *words: object) -> Awaitable[Any]:
        return self._send(self._client.execute_command, name, key, *words, key=key)

    async def _run(self, name: str, ref: Ref, *values: object) -> list[Any]:
        source, sha = _script(name)
        keys = _keys(ref)
        call, words = self._client.execute_command, (len(keys), *keys, *values)
        try:
            answer = await self._send(call, "EVALSHA", sha, *words, key=keys[0])
        except NoScriptError:
            answer = await self._send(call, "EVAL", source, *words, key=keys[0])
        return base.raised_or_returned([_outcome(*answer)])

    async def _run_all(
        self, name: str, calls: Sequence[tuple[Ref, Sequence[object]]]
    ) -> list[list[Any] | Exception]:
        """Run a script on each of several streams, in one pipeline for each shard."""
        source, sha = _script(name)
        outcomes: list[Any] = [None] * len(calls)

        async def run(rows: list[int], load: bool = False) -> None:
            pipeline, key = self._client.pipeline(transaction=False), ""
            for row in rows:
                script = ("EVAL", source) if load and not key else ("EVALSHA", sha)
                key = (keys := _keys(calls[row][0]))[0]
                pipeline.execute_command(*script, len(keys), *keys, *calls[row][1])
            try:
                answers = await self._send(partial(pipeline.execute, raise_on_error=False), key=key)
            except StoreUnavailable as error:
                answers = [error] * len(rows)
            for row, answer in zip(rows, answers, strict=True):
                outcomes[row] = answer if isinstance(answer, Exception) else _outcome(*answer)
            # These did not run. Each round sends the first of them with its script, so it ends.
            if unknown := [row for row in rows if isinstance(outcomes[row], NoScriptError)]:
                await run(unknown, load=True)

        shards = defaultdict(list)
        for row, (ref, _) in enumerate(calls):
            shards[self.shard_of(ref)].append(row)
        await asyncio.gather(*map(run, shards.values()))
        return [await self._failure_of(o) if isinstance(o, FAILURES) else o for o in outcomes]

    def shard_of(self, ref: Ref) -> str:
        return self._shard(_keys(ref)[0]) if self._sharded else ""

    def _on_index(self, script: str, *values: object) -> Awaitable[Any]:
        words = ("EVAL", script, *redis_index.KEYS, *values)
        return self._send(self._client.execute_command, *words, key=redis_index.CREATED)

    async def check(self) -> None:
        """One shard that takes writes is enough, or a shard that hangs would stop all traffic."""
        if not self._sharded:
            return await super().check()
        keys = {self._shard(f"shoal:item:{key}"): key for key in _PROBES}
        probes = [asyncio.create_task(self.put(key, b"", seconds=60)) for key in keys.values()]
        try:
            for probe in asyncio.as_completed(probes):
                with suppress(StoreUnavailable):
                    await probe
                    return None
            raise StoreUnavailable("no shard takes writes")
        finally:
            for probe in probes:
                probe.cancel()
            await asyncio.gather(*probes, return_exceptions=True)

    def _shard(self, key: str) -> str:
        with suppress(RedisClusterException):  # a call to it will say what is wrong
            return str(self._client.get_node_from_key(key).name)
        return ""

    async def _listings(self, refs: list[Ref]) -> list[Listing]:
        """Of those that are published."""
        listings = []
        for start in range(0, len(refs), _PIPELINED):
            pipeline, some = self._client.pipeline(transaction=False), refs[start:][:_PIPELINED]
            for ref in some:
                pipeline.get(_current(ref.name))
                pipeline.hmget(_key(ref, "meta"), "seen", "position", "by", "tally")
            replies = await self._send(pipeline.execute)
            for ref, current, meta in zip(some, replies[::2], replies[1::2], strict=True):
                seen, position, by, counts = meta
                if seen and current == ref.incarnation.encode():
                    field, tally = by.decode() if by else None, map(int, (counts or b"").split())
                    listings.append(
                        Listing(*ref, int(seen), int(position), field, base.Tally(*tally))
                    )
        return listings

    async def create(
        self, ref: Ref, definition: bytes, position: int = 0, seq: int = 0, by: str | None = None
    ) -> None:
        await self._on_index(redis_index.ADD, *ref, time.time())
        await self._run("create", ref, definition, position, seq, by or "")

    async def publish(self, ref: Ref) -> bool:
        return bool((await self._run("publish", ref, ref.incarnation))[0])

    async def find(self, name: str) -> tuple[Ref, bytes] | None:
        if (incarnation := await self._command("GET", _current(name))) is None:
            return None
        ref = Ref(name, incarnation.decode())
        if (definition := await self._command("HGET", _key(ref, "meta"), "definition")) is None:
            await self.drop(ref)  # if it was evicted, what is left would hold the name for ever
            return None
        return ref, definition

    async def streams(
        self, prefix: str = "", after: str = "", limit: int = base.PAGE_STREAMS
    ) -> list[Listing]:
        found: list[Listing] = []
        start, end = max(prefix, f"{after} {base.AFTER_NAMES}"), prefix + base.AFTER_NAMES
        while wanted := limit - len(found):  # more than one round only if there are drafts
            names = [n.decode() for n in await self._on_index(redis_index.PAGE, start, end, wanted)]
            found += await self._listings([Ref(*name.split(" ")) for name in names])
            if len(names) < wanted:
                break
            start = names[-1]
        return found

    async def count(self) -> int:
        return int(await self._command("HLEN", redis_index.CREATED))

    async def drafts(self, before: float) -> list[Ref]:
        old = []
        for incarnation, value in (await self._command("HGETALL", redis_index.CREATED)).items():
            created, name = value.decode().split(" ", 1)
            if float(created) < before:
                old.append(Ref(name, incarnation.decode()))
        published = {listing.ref for listing in await self._listings(old)}
        return [ref for ref in old if ref not in published]

    async def drop(self, ref: Ref) -> None:
        await self._run("drop", ref, ref.incarnation)
        await self._on_index(redis_index.REMOVE, *ref)

    async def _append_in_parts(self, ref: Ref, append: Append) -> Appended:
        """Stage the entries one by one. The append then only gives them their places."""
        fields = [f"{append.token}-{i}" for i in range(1, len(append.entries) + 1)]
        try:
            for field, data in zip(fields, append.entries, strict=True):
                await self._run(
                    "stage_entry", ref, int(time.time()), int(append.frees), field, data
                )
            return await self.append(ref, append._replace(entries=[b""] * len(fields)))
        finally:
            with suppress(StoreUnavailable, base.StreamGone):
                await self._run("unstage_entries", ref, 0, *fields)

    async def append(self, ref: Ref, append: Append) -> Appended:
        if _is_large(append):
            return await self._append_in_parts(ref, append)
        return _appended(*await self._run("append", ref, *_appending(append)))

    async def append_all(
        self, appends: Sequence[tuple[Ref, Append]]
    ) -> Sequence[Appended | Exception]:
        small = [(ref, _appending(append)) for ref, append in appends if not _is_large(append)]
        replies, outcomes = iter(await self._run_all("append", small)), list[Appended | Exception]()
        for ref, append in appends:
            if not _is_large(append):
                reply = next(replies)
                outcomes.append(reply if isinstance(reply, Exception) else _appended(*reply))
                continue
            try:
                outcomes.append(await self._append_in_parts(ref, append))
            except Exception as error:
                outcomes.append(error.with_traceback(None))
        return outcomes

    async def save_tallies(self, tallies: Sequence[tuple[Ref, base.Tally]]) -> None:
        for outcome in await self._run_all("tally", tallies):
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
                if page := [receipt for receipt in _receipts(pairs) if receipt.key not in listed]:
                    listed.update(receipt.key for receipt in page if receipt.sequence >= 0)
                    yield page

    async def forget_receipts(self, ref: Ref) -> bool:
        return bool((await self._run("forget", ref, *_forgetting(), base.RECEIPTS_AT_ONCE))[0])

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
            key, fields = _key(ref, "parts"), _parts_of(data.removeprefix(_IN_PARTS))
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
            words = (
                "EVAL",
                _SCHEDULE,
                1,
                _CHORES,
                *(() if postpone else ("LT",)),
                due,
                " ".join(ref),
            )
            await self._send(self._client.execute_command, *words, key=_CHORES)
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
