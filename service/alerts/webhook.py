"""The operator's one URL, and requests to it that are signed as Standard Webhooks says."""

import asyncio
import base64
import hmac
import logging
import time
from collections.abc import Sequence

import httpx2

from service.config import Config, is_loopback, signing_keys
from shoal import limits

log = logging.getLogger("shoal.alerts")

_STRONG_BYTES = 16
_ANSWER_BYTES = 1 << 16  # that are read, so that the connection can be used again


class Undelivered(Exception):
    """Its text is safe to log: it has nothing of the URL, the message or the answer's body."""

    def __init__(self, cause: str, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


def signature(keys: Sequence[bytes], message_id: str, timestamp: int, body: bytes) -> str:
    content = f"{message_id}.{timestamp}.".encode() + body
    digests = (hmac.digest(key, content, "sha256") for key in keys)
    return " ".join(f"v1,{base64.b64encode(digest).decode()}" for digest in digests)


class Webhook:
    def __init__(self, config: Config) -> None:
        assert config.webhook_url
        assert config.webhook_secret
        self._url = httpx2.URL(config.webhook_url.get_secret_value())
        self._keys = signing_keys(config.webhook_secret.get_secret_value())
        if min(map(len, self._keys)) < _STRONG_BYTES:
            log.warning("SHOAL_WEBHOOK_SECRET is short enough to guess. Use 32 random bytes.")
        self._http = httpx2.AsyncClient(
            headers={"Content-Type": "application/json", "User-Agent": "Shoal"},
            follow_redirects=False,
            timeout=None,  # `post` limits the whole exchange, which a trickle cannot prolong
            trust_env=not is_loopback(self._url.host),
        )

    async def close(self) -> None:
        await self._http.aclose()

    async def post(self, message_id: str, body: bytes) -> None:
        """Raises Undelivered unless the answer's status is 2xx."""
        now, answer = int(time.time()), None
        headers = {
            "webhook-id": message_id,
            "webhook-timestamp": str(now),
            "webhook-signature": signature(self._keys, message_id, now, body),
        }
        try:
            async with (
                asyncio.timeout(limits.WEBHOOK_SECONDS),
                self._http.stream("POST", self._url, content=body, headers=headers) as answer,
            ):
                async for _ in answer.aiter_raw():
                    if answer.num_bytes_downloaded > _ANSWER_BYTES:
                        break
        except (TimeoutError, httpx2.HTTPError) as error:
            if answer is None:  # once there is a status, the body does not matter
                raise Undelivered(_cause(error)) from None
        assert answer
        if not answer.is_success:
            wait = answer.headers.get("Retry-After", "")
            note = ", and Shoal follows no redirect" if answer.has_redirect_location else ""
            raise Undelivered(
                f"it answered {answer.status_code}{note}", float(wait) if wait.isdecimal() else 0
            )


def _cause(error: BaseException) -> str:
    """Only the system's own words, since a library's may quote the URL or the answer."""
    if isinstance(error, TimeoutError):
        return f"it did not answer in {limits.WEBHOOK_SECONDS} s"
    inner: BaseException | None = error
    while inner and not (isinstance(inner, OSError) and inner.strerror):
        inner = inner.__cause__ or inner.__context__
    return type(error).__name__ + (f" ({inner.strerror})" if isinstance(inner, OSError) else "")
