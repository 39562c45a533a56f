"""Reads request bodies, within the limits on each one and on all of them together."""

import asyncio
import gzip
import io
import time
import zlib
from typing import Any

from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive

from service.api.access import Headers
from shoal import limits
from shoal.errors import MalformedBody, Overloaded, SlowClient, TooLarge, UnsupportedFormat

_GZIP_MAGIC = b"\x1f\x8b"


class Load:
    """The requests and body bytes that a process holds."""

    def __init__(self) -> None:
        self.requests = 0
        self.bytes = 0
        self.unzipping = asyncio.Semaphore(2)  # a body is not counted until its size is known
        self.waiting: dict[asyncio.Task[Any], float] = {}  # since when, for more of a body

    async def end_stalled(self) -> None:
        """Time out bodies that stop coming. A timer for each request would cost 5% of ingest."""
        while True:
            await asyncio.sleep(limits.BODY_IDLE_SECONDS / 10)
            overdue = time.monotonic() - limits.BODY_IDLE_SECONDS
            for task in [task for task, since in self.waiting.items() if since < overdue]:
                del self.waiting[task]
                task.cancel()


class Share:
    """One request's share of the load, from `with` to its end."""

    __slots__ = ("_bytes", "_load")

    def __init__(self, load: Load) -> None:
        self._load = load
        self._bytes = 0

    def __enter__(self) -> "Share":
        if self._load.requests >= limits.REQUESTS_IN_FLIGHT:
            raise Overloaded("The server has too many requests in hand. Try again shortly.")
        self._load.requests += 1
        return self

    def __exit__(self, *exception: object) -> None:
        self._load.requests -= 1
        self._load.bytes -= self._bytes

    def _hold(self, size: int) -> None:
        if size and self._load.bytes + size > limits.BYTES_IN_FLIGHT:
            raise Overloaded("The server has too many bytes in hand. Try again shortly.")
        self._load.bytes += size
        self._bytes += size

    async def _receive(self, receive: Receive) -> Message:
        waiting = self._load.waiting
        task = asyncio.current_task()
        assert task
        waiting[task] = time.monotonic()
        try:
            return await receive()
        except asyncio.CancelledError:
            if task in waiting or task.uncancel():
                raise
            raise SlowClient("The rest of the body did not come in time.") from None
        finally:
            waiting.pop(task, None)

    async def read(self, receive: Receive, headers: Headers, limit: int) -> bytes:
        """The whole body, unzipped."""
        declared = int(headers.get(b"content-length", 0))
        if declared > limit:
            raise _too_large(limit)
        encoding = headers.get(b"content-encoding", b"identity").lower()
        if encoding not in (b"identity", b"gzip", b"x-gzip"):
            raise UnsupportedFormat("The only Content-Encoding that Shoal reads is gzip.")
        parts, more = [], True
        while more:
            message = await self._receive(receive)
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            parts.append(message.get("body", b""))
            self._hold(len(parts[-1]))
            if self._bytes > limit:
                raise _too_large(limit)
            more = message.get("more_body", False)
        if self._bytes < declared:
            raise MalformedBody(f"The body ends after {self._bytes:,} of its {declared:,} bytes.")
        body = b"".join(parts)
        if encoding != b"identity" or body.startswith(_GZIP_MAGIC):
            async with self._load.unzipping:
                body = await asyncio.to_thread(_unzip, body, limit)
                self._hold(len(body))
        return body


def _unzip(body: bytes, limit: int) -> bytes:
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(body)) as file:
            body = file.read(limit + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise MalformedBody(f"The body is not valid gzip: {error}.") from None
    if len(body) > limit:
        raise _too_large(limit)
    return body


def _too_large(limit: int) -> TooLarge:
    return TooLarge(
        f"The body is over the limit of {limit // limits.MIB} MiB, as sent or once unzipped. "
        "Send smaller batches, as `shoal send` does."
    )
