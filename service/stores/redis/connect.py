"""Connecting to Redis: detects a cluster, and refuses a server that would lose points."""

import asyncio
import logging
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from redis.asyncio import Redis, RedisCluster
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import NoPermissionError, ResponseError

from service.stores.redis.calls import CONNECTIONS, FAILURES, TIMEOUT_SECONDS
from service.stores.redis.store import RedisStore
from shoal.errors import StartupError

log = logging.getLogger("shoal.store")

ACL = "~shoal:* +@all -@dangerous +info"


async def connect(url: str, allow_data_loss: bool) -> RedisStore:
    options: dict[str, Any] = {
        "retry": Retry(NoBackoff(), 0),
        "protocol": 2,
        "socket_timeout": TIMEOUT_SECONDS,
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
        if await _is_cluster(client):
            await client.aclose()
            client = await RedisCluster.from_url(url, **options).initialize()
        if not allow_data_loss:
            await _check_servers(client)
    except (*FAILURES, StartupError) as error:
        await client.aclose()
        if isinstance(error, StartupError):
            raise
        if isinstance(error, NoPermissionError):
            raise StartupError(
                f"Redis refuses a command: {str(error).rstrip('.')}. Shoal's user needs `{ACL}`. "
                "INFO only shows whether Redis can lose points: --allow-data-loss does without it."
            ) from None
        raise StartupError(
            f"Cannot use Redis: {str(error).rstrip('.')}. Check --redis-url (SHOAL_REDIS_URL), and "
            "that Redis is running."
        ) from None
    return RedisStore(client)


async def _is_cluster(client: Any) -> bool:
    """Asks with HELLO, which every user may send."""
    hello = await client.execute_command("HELLO")
    return bool(hello[hello.index(b"mode") + 1] == b"cluster")


async def _check_servers(client: Redis | RedisCluster) -> None:
    if isinstance(client, Redis):
        await _check_durability(client)
        return
    for node in client.get_primaries():
        await _check_durability(client, target_nodes=node)
    for node in client.get_replicas():  # any of them may be promoted
        with suppress(*FAILURES):
            await _check_durability(client, target_nodes=node)


async def _check_durability(client: Redis | RedisCluster, **target: Any) -> None:
    which = f"Redis at {target['target_nodes'].name}" if target else "Redis"
    if (info := await client.info(**target)).get("loading"):
        log.info("Waiting for %s to load its data", which)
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
            f"This {which} can lose points: {', and '.join(faults)}. If losing points is "
            "acceptable, start with --allow-data-loss (SHOAL_ALLOW_DATA_LOSS=true)."
        )
    with suppress(ResponseError):  # managed services often block CONFIG
        fsync = (await client.config_get("appendfsync", **target)).get("appendfsync", "always")
        if fsync != "always":
            log.warning(
                "%s has `appendfsync %s`: if it or its machine crashes, the last acknowledged "
                "points can be lost. Set `appendfsync always`.",
                which,
                fsync,
            )
