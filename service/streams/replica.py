"""This process's copy of one stream: it follows the log, adds to it, and takes snapshots."""

import asyncio
import logging
import secrets
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

import msgspec

from service import metrics
from service.models import MODELS
from service.settings import StreamSettings
from service.stores.base import (
    START,
    Append,
    Appended,
    Cursor,
    Receipt,
    Record,
    Ref,
    Snapshot,
    Store,
    Tally,
)
from service.streams.fold.models import Labels
from service.streams.fold.state import StreamState
from service.streams.fold.stored import decode_snapshot, encode_snapshot, reading_stream
from service.streams.log import entries as log_entries
from service.streams.log.entries import Change, Entry, Erase, Mark, Points, Purged, Remnant, Start
from shoal import limits
from shoal.errors import StoreUnavailable
from stream_algos.serialization import DamagedState

log = logging.getLogger("shoal.streams")

# A snapshot is due when replaying the log since the last one would take a noticeable time.
SNAPSHOT_BYTES = 8 * limits.MIB
SNAPSHOT_ENTRIES = 10_000
SNAPSHOT_SECONDS = 60.0
SNAPSHOT_RETRY_SECONDS = 5.0

# A fold with no refresh stays on the event loop up to these sizes: a thread would cost more.
_INLINE_BYTES = 1 << 15
_INLINE_FEATURES = 64
_POINTS = frozenset([Points])
_SNAPSHOT_BYTES_PER_SECOND = 50 * limits.MIB  # roughly, from encoding to the store's sync
_MEASURE_SECONDS = 10  # for which a state's size is trusted, unless it grows by an eighth


BeforeAppend = Callable[["Replica"], Awaitable[None]]


class Gap(DamagedState):
    """The log does not lead from the state to where it should."""


class Committed(msgspec.Struct, gc=False):
    seq: int
    labels: Labels | None
    seconds: float  # spent in the fold


class Replica:
    """Its caller runs one method at a time."""

    def __init__(self, store: Store, ref: Ref, definition: StreamSettings) -> None:
        self.store = store
        self.ref = ref
        self.definition = definition
        self.state = StreamState(definition)
        # How far the state has got; None if it must be loaded again before it is used.
        self.cursor: Cursor | None = None
        self.before_append: BeforeAppend | None = None
        self.tally = self.saved_tally = Tally()
        self._note_snapshot(0)
        self._nbytes, self._measured_at, self._trusted_until = 0, START, (0, 0.0)
        self._is_light = _is_light(self.state)

    async def catch_up(self) -> None:
        """Reach the head of the log."""
        with reading_stream(self.ref.name):
            for tries_left in (2, 1, 0):
                try:
                    await self._reach(await self.store.head(self.ref))
                    return
                except Gap:  # perhaps another replica trimmed or purged the log meanwhile
                    if not tries_left:
                        raise

    async def commit(
        self, entries: Sequence[Entry], receipts: Sequence[Receipt] = (), labels: bool = False
    ) -> Committed:
        """Append entries to the log, then fold them in after any that others put before them."""
        token = secrets.token_hex(6)
        if len(entries) > 4:
            append = await asyncio.to_thread(self.append_of, entries, receipts, token)
        else:
            append = self.append_of(entries, receipts, token)
        if self.before_append:
            await self.before_append(self)
        began = time.perf_counter()
        appended = await self.store.append(self.ref, append)
        metrics.APPENDS.observe(time.perf_counter() - began)
        metrics.POINTS.inc(append.points)
        if appended.after != self.cursor:
            await self.follow_to(appended.after)
        if self.is_quick(entries, sum(map(len, append.entries))):
            return self.fold_own(entries, append, appended, labels)
        self.cursor = None  # at once, and not only when the thread starts
        return await asyncio.to_thread(self.fold_own, entries, append, appended, labels)

    def append_of(
        self, entries: Sequence[Entry], receipts: Sequence[Receipt], token: str
    ) -> Append:
        start = entries[0] if isinstance(entries[0], Start) else None
        points = sum([entry.count for entry in entries if isinstance(entry, Points)])
        fields = start.digest if start else self.state.facts.digest if points else ""
        data, frees = (
            list(map(log_entries.encode, entries)),
            isinstance(entries[0], Change | Erase | Purged),
        )
        return Append(token, data, points, fields, bool(start), receipts, frees)

    async def follow_to(self, cursor: Cursor) -> None:
        """Fold what others have put in the log before an append of this replica's."""
        with reading_stream(self.ref.name):
            try:
                await self._reach(cursor)
            except Gap:
                raise StoreUnavailable("the log changed while it was being read") from None

    def is_quick(self, entries: Sequence[Entry], size: int) -> bool:
        """Whether to fold these on the event loop."""
        return self._is_light and size <= _INLINE_BYTES and _only_points(entries)

    def fold_own(
        self, entries: Sequence[Entry], append: Append, appended: Appended, labels: bool
    ) -> Committed:
        """Fold the entries of an append, once the state has reached the place where they went."""
        began = time.perf_counter()
        end = Cursor(appended.after.position + len(entries), append.token)
        found = self._fold(entries, list(map(len, append.entries)), end, labels)
        seconds = time.perf_counter() - began
        if isinstance(entries[-1], Mark):
            metrics.REFRESHES.observe(seconds)
        if append.frees:  # a lower retention gives its space back at the next snapshot
            self._due_at = self._not_before = 0.0
            self._trim_to = self.state.facts.index.needed_from
        return Committed(appended.seq, found, seconds)

    @property
    def incidents_changed(self) -> bool:
        """Whether one has opened or ended that the store's tally may not have."""
        return self.tally.incidents != self.saved_tally.incidents

    @property
    def nbytes(self) -> int:
        """Roughly the memory held. It may be asked for during a fold."""
        if self.cursor and self.cursor != self._measured_at:
            seen, now = self.state.facts.seen, time.monotonic()
            if seen >= self._trusted_until[0] or now >= self._trusted_until[1]:
                self._nbytes, self._measured_at = self.state.nbytes, self.cursor
                self._trusted_until = seen + seen // 8, now + _MEASURE_SECONDS
        return self._nbytes

    @property
    def unsaved(self) -> int:
        """How many entries have been folded since the last snapshot."""
        return self.cursor.position - self._saved_position if self.cursor else 0

    @property
    def slow_to_replay(self) -> bool:
        """Whether folding the log since the last snapshot again would cost more than a new one."""
        return self._unsaved_seconds > self.nbytes / _SNAPSHOT_BYTES_PER_SECOND

    def snapshot_due(self) -> bool:
        if not self.unsaved or (now := time.monotonic()) < self._not_before:
            return False
        return (
            self.unsaved >= SNAPSHOT_ENTRIES
            or self._unsaved_bytes >= max(SNAPSHOT_BYTES, self._saved_bytes)
            or now >= self._due_at
        )

    async def save_snapshot(self) -> None:
        if self.cursor and self.unsaved:
            self._not_before = time.monotonic() + SNAPSHOT_RETRY_SECONDS  # unless this one succeeds
            snapshot = Snapshot(self.cursor, await asyncio.to_thread(encode_snapshot, self.state))
            if await self.store.save_snapshot(self.ref, snapshot, self._trim_to):
                metrics.SNAPSHOTS.labels("stored").inc()
            self._note_snapshot(snapshot.cursor.position, len(snapshot.data))

    def _note_snapshot(self, position: int, size: int = 0) -> None:
        self._saved_position, self._saved_bytes, self._unsaved_bytes = position, size, 0
        self._unsaved_seconds = 0.0
        self._not_before, self._due_at = 0.0, time.monotonic() + SNAPSHOT_SECONDS
        # Trims run a snapshot behind retention: a head start for whoever reads the oldest points.
        self._trim_to = self.state.facts.index.needed_from

    async def _reach(self, target: Cursor) -> None:
        if self.cursor:
            try:
                await self._replay(target)
                return
            except Gap:
                log.info("Reloading: the log was trimmed, purged or rewound", extra=self._named())
        damaged = await self._load_snapshot(target.position + 1)
        try:
            await self._replay(target)
        except BaseException:
            self.cursor = None
            raise
        with suppress(StoreUnavailable):  # a store that takes no writes can still be read
            for position in damaged:
                await self.store.discard_snapshot(self.ref, position)

    async def _load_snapshot(self, before: int) -> list[int]:
        """Start from the newest sound snapshot. Returns the positions of damaged ones."""
        self.cursor, damaged = None, []
        while snapshot := await self.store.snapshot(self.ref, before):
            before = snapshot.cursor.position
            try:
                self.state = await asyncio.to_thread(decode_snapshot, snapshot.data)
            except DamagedState as error:
                log.warning("Passing over a damaged snapshot: %s", error, extra=self._named())
                metrics.SNAPSHOTS.labels("damaged").inc()
                damaged.append(before)
            else:
                self._note_shape()
                self._arrive(snapshot.cursor)
                self._note_snapshot(before, len(snapshot.data))
                return damaged
        self.state = StreamState(self.definition)
        self._note_shape()
        self._arrive(START)
        self._note_snapshot(0)
        return damaged

    async def _replay(self, target: Cursor) -> None:
        while (cursor := self.cursor) != target:
            assert cursor
            records = await self.store.read(self.ref, cursor.position + 1, target.position)
            if not records:
                raise Gap(f"its log lacks entry {cursor.position + 1}")
            for record in records:
                if (record.position - 1, record.previous) != cursor:
                    raise Gap(f"its log lacks entry {cursor.position + 1}")
                cursor = Cursor(record.position, record.token)
            sizes, entries = [len(record.data) for record in records], _decoded(records)
            if any(type(entry) is Remnant for entry in entries):
                raise Gap("points have been erased from its log since its last sound snapshot")
            if self.is_quick(entries, sum(sizes)):
                self._fold(entries, sizes, cursor, False)
            else:
                self.cursor = None
                await asyncio.to_thread(self._fold, entries, sizes, cursor, False)

    def _fold(
        self, entries: Sequence[Entry], sizes: list[int], end: Cursor, labels: bool
    ) -> Labels | None:
        self.cursor, began = None, time.perf_counter()
        found = self.state.fold(entries, sizes, labels)
        self._unsaved_bytes += sum(sizes)
        self._unsaved_seconds += time.perf_counter() - began
        if not _only_points(entries):
            self._note_shape()
        self._arrive(end)
        return found

    def _arrive(self, cursor: Cursor) -> None:
        events, incidents = self.state.facts.events, self.state.observers.incident_steps
        self.tally = Tally(cursor.position, events[-1].n if events else 0, incidents)
        self.cursor = cursor

    def _note_shape(self) -> None:
        """After anything that may have changed the settings or the features."""
        self._is_light, self._trusted_until = _is_light(self.state), (0, 0.0)

    def _named(self) -> dict[str, str]:
        return {"stream": self.ref.name}


def _is_light(state: StreamState) -> bool:
    """In a large model, even one point may bring slow work, such as seeding."""
    enlarged = any(getattr(state.settings, name).enlarged for name in MODELS)
    return len(state.features) <= _INLINE_FEATURES and not enlarged


def _only_points(entries: Sequence[Entry]) -> bool:
    return _POINTS.issuperset(map(type, entries))


def _decoded(records: list[Record]) -> list[Entry]:
    return [log_entries.decode(record.data) for record in records]
