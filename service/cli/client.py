"""The commands' connection to a server."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self
from urllib.parse import quote

import httpx2

from service.cli.output import UNREACHABLE, USAGE, Failure, tell

RETRY_SECONDS = 120.0

_TRANSIENT = {408, 429, 502, 503, 504}
_LOCAL = ("127.0.0.1", "localhost", "::1")


class Refused(Failure):
    """The server answered with an error."""

    def __init__(self, response: httpx2.Response) -> None:
        self.status = response.status_code
        try:
            problem = json.loads(response.read())
            self.reason, detail = str(problem["code"]), str(problem["detail"])
        except (ValueError, TypeError, KeyError):
            self.reason = ""
            detail = f"The answer was {self.status} {response.reason_phrase}. Is --url a Shoal?"
        if self.status == 401:
            detail = (
                "The server needs its key in SHOAL_API_KEY. If the server made the key itself, "
                "`shoal key` prints it there."
            )
        detail = detail.replace("POST a point to create it", "`shoal streams` lists them")
        super().__init__(detail, UNREACHABLE if self.status in _TRANSIENT else 1)


def stream_path(name: str, rest: str = "") -> str:
    if not name.strip(".") or "/" in name:
        raise Failure(f"{name!r} is not a stream's name. Use letters, digits and _ . : @ -.", USAGE)
    return f"/v1/streams/{quote(name, safe='', errors='replace')}{rest}"


class Server:
    def __init__(self, url: str, key: str | None = None, patience: float = RETRY_SECONDS) -> None:
        key = (key or os.environ.get("SHOAL_API_KEY", "")).strip()
        if not key.isprintable():
            raise Failure("SHOAL_API_KEY has a character that no key has.", USAGE)
        try:
            base = httpx2.URL(url if "://" in url else f"http://{url}")
            if base.scheme not in ("http", "https") or not base.host:
                raise httpx2.InvalidURL(base.scheme)
        except httpx2.InvalidURL:
            raise Failure("--url must be like http://127.0.0.1:8000.", USAGE) from None
        self.address = str(base.copy_with(userinfo=b"", query=None)).rstrip("/")
        self._patience = patience
        self._reached = False
        self._http = httpx2.Client(
            base_url=base,
            headers={b"Authorization": f"Bearer {key}".encode()} if key else None,
            timeout=httpx2.Timeout(120, connect=10),
            trust_env=base.host not in _LOCAL,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._http.close()

    def ask(self, method: str, path: str, repeatable: bool = True, **options: Any) -> Any:
        """The answer as JSON. A repeatable request outlasts a restart or an overload."""
        give_up, pause = None, 0.05
        while True:
            try:
                with self.open(method, path, **options) as response:
                    content = response.read()
                return json.loads(content or b"null")
            except ValueError:
                raise Failure(f"{self.address} did not answer in JSON. Is it a Shoal?") from None
            except Failure as failure:
                if not (repeatable and self._reached and failure.code == UNREACHABLE):
                    raise
                if give_up is None and self._patience:
                    tell(f"{failure} Trying again for up to {self._patience:g} s.")
                give_up = give_up or time.monotonic() + self._patience
                if time.monotonic() >= give_up:
                    raise
            time.sleep(pause := min(2 * pause, 2))

    @contextmanager
    def open(self, method: str, path: str, **options: Any) -> Iterator[httpx2.Response]:
        """An answer to read bit by bit."""
        try:
            with self._http.stream(method, path, **options) as response:
                self._reached = True
                if not response.is_success:
                    raise Refused(response)
                yield response
        except httpx2.RequestError as error:
            cause = str(error).rstrip(".") or type(error).__name__
            if self._reached:
                raise Failure(f"Lost {self.address} ({cause}).", UNREACHABLE) from None
            raise Failure(
                f"Cannot reach {self.address} ({cause}). Start `shoal serve`, or name the server "
                "with --url or SHOAL_URL.",
                UNREACHABLE,
            ) from None

    def describe(self, stream: str) -> dict[str, Any] | None:
        """The stream's description, if it exists."""
        try:
            return dict(self.ask("GET", stream_path(stream)))
        except Refused as refused:
            if refused.reason != "stream_not_found":
                raise
            return None
