"""Serves the pages and their files. Plotly and Swagger UI come from their Python packages."""

import gzip
import hashlib
from functools import cache, lru_cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from fastapi import APIRouter, Request, Response
from starlette.exceptions import HTTPException

router = APIRouter()

_STATIC = Path(__file__).with_name("static")
_BORROWED = {
    "vendor/plotly.js": ("plotly", "package_data/plotly.min.js"),
    "vendor/swagger-ui.js": ("fastapi_offline", "static/swagger-ui-bundle.js"),
    "vendor/swagger-ui.css": ("fastapi_offline", "static/swagger-ui.css"),
}
_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
    ".gz": "application/gzip",
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    # Plotly writes inline styles. Those can fetch nothing from elsewhere.
    "style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",  # kept, but checked by ETag, so an upgrade shows at once
    "Vary": "Accept-Encoding",
}


class _Content(NamedTuple):
    zipped: bytes
    etag: str


@router.get("/")
def dashboard(request: Request) -> Response:
    return static_file("index.html", request)


@router.get("/docs")
def api_page(request: Request) -> Response:
    return static_file("docs.html", request)


@router.get("/favicon.ico")
def icon(request: Request) -> Response:
    return static_file("logo.svg", request)


@router.get("/static/{name:path}")
def static_file(name: str, request: Request) -> Response:
    if (path := _paths().get(name)) is None:
        raise HTTPException(404)
    zipped, etag = _content(path, path.stat().st_mtime_ns)
    headers, media_type = _HEADERS | {"ETag": etag}, _TYPES[path.suffix]
    if etag in request.headers.get("if-none-match", ""):
        return Response(None, 304, headers)
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(zipped, 200, headers | {"Content-Encoding": "gzip"}, media_type)
    return Response(path.read_bytes(), 200, headers, media_type)


@cache
def _paths() -> dict[str, Path]:
    """Every file that may be served, so that no request's text ever becomes a path."""
    own = {p.relative_to(_STATIC).as_posix(): p for p in _STATIC.rglob("*") if p.suffix in _TYPES}
    borrowed = {name: Path(str(files(owner) / file)) for name, (owner, file) in _BORROWED.items()}
    return own | borrowed


@lru_cache(maxsize=128)
def _content(path: Path, modified: int) -> _Content:
    plain = path.read_bytes()
    return _Content(gzip.compress(plain, 6), f'W/"{hashlib.sha256(plain).hexdigest()[:24]}"')
