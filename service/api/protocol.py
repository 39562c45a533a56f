"""HTTP/1.1 as uvicorn speaks it, with less work for each request, and no upgrades.

Java's client and `curl --http2` send `Upgrade: h2c` with a body. The parser takes whatever follows
such a request's head for the new protocol, so the head is parsed again without the offer.
"""

import asyncio
import time
from typing import cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from service.api.problems import problem
from shoal.errors import MalformedBody

_JSON_OK = b"HTTP/1.1 200 OK\r\n%bcontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b"


class _OneWrite:
    """The transport for an answer whose body follows its head at once, so both share a packet.

    A write to a socket costs about as much as learning a point.
    """

    __slots__ = ("_head", "_transport")

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._head: bytes | None = None  # empty once it has been sent

    def close(self) -> None:
        self._transport.close()

    def is_closing(self) -> bool:
        return self._transport.is_closing()

    def write(self, data: bytes) -> None:
        if self.is_closing():  # uvicorn tells only the last of pipelined requests that it is
            return
        if self._head is None and b"\r\ncontent-length: " in data:
            self._head = data
        elif self._head:
            self._transport.writelines((self._head, data))
            self._head = b""
        else:  # 100 Continue, or an answer in chunks
            self._transport.write(data)
            if not data.startswith(b"HTTP/1.1 100 "):
                self._head = b""


class Http11(HttpToolsProtocol):
    _idle_since: float | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.app_state = self.app_state | {"send_json": self.send_json}

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._unset_keepalive_if_required()
        self.app_state = {}

    def send_json(self, body: bytes) -> bool:
        """Answer 200 in one step, unless the connection needs the care of ASGI's `send`."""
        cycle = self.cycle
        if self.pipeline or self.flow.write_paused or cycle.disconnected or not cycle.keep_alive:
            return False
        cycle.response_started = cycle.response_complete = True
        fields = b"".join(map(b"%b: %b\r\n".__mod__, cycle.default_headers))
        self.transport.write(_JSON_OK % (fields, len(body), body))
        self.on_response_complete()
        return True

    def on_response_complete(self) -> None:
        """One timer serves many requests: it looks at `_idle_since` when it is due."""
        self._idle_since = time.monotonic()
        if self.pipeline or not self.timeout_keep_alive_task:
            super().on_response_complete()
        else:
            self.flow.resume_reading()

    def timeout_keep_alive_handler(self) -> None:
        self.timeout_keep_alive_task = None
        if self._idle_since is None:
            return
        if (left := self._idle_since + self.timeout_keep_alive - time.monotonic()) > 0:
            again = self.loop.call_later(left, self.timeout_keep_alive_handler)
            self.timeout_keep_alive_task = again
        else:
            super().timeout_keep_alive_handler()

    def data_received(self, data: bytes) -> None:
        self._idle_since = None
        while True:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserUpgrade as upgrade:
                if self.parser.get_method() == b"CONNECT":
                    break
                data = self._head_without_offer() + data[upgrade.args[0] :]
                self.parser = httptools.HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)
            except httptools.HttpParserError:
                break
        self.send_400_response("The request is not valid HTTP/1.1, or its URL is over 64 KiB.")

    def send_400_response(self, msg: str) -> None:
        """As problem details, like every other refusal."""
        response = problem(MalformedBody(msg))
        fields = [b"%b: %b" % field for field in response.raw_headers]
        head = [b"HTTP/1.1 400 Bad Request", *fields, b"connection: close", b""]
        self.transport.write(b"\r\n".join([*head, bytes(response.body)]))
        self.transport.close()

    def on_headers_complete(self) -> None:
        if not self.parser.should_upgrade():
            HttpToolsProtocol.on_headers_complete(self)
            if self.scope["method"] == "POST":
                self.cycle.transport = cast(asyncio.Transport, _OneWrite(self.transport))

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            HttpToolsProtocol.on_message_complete(self)

    def _head_without_offer(self) -> bytes:
        version = self.parser.get_http_version().encode()
        start = b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, version)
        fields = [b"%b: %b" % field for field in self.headers if field[0] != b"upgrade"]
        return b"\r\n".join([start, *fields, b"", b""])
