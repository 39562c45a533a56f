"""HTTP/1.1 as uvicorn speaks it, except that an offer to upgrade is passed over.

Java's client and `curl --http2` send `Upgrade: h2c` with a body. The parser takes whatever follows
such a request's head for the new protocol, so the head is parsed again without the offer.
"""

import asyncio
from typing import cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from service.api.problems import problem
from shoal.errors import MalformedBody


class _OneWrite:
    """The transport for an answer whose body follows its head at once, so both share a packet.

    A write to a socket costs about as much as learning a point.
    """

    __slots__ = ("_head", "_transport", "close", "is_closing")

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self.close, self.is_closing = (
            transport,
            transport.close,
            transport.is_closing,
        )
        self._head: bytes | None = None  # empty once it has been sent

    def write(self, data: bytes) -> None:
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
    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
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
