"""The ASGI entry: access, limits, errors and metrics for every request.

FastAPI's own work on a request costs several times what storing a point does, so the plain form of
POST /points is answered here. Its route in `ingest` serves the other forms, through the same code.
"""

import asyncio
import re
import time
from functools import lru_cache
from typing import Any

from fastapi import FastAPI
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send

from service import metrics
from service.api import ingest
from service.api.access import Headers, Pass, pass_of, revoked
from service.api.bodies import Load, Share
from service.api.context import Services, reach_of, reply
from service.api.problems import problem
from service.settings import NAME_PATTERN
from shoal import limits

_INGEST = re.compile(rf"/v1/streams/({NAME_PATTERN.strip('^$')})/points")
_INGEST_ROUTE = "/v1/streams/{name}/points"
_BRING_POINTS = ("/points", "/predict", "/upload", "/v1/preview", "/v1/offline")
_WATCHERS = {"/healthz", "/readyz", "/metrics"}
_METHODS = {"GET", "POST", "PUT", "PATCH", "DELETE"}
_PREFIX = re.compile(rb"(/[\w.~:@-]+)+")
_ORIGIN = re.compile(rb"^https?://[^/]*")
_JSON = (b"content-type", b"application/json")


@lru_cache(maxsize=1024)
def _timer(method: str, route: str, status: int) -> Any:
    return metrics.REQUESTS.labels(method if method in _METHODS else "other", route, status)


class Gate:
    def __init__(self, app: FastAPI) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        began, route = time.perf_counter(), "other"
        services: Services = scope["state"]["services"]
        headers: Headers = dict(scope["headers"])
        try:
            held = pass_of(services.key, services.keys, scope["path"], headers)
            # Health checks and metrics are answered however loaded the server is.
            with Share(Load() if scope["path"] in _WATCHERS else services.load) as share:
                if held:
                    await held.admit(scope["method"], scope["path"])
                    scope["key"] = held.key
                    if scope["path"] in _WATCHERS:  # each further check could wait for the store
                        held = None
                plain = scope["method"] == "POST" and not scope["query_string"]
                if plain and (found := _INGEST.fullmatch(scope["path"])):
                    route, status = _INGEST_ROUTE, 200
                    body = await share.read(receive, headers, limits.BODY_BYTES)
                    if held:  # a body can take any time to come
                        await held.check()
                    reach = reach_of(scope)
                    answer = await ingest.learn(services.streams, found[1], body, headers, reach)
                    if not ((at_once := scope["state"].get("send_json")) and at_once(answer)):
                        await reply(answer)(scope, receive, send)
                else:
                    status = await self._route(scope, receive, send, headers, share, held)
                    route = getattr(scope.get("route"), "path", route)
        except ClientDisconnect:
            return
        except Exception as error:
            response = problem(error)
            status = response.status_code
            await response(scope, receive, send)
        _timer(scope["method"], route, status).observe(time.perf_counter() - began)

    async def _route(
        self,
        scope: Scope,
        receive: Receive,
        send: Send,
        headers: Headers,
        share: Share,
        held: Pass | None,
    ) -> int:
        """Pass a request to FastAPI, with its body read unless the route streams it."""
        path, status, is_feed = scope["path"], 0, False
        pending: list[Message] = []
        if path != "/v1/restore":
            points = scope["method"] == "POST" and path.endswith(_BRING_POINTS)
            limit = limits.BODY_BYTES if points else limits.SETTINGS_BYTES
            pending.append(
                {"type": "http.request", "body": await share.read(receive, headers, limit)}
            )
            if held:
                await held.check()
            if not points:  # it is JSON, whatever type `curl -d` gave it
                scope["headers"] = [h for h in scope["headers"] if h[0] != _JSON[0]] + [_JSON]
        if prefix := _PREFIX.fullmatch(headers.get(b"x-forwarded-prefix", b"").rstrip(b"/")):
            scope["root_path"] = prefix[0].decode()
            scope["path"] = scope["root_path"] + path

        async def replay() -> Message:
            message = pending.pop() if pending else await receive()
            if held and path == "/v1/restore" and not status:
                await held.check()
            return message

        async def observe(message: Message) -> None:
            nonlocal status, is_feed
            # A feed, a download or a wait for a job can outlast its key.
            if held and held.needs == "read" and await held.revoked():
                if not status:
                    status = 401
                    await problem(revoked())(scope, receive, send)
                elif is_feed:
                    await send({"type": "http.response.body"})
                raise ClientDisconnect
            if message["type"] == "http.response.start":
                status = message["status"]
                is_feed = b"event-stream" in dict(message["headers"]).get(_JSON[0], b"")
                fields = [_as_sent(scope, *field) for field in message["headers"]]
                message["headers"] = [*fields, (b"x-content-type-options", b"nosniff")]
            try:  # a client that stops reading must not keep the memory of its answer
                async with asyncio.timeout(limits.BODY_IDLE_SECONDS):
                    await send(message)
            except TimeoutError:
                raise ClientDisconnect from None

        try:
            await self.app(scope, replay, observe)
        except Exception:
            # FastAPI has reported it. An answer that had begun is cut off, so the client can tell.
            if not status:
                raise
        return status


def _as_sent(scope: Scope, name: bytes, value: bytes) -> tuple[bytes, bytes]:
    """A Location is a path under the proxy's prefix, so the client keeps its scheme and host."""
    if name == b"location":  # the router's redirects are whole URLs, which have the prefix
        path, whole = _ORIGIN.subn(b"", value)
        return name, path if whole else scope["root_path"].encode() + path
    return name, value
