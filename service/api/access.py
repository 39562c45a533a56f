"""Who is asking: the holder of a key or, on loopback with none, anyone but other sites' pages."""

import hmac
from functools import lru_cache
from urllib.parse import urlsplit

from service.api.permissions import is_open, permit
from service.config import is_loopback
from service.keys import FORM, Key, Keys, Role
from shoal.errors import ForeignSite, Unauthorized

Headers = dict[bytes, bytes]


class Pass:
    """A request's key with a role, which may be revoked while the request lasts."""

    __slots__ = ("_id", "_keys", "_lenient", "_secret", "key", "needs")

    key: Key
    needs: Role

    def __init__(self, keys: Keys, key_id: str, secret: bytes) -> None:
        self._keys, self._id, self._secret = keys, key_id, secret

    async def admit(self, method: str, path: str) -> None:
        self._lenient = path == "/metrics"  # which matters most while the store is down
        await self.check()
        self.needs = permit(self.key, method, path)

    async def check(self) -> None:
        if (key := await self._keys.find(self._id, self._secret, self._lenient)) is None:
            raise revoked()
        self.key = key

    async def revoked(self) -> bool:
        """For an answer under way, which an outage of the store does not end."""
        return await self._keys.find(self._id, self._secret, lenient=True) is None


def revoked() -> Unauthorized:
    return Unauthorized("This key has been revoked, or is not one of this server's.")


def pass_of(own_key: str | None, keys: Keys, path: str, headers: Headers) -> Pass | None:
    """None for a request that nothing limits. Any other must still be admitted."""
    if own_key is None:
        _check_site(headers.get(b"host", b"localhost"), headers.get(b"origin"))
        if b"authorization" not in headers:
            return None
    scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
    given = given.strip() if scheme.lower() == b"bearer" else b""
    if (own_key is not None and hmac.compare_digest(given, own_key.encode())) or is_open(path):
        return None
    if found := FORM.fullmatch(given):
        return Pass(keys, found[1].decode(), given)
    if own_key is None:
        return None
    raise Unauthorized(
        "Send a key as `Authorization: Bearer KEY`: one from `shoal keys create`, or the server's "
        "own. That is SHOAL_API_KEY or, if it is not set, what `shoal key` prints."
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
