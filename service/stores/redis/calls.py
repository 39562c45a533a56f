"""Sends commands and scripts to Redis, and turns its failures into StoreUnavailable.

The client never retries, since an append that is sent twice is applied twice.
"""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from redis.asyncio import Redis, RedisCluster
from redis.exceptions import (
    NoScriptError,
    OutOfMemoryError,
    ReadOnlyError,
    RedisClusterException,
    RedisError,
)

from service.memory import release
from service.stores import base
from service.stores.base import Ref
from service.stores.redis.scripts import keys_of, outcome_of, script
from shoal.errors import StoreUnavailable

CONNECTIONS = 64
TIMEOUT_SECONDS = 10  # to get a connection, and again to get an answer
FAILURES = (RedisError, RedisClusterException, OSError)
_PROBES = [f"shoal:item:probe-{i}" for i in range(64)]  # enough keys to fall on many shards


class RedisCalls:
    def __init__(
        self, client: Redis | RedisCluster, failed: Callable[[str], StoreUnavailable]
    ) -> None:
        self.client: Any = client
        self._failed = failed
        # The client's pool raises when it runs out; these make callers wait their turn. Each shard
        # has its own, so one that hangs holds up no other.
        self._turns: dict[str, asyncio.Semaphore] = defaultdict(
            partial(asyncio.Semaphore, CONNECTIONS)
        )
        self.sharded = isinstance(client, RedisCluster)

    async def send(self, call: Callable[..., Awaitable[Any]], *words: object, key: str = "") -> Any:
        try:
            shard = self.client.get_node_from_key(key).name if key and self.sharded else ""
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
        if isinstance(error, ReadOnlyError) and isinstance(self.client, Redis):
            # A demoted primary. New connections reach whichever server has its address now.
            await self.client.connection_pool.disconnect(inuse_connections=False)
        if isinstance(error, OutOfMemoryError):
            return self._failed(f"Redis has reached its maxmemory. {base.MAKE_ROOM}")
        return self._failed(f"Redis says: {str(error).rstrip('.') or type(error).__name__}")

    def command(self, name: str, key: str, *words: object) -> Awaitable[Any]:
        return self.send(self.client.execute_command, name, key, *words, key=key)

    def evaluate(self, source: str, keys: Sequence[str], *values: object) -> Awaitable[Any]:
        """Run a short script that is about no stream."""
        words = ("EVAL", source, len(keys), *keys, *values)
        return self.send(self.client.execute_command, *words, key=keys[0])

    async def run(self, name: str, ref: Ref, *values: object) -> list[Any]:
        source, sha = script(name)
        keys = keys_of(ref)
        call, words = self.client.execute_command, (len(keys), *keys, *values)
        try:
            answer = await self.send(call, "EVALSHA", sha, *words, key=keys[0])
        except NoScriptError:
            answer = await self.send(call, "EVAL", source, *words, key=keys[0])
        return base.raised_or_returned([outcome_of(*answer)])

    async def run_all(
        self, name: str, calls: Sequence[tuple[Ref, Sequence[object]]]
    ) -> list[list[Any] | Exception]:
        """Run a script on each of several streams, in one pipeline for each shard."""
        source, sha = script(name)
        outcomes: list[Any] = [None] * len(calls)

        async def run_once(rows: list[int], load: bool) -> None:
            pipeline, key = self.client.pipeline(transaction=False), ""
            for row in rows:
                start = ("EVAL", source) if load and not key else ("EVALSHA", sha)
                key = (keys := keys_of(calls[row][0]))[0]
                pipeline.execute_command(*start, len(keys), *keys, *calls[row][1])
            try:
                answers = await self.send(partial(pipeline.execute, raise_on_error=False), key=key)
            except StoreUnavailable as error:
                release(error)
                answers = [error] * len(rows)
            for row, answer in zip(rows, answers, strict=True):
                outcomes[row] = answer if isinstance(answer, Exception) else outcome_of(*answer)

        async def run(rows: list[int]) -> None:
            await run_once(rows, load=False)
            # These did not run. Each round sends the first of them with its script, so it ends.
            while rows := [row for row in rows if isinstance(outcomes[row], NoScriptError)]:
                await run_once(rows, load=True)

        shards = defaultdict(list)
        for row, (ref, _) in enumerate(calls):
            shards[self.shard_of(ref)].append(row)
        await asyncio.gather(*map(run, shards.values()))
        return [await self._failure_of(o) if isinstance(o, FAILURES) else o for o in outcomes]

    def shard_of(self, ref: Ref) -> str:
        return self._shard(keys_of(ref)[0]) if self.sharded else ""

    async def check_shards(self) -> None:
        """One shard that takes writes is enough, or a shard that hangs would stop all traffic."""
        keys = {self._shard(key): key for key in _PROBES}
        probes = [
            asyncio.ensure_future(self.command("SET", key, b"", "EX", 60)) for key in keys.values()
        ]
        try:
            for probe in asyncio.as_completed(probes):
                with suppress(StoreUnavailable):
                    await probe
                    return
            raise StoreUnavailable("no shard takes writes")
        finally:
            for probe in probes:
                probe.cancel()
            await asyncio.gather(*probes, return_exceptions=True)

    def _shard(self, key: str) -> str:
        with suppress(RedisClusterException):  # a call to it will say what is wrong
            return str(self.client.get_node_from_key(key).name)
        return ""
