"""Who may ask: whoever has the key or, on loopback with no key, anyone but other sites' pages."""

import hmac
from functools import lru_cache
from urllib.parse import urlsplit

from service.config import is_loopback
from shoal.errors import ForeignSite, Unauthorized

Headers = dict[bytes, bytes]

_OPEN = {"/", "/docs", "/healthz", "/readyz", "/favicon.ico"}


def check_access(key: str | None, path: str, headers: Headers) -> None:
    if key is None:
        _check_site(headers.get(b"host", b"localhost"), headers.get(b"origin"))
    elif path not in _OPEN and not path.startswith("/static/"):
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer" or not hmac.compare_digest(given.strip(), key.encode()):
            raise Unauthorized(
                "Send this server's key as `Authorization: Bearer KEY`. It is SHOAL_API_KEY or, "
                "if that is not set, what `shoal key` prints."
            )


@lru_cache(maxsize=64)
def _check_site(host: bytes, origin: bytes | None) -> None:
    """Host stops a page whose own name resolves to loopback; Origin stops any other page."""
    try:
        name = urlsplit(f"//{host.decode()}").hostname
    except ValueError:
        name = None
    if not name or not is_loopback(name):
        raise ForeignSite(
            "A server with no key answers only to localhost. To reach it by another name, as "
            "through a proxy, set SHOAL_API_KEY."
        )
    if origin is not None and origin.partition(b"://")[2] != host:
        raise ForeignSite("A server with no key does not answer pages of other sites.")
