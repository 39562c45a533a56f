"""Connecting to Redis: detects a cluster, and refuses a server that would lose points."""

import asyncio
import logging
from typing import Any
from urllib.parse import urlsplit

from redis.asyncio import Redis, RedisCluster
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import ResponseError

from service.errors import StartupError
from service.stores.redis import CONNECTIONS, FAILURES, RedisStore

log = logging.getLogger("shoal.store")


async def connect(url: str, allow_data_loss: bool) -> RedisStore:
    options: dict[str, Any] = {
        "retry": Retry(NoBackoff(), 0),
        "protocol": 2,
        "socket_timeout": 10,
        "socket_connect_timeout": 2,
        "max_connections": 2 * CONNECTIONS,
    }
    try:
        if "@" in url and "@" not in urlsplit(url).netloc and not url.startswith("unix:"):
            raise ValueError("part of the password would be taken for the address")
        client: Any = Redis.from_url(url, **options)
        client.connection_pool.make_connection()  # refuses an unknown option
    except (TypeError, ValueError):
        # The parser's message may quote the password.
        raise StartupError(
            "The Redis URL is not valid. It looks like redis://:password@host:6379/0, "
            "with any / ? # or @ in the password percent-encoded."
        ) from None
    try:
        if (await client.info("cluster")).get("cluster_enabled"):
            await client.aclose()
            client = await RedisCluster.from_url(url, **options).initialize()
        if not allow_data_loss:
            await _check_durability(client)
    except (*FAILURES, StartupError) as error:
        await client.aclose()
        if isinstance(error, StartupError):
            raise
        raise StartupError(f"Cannot use Redis: {error}") from None
    return RedisStore(client)


async def _check_durability(client: Redis | RedisCluster) -> None:
    targets: list[dict[str, Any]] = [{}]
    if isinstance(client, RedisCluster):
        targets = [{"target_nodes": node} for node in client.get_primaries()]
    for target in targets:
        if (info := await client.info(**target)).get("loading"):
            log.info("Waiting for Redis to load its data")
        while info.get("loading"):  # meanwhile it says that it has no append-only file
            await asyncio.sleep(0.1)
            info = await client.info(**target)
        faults = []
        if not info.get("aof_enabled"):
            faults.append("it has no append-only file (set `appendonly yes`, `appendfsync always`)")
        if (policy := info.get("maxmemory_policy")) != "noeviction":
            faults.append(f"it evicts keys by {policy} (set `maxmemory-policy noeviction`)")
        if faults:
            raise StartupError(
                f"This Redis can lose points: {', and '.join(faults)}. If losing points is "
                "acceptable, start with --allow-data-loss (SHOAL_ALLOW_DATA_LOSS=true)."
            )
        try:
            fsync = (await client.config_get("appendfsync", **target)).get("appendfsync")
        except ResponseError:  # managed services often block CONFIG
            continue
        if fsync not in ("always", None):
            log.warning(
                "Redis has `appendfsync %s`: if it or its machine crashes, the last acknowledged "
                "points can be lost. Set `appendfsync always`.",
                fsync,
            )
