"""The exceptions that a caller can remedy."""


class OfflineError(Exception):
    """A failure whose message names the cause and the remedy."""


class BadRequest(OfflineError, ValueError):
    """The data, the algorithm and the parameters do not make a job that can run."""


class LimitExceeded(OfflineError):
    """A running job found that its output would pass a stated limit."""
