"""Everything that can go wrong with a request, each with its HTTP status and stable code."""


class ShoalError(Exception):
    """`detail` names the cause and the remedy; `members` are added to the problem details."""

    status = 500
    code = "internal_error"

    def __init__(self, detail: str, **members: object) -> None:
        super().__init__(detail)
        self.detail = detail
        self.members = members


class StartupError(ShoalError):
    """The server cannot start as it is configured."""


class MalformedBody(ShoalError):
    status, code = 400, "malformed_body"


class Unauthorized(ShoalError):
    status, code = 401, "unauthorized"


class ForeignSite(ShoalError):
    status, code = 403, "foreign_site"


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
            "retry it with the same Idempotency-Key."
        )


def quoted(value: object) -> str:
    """A user's value as it appears in a message: quoted, and cut short if long."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
