"""The small records, in Redis: a hash for each table, and a field of each stream's own hash."""

from collections.abc import Awaitable
from typing import Any

from service.stores.base import Ref
from service.stores.records.base import Records
from service.stores.redis.calls import RedisCalls

# Redis refuses only a script's first write when it is out of memory, and never an HDEL.
_PUT = "redis.call('HDEL', KEYS[1], '') return redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])"


def _key(table: str) -> str:
    return f"shoal:records:{table}"


class RedisRecords(Records):
    shared = True

    def __init__(self, calls: RedisCalls) -> None:
        self._calls = calls

    def _command(self, name: str, table: str, *words: object) -> Awaitable[Any]:
        return self._calls.command(name, _key(table), *words)

    async def put(self, table: str, name: str, value: bytes) -> bool:
        return bool(await self._calls.evaluate(_PUT, [_key(table)], name, value))

    async def get(self, table: str, name: str) -> bytes | None:
        value: bytes | None = await self._command("HGET", table, name)
        return value

    async def all(self, table: str) -> dict[str, bytes]:
        return {n.decode(): value for n, value in (await self._command("HGETALL", table)).items()}

    async def count(self, table: str) -> int:
        return int(await self._command("HLEN", table))

    async def remove(self, table: str, name: str) -> None:
        await self._command("HDEL", table, name)

    async def swap_delivery(self, ref: Ref, old: bytes, new: bytes) -> bytes:
        found: bytes = (await self._calls.run("swap_delivery", ref, old, new))[0]
        return found
