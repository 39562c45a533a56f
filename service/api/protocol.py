"""HTTP/1.1 as uvicorn speaks it, except that an offer to upgrade is passed over.

Java's client and `curl --http2` send `Upgrade: h2c` with a body. The parser takes whatever follows
such a request's head for the new protocol, so the head is parsed again without the offer.
"""

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from service.api.problems import problem
from shoal.errors import MalformedBody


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

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            HttpToolsProtocol.on_message_complete(self)

    def _head_without_offer(self) -> bytes:
        version = self.parser.get_http_version().encode()
        start = b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, version)
        fields = [b"%b: %b" % field for field in self.headers if field[0] != b"upgrade"]
        return b"\r\n".join([start, *fields, b"", b""])
