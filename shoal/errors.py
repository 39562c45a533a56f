"""Everything that can go wrong with a request, each with its HTTP status and stable code.

The server raises these, and the client raises the same class again from the server's answer.
"""

from typing import Any


class ShoalError(Exception):
    """`detail` names the cause and the remedy; `members` are added to the problem details."""

    status = 500
    code = "internal_error"

    def __init__(self, detail: str, **members: object) -> None:
        super().__init__(detail)
        self.detail = detail
        self.members = members

    def __str__(self) -> str:
        return self.detail

    def __reduce__(self) -> tuple[Any, ...]:
        return Exception.__new__, (type(self),), vars(self)

    @property
    def transient(self) -> bool:
        """Whether the same request may succeed later."""
        return self.status in (408, 429, 502, 503, 504)


class StartupError(ShoalError):
    """The server cannot start as it is configured."""


class MalformedBody(ShoalError):
    status, code = 400, "malformed_body"


class Unauthorized(ShoalError):
    status, code = 401, "unauthorized"


class ForeignSite(ShoalError):
    status, code = 403, "foreign_site"


class Forbidden(ShoalError):
    status, code = 403, "forbidden"


class NotFound(ShoalError):
    status, code = 404, "not_found"


class StreamNotFound(NotFound):
    code = "stream_not_found"

    def __init__(self, name: str) -> None:
        super().__init__(f"There is no stream {name!r}. POST a point to create it.")


class SlowClient(ShoalError):
    status, code = 408, "request_timeout"


class Conflict(ShoalError):
    status, code = 409, "conflict"


class KeyReused(Conflict):
    code = "idempotency_key_reused"


class StaleSequence(Conflict):
    code = "stale_sequence"


class IsFleet(Conflict):
    code = "is_fleet"

    def __init__(self, name: str) -> None:
        super().__init__(
            f"Stream {name!r} is a fleet, so its points and models are in its members. Ask one "
            f"of those, {name}:VALUE."
        )


class Gone(ShoalError):
    status, code = 410, "no_longer_kept"


class TooLarge(ShoalError):
    status, code = 413, "too_large"


class UnsupportedFormat(ShoalError):
    status, code = 415, "unsupported_format"


class InvalidRequest(ShoalError):
    status, code = 422, "invalid_request"


class InvalidPoint(InvalidRequest):
    code = "invalid_point"


class LimitReached(InvalidRequest):
    code = "limit_reached"


class Overloaded(ShoalError):
    status, code = 429, "overloaded"


class DamagedStream(ShoalError):
    status, code = 500, "damaged_stream"


class Unavailable(ShoalError):
    status, code = 503, "unavailable"


class StoreUnavailable(Unavailable):
    """The store failed. A write may or may not have taken effect."""

    code = "store_unavailable"

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"The store is unavailable: {cause}. A write may or may not have been stored: "
            "retry it with the same Idempotency-Key or Shoal-Sequence."
        )


class Unreachable(Unavailable):
    """The client got no answer. A write may or may not have taken effect."""

    code = "unreachable"


class JobFailed(ShoalError):
    """A batch job failed or was cancelled."""

    code = "job_failed"


class InvalidArgument(InvalidRequest, ValueError):
    """The library or the client was given something that it cannot take."""

    code = "invalid_argument"


def from_problem(status: int, code: str, detail: str, members: dict[str, object]) -> ShoalError:
    """The error in a server's answer. An unknown code gets the first class with its status."""
    kinds = [k for k in globals().values() if isinstance(k, type) and issubclass(k, ShoalError)]
    fitting = [k for k in kinds if k.code == code] + [k for k in kinds if k.status == status]
    kind = next(iter(fitting), Unavailable if status in (502, 504) else ShoalError)
    error = kind.__new__(kind, detail)
    vars(error).update(status=status, code=code, detail=detail, members=members)
    return error


def quoted(value: object) -> str:
    """A user's value as it appears in a message: quoted, and cut short if long."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
