"""Requests to a server, with retries, and with its errors as the classes in `shoal.errors`."""

import json
import logging
import os
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import httpx2

from shoal import DEFAULT_URL, errors
from shoal.errors import InvalidArgument, ShoalError, Unreachable

log = logging.getLogger("shoal.client")

_LOCAL = ("127.0.0.1", "localhost", "::1")


class Connection:
    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        retry_for: float = 120,
        on_retry: Callable[[str], None] = log.warning,
    ) -> None:
        url = url or os.environ.get("SHOAL_URL") or DEFAULT_URL
        key = (key or os.environ.get("SHOAL_API_KEY", "")).strip()
        if not key.isprintable():
            raise InvalidArgument("The key (SHOAL_API_KEY) has a character that no key has.")
        try:
            base = httpx2.URL(url if "://" in url else f"http://{url}")
            if base.scheme not in ("http", "https") or not base.host:
                raise httpx2.InvalidURL(base.scheme)
        except httpx2.InvalidURL:
            raise InvalidArgument(f"The server's URL must be like {DEFAULT_URL}.") from None
        self.url = str(base.copy_with(userinfo=b"", query=None)).rstrip("/")
        self._retry_for, self._on_retry = retry_for, on_retry
        self._reached = False  # until then a failure is more likely a wrong URL than an outage
        self._http = httpx2.Client(
            base_url=base,
            headers={b"Authorization": f"Bearer {key}".encode()} if key else None,
            timeout=httpx2.Timeout(120, connect=10),
            # Plain HTTP is spared the 20 ms that loading the authorities takes.
            verify=base.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            trust_env=base.host not in _LOCAL,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def request(self, method: str, path: str, repeatable: bool = True, **options: Any) -> Any:
        """Any route's answer, from JSON. A repeatable request outlasts a restart or an overload.

        `options` are httpx's: params, headers, json, content.
        """
        return self.exchange(method, path, repeatable, **options)[0]

    def exchange(
        self, method: str, path: str, repeatable: bool = True, **options: Any
    ) -> tuple[Any, httpx2.Headers]:
        """As `request`, with the answer's headers."""
        give_up, pause = None, 0.05
        while True:
            try:
                with self.open(method, path, **options) as response:
                    return self._parsed(response.read()), response.headers
            except ShoalError as error:
                if not (repeatable and self._reached and error.transient):
                    raise
                if give_up is None and self._retry_for:
                    self._on_retry(f"{error} Trying again for up to {self._retry_for:g} s.")
                give_up = give_up or time.monotonic() + self._retry_for
                if time.monotonic() >= give_up:
                    raise
            time.sleep(pause := min(2 * pause, 2))

    @contextmanager
    def open(self, method: str, path: str, **options: Any) -> Iterator[httpx2.Response]:
        """An answer to read bit by bit. It is not retried."""
        try:
            with self._http.stream(method, path, **options) as response:
                self._reached = True
                if not response.is_success:
                    raise self._error_in(response)
                yield response
        except httpx2.RequestError as error:
            cause = str(error).rstrip(".") or type(error).__name__
            if method != "GET":  # a write that may have arrived is settled by sending it again
                self._reached |= not isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
            if self._reached:
                raise Unreachable(f"Lost {self.url} ({cause}).") from None
            raise Unreachable(
                f"Cannot reach {self.url} ({cause}). Start `shoal serve`, or name the server in "
                "SHOAL_URL."
            ) from None

    def _parsed(self, content: bytes) -> Any:
        try:
            return json.loads(content or b"null")
        except ValueError:
            raise ShoalError(f"{self.url} did not answer in JSON. Is it a Shoal?") from None

    def _error_in(self, response: httpx2.Response) -> ShoalError:
        status = response.status_code
        try:
            problem = json.loads(response.read())
            code, detail = str(problem["code"]), str(problem["detail"])
        except (ValueError, TypeError, KeyError):
            problem, code = {}, ""
            detail = f"The answer was {status} {response.reason_phrase}. Is {self.url} a Shoal?"
        if status == errors.Unauthorized.status and "revoked" not in detail:
            detail = (
                "The server needs its key in SHOAL_API_KEY. If the server made the key itself, "
                "`shoal key` prints it there."
            )
        members = {name: problem[name] for name in ("row", "field") if name in problem}
        return errors.from_problem(status, code, detail, members)
