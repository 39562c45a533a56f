"""Sending a request's points to a fleet's members, or having the members label them.

Members may be on different shards, so a request cannot be one atomic step. It is validated whole,
its key is claimed in the fleet, and then each member stores its rows with a receipt of its own. So
a retry finds the same body, or is refused, and stores just what the first try did not.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import TypeVar, TypeVarTuple

import numpy as np
from msgspec.structs import replace

from service.models import outputs
from service.stores.base import Append, Duplicates, FieldsDiffer, Receipt, StreamGone
from service.streams.commits import Write, commit_all
from service.streams.fleet.members import create_members, each, in_turns, require_room
from service.streams.fleet.sorting import Group, Sorted, Way, sort, take_census, way_of
from service.streams.fold.models import Labels
from service.streams.fold.state import StreamState
from service.streams.live import INLINE_BYTES, TRIES, KeepsChanging, LiveStream, holding
from service.streams.log.entries import Attributes, Entry, Start
from service.streams.log.shares import points_by_share
from service.streams.reach import Reach
from service.streams.registry import Streams
from service.streams.replica import Committed, Replica
from service.streams.write.admission import Accepted, Skipped, Submission, start_of
from service.streams.write.repeats import conflict_with
from service.threads import in_thread
from shoal.errors import StreamNotFound
from shoal.fleets import member_name
from shoal.points.batch import Integers
from shoal.points.decoding import OnePoint, as_table
from shoal.points.routing import Routes, route
from stream_algos.preprocess.filling import first_values

T = TypeVar("T")
Ts = TypeVarTuple("Ts")


async def ingest(streams: Streams, name: str, submission: Submission, reach: Reach) -> Accepted:
    """Add points to the members of a fleet, creating those that are new."""
    if (member := _lone_member(streams, name, submission)) and reach.sees(member.ref.name):
        with suppress(StreamGone):
            accepted = await member.submit(submission)
            count = accepted.points * submission.labels
            return replace(accepted, members=([member.ref.name] * count, [accepted.seq] * count))
    request = None
    for _ in range(TRIES):
        try:
            fleet = await streams.get(name)
        except StreamNotFound:
            if request:
                raise
            return await streams.ingest(name, submission)
        if request and fleet.ref != request.fleet.ref:
            raise StreamGone
        if not fleet.by:
            return await streams.ingest(name, submission)
        request = request or await _Request.of(streams, fleet, submission, reach)
        with suppress(FieldsDiffer):
            # Whoever holds many streams must let go of them only when all have been folded.
            if await asyncio.shield(request.store(fleet)):
                return await request.answer()
    raise KeepsChanging(name)


async def predict(
    streams: Streams, fleet: LiveStream, submission: Submission, reach: Reach
) -> Accepted:
    """Label points by their members. Those of a member that does not exist are noise."""
    request = await _Request.of(streams, fleet, submission, reach)
    fleet.replica.state.online()
    await request.label_only()
    return request.accepted()


def _lone_member(streams: Streams, name: str, submission: Submission) -> LiveStream | None:
    """Where a plain single point can go as if it had been sent there, and share its commit."""
    fleet, point = streams.at_hand(name), submission.points
    if not fleet or type(point) is not OnePoint or type(point.row) is not dict or submission.key:
        return None
    facts = fleet.replica.state.facts
    if not facts.layout or not all(
        field in facts.attributes or field in facts.layout.names for field in point.row
    ):
        return None
    try:
        member = streams.at_hand(member_name(name, point.row.get(fleet.by)))
    except ValueError:
        return None
    return member if member and not member.by and member.replica.state.facts.layout else None


async def _sized(size: int, function: Callable[[*Ts], T], *arguments: *Ts) -> T:
    if size <= INLINE_BYTES:
        return function(*arguments)
    return await in_thread(size, function, *arguments)


class _Request:
    """One request on its way to the members, with the answer to each row so far."""

    def __init__(
        self, streams: Streams, fleet: LiveStream, submission: Submission, routes: Routes
    ) -> None:
        self.fleet = fleet
        self._streams, self._submission, self._routes = streams, submission, routes
        self._done: set[str] = set()
        self._repeats: list[tuple[str, Group]] = []  # members that an earlier try reached
        self._skipped: Skipped = {}
        self._filled, self._has_labels = 0, False
        self._seq = np.zeros(routes.table.rows, np.int64)
        self._labels = [np.full(routes.table.rows, output.blank) for output in outputs()]

    @classmethod
    async def of(
        cls, streams: Streams, fleet: LiveStream, submission: Submission, reach: Reach
    ) -> "_Request":
        assert fleet.by
        table = as_table(submission.points)
        routes = await _sized(submission.size, route, table, fleet.ref.name, fleet.by)
        for name in routes.names:
            reach.require(name)
        return cls(streams, fleet, submission, routes)

    async def store(self, fleet: LiveStream) -> bool:
        """False if some members changed meanwhile, so that their rows must be read again."""
        new, found = await self._sort(fleet, self._submission.skip_bad_rows, timed=True)
        shares = sorted(((n, g) for g in found.groups for n in g.shares), key=itemgetter(0))
        new &= {name for name, _ in shares}
        await require_room(self._streams.store, fleet, len(new))
        if shares:
            await self._claim(fleet, sum(len(group.rows) for group in found.groups))
            await self._declare(fleet, found.groups[0])
        for some in in_turns(shares):
            if names := [name for name, _ in some if name in new]:
                await create_members(self._streams, fleet, names)
            await self._write(some)
        return self._done.issuperset(name for name, _ in shares)

    async def answer(self) -> Accepted:
        if self._done and len(self._repeats) == len(self._done):
            return replace(self.accepted(), labels=None, duplicate=True, filled=0)
        if self._submission.labels:
            await each(self._label, self._repeats)
        return self.accepted()

    async def label_only(self) -> None:
        new, found = await self._sort(self.fleet, False, timed=False)
        self._has_labels = True
        await each(self._label, [(n, g) for g in found.groups for n in g.shares if n not in new])

    def accepted(self) -> Accepted:
        rows = np.delete(np.arange(len(self._seq)), list(self._skipped))
        skipped = dict(sorted(self._skipped.items())) or None
        if not self._submission.labels:
            return Accepted(0, len(rows), None, skipped, False, self._filled, ([], []))
        labels = [column[rows].tolist() for column in self._labels] if self._has_labels else None
        names = list(map(self._routes.names.__getitem__, self._routes.codes[rows].tolist()))
        members = names, self._seq[rows].tolist()
        return Accepted(0, len(rows), labels, skipped, False, self._filled, members)

    async def _sort(self, fleet: LiveStream, skip: bool, timed: bool) -> tuple[set[str], Sorted]:
        names = [name for name in self._routes.names if name not in self._done]
        new, odd = await take_census(self._streams, fleet, names)

        async def own_way(replica: Replica) -> tuple[Way, Start | None]:
            return way_of(fleet), start_of(replica.state)

        usual, start = await fleet.exclusively(own_way)
        arguments = self._routes, usual, start, odd, self._done, skip, timed
        found = await _sized(self._submission.size, sort, *arguments)
        self._skipped |= found.skipped
        return new, found

    async def _claim(self, fleet: LiveStream, count: int) -> None:
        """Tie the key to this body, or refuse the request before any member has seen it."""
        submission = self._submission
        if submission.key is None:
            return
        receipt = Receipt(submission.key, submission.digest, 0, count, submission.sequence)
        try:
            await self._streams.store.append(fleet.ref, Append("", (), receipts=[receipt]))
        except Duplicates as duplicates:
            if conflict := conflict_with(duplicates.receipts[0], submission):
                raise conflict from None

    async def _declare(self, fleet: LiveStream, usual: Group) -> None:
        """Log the fields in the fleet, for its later members. Raises FieldsDiffer."""

        def entries() -> list[Entry]:
            facts = fleet.replica.state.facts
            if facts.digest not in ("", usual.start.digest):
                raise FieldsDiffer
            names = [name for name in usual.batch.attributes if name not in facts.attributes]
            return [usual.start] * (not facts.layout) + [Attributes(names)] * bool(names)

        async def declare(replica: Replica) -> None:
            if new := entries():
                await replica.commit(new)

        if usual.shares and entries():
            await fleet.exclusively(declare)

    async def _write(self, shares: Sequence[tuple[str, Group]]) -> None:
        def cut() -> dict[str, list[Entry]]:
            points: dict[str, list[Entry]] = {}
            for group in {id(group): group for _, group in shares}.values():
                own = {name: group.shares[name] for name, other in shares if other is group}
                first = min(share.start for share in own.values())  # and they follow one another
                ends = [share.stop - first for share in own.values()]
                batch = group.batch.take(slice(first, first + ends[-1]))
                points.update(zip(own, points_by_share(batch, ends), strict=True))
            return points

        async def load(name: str) -> None:
            with suppress(StreamNotFound):
                found[name] = await self._streams.get(name)

        points = await _sized(self._submission.size, cut)
        found = {name: member for name in points if (member := self._streams.at_hand(name))}
        await each(load, [name for name in points if name not in found])
        members = [(found[name], group) for name, group in shares if name in found]
        async with holding([member for member, _ in members]):
            writes, written = [], []
            for member, group in members:
                if write := self._write_of(member, group, points[member.ref.name]):
                    writes.append(write)
                    written.append((member, group, write))
                else:
                    self._streams.forget(member)
            outcomes = await commit_all(writes) if writes else []
            failures = [self._note(*w, end) for w, end in zip(written, outcomes, strict=True)]
        for failure in filter(None, failures):
            raise failure

    def _write_of(self, member: LiveStream, group: Group, entries: list[Entry]) -> Write | None:
        """None if the member is no longer as it was when its rows were read."""
        replica, submission, start = member.replica, self._submission, group.start
        facts, share = replica.state.facts, group.shares[member.ref.name]
        if not replica.cursor or member.by or facts.digest not in ("", start.digest):
            return None
        if not facts.layout:
            if start.means:  # the fleet's stand in for the features that this member lacks so far
                own = first_values(np.vstack([group.batch.features[share], start.means]))
                start = Start(start.layout, own.tolist(), start.digest)
            entries.insert(0, start)
        count, receipts = share.stop - share.start, []
        if (key := submission.key) is not None:
            # No header has a line break, so this meets no key that is sent to the member itself.
            receipts = [Receipt(f"{key}\n", submission.digest, 0, count, submission.sequence)]
        is_batch = submission.labels and type(submission.points) is not OnePoint
        member.add_mark(entries, count, is_batch, at_once=False)
        return Write(replica, entries, receipts, submission.labels)

    def _note(
        self, member: LiveStream, group: Group, write: Write, outcome: Committed | Exception
    ) -> Exception | None:
        """Take a member's outcome into the answer. Returns it if it fails the request."""
        name = member.ref.name
        share = group.shares[name]
        rows = group.rows[share]
        if isinstance(outcome, Committed):
            member.note_fold(write.entries, outcome, len(rows))
            seq = outcome.seq
            if write.labels and outcome.labels:
                self._set_labels(rows, outcome.labels)
        elif isinstance(outcome, Duplicates):
            if conflict := conflict_with(outcome.receipts[0], self._submission):
                return conflict
            seq = outcome.receipts[0].seq
            self._repeats.append((name, group))
        elif isinstance(outcome, StreamGone | FieldsDiffer):
            self._streams.forget(member)
            return None
        else:
            return outcome
        self._done.add(name)
        self._seq[rows] = np.arange(seq, seq + len(rows))
        if group.gaps is not None:
            self._filled += int(group.gaps[share].sum())
        return None

    async def _label(self, share: tuple[str, Group]) -> None:
        """Label a member's rows by its models as they are."""
        name, group = share

        def assign(state: StreamState) -> Labels | None:
            if state.models and state.facts.digest == group.start.digest:
                return state.models.assign(group.batch.features[group.shares[name]])
            return None

        with suppress(StreamNotFound, StreamGone):
            member = await self._streams.get(name)
            if labels := await member.view(assign, refresh=member.refresh_due()):
                self._set_labels(group.rows[group.shares[name]], labels)

    def _set_labels(self, rows: Integers, labels: Labels) -> None:
        self._has_labels = True
        for column, values in zip(self._labels, labels, strict=True):
            column[rows] = values
