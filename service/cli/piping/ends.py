"""What a pipe asks of its two ends."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from shoal import limits

# The most rows that the server takes at once at the greatest width.
ROWS = limits.VALUES // (limits.DIMENSIONS + limits.ATTRIBUTES)
BATCH_BYTES = 4 * limits.MIB  # about the most that a source hands over at a time
WAIT_SECONDS = 0.2  # the longest that an end waits, so that a stop is noticed
CONNECT_SECONDS = 10


class Outage(Exception):
    """A broker has failed for now, and the same call may be made again."""


class Message(NamedTuple):
    number: int  # rises within its batch's producer, and is the same when the batch comes again
    place: str  # where the broker has it
    key: bytes | None
    payload: bytes


class Batch(NamedTuple):
    """Messages that are stored under one producer's marks.

    A mark only tells a request from its repeat. So a source records a batch's bounds and producer
    in the broker before it hands the batch over, and whoever finds it unfinished takes the very
    same one. A producer has one batch at a time.
    """

    producer: str
    messages: list[Message]


class Output(NamedTuple):
    key: bytes | None
    fields: dict[str, Any]


class Source(Protocol):
    drained: bool  # whether the last call of either found that nothing more is left

    def waiting(self) -> int:
        """Wait a moment for messages, and count some of those that `take` would give."""

    def take(self) -> list[Batch]:
        """Wait a moment for batches. They may be stored in any order."""

    def finish(self, batches: Sequence[Batch]) -> None:
        """Tell the broker that it need not deliver these again."""

    def close(self) -> None: ...


class Sink(Protocol):
    def write(self, outputs: Sequence[Output]) -> None: ...

    def written(self) -> bool:
        """Wait a moment, and say whether the broker has acknowledged everything."""

    def close(self) -> None: ...
