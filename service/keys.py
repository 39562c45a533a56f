"""Keys with roles. The store has only their hashes, and a server trusts its copy for a second."""

import asyncio
import hashlib
import hmac
import logging
import re
import secrets
import time
from contextlib import suppress
from typing import Any, Literal, NamedTuple, get_args

import msgspec

from service.stores.records.base import Records
from service.streams.reach import EVERYTHING, Reach
from shoal import limits
from shoal.errors import Forbidden, LimitReached, NotFound, StoreUnavailable

log = logging.getLogger("shoal.keys")

Role = Literal["read", "write", "admin"]

ROLES: tuple[Role, ...] = get_args(Role)  # each may do what those before it may
TRUST_SECONDS = 1.0
ID_PATTERN = "[0-9a-f]{12}"
FORM = re.compile(rf"shoal_({ID_PATTERN})_[0-9a-f]{{48}}".encode())
_TABLE = "keys"


class Key(NamedTuple):
    """Whoever makes a request. The server's own key has no id."""

    id: str | None
    role: Role
    reach: Reach

    def has(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)

    @property
    def unlimited(self) -> bool:
        return self.role == "admin" and self.reach.covers("*")


ROOT = Key(None, "admin", EVERYTHING)


class KeyNotFound(NotFound):
    code = "key_not_found"

    def __init__(self) -> None:
        super().__init__("There is no key with that id. The list of keys has their ids.")


class _Stored(msgspec.Struct):
    id: str
    name: str
    role: Role
    streams: str
    created: float
    created_by: str | None
    digest: bytes  # SHA-256. The secret is 192 random bits, so a slow hash would add nothing.

    def record(self) -> dict[str, Any]:
        """As the API gives it."""
        return {name: getattr(self, name) for name in self.__struct_fields__ if name != "digest"}


class _Known(NamedTuple):
    key: Key
    digest: bytes
    read_at: float


_decode = msgspec.json.Decoder(_Stored).decode


class Keys:
    def __init__(self, records: Records) -> None:
        self._records = records
        self._known: dict[str, _Known] = {}
        self._reading: dict[str, asyncio.Task[None]] = {}

    async def create(self, by: Key, name: str, role: Role, streams: str) -> dict[str, Any]:
        """The new key's record, with the `key` itself."""
        if not by.reach.covers(streams):
            raise Forbidden(
                f"This key is for the streams {by.reach.glob!r}, so it can make only keys whose "
                "streams are among those."
            )
        if await self._records.count(_TABLE) >= limits.KEYS:
            raise LimitReached(f"The store holds its limit of {limits.KEYS:,} keys. Revoke some.")
        key_id = secrets.token_hex(6)
        secret = f"shoal_{key_id}_{secrets.token_hex(24)}"
        digest = hashlib.sha256(secret.encode()).digest()
        stored = _Stored(key_id, name, role, streams, time.time(), by.id, digest)
        await self._records.put(_TABLE, key_id, msgspec.json.encode(stored))
        log.info("Key created", extra={"key": key_id, "role": role, "by": by.id})
        return stored.record() | {"key": secret}

    async def listed(self, by: Key) -> list[dict[str, Any]]:
        """The keys that `by` could have made, oldest first."""
        every = map(_decode, (await self._records.all(_TABLE)).values())
        found = [stored for stored in every if by.reach.covers(stored.streams)]
        return [stored.record() for stored in sorted(found, key=lambda stored: stored.created)]

    async def revoke(self, by: Key, key_id: str) -> None:
        """When this returns, no replica takes the key."""
        data = await self._records.get(_TABLE, key_id)
        if data is None or not by.reach.covers(_decode(data).streams):
            raise KeyNotFound
        await self._records.remove(_TABLE, key_id)
        log.info("Key revoked", extra={"key": key_id, "by": by.id})
        if self._records.shared:
            await asyncio.sleep(TRUST_SECONDS)
        elif reading := self._reading.get(key_id):
            await asyncio.wait([reading])
        self._known.pop(key_id, None)

    async def find(self, key_id: str, secret: bytes, lenient: bool = False) -> Key | None:
        """The key with this secret, unless it has been revoked. Raises StoreUnavailable.

        With `lenient`, an older copy will do if the store is failing or slow.
        """
        asked = time.monotonic()
        known = self._known.get(key_id)
        if known and asked - known.read_at < TRUST_SECONDS:
            if asked - known.read_at > TRUST_SECONDS / 2:
                self._read(key_id)  # ahead of time, so that a key in steady use never waits
        elif known and lenient:
            with suppress(StoreUnavailable, TimeoutError):
                await asyncio.wait_for(self._confirm(key_id, asked), TRUST_SECONDS)
            known = self._known.get(key_id)
        else:
            known = await self._confirm(key_id, asked)
        digest = hashlib.sha256(secret).digest()
        return known.key if known and hmac.compare_digest(digest, known.digest) else None

    async def _confirm(self, key_id: str, asked: float) -> _Known | None:
        while True:  # twice at most: a slow read that was under way may be too old
            await asyncio.shield(self._read(key_id))
            if not (known := self._known.get(key_id)) or asked - known.read_at < TRUST_SECONDS:
                return known

    def _read(self, key_id: str) -> asyncio.Task[None]:
        """One read at a time for each key, however many requests wait for it."""

        async def read() -> None:
            began = time.monotonic()
            try:
                data = await self._records.get(_TABLE, key_id)
            finally:
                del self._reading[key_id]
            if data is None:
                self._known.pop(key_id, None)
            else:
                stored = _decode(data)
                key = Key(key_id, stored.role, Reach(stored.streams))
                self._known[key_id] = _Known(key, stored.digest, began)

        if (task := self._reading.get(key_id)) is None:
            task = self._reading[key_id] = asyncio.create_task(read())
            # The store logs its own failure, for which nobody may be waiting.
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
        return task
