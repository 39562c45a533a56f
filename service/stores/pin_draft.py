"""Pins a window chunk by chunk, so that no call holds up the store, and yet whole or not at all."""

import secrets
import time
from contextlib import suppress
from typing import Self

from service.stores.base import Ref, Store, StreamGone
from shoal.errors import StoreUnavailable

ABANDONED_SECONDS = 3600  # after which the chunks of a draft are removed


class PinDraft:
    """What has not been published by the end of `async with` is removed."""

    def __init__(self, store: Store, ref: Ref) -> None:
        self._store, self._ref = store, ref
        self._name = f"~{time.time():.0f}-{secrets.token_hex(6)}"
        self.chunks = self.size = 0

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        with suppress(StoreUnavailable, StreamGone):
            await self._store.unstage(self._ref, self._name, time.time() - ABANDONED_SECONDS)

    async def add(self, chunk: bytes) -> None:
        await self._store.stage_chunk(self._ref, self._name, self.chunks, chunk)
        self.chunks, self.size = self.chunks + 1, self.size + len(chunk)

    async def publish(self, name: str, header: bytes) -> bool:
        """False if the name is taken. Raises LimitReached."""
        return await self._store.pin(self._ref, name, header, self._name, self.chunks)
