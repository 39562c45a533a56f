"""One stream on a server."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, overload
from urllib.parse import quote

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
from shoal.client.arguments import WINDOW, Ids, as_json, as_query, listed_ids, merged
from shoal.client.connection import Connection
from shoal.client.feeds import Feed
from shoal.client.jobs import Job
from shoal.client.producer import mark_of, next_mark
from shoal.errors import InvalidArgument, ShoalError, StreamNotFound
from shoal.fleets import member_name

if TYPE_CHECKING:  # pyarrow is slow to import, and a program that only reads does not need it
    from shoal.points.bodies import Body

_ERASE_SECONDS = 3600  # it reads all that is stored, and a retry would only queue behind it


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
        return Record(self.request("PUT", **as_json(settings)))

    def update(self, **settings: Any) -> Record:
        """Change those settings that can change on a live stream."""
        return Record(self.request("PATCH", **as_json(settings)))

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
        # The server answers a request with no query sooner.
        query = {"labels": None if labels else False, "bad_rows": "skip" if skip_bad_rows else None}
        return self.request(
            "POST",
            "/points",
            params=as_query(query),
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
        found = self.request("GET", "/clusters", params=as_query(query))["clusters"]
        if describe:
            found = [c | {"description": Description(c["description"])} for c in found]
        return list(map(Cluster, found))

    def name_cluster(self, cluster: int, name: str | None, model: str | None = None) -> Cluster:
        """The name follows the cluster's id. None removes it."""
        options = {"params": as_query({"model": model}), **as_json({"name": name})}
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
            method, route, body = "POST", "/points/find", as_json({"ids": listed_ids(id)})
        page = self.request(method, route, params=as_query(query), **body)
        points = page["points"]
        while page["next"] and (limit is None or len(points) < limit):
            page = self.request(method, f"{route}?{page['next'].partition('?')[2]}", **body)
            points += page["points"]
        return list(map(Record, points[:limit]))

    def erase(self, ids: Ids) -> int:
        """Erase the points with an id, or with any of several, for good. Returns how many went.

        Those erased by a request whose answer was lost are not counted when it is sent again.
        """
        listed = listed_ids(ids)
        parts = (listed[i : i + limits.IDS] for i in range(0, len(listed), limits.IDS))
        options = {"timeout": _ERASE_SECONDS}
        return sum(
            self.request("DELETE", "/points", **options, **as_json({"ids": part}))["erased"]
            for part in parts
        )

    def tree(self) -> list[Branch]:
        """The nested groups, each after its `parent`. Those with a `cluster` are the clusters."""
        return list(map(Branch, self.request("GET", "/tree")["branches"]))

    def geojson(self, **query: Any) -> dict[str, Any]:
        """A haversine stream's clusters, each as a centre and an outline. `at` as in `clusters`."""
        headers = {"Accept": "application/geo+json"}
        return dict(self.request("GET", "/clusters", params=as_query(query), headers=headers))

    def history(self, since: Any = None, until: Any = None) -> list[Record]:
        """Frames of the past, oldest first, each with `seq`, `time` and its `clusters`' weights."""
        answer = self.request("GET", "/history", params=as_query({"since": since, "until": until}))
        return list(map(Record, answer["frames"]))

    def outliers(self, **query: Any) -> list[Record]:
        """A window's highest-scoring points, worst first and each with `why`; `limit`, or 20."""
        answer = self.request("GET", "/outliers", params=as_query(query))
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
        query = as_query({"after": after, "describe": describe or None})
        feed = Feed(self.connection, self.path, "events")
        if follow:
            return (Event(record) for record in feed.follow(query))
        return list(map(Event, feed.after(query)["events"]))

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
        query = as_query({"after": after})
        feed = Feed(self.connection, self.path, "incidents")
        if follow:
            return (Incident(record) for record in feed.follow(query))
        return list(map(Incident, feed.after(query)["incidents"]))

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
        bounds = WINDOW | {"window": "name"}
        window = {key: arguments.pop(name) for name, key in bounds.items() if name in arguments}
        return self.submit_job(
            {"algorithm": algorithm, "params": params, "window": window} | arguments
        )

    def submit_job(self, job: dict[str, Any]) -> Job:
        """Start a job that is written as the HTTP API takes it."""
        options = {"repeatable": False, "params": {"wait": 0}, **as_json(job)}
        return Job(self.connection, self.request("POST", "/offline", **options))

    def _predict_body(self, body: "Body") -> Any:
        headers = {"Content-Type": body.media_type}
        return self.request("POST", "/predict", headers=headers, content=body.content)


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
