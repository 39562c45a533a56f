"""One stream on a server."""

import json
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, overload
from urllib.parse import quote
from uuid import UUID

import numpy as np

from shoal import limits
from shoal.client.answers import (
    Branch,
    Cluster,
    Description,
    Event,
    Incident,
    Labels,
    Record,
    labels_in,
)
from shoal.client.connection import Connection
from shoal.client.jobs import Job
from shoal.client.producer import mark_of, next_mark
from shoal.errors import Gone, InvalidArgument, Overloaded, ShoalError, StreamNotFound, Unavailable
from shoal.fleets import member_name

if TYPE_CHECKING:  # pyarrow is slow to import, and a program that only reads does not need it
    from shoal.points.bodies import Body

_WINDOW = {"last": "last", "from_": "from", "to": "to", "since": "since", "until": "until"}
_RECONNECT_SECONDS = 1
_ERASE_SECONDS = 3600  # it reads all that is stored, and a retry would only queue behind it
_INCARNATION = "Shoal-Incarnation"

Id = str | float | Decimal | UUID
Ids = Id | Iterable[Id]


class Stream:
    """Methods that read stored points take a window, and without one read all that is stored.

    A window is one of: `last`; `from_` and `to` (seq); `since` and `until` (times); `window`
    (a pinned one's name).
    """

    def __init__(self, connection: Connection, name: str) -> None:
        if not name.strip(".") or "/" in name:
            raise InvalidArgument(
                f"{name!r} is not a stream's name. Use letters, digits and _ . : @ -."
            )
        self.name = name
        self.connection = connection
        self.path = f"/v1/streams/{quote(name, safe='', errors='replace')}"

    def __repr__(self) -> str:
        return f"<Stream {self.name!r} at {self.connection.url}>"

    def request(self, method: str, route: str = "", **options: Any) -> Any:
        """The answer of any route under this stream, as from `Client.request`."""
        return self.connection.request(method, self.path + route, **options)

    def describe(self) -> Record:
        """Its `features`, `roles`, `attributes`, `settings`, and how many points it has `seen`."""
        return Record(self.request("GET"))

    def member(self, value: object) -> "Stream":
        """In a fleet, which is a stream with `by`, the stream that rows with this value go to."""
        try:
            name = member_name(self.name, value.item() if isinstance(value, np.bool_) else value)
        except ValueError as error:
            raise InvalidArgument(f"The value {error}.") from None
        return Stream(self.connection, name)

    def create(self, **settings: Any) -> Record:
        """Create it with these settings. If it exists with other values of them, raise Conflict."""
        with suppress(StreamNotFound):
            settings = merged(self.describe()["settings"], settings)
        return Record(self.request("PUT", **_json(settings)))

    def update(self, **settings: Any) -> Record:
        """Change those settings that can change on a live stream."""
        return Record(self.request("PATCH", **_json(settings)))

    def delete(self, missing_ok: bool = False) -> None:
        """Delete it with its points and models, or a fleet with its members."""
        with suppress(*[StreamNotFound] * missing_ok):
            self.request("DELETE", repeatable=False)

    def send(self, rows: Any, labels: bool = True) -> Labels:
        """Store, learn and label a data frame, an array, or dicts or lists, of any size.

        The rows go in parts of a few megabytes, in order, and each part is stored exactly once.
        After an error, its `members["sent"]` says how many rows the server has acknowledged.
        """

        def send_one(body: "Body") -> Any:
            answer = self.send_body(body, None, labels)
            if labels and answer.get("duplicate"):  # the answer with the labels was lost
                return self._predict_body(body) | answer
            return answer

        return _in_parts(rows, send_one)

    def send_body(
        self,
        body: "Body",
        key: str | tuple[str, int] | None,
        labels: bool,
        skip_bad_rows: bool = False,
    ) -> Any:
        """One request's points, which count once however often `key` is sent.

        A pair is a producer and its sequence. Without a key, they count once however long this
        call's retries last.
        """
        if isinstance(key, tuple):
            mark = mark_of(*key)
        else:
            mark = {"Idempotency-Key": key} if key else next_mark()
        return self.request(
            "POST",
            "/points",
            params={"labels": labels, "bad_rows": "skip" if skip_bad_rows else "error"},
            headers={"Content-Type": body.media_type, **mark},
            content=body.content,
        )

    def predict(self, rows: Any) -> Labels:
        """Label rows without storing or learning them."""
        return _in_parts(rows, self._predict_body)

    def clusters(
        self, model: str | None = None, *, describe: bool = False, **query: Any
    ) -> list[Cluster]:
        """The current clusters of an online model, covering every acknowledged point.

        With `describe`, each has a `description`: what sets it apart, and a typical member.
        """
        query |= {"model": model, "describe": describe or None}
        found = self.request("GET", "/clusters", params=_query(query))["clusters"]
        if describe:
            found = [c | {"description": Description(c["description"])} for c in found]
        return list(map(Cluster, found))

    def name_cluster(self, cluster: int, name: str | None, model: str | None = None) -> Cluster:
        """The name follows the cluster's id. None removes it."""
        options = {"params": _query({"model": model}), **_json({"name": name})}
        return Cluster(self.request("PATCH", f"/clusters/{cluster:d}", **options))

    def points(
        self,
        *,
        id: Ids | None = None,
        limit: int | None = None,
        fields: Sequence[str] | None = None,
        **query: Any,
    ) -> list[Record]:
        """A window's points, each with its `seq` and current `cluster`, oldest first.

        `cluster=ID` keeps one cluster's members, and `order="central"` the most typical of them.
        `id` keeps the points with that id, or with any of several.
        """
        query |= {"limit": limit, "fields": fields}
        method, route, body = "GET", "/points", {}
        if id is not None:
            method, route, body = "POST", "/points/find", _json({"ids": _listed(id)})
        page = self.request(method, route, params=_query(query), **body)
        points = page["points"]
        while page["next"] and (limit is None or len(points) < limit):
            page = self.request(method, f"{route}?{page['next'].partition('?')[2]}", **body)
            points += page["points"]
        return list(map(Record, points[:limit]))

    def erase(self, ids: Ids) -> int:
        """Erase the points with an id, or with any of several, for good. Returns how many went.

        Those erased by a request whose answer was lost are not counted when it is sent again.
        """
        listed = _listed(ids)
        parts = (listed[i : i + limits.IDS] for i in range(0, len(listed), limits.IDS))
        options = {"timeout": _ERASE_SECONDS}
        return sum(
            self.request("DELETE", "/points", **options, **_json({"ids": part}))["erased"]
            for part in parts
        )

    def tree(self) -> list[Branch]:
        """The nested groups, each after its `parent`. Those with a `cluster` are the clusters."""
        return list(map(Branch, self.request("GET", "/tree")["branches"]))

    def geojson(self, **query: Any) -> dict[str, Any]:
        """A haversine stream's clusters, each as a centre and an outline. `at` as in `clusters`."""
        headers = {"Accept": "application/geo+json"}
        return dict(self.request("GET", "/clusters", params=_query(query), headers=headers))

    def history(self, since: Any = None, until: Any = None) -> list[Record]:
        """Frames of the past, oldest first, each with `seq`, `time` and its `clusters`' weights."""
        answer = self.request("GET", "/history", params=_query({"since": since, "until": until}))
        return list(map(Record, answer["frames"]))

    def outliers(self, **query: Any) -> list[Record]:
        """A window's highest-scoring points, worst first and each with `why`; `limit`, or 20."""
        answer = self.request("GET", "/outliers", params=_query(query))
        return list(map(Record, answer["outliers"]))

    @overload
    def events(
        self,
        after: int | str | None = None,
        *,
        follow: Literal[False] = False,
        describe: bool = False,
    ) -> list[Event]: ...
    @overload
    def events(
        self, after: int | str | None = None, *, follow: Literal[True], describe: bool = False
    ) -> Iterator[Event]: ...
    def events(
        self, after: int | str | None = None, *, follow: bool = False, describe: bool = False
    ) -> list[Event] | Iterator[Event]:
        """The births, merges, splits and deaths after an event's `n`, or after "latest".

        With `follow` they go on for ever, each once and in order, through restarts of the server.
        `describe` adds each cluster's `typical` member. A fleet gives those of all its members,
        after a `cursor`.
        """
        query = _query({"after": after, "describe": describe or None})
        if follow:
            return (Event(record) for record in self._follow("events", query))
        return list(map(Event, self._records("events", query)["events"]))

    @overload
    def incidents(
        self, after: int | str | None = None, *, follow: Literal[False] = False
    ) -> list[Incident]: ...
    @overload
    def incidents(
        self, after: int | str | None = None, *, follow: Literal[True]
    ) -> Iterator[Incident]: ...
    def incidents(
        self, after: int | str | None = None, *, follow: bool = False
    ) -> list[Incident] | Iterator[Incident]:
        """The runs of outliers after an incident's `n`, or after the "latest" that has ended.

        With `follow` they go on for ever. Each comes as it opens, and again as it ends.
        """
        query = _query({"after": after})
        if follow:
            return (Incident(record) for record in self._follow("incidents", query))
        return list(map(Incident, self._records("incidents", query)["incidents"]))

    def offline(self, algorithm: str, **arguments: Any) -> Record:
        """Run a batch algorithm on a window, and wait for its result. Ctrl-C cancels it."""
        job = self.submit(algorithm, **arguments)
        try:
            return job.result()
        except KeyboardInterrupt:
            job.cancel()
            raise

    def submit(self, algorithm: str, **arguments: Any) -> Job:
        """Start a job. `arguments` are a window, the algorithm's parameters and a job's options."""
        every = self.connection.request("GET", "/v1/algorithms")["algorithms"]
        own = [name for a in every if a["name"] == algorithm for name in a["params"]["properties"]]
        params = {name: arguments.pop(name) for name in own if name in arguments}
        bounds = _WINDOW | {"window": "name"}
        window = {key: arguments.pop(name) for name, key in bounds.items() if name in arguments}
        return self.submit_job(
            {"algorithm": algorithm, "params": params, "window": window} | arguments
        )

    def submit_job(self, job: dict[str, Any]) -> Job:
        """Start a job that is written as the HTTP API takes it."""
        options = {"repeatable": False, "params": {"wait": 0}, **_json(job)}
        return Job(self.connection, self.request("POST", "/offline", **options))

    def _predict_body(self, body: "Body") -> Any:
        headers = {"Content-Type": body.media_type}
        return self.request("POST", "/predict", headers=headers, content=body.content)

    def _records(self, kind: str, query: dict[str, Any], page: Any = None) -> Any:
        """All the events or incidents after a cursor. A fleet gives them in pages."""
        page = page or self.request("GET", f"/{kind}", params=query)
        records, missed = page[kind], page.get("missed", 0)
        while page.get("more"):
            page = self.request("GET", f"/{kind}", params=query | {"after": page["latest"]})
            records += page[kind]
            missed += page["missed"]
        if missed and "after" in query:
            raise Gone(
                f"Members no longer keep {missed:,} of the {kind} after {query['after']}. Read "
                "them without `after` for all that are kept."
            )
        return page | {kind: records}

    def _follow(self, kind: str, query: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """Asks at once, and then keeps to this stream, and not to a later one of its name."""
        answer, headers = self.connection.exchange("GET", f"{self.path}/{kind}", params=query)
        query = _query(query | {"incarnation": headers.get(_INCARNATION)})
        answer = self._records(kind, query, answer)
        return _without_repeats(self._reconnecting(kind, answer, query))

    def _reconnecting(
        self, kind: str, answer: Any, query: dict[str, Any]
    ) -> Iterator[dict[str, Any]]:
        """Between feeds, a plain request waits for the server, or raises why it cannot go on."""
        while True:
            yield from answer[kind]
            query, headers = query | {"after": answer["latest"]}, {"Accept": "text/event-stream"}
            with (
                suppress(Unavailable, Overloaded),
                self.connection.open(
                    "GET", f"{self.path}/{kind}", params=query, headers=headers
                ) as feed,
            ):
                cursor = query["after"]
                for line in feed.iter_lines():
                    if line.startswith("id:"):
                        cursor = int(line.removeprefix("id:"))
                    elif line.startswith("data:"):
                        yield json.loads(line.removeprefix("data:"))
                        query["after"] = cursor
            time.sleep(_RECONNECT_SECONDS)
            answer = self._records(kind, query)


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return base | {
        name: merged(base[name], value) if type(value) is type(base.get(name)) is dict else value
        for name, value in changes.items()
    }


def _without_repeats(records: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Each new connection tells of an open incident again."""
    last = None
    for record in records:
        if last != (last := (record.get("stream"), record["n"], record.get("to"))):
            yield record


def _in_parts(rows: Any, post: Callable[["Body"], Any]) -> Labels:
    from shoal.points.bodies import bodies_of, renumbered

    answers, sent = [], 0
    try:
        for body in bodies_of(rows):
            try:
                answers.append((body.rows, post(body)))
            except ShoalError as error:
                raise renumbered(error, sent) from None
            sent += body.rows
    except ShoalError as error:
        error.members["sent"] = sent
        error.detail += f" The first {sent:,} rows were accepted." if sent else ""
        raise
    return labels_in(answers)


def _listed(ids: Any) -> list[str]:
    """Of one id, or of a list, an array or a column of them."""
    several = isinstance(ids, Iterable) and not isinstance(ids, str | bytes)
    listed = list(ids) if several else [ids]
    return list(map(_written_id, listed))


def _written_id(id: Any) -> str:
    if isinstance(id, str | Integral | UUID) and not isinstance(id, bool):
        return str(id)
    if isinstance(id, float | np.floating | Decimal) and math.isfinite(id):
        # pandas makes floats of whole numbers that have a blank among them.
        return str(int(id) if id == int(id) and abs(float(id)) <= 2**53 else float(id))
    raise InvalidArgument(f"An id is text, a number or a UUID, and not {id!r:.60}.")


def _json(value: Any) -> dict[str, Any]:
    from shoal.points.bodies import to_json

    try:
        return {"content": to_json(value), "headers": {"Content-Type": "application/json"}}
    except TypeError as error:
        raise InvalidArgument(f"The arguments cannot be sent: {error}.") from None


def _query(arguments: dict[str, Any]) -> dict[str, Any]:
    def written(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return ",".join(value)
        return value.isoformat() if isinstance(value, date) else value

    return {_WINDOW.get(name, name): written(v) for name, v in arguments.items() if v is not None}
