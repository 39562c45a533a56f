"""A stream in use: group commit for its writers, and consistent views for its readers."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import cached_property
from typing import TypeVar

from service.memory import release
from service.models import MAIN
from service.stores.base import Duplicates, FieldsDiffer, Receipt, StreamGone
from service.streams.commits import Write, save_tallies
from service.streams.fold.state import StreamState
from service.streams.log.entries import Entry, Mark
from service.streams.read_room import ReadRoom
from service.streams.replica import Committed, Replica
from service.streams.write.admission import Accepted, Admission, Submission, admit
from service.streams.write.pacing import FIRST_MARK_SECONDS, RefreshBudget, pause_after
from service.streams.write.repeats import conflict_with
from service.threads import in_thread
from shoal import limits
from shoal.errors import StoreUnavailable, Unavailable
from shoal.points.decoding import OnePoint
from shoal.points.table import PointTable

log = logging.getLogger("shoal.streams")

T = TypeVar("T")

GROUP_REQUESTS = 1024
GROUP_BYTES = 4 * limits.MIB
INLINE_BYTES = 1 << 16  # more than this is decoded and validated in a thread
_QUICK_SECONDS = 0.01  # of a refresh
_PAGE_BYTES = 32 * limits.MIB  # about the most that a reader makes of stored points at a time
TRIES = 5  # at a request whose stream changes meanwhile; one more is enough after a single race


class KeepsChanging(Unavailable):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"Stream {name!r} differed in the store from what this server had read, {TRIES} times "
            "in a row. Nothing was stored. Try again."
        )


class LiveStream:
    def __init__(
        self,
        replica: Replica,
        budget: RefreshBudget,
        room: ReadRoom,
        start_writer: Callable[["LiveStream"], None],
    ) -> None:
        """`start_writer` sees to it that the waiting requests are written, by `write` at last."""
        self.replica = replica
        self.ref = replica.ref
        self.by = replica.definition.by  # only a fleet has one
        self.used_at = time.monotonic()
        self.erasing = asyncio.Lock()  # held to erase, and to make a copy that that would outdate
        self._budget = budget
        self._room, self._readers = room, asyncio.Lock()
        self._lock = asyncio.Lock()  # held by whoever uses the replica
        self._waiting: deque[Submission] = deque()
        self._start_writer, self._has_writer = start_writer, False
        self._paused_until = 0.0
        self._mark_seconds = FIRST_MARK_SECONDS  # what the last refresh took
        self._mark_planned = False  # for the next write, and paid for

    @cached_property
    def reading_rules(self) -> str:
        return self.replica.definition.reading_rules()

    @property
    def busy(self) -> bool:
        return self._has_writer or self._lock.locked()

    async def exclusively(self, action: Callable[[Replica], Awaitable[T]]) -> T:
        """Run `action` alone on the replica, to its end even if the caller is cancelled."""

        async def run() -> T:
            async with self._lock:
                if not self.replica.cursor:
                    await self.replica.catch_up()
                return await action(self.replica)

        return await asyncio.shield(run())

    async def catch_up(self) -> None:
        """Fold in every point that any replica has acknowledged."""
        if await self.replica.store.head(self.ref) != self.replica.cursor:
            await self.exclusively(Replica.catch_up)

    async def reserve(self) -> None:
        """Wait for the memory that it takes to copy the models or to read stored points."""
        page = min(_PAGE_BYTES, 16 * self.replica.state.facts.index.size)
        await self._room.enter(limits.MIB + page + 3 * self.replica.nbytes, self._readers)

    async def view(
        self, function: Callable[[StreamState], T], refresh: bool = False, model: str = MAIN
    ) -> T:
        """Compute something from the state, in a thread.

        With `refresh`, that model's clusters are brought up to date first, unless the store
        refuses the mark.
        """

        async def view(replica: Replica) -> T:
            if refresh and replica.state.stale(model):
                await self._try_mark()
            return await asyncio.to_thread(function, replica.state)

        return await self.exclusively(view)

    async def record(self, decide: Callable[[StreamState], Entry]) -> None:
        """Log the entry that `decide` makes from the state."""
        await self.exclusively(lambda replica: replica.commit([decide(replica.state)]))

    async def save(self) -> None:
        """Take a snapshot if there is anything new. The log covers for one that fails."""
        try:
            if self.replica.unsaved:
                await self.exclusively(Replica.save_snapshot)
        except (StreamGone, StoreUnavailable):
            pass
        except Exception:  # which must not end the writer while requests wait for it
            log.exception("Could not take a snapshot", extra={"stream": self.ref.name})

    def refresh_due(self, at_once: bool = False) -> bool:
        """Whether there is time for a refresh that no reader of the clusters has asked for."""
        return (at_once or time.monotonic() >= self._paused_until) and self._budget.allows()

    def submit(self, submission: Submission) -> asyncio.Future[Accepted]:
        """Store and learn points. Requests that arrive during an append share the next one."""
        submission.answer = asyncio.get_running_loop().create_future()
        self._waiting.append(submission)
        if not self._has_writer:
            self._has_writer = True
            self._start_writer(self)
        return submission.answer

    def can_join_others(self) -> bool:
        """Whether its next write is too quick to hold up other streams that share it."""
        if self._mark_seconds >= _QUICK_SECONDS:
            self._plan_mark(self.refresh_due())
        return (
            not (self._lock.locked() or self._mark_planned)
            and type((first := self._waiting[0]).points) is OnePoint
            and self.replica.is_quick((), first.size)
        )

    def first_group(self) -> list[Submission]:
        """The requests for the next append, which still wait."""
        self._waiting.extendleft(reversed(group := self._next_group()))
        return group

    def keep_unanswered(self) -> bool:
        """End a write that was shared with other streams. Says whether `write` must follow."""
        while self._waiting and self._waiting[0].answer.done():
            self._waiting.popleft()
        self._has_writer = bool(self._waiting)
        return self._has_writer

    def add_mark(self, entries: list[Entry], points: int, is_batch: bool, at_once: bool) -> None:
        """Ask for a refresh after these entries, if one is due."""
        # A batch that is a large part of the stream so far always gets up-to-date labels.
        large = is_batch and 8 * points >= self.replica.state.facts.seen
        self._plan_mark(large or self.refresh_due(at_once))
        if self._mark_planned:
            entries.append(Mark())
            self._mark_planned = False

    def _plan_mark(self, due: bool) -> None:
        if due and not self._mark_planned:
            self._mark_planned = True
            self._budget.charge(self._mark_seconds)  # now, or many streams would spend it twice

    def note_fold(self, entries: Sequence[Entry], committed: Committed, points: int) -> None:
        """Pace the refreshes by what a commit took."""
        models = self.replica.state.models
        if type(entries[-1]) is Mark:
            self._budget.charge(committed.seconds - self._mark_seconds)
            self._mark_seconds = committed.seconds
        elif models is None or models.main.stale >= points:  # or it has just refreshed itself
            return
        self._paused_until = time.monotonic() + pause_after(committed.seconds)

    async def _try_mark(self) -> None:
        try:
            self._budget.charge(self._mark_seconds)
            self.note_fold([Mark()], await self.replica.commit([Mark()]), 0)
        except StoreUnavailable:
            if not self.replica.cursor:
                raise

    async def write(self) -> None:
        """Answer the requests that wait, and those that come meanwhile."""
        try:
            while self._waiting:
                async with self._lock:
                    await self._write_group(group := self._next_group())
                if len(group) > 1:
                    # Three turns of the loop send these answers and read the requests that they
                    # prompt, which then share the next append instead of needing one of their own.
                    for _ in range(3):
                        await asyncio.sleep(0)
                if self.replica.snapshot_due():
                    await self.save()
        finally:
            self._has_writer = False

    def _next_group(self) -> list[Submission]:
        most = GROUP_REQUESTS if self.replica.cursor and self.replica.state.facts.layout else 1
        group: list[Submission] = []
        keys, size = set(), 0
        while self._waiting and len(group) < most and size < GROUP_BYTES:
            if (key := self._waiting[0].key) is not None:
                if key in keys:
                    break
                keys.add(key)
            group.append(self._waiting.popleft())
            size += group[-1].size
        return group

    async def _write_group(self, group: list[Submission]) -> None:
        """Answer each request of the group, or put it back to be tried again."""
        replica = self.replica
        try:
            if not replica.cursor:
                await replica.catch_up()
            if (size := sum(submission.size for submission in group)) <= INLINE_BYTES:
                admission = admit(replica.state, group)
            else:
                admission = await in_thread(size, admit, replica.state, group)
            try:
                if admission.refused or not admission.entries:
                    await self._confirm_layout()
                for submission, error in admission.refused:
                    _answer(submission, error)
                await self._commit(admission)
            except FieldsDiffer:
                await replica.catch_up()
                for submission in group:
                    submission.misreadings += 1
                    if submission.misreadings >= TRIES:
                        _answer(submission, KeepsChanging(self.ref.name))
            except Duplicates as duplicates:  # which answers at least one
                _answer_duplicates(admission, duplicates)
                release(duplicates)
        except Exception as error:
            for submission in group:
                _answer(submission, error)
        self._waiting.extendleft(s for s in reversed(group) if not s.answer.done())

    async def _confirm_layout(self) -> None:
        """Before a point is turned away, make sure that it was read by the stream as it now is."""
        layout = self.replica.state.facts.layout
        await self.replica.catch_up()
        if self.replica.state.facts.layout != layout:
            raise FieldsDiffer

    async def _commit(self, admission: Admission) -> None:
        committed = Committed(self.replica.state.facts.seen, None, 0.0)
        if admission.entries:
            committed = await self.replica.commit(*self.write_of(admission)[1:])
            if self.replica.incidents_changed:
                await save_tallies([self.replica])
        self.answer(admission, committed)

    def write_of(self, admission: Admission) -> Write:
        """What to commit for requests that have points."""
        receipts, points, labels, batches = [], 0, False, False
        for admitted in admission.admitted:
            submission, count = admitted.submission, admitted.points
            if submission.key is not None and count:
                key, sequence = submission.key, submission.sequence
                receipts.append(Receipt(key, submission.digest, points, count, sequence))
            points += count
            if submission.labels:
                labels = True
                batches = batches or type(submission.points) is PointTable
        self.add_mark(admission.entries, points, batches, at_once=batches)
        admission.points, admission.labels = points, labels
        return Write(self.replica, admission.entries, receipts, labels)

    def answer(self, admission: Admission, committed: Committed) -> None:
        seq, points, columns, start = committed.seq, admission.points, None, 0
        if admission.entries:
            self.note_fold(admission.entries, committed, points)
        if admission.labels and committed.labels:
            columns = [column.tolist() for column in committed.labels]
        for admitted in admission.admitted:
            submission, count, own = admitted.submission, admitted.points, None
            if columns and submission.labels:
                rows = slice(start, start + count)
                own = columns if count == points else [column[rows] for column in columns]
            accepted = Accepted(seq + start, count, own, admitted.skipped, False, admitted.filled)
            _answer(submission, accepted)
            start += count

    def fail(self, admission: Admission, error: Exception) -> None:
        for admitted in admission.admitted:
            _answer(admitted.submission, error)


@asynccontextmanager
async def holding(streams: Sequence[LiveStream]) -> AsyncIterator[None]:
    """Have the replicas of many streams to oneself. They come sorted by name, so none deadlock."""
    held = []
    try:
        for stream in streams:
            await stream._lock.acquire()
            held.append(stream._lock)
        yield
    finally:
        for lock in held:
            lock.release()


def _answer(submission: Submission, outcome: Accepted | Exception) -> None:
    if submission.answer.done():
        return
    if isinstance(outcome, Exception):
        submission.answer.set_exception(outcome)
    else:
        submission.answer.set_result(outcome)


def _answer_duplicates(admission: Admission, duplicates: Duplicates) -> None:
    receipts = {receipt.key: receipt for receipt in duplicates.receipts}
    for admitted in admission.admitted:
        submission, skipped = admitted.submission, admitted.skipped
        if submission.key is None or (receipt := receipts.get(submission.key)) is None:
            continue
        repeat = Accepted(receipt.seq, receipt.points, None, skipped, True)
        _answer(submission, conflict_with(receipt, submission) or repeat)
