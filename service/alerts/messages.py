"""The messages that a stream has yet to send. They are made from its state and its spool."""

import copy
import hashlib
import heapq
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from service.alerts.spool import Counts, Spool, Spooled
from service.streams.fold.incidents import Incident
from service.streams.fold.state import Event, StreamState
from service.streams.live import LiveStream
from service.streams.read.incidents import add_nearest, record_of

Record = TypeVar("Record", Event, Incident)

PAGE = 64


class Progress(NamedTuple):
    """How many messages of each kind. Incident n has two: 2n - 1 as it opens, and 2n as it ends."""

    events: int
    incidents: int

    @property
    def counts(self) -> Counts:
        return self.events, self.incidents // 2


class Message(NamedTuple):
    id: str  # the same whenever it is sent
    body: dict[str, Any]
    reaches: Progress


class Backlog(NamedTuple):
    after: Progress
    first: list[Message]  # a page of them
    waiting: int


def progress_of(state: StreamState) -> Progress:
    """Where a stream is once everything has been sent."""
    events = state.facts.events
    return Progress(events[-1].n if events else 0, state.observers.incident_steps)


def start_of(state: StreamState) -> Progress:
    """Where a stream's alerts begin: after its past, but before an incident that is open."""
    events, incidents = progress_of(state)
    return Progress(events, incidents - incidents % 2)


async def backlog(stream: LiveStream, sent: Progress, spool: Spool) -> Backlog:
    """What comes after `sent`."""
    (name, incarnation), spooled = stream.ref, Spooled()

    def read(state: StreamState) -> tuple[Backlog, list[Incident]]:
        newest = progress_of(state)
        done = Progress(*map(min, sent, newest))  # a failover may have rewound the stream
        page = []
        for body, reaches in islice(_after(state, done, spooled), PAGE):
            # A failover lets an n be used again, so the id also has what the message is about.
            about = [body.get(field) for field in ("type", "n", "seq", "cluster", "from", "to")]
            about += [done, reaches] if body["type"] == "dropped" else []
            digest = hashlib.sha256(f"{incarnation} {about}".encode()).hexdigest()
            page.append(Message(f"msg_{digest[:32]}", {"stream": name} | body, reaches))
        told = {m.body["n"] for m in page if m.body["type"] == "incident"}
        cosine = state.models and state.models.preprocessor.metric == "cosine"
        unexplained = [
            copy.copy(i) for i in state.observers.incidents.kept if cosine and i.n in told
        ]
        return Backlog(done, page, sum(newest) - sum(done)), unexplained

    found, unexplained = await stream.view(read)
    if found.first and found.first[0].body["type"] == "dropped":
        newest = await stream.view(progress_of)
        spooled = await spool.read(stream.ref, found.after.counts, newest.counts)
        found, unexplained = await stream.view(read)
    records = [message.body for message in found.first if message.body["type"] == "incident"]
    await add_nearest(stream, unexplained, records)
    return found


def _after(
    state: StreamState, done: Progress, spooled: Spooled
) -> Iterator[tuple[dict[str, Any], Progress]]:
    """Each kind in its order, and the two merged by seq."""
    events = _unsent(spooled.events, state.facts.events, done.events)
    incidents = _unsent(spooled.incidents, state.observers.incidents.kept, done.incidents // 2)
    gone = Progress(events[0].n - 1 if events else 0, 2 * (incidents[0].n - 1) if incidents else 0)
    if (kept := Progress(*map(max, done, gone))) != done:
        lost = {
            "events": kept.events - done.events,
            "incidents": (kept.incidents - done.incidents + 1) // 2,
        }
        yield {"type": "dropped", **lost}, (done := kept)

    def of_incidents() -> Iterator[tuple[int, dict[str, Any]]]:
        for incident in incidents:
            body = {"type": "incident"} | record_of(incident, state)
            if 2 * incident.n - 1 > done.incidents:
                yield incident.first, body | {"to": None, "until": None}
            if not incident.open:
                yield incident.last, body

    of_events = ((event.seq, event.record()) for event in events)
    sent_events, sent_incidents = done
    for _, body in heapq.merge(of_incidents(), of_events, key=lambda pair: pair[0]):
        sent_incidents += body["type"] == "incident"
        sent_events += body["type"] != "incident"
        yield body, Progress(sent_events, sent_incidents)


def _unsent(spooled: Sequence[Record], kept: list[Record], done: int) -> list[Record]:
    """The first unbroken run of records after number `done`. The stream's own are the fuller."""
    gone = kept[0].n - 1 if kept else 0
    older = [record for record in spooled if done < record.n <= gone]
    return older if older and older[-1].n < gone else older + kept[max(done - gone, 0) :]
