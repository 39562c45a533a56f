"""The one place where exceptions become HTTP: RFC 9457 problem details."""

import logging
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Match
from starlette.types import Scope

from service.api.context import encode
from service.memory import release
from service.stores.base import StreamGone
from shoal.errors import (
    DamagedStream,
    InvalidRequest,
    MalformedBody,
    NotFound,
    ShoalError,
    SlowClient,
)
from stream_algos.schema import explain

log = logging.getLogger("shoal.api")

MEDIA_TYPE = "application/problem+json"
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}


def problem(error: Exception) -> Response:
    headers: dict[str, str] = {}
    match error:
        case ShoalError():
            known = error
        case RequestValidationError():
            known = _invalid(error)
        case StreamGone():
            known = NotFound("The stream was deleted meanwhile.")
            known.code = "stream_not_found"
        case ClientDisconnect():
            known = SlowClient("The client went away, or stopped reading.")
        case HTTPException():
            known, headers = (
                ShoalError(f"{error.detail}. /docs lists the API."),
                {**(error.headers or {})},
            )
            known.status, known.code = error.status_code, HTTPStatus(error.status_code).name.lower()
        case _:
            log.error("A request failed", exc_info=error)
            known = ShoalError("The server failed. Its log has the cause.")
    if isinstance(known, DamagedStream):
        log.error(known.detail)
    release(error)
    body = {
        "type": "about:blank",
        "title": HTTPStatus(known.status).phrase,
        "status": known.status,
        "code": known.code,
        "detail": known.detail,
        **known.members,
    }
    return Response(
        encode(body), known.status, headers | _HEADERS.get(known.status, {}), MEDIA_TYPE
    )


def install(app: FastAPI) -> None:
    async def handle(request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException) and error.status_code == 405:
            error.headers = {"Allow": _allowed(app, request.scope)}
        return problem(error)

    for kind in (ShoalError, RequestValidationError, StreamGone, HTTPException, Exception):
        app.add_exception_handler(kind, handle)


def _allowed(app: FastAPI, scope: Scope) -> str:
    """Each method is a route of its own, and the router names only the first that has the path."""
    allowed = []
    for method in ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"):
        asked = {name: scope[name] for name in ("type", "path", "root_path", "headers")}
        if any(route.matches(asked | {"method": method})[0] is Match.FULL for route in app.routes):
            allowed.append(method)
    return ", ".join(allowed)


def _invalid(error: RequestValidationError) -> ShoalError:
    errors = [{**found, "loc": found["loc"][1:] or found["loc"]} for found in error.errors()]
    if errors[0]["type"] == "value_error" and errors[0]["loc"] == ("body",):
        errors[0]["loc"] = ()  # a rule across settings names them itself
    if errors[0]["type"] == "json_invalid":
        return MalformedBody(f"The body is not valid JSON: {errors[0]['ctx']['error']}.")
    return InvalidRequest(f"{explain(errors).encode(errors='replace').decode()}.")
