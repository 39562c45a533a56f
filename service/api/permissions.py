"""What each route asks of a key. A route that is not listed is only for an admin of every stream.

`{name}` in a path is a stream, which the key's glob must match. That is checked before the store is
read, so a refusal does not tell whether the stream exists. A route that names streams in any other
way checks them with the request's `Reach`.
"""

import re
from collections import defaultdict

from service.keys import ROLES, Key, Role
from shoal.errors import Forbidden

_STREAM = "/v1/streams/{name}"
_DRAWING = "/dashboard/streams/{name}"

OPEN = {"/", "/docs", "/healthz", "/readyz", "/favicon.ico"}
OPEN_FOLDER = "/static/"
OF_EVERY_STREAM = {"/metrics"}  # its totals would tell of other streams

ROUTES: dict[Role, list[str]] = {
    "write": [
        f"POST {_STREAM}/points",
        f"POST {_STREAM}/upload",
        f"PUT {_STREAM}",
        f"PATCH {_STREAM}/clusters/{{id}}",
        f"PUT {_STREAM}/windows/{{window}}",
        f"DELETE {_STREAM}/windows/{{window}}",
    ],
    "read": [
        "GET /v1/streams",
        f"GET {_STREAM}",
        f"GET {_STREAM}/backup",
        f"GET {_STREAM}/clusters",
        f"GET {_STREAM}/events",
        f"GET {_STREAM}/history",
        f"GET {_STREAM}/incidents",
        f"GET {_STREAM}/micro-clusters",
        f"GET {_STREAM}/outliers",
        f"GET {_STREAM}/points",
        f"GET {_STREAM}/tree",
        f"GET {_STREAM}/windows",
        f"GET {_STREAM}/windows/{{window}}",
        f"POST {_STREAM}/points/find",
        f"POST {_STREAM}/predict",
        f"POST {_STREAM}/offline",
        "GET /dashboard/demo",
        "GET /dashboard/role",
        f"GET {_DRAWING}/members",
        f"GET {_DRAWING}/revision",
        f"GET {_DRAWING}/weights",
        f"POST {_DRAWING}/export",
        f"POST {_DRAWING}/sample",
        f"POST {_DRAWING}/scene",
        "POST /v1/preview",
        "POST /v1/offline",
        "GET /v1/algorithms",
        "GET /v1/jobs",
        "GET /v1/jobs/{id}",
        "DELETE /v1/jobs/{id}",  # its own. Another key's takes write.
        "GET /metrics",
        "GET /openapi.json",
    ],
    "admin": [
        f"PATCH {_STREAM}",
        f"DELETE {_STREAM}",
        f"DELETE {_STREAM}/points",
        "POST /v1/restore",
        "POST /v1/keys",
        "GET /v1/keys",
        "DELETE /v1/keys/{id}",
    ],
}


def _by_method() -> dict[str, list[tuple[re.Pattern[str], Role]]]:
    rules = defaultdict(list)
    for role, routes in ROUTES.items():
        for method, path in map(str.split, routes):
            pattern = re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>[^/]+)", re.escape(path))
            rules[method].append((re.compile(f"{pattern}/?"), role))  # the router redirects a /
    return {**rules, "HEAD": rules["GET"]}


_RULES = _by_method()


def is_open(path: str) -> bool:
    return path in OPEN or path.startswith(OPEN_FOLDER)


def permit(key: Key, method: str, path: str) -> Role:
    """The role that a request takes. Raises Forbidden."""
    for pattern, role in _RULES.get(method, ()):
        if found := pattern.fullmatch(path):
            require_role(key, role)
            if "name" in pattern.groupindex:
                key.reach.require(found["name"])
            elif path.rstrip("/") in OF_EVERY_STREAM and not key.reach.covers("*"):
                raise Forbidden("This adds up all the streams, so it takes a key for `*`.")
            return role
    if not key.unlimited:
        raise Forbidden(f"There is no {method} at that path for this key. /docs lists the API.")
    return "admin"


def require_role(key: Key, role: Role) -> None:
    if not key.has(role):
        enough = " or ".join(ROLES[ROLES.index(role) :])
        raise Forbidden(f"This key's role is {key.role}, and that takes {enough}.")


def sees_job(key: Key, stream: str | None, owner: str | None) -> bool:
    """A job that brought its own points belongs to the key that submitted it."""
    return key.reach.sees(stream) if stream else owner == key.id or key.unlimited
