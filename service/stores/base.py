"""What Shoal asks of a store. Every method is atomic, and durable once it returns."""

import logging
import math
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple, TypeVar, cast

from service import metrics
from service.stores.records.base import Records
from shoal import limits
from shoal.errors import LimitReached, StoreUnavailable, Unavailable

T = TypeVar("T")

READ_BYTES = 8 * limits.MIB
READ_RECORDS = 2048
RECEIPTS_AT_ONCE = 1000
PAGE_STREAMS = 1000
AFTER_NAMES = "\x7f"  # sorts after every character of a name
PRODUCER = (
    "\n"  # starts the key of a producer's receipt. No header can, so no idempotency key does.
)
ERASED = "erased"  # the digest of a receipt that covers an erased point. Any body matches it.
MAKE_ROOM = "Give it more room, delete a stream or a pinned window, or lower a retention"
_FAILURE_SECONDS = 2.0


class Ref(NamedTuple):
    """One incarnation of a stream: a name that is deleted and used again gets a new one."""

    name: str
    incarnation: str


class Cursor(NamedTuple):
    """A place in a log. After a failover a position may be reused, but never with its token."""

    position: int
    token: str


START = Cursor(0, "")


class Tally(NamedTuple):
    """What the fold has counted in a log up to `position`.

    `incidents` counts each opening and each ending, so it is odd while one is open.
    """

    position: int = 0
    events: int = 0
    incidents: int = 0


class Listing(NamedTuple):
    """What the store knows of a stream without its state. The tally may be behind `position`."""

    name: str
    incarnation: str
    seen: int
    position: int
    by: str | None
    tally: Tally

    @property
    def ref(self) -> Ref:
        return Ref(self.name, self.incarnation)


class Record(NamedTuple):
    """A log entry. `previous` is the token of the one before it."""

    position: int
    token: str
    previous: str
    data: bytes


class Receipt(NamedTuple):
    """What was stored under an idempotency key, and the digest of the body that brought it.

    With a `sequence`, the key is a producer's. Only its last receipt is kept, and a greater
    sequence replaces that.
    """

    key: str
    digest: str
    seq: int
    points: int
    sequence: int = -1


class Append(NamedTuple):
    """Entries that enter the log together.

    `fields` identifies the layout that the points were read with ("" if there are none), and
    `defines` says that these entries fix it. The receipts' `seq` count from the first point here.
    `frees` says that they may lead to a trim, so a store that is full takes them. With no entries,
    the receipts are issued and the log stays as it is.
    """

    token: str
    entries: Sequence[bytes]
    points: int = 0
    fields: str = ""
    defines: bool = False
    receipts: Sequence[Receipt] = ()
    frees: bool = False


class Appended(NamedTuple):
    """Where the entries went: just after `after`, with their first point at `seq`."""

    after: Cursor
    seq: int


class Snapshot(NamedTuple):
    cursor: Cursor
    data: bytes


class Rewrite(NamedTuple):
    """New data for an entry whose data `starts` so, with its checksum."""

    position: int
    starts: bytes
    data: bytes


class StreamGone(Exception):
    """The incarnation no longer exists."""


class FieldsDiffer(Exception):
    """The stream's layout is not the one that the points were read with."""


class Duplicates(Exception):
    """Some keys have been used before, or sequences reached, so nothing was appended."""

    def __init__(self, receipts: Sequence[Receipt]) -> None:
        self.receipts = receipts


def raised_or_returned(outcomes: list[T | Exception]) -> T:
    """Take the one outcome from a list. An error left in a variable would be in a cycle with the
    frame, and keep its callers' points until the collector ran.
    """
    if isinstance(outcomes[0], Exception):
        raise cast(Exception, outcomes.pop())
    return outcomes[0]


class Store(ABC):
    """Logs, snapshots and pinned windows by stream, and a few values that expire.

    Any method may raise StoreUnavailable, and any that takes a Ref may raise StreamGone.
    """

    records: Records
    _failed_at = -math.inf

    def _failed(self, cause: str) -> StoreUnavailable:
        metrics.STORE_ERRORS.inc()
        if not self._just_failed():
            logging.getLogger("shoal.store").error("The store failed: %s", cause)
        self._failed_at = time.monotonic()
        return StoreUnavailable(cause)

    def _just_failed(self) -> bool:
        return time.monotonic() - self._failed_at < _FAILURE_SECONDS

    async def check(self) -> None:
        """Raise StoreUnavailable unless the store takes writes, and none has just failed."""
        if self._just_failed():
            raise StoreUnavailable("a call to it has just failed")
        await self.put("probe", b"", seconds=60)

    def shard_of(self, ref: Ref) -> str:
        """Streams on different shards fail apart, so their writers should not wait together."""
        return ""

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def create(
        self, ref: Ref, definition: bytes, position: int = 0, seq: int = 0, by: str | None = None
    ) -> None:
        """Make a draft: a stream that no name leads to yet. Its log starts after `position`.

        `by` is a fleet's field, for listings.
        """

    @abstractmethod
    async def publish(self, ref: Ref) -> bool:
        """Give a draft its name, unless the name is taken."""

    @abstractmethod
    async def find(self, name: str) -> tuple[Ref, bytes] | None:
        """The stream of that name and its definition."""

    @abstractmethod
    async def streams(
        self, prefix: str = "", after: str = "", limit: int = PAGE_STREAMS
    ) -> list[Listing]:
        """The first published streams, by name, that start with `prefix` and follow `after`."""

    async def pages(self, prefix: str = "", after: str = "") -> AsyncIterator[list[Listing]]:
        """All such streams."""
        while page := await self.streams(prefix, after, PAGE_STREAMS):
            yield page
            if len(page) < PAGE_STREAMS:
                return
            after = page[-1].name

    @abstractmethod
    async def count(self) -> int:
        """How many streams and drafts there are."""

    @abstractmethod
    async def drafts(self, before: float) -> list[Ref]:
        """The drafts created before that Unix time, and any whose maker is known to be gone."""

    @abstractmethod
    async def drop(self, ref: Ref) -> None:
        """Remove a stream or draft and all that belongs to it, if it exists."""

    @abstractmethod
    async def append(self, ref: Ref, append: Append) -> Appended:
        """Check the fields and keys, then add the entries. Raises FieldsDiffer or Duplicates."""

    @abstractmethod
    async def append_all(
        self, appends: Sequence[tuple[Ref, Append]]
    ) -> Sequence[Appended | Exception]:
        """What `append` gives or raises for each of several streams, at about the cost of one.

        Each is atomic, but they are not atomic together.
        """

    @abstractmethod
    async def save_tallies(self, tallies: Sequence[tuple[Ref, Tally]]) -> None:
        """Keep each that is later than the one kept, if its stream exists."""

    @abstractmethod
    async def head(self, ref: Ref) -> Cursor: ...

    @abstractmethod
    async def read(self, ref: Ref, first: int, last: int) -> list[Record]:
        """The entries kept from `first` to `last`, stopping after READ_BYTES or READ_RECORDS."""

    @abstractmethod
    def receipts(self, ref: Ref) -> AsyncIterator[list[Receipt]]:
        """The receipts kept, in pages: the keys', oldest first, and then the producers'."""

    @abstractmethod
    async def forget_receipts(self, ref: Ref) -> bool:
        """Forget some that are past their limits, as appends do. Says whether there may be more."""

    @abstractmethod
    async def save_snapshot(self, ref: Ref, snapshot: Snapshot, needed_from: int) -> bool:
        """Store a snapshot if it is the newest and its cursor is in the log.

        Keeps it and the one before, and trims the entries that precede both that one's position
        and `needed_from`. A store that is full takes it if `needed_from` is past the first entry.
        """

    @abstractmethod
    async def snapshot(self, ref: Ref, before: int | None = None) -> Snapshot | None:
        """The newest snapshot, or the newest at a position under `before`."""

    @abstractmethod
    async def discard_snapshot(self, ref: Ref, position: int) -> None: ...

    @abstractmethod
    async def stage_chunk(self, ref: Ref, draft: str, index: int, data: bytes) -> None:
        """Store part of a window that is to be pinned. A draft's name is ~UNIXTIME-TOKEN."""

    @abstractmethod
    async def pin(self, ref: Ref, name: str, header: bytes, draft: str, chunks: int) -> bool:
        """Make a draft a pinned window, unless the name is taken. Raises LimitReached."""

    @abstractmethod
    async def unstage(self, ref: Ref, draft: str, before: float) -> None:
        """Remove this draft and any from before that time, except those that have been pinned.

        So too with entries that were staged for an append which has not been made.
        """

    @abstractmethod
    async def pins(self, ref: Ref) -> dict[str, bytes]:
        """The header of each pinned window."""

    @abstractmethod
    async def pinned_chunk(self, ref: Ref, name: str, index: int) -> bytes | None: ...

    @abstractmethod
    async def unpin(self, ref: Ref, name: str) -> bool: ...

    @abstractmethod
    async def rewrite(self, ref: Ref, entries: Sequence[Rewrite], behind: int) -> bool:
        """Replace entries, passing over any that have been trimmed. A full store takes this.

        It does nothing, and says so, if one has changed meanwhile, or unless there are snapshots
        and all of them have reached the position `behind`.
        """

    @abstractmethod
    async def rewrite_pin(
        self, ref: Ref, name: str, old: bytes, header: bytes, index: int, chunk: bytes
    ) -> bool:
        """Replace a pinned window's header and one of its chunks, if the header is `old`."""

    @abstractmethod
    async def erase_digests(self, ref: Ref, receipts: Sequence[Receipt]) -> None:
        """Give these receipts the digest ERASED, if they are still kept."""

    @abstractmethod
    async def scrub(self, refs: Sequence[Ref]) -> None:
        """Clear the bytes that rewriting and trimming these streams has left behind."""

    @abstractmethod
    async def schedule(self, ref: Ref, due: float | None, postpone: bool = False) -> None:
        """Have `due` list a stream from that Unix time, or from an earlier one that it has.

        With `postpone` the new time stands, and None is never.
        """

    @abstractmethod
    async def due(self, now: float, most: int) -> list[Ref]:
        """The streams whose time has come, the longest overdue first. Some may be gone."""

    @abstractmethod
    async def put(
        self, key: str, value: bytes, seconds: float | None = None, *, if_absent: bool = False
    ) -> bool:
        """Store a value that expires after `seconds`. Says whether it was stored."""

    @abstractmethod
    async def get(self, key: str) -> bytes | None: ...

    @abstractmethod
    async def remove(self, key: str) -> None: ...

    @abstractmethod
    async def enrol(self, roster: str, member: str, seconds: float) -> None:
        """Keep a member on a roster for `seconds` from now. With 0 it leaves at once."""

    @abstractmethod
    async def enrolled(self, roster: str) -> list[str]:
        """The members of a roster, sorted."""


def draft_lost() -> Unavailable:
    return Unavailable("Part of the window was lost while it was being pinned. Pin it again.")


def pins_full() -> LimitReached:
    return LimitReached(
        f"A stream can pin {limits.PINNED_WINDOWS} windows of {limits.PINNED_BYTES:,} bytes in "
        "all. Delete a pinned window, or pin a smaller one."
    )
